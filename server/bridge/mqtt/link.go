package mqtt

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"golang.org/x/sync/semaphore"

	"github.com/tidegate/tidegate/config"
)

// A link stops reading while this much waits to be stored, and that is its only back-pressure. It lets the broker have as
// many messages in flight as MQTT allows, since a broker drops those that fit neither there nor in its queue, retained ones included.
const (
	windowBytes = 16 << 20
	packetBytes = 1 << 10 // what any packet takes in memory, beside its own bytes
	batchSize   = 512
)

// A link is the connection of a source. It uses paho's packets without paho's client, which
// acknowledges on a timer, bounds its queue by count alone, and takes back-pressure for a dead broker.
type link struct {
	conn    net.Conn
	reader  *bufio.Reader // receive only
	largest func() int    // the size of a packet that is read whole
	pings   pings
	resumed bool          // the broker had the session
	silence time.Duration // after which either side may hang up

	inbox chan *packet // closed once err is set
	err   error
	room  *semaphore.Weighted // for the bytes in inbox and in the batch being stored
	taken int64               // of room, by the latest batch; next only

	writing sync.Mutex
	stop    context.CancelFunc
	running sync.WaitGroup
}

// openLink resumes or begins a session, which never expires. The link works until ctx ends, and must be closed.
func openLink(ctx context.Context, b config.Bridge, id string, largest func() int) (*link, error) {
	l := &link{largest: largest, inbox: make(chan *packet, windowBytes/packetBytes), room: semaphore.NewWeighted(windowBytes)}
	err := connect(ctx, b, func(_ context.Context, conn net.Conn, hello *paho.Connect) error {
		hello.ClientID = id
		hello.Properties.SessionExpiryInterval, hello.Properties.ReceiveMaximum = new(uint32(math.MaxUint32)), new(uint16(math.MaxUint16))
		return l.greet(conn, hello.Packet())
	})
	if err != nil {
		return nil, err
	}
	ctx, l.stop = context.WithCancel(ctx)
	l.running.Go(func() {
		l.err = l.receive(ctx)
		close(l.inbox)
	})
	l.running.Go(func() { l.ping(ctx) })
	l.running.Go(func() {
		<-ctx.Done()
		_ = l.conn.Close()
	})
	return l, nil
}

func (l *link) greet(conn net.Conn, hello *packets.Connect) error {
	l.conn, l.reader, l.silence = conn, bufio.NewReaderSize(patientReader{l}, 64<<10), keepAlive*time.Second
	hello.ProtocolName, hello.ProtocolVersion = "MQTT", 5
	if err := l.send(hello); err != nil {
		return err
	}
	p, err := readPacket(l.reader, l.largest)
	if err != nil {
		return fmt.Errorf("no MQTT 5 answer: %w", err)
	}
	answer, ok := p.content.(*packets.Connack)
	if !ok {
		return errors.New("no MQTT 5 answer")
	}
	if answer.ReasonCode != packets.ConnackSuccess {
		return refusedConnection(answer.ReasonCode)
	}
	asked := answer.Properties.ServerKeepAlive
	if asked != nil && *asked > 0 {
		l.silence = min(l.silence, time.Duration(*asked)*time.Second)
	}
	l.resumed = answer.SessionPresent
	return nil
}

// A patientReader times only the waits for the broker, and not those in which the link does not read.
type patientReader struct{ *link }

func (r patientReader) Read(p []byte) (int, error) {
	_ = r.conn.SetReadDeadline(time.Now().Add(r.silence * 3 / 2)) // if it fails, so does Read
	return r.conn.Read(p)
}

func (l *link) close() {
	l.stop()
	l.running.Wait()
}

// send writes the packets at once.
func (l *link) send(all ...io.WriterTo) error {
	var buffer bytes.Buffer
	for _, p := range all {
		if _, err := p.WriteTo(&buffer); err != nil {
			return err
		}
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	_ = l.conn.SetWriteDeadline(time.Now().Add(l.silence)) // if it fails, so does the write
	if _, err := buffer.WriteTo(l.conn); err != nil {
		return lost(err)
	}
	return nil
}

func lost(err error) error {
	return fmt.Errorf("lost the connection to the broker: %w", cause(err))
}

func (l *link) ping(ctx context.Context) {
	for ticks := time.Tick(l.silence / 2); ; {
		select {
		case <-ticks:
			l.pings.sent(time.Now())
			_ = l.send(&packets.Pingreq{}) // receive notices a broken connection
		case <-ctx.Done():
			return
		}
	}
}

func (l *link) receive(ctx context.Context) error {
	for {
		p, err := readPacket(l.reader, l.largest)
		if err != nil {
			return lost(err)
		}
		switch content := p.content.(type) {
		case *packets.Pingresp:
			l.pings.answered(l.reader.Buffered() == 0)
			continue
		case *packets.Disconnect:
			return fmt.Errorf("the broker ended the connection: %s", reason(content.ReasonCode))
		}
		p.sent = l.pings.date(time.Now())
		if err := l.room.Acquire(ctx, p.weight()); err != nil {
			return err
		}
		select {
		case l.inbox <- &p:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

var errStopping = errors.New("the source is stopping")

// next returns the packets that have arrived, up to the first answer, or none if the link stays [quiet].
// The caller is done with the batch before. Closing stopping gives errStopping.
func (l *link) next(stopping <-chan struct{}) (batch []*packet, _ error) {
	l.room.Release(l.taken)
	l.taken = 0
	select {
	case first, ok := <-l.inbox:
		if !ok {
			return nil, l.err
		}
		batch = append(batch, first)
	case <-stopping:
		return nil, errStopping
	case <-time.After(quiet):
	}
	for len(l.inbox) > 0 && len(batch) < batchSize && (batch == nil || !batch[len(batch)-1].isAnswer()) {
		batch = append(batch, <-l.inbox)
	}
	for _, p := range batch {
		l.taken += p.weight()
	}
	return batch, nil
}

// leave closes the link once the broker has read all acknowledgements. It may give the session another life, in seconds.
func (l *link) leave(sessionLife *uint32) {
	defer l.close()
	defer time.AfterFunc(connectTimeout, l.stop).Stop()
	err := l.send(&packets.Disconnect{Properties: &packets.Properties{SessionExpiryInterval: sessionLife}})
	for err == nil {
		_, err = l.next(nil)
	}
}
