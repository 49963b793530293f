// Package socket is the WebSocket listener: the handshake, the frames and the requests in them.
//
// Through [wsframe], coder/websocket does the handshake, reads frames and answers control frames. Compression is done here.
// A client's life is a [session.Session], and its frames are written by a [netio.Conn].
package socket

import (
	"errors"
	"time"

	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/netio"
	"github.com/tidegate/tidegate/server/recent"
	"github.com/tidegate/tidegate/server/session"
	"github.com/tidegate/tidegate/server/wsframe"
)

// A conn is one WebSocket: the [session.Transport] of its session, and the [netio.Owner] of its socket.
type conn struct {
	socket netio.Conn
	session.Session
	reader reader
	timer  *time.Timer

	silentBeats uint8 // Alive only
	connected   bool  // a connect frame was accepted; requests only
}

// register starts the session, and reports whether it could. The caller is then the reader.
func (c *conn) register(group *netio.Group) bool {
	c.timer = time.AfterFunc(time.Hour, c.tick)
	c.socket.SetPayer(c.Payer())
	if !group.Add(&c.socket) {
		c.refuse(*c.Host().Ending())
		c.timer.Stop()
		return false
	}
	if err := c.Start(); err != nil {
		c.NoteRefusal(recent.Attempt{Action: recent.Connect}, err)
		c.refuse(session.Ending{Status: wire.CloseStatus(err), Cause: err})
		c.socket.EndReading()
		return false
	}
	return true
}

// refuse follows the upgrade, because a browser can read a close code, and not the status of a refused upgrade.
func (c *conn) refuse(ending session.Ending) {
	c.socket.Refuse(farewell(c, ending))
}

func (c *conn) tick() {
	if c.Tick(time.Now()) {
		c.ReadLoop()
	}
}

func (c *conn) Wake()                        { c.socket.Wake() }
func (c *conn) Cut()                         { c.socket.Cut() }
func (c *conn) WriteFailed()                 { c.Abort() }
func (c *conn) SetTimer(after time.Duration) { c.timer.Reset(after) }

// Alive gives up on a peer that is silent for two heartbeats, or too slow with one frame.
func (c *conn) Alive(now time.Time) bool {
	const maxSilentBeats = 2
	c.silentBeats++
	if c.socket.Alive.Swap(false) {
		c.silentBeats = 0
	}
	began := c.reader.frameBegan.Load()
	return c.silentBeats < maxSilentBeats && (began == 0 || now.Sub(time.UnixMilli(began)) <= c.Host().Config.Load().Limits.BodyTimeout)
}

// ReadLoop passes requests to the session until the connection ends, the reader can park, or another goroutine has become the reader.
func (c *conn) ReadLoop() {
	for {
		c.Requests.AwaitRoom()
		request, err := c.reader.next()
		switch {
		case err == nil:
			if !c.Requests.Do(request) {
				return
			}
		case !errors.Is(err, wsframe.ErrIdle):
			c.finishReading()
			return
		}
		if c.reader.park() {
			return
		}
	}
}

// finishReading finishes the session, and ends the connection unless a close frame is still to go out.
func (c *conn) finishReading() {
	c.reader.decoder = nil
	orderly, _ := c.Outbox.Closed()
	if !orderly {
		c.Abort()
	}
	c.Requests.Wait()
	c.Finish()
	c.socket.EndReading()
}

func (c *conn) Released() {
	c.timer.Stop()
	c.Release()
}
