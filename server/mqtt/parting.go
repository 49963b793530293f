package mqtt

import (
	"time"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/mqtt/packet"
	"github.com/tidegate/tidegate/server/session"
)

// A parting is how a connection ends.
type parting struct {
	// Guarded by the session until it is closed.
	accepted bool // a CONNACK has said so
	reason   packet.Reason
	cause    error // nil unless the server has ended it

	// Requests only.
	transient bool           // the CONNECT asked for a session that ends with the connection
	orderly   bool           // the client has disconnected, and withdrawn its will
	expiry    *time.Duration // from its DISCONNECT
}

// disconnect takes the client's last packet.
func (c *conn) disconnect(p *packet.Disconnect) error {
	expiry := p.Properties.SessionExpiry
	if c.parting.transient && expiry.Value != 0 {
		return brokenf(packet.ProtocolError, "DISCONNECT: it has a session expiry, although that of the CONNECT was 0")
	}
	if expiry.Set {
		c.parting.expiry = new(seconds(expiry.Value))
	}
	c.parting.orderly = p.Reason == packet.NormalDisconnection
	c.NoteEnd(session.ErrClosed)
	c.stopReading()
	return nil
}

// stopReading has the reader finish the session.
func (c *conn) stopReading() {
	c.over.Store(true)
	c.socket.Resume()
}

// endAfterAnswers is [conn.end] for a request. The client first gets the acks that it is owed, so that it need not repeat those publishes.
func (c *conn) endAfterAnswers(err error) {
	c.AwaitAnswers()
	c.end(err)
}

// lostSession ends the connection. One that is taken over first has a moment to serve what it has
// been sent, since its client may have sent acks, publishes and DISCONNECT just before it connected again.
func (c *conn) lostSession(cause error) {
	const patience, longestPause = 500 * time.Millisecond, 20 * time.Millisecond
	if fault.Public(cause).Code != fault.Replaced {
		c.end(cause)
		return
	}
	go func() {
		deadline := time.Now().Add(patience)
		for pause := 100 * time.Microsecond; !c.over.Load() && c.socket.Reading() && time.Now().Before(deadline); pause = min(2*pause, longestPause) {
			time.Sleep(pause)
		}
		c.end(cause)
	}()
}

// farewell returns the last packet of a connection that the server ends. 3.1.1 has none once it is accepted.
func (c *conn) farewell(ending session.Ending) []byte {
	defer c.stopReading()
	p := &c.parting
	p.cause = ending.Cause
	why := packet.Properties{ReasonString: textOf(ending.Cause)}
	if !p.accepted {
		p.reason = reasonOf(ending.Cause, packet.CONNACK)
		return c.peer.encode(&packet.Connack{Reason: p.reason, Properties: why})
	}
	p.reason = disconnectReason(ending, c.Host().Ending())
	if c.peer.version == packet.V311 {
		return nil
	}
	return c.peer.encode(&packet.Disconnect{Reason: p.reason, Properties: why})
}

// disconnectReason returns the code for the ending of one session, given that of its host, if any.
func disconnectReason(ending session.Ending, ofHost *session.Ending) packet.Reason {
	unavailable := brokenBy(ending.Cause) == nil && fault.Public(ending.Cause).Code == fault.Unavailable
	switch {
	case unavailable && ofHost != nil && ofHost.Status == wire.CloseRestarting:
		return packet.ServerShuttingDown
	case ending.Status == wire.CloseRestarting:
		return packet.AdministrativeAction
	default:
		return reasonOf(ending.Cause, packet.DISCONNECT)
	}
}

// finish ends the session. All that the client has sent takes effect first, and so before its will.
func (c *conn) finish() {
	c.Requests.Wait()
	c.AwaitAnswers()
	c.over.Store(true)
	c.NoteEnd(session.ErrLost)
	c.Close(nil)
	c.subs.close()
	c.Finish()
	p := &c.parting
	if c.mqtt != nil {
		c.mqtt.Close(p.accepted && !p.orderly, p.expiry)
		c.listener.monitor.connections.Dec()
	}
	switch {
	case p.cause == nil:
	case p.accepted:
		c.note(packet.DISCONNECT, p.reason, p.cause)
	default:
		c.note(packet.CONNECT, p.reason, p.cause)
	}
}

func (c *conn) note(event packet.Type, reason packet.Reason, cause error) {
	c.listener.monitor.note(event, reason, cause, identity{c.clientID, c.Caller().User, c.Address()})
}
