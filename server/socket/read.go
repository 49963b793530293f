package socket

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/server/admit"
)

// A client may send without waiting, so its reader stops reading at these backlogs.
const (
	mostAnswerBytes = 64 << 10
	mostPublishing  = 4096
)

// What a frame may hold beyond a batch and, before there is a token, beyond the longest one.
const (
	frameSlack  = 1 << 10
	lockedSlack = 32 << 10
)

// read handles requests until the connection ends, or until nothing more has arrived and it can park.
func (c *conn) read() {
	for {
		if err := c.readRequest(); err != nil && !errors.Is(err, errIdle) {
			c.finishReading()
			return
		}
		if c.park() {
			return
		}
	}
}

func (c *conn) readRequest() error {
	c.mu.Lock()
	for !c.closing && (len(c.answers) >= mostAnswerBytes || c.publishing >= mostPublishing) {
		c.room.Wait()
	}
	limit, setting := int64(c.hub.config.Limits.BatchBytes)+frameSlack, "limits.batch_bytes"
	share := c.hub.door.Share(c.caller)
	if c.caller.Locked() {
		limit, setting = int64(c.hub.config.Auth.TokenBytes)+lockedSlack, "until a token is given"
	}
	c.mu.Unlock()

	kind, reader, err := c.ws.Reader(context.Background())
	if err != nil {
		return err
	}
	defer share.Release()
	c.frameBegan.Store(time.Now().UnixMilli())
	frame, refusal := share.ReadAll(reader, limit)
	if refusal != nil && !errors.Is(refusal, admit.ErrInboundFull) {
		return refusal
	}
	if refusal != nil { // its start is enough to address the error
		frame = bytes.Clone(frame[:min(len(frame), frameSlack)])
		share.Release()
	}
	var excess int64
	if int64(len(frame)) == limit || refusal != nil {
		if excess, err = io.Copy(io.Discard, reader); err != nil {
			return err
		}
	}

	c.frameBegan.Store(0)

	if kind != websocket.MessageText {
		c.close(protocol.CloseMisuse, protocol.Errorf(protocol.BadRequest,
			`binary frames are not understood; send JSON in text frames, with bytes as "data_base64"`))
		return nil
	}
	request, err := protocol.ParseRequest(frame)
	if refusal != nil {
		err = refusal
	} else if excess > 0 {
		err = protocol.Errorf(protocol.TooLarge, "the frame is %d bytes; the limit is %d (%s)", limit+excess, limit, setting)
	}
	c.handle(&request, err)
	return nil
}

// backlogged reports whether the peer has stopped taking its answers.
func (c *conn) backlogged() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.answers) >= 16*mostAnswerBytes
}

// sawControlFrame lets the reader park after a ping or a pong, instead of staying in the library.
func (c *conn) sawControlFrame() {
	c.atRest = c.frameBegan.Load() == 0 && c.mayPark()
}

func (c *conn) mayPark() bool {
	return c.hub.parking != nil && c.control != nil && c.buffered.Buffered() == 0 && len(c.early) == 0
}

// park gives up the reader's role until more arrives, and reports whether it did.
func (c *conn) park() bool {
	if !c.mayPark() {
		return false
	}
	c.parked.Store(true)
	return c.hub.parking.watch(c.control, c.seat.ID) == nil || !c.parked.Swap(false)
}

func (c *conn) resumeReading() {
	if c.parked.Swap(false) {
		go c.read()
	}
}
