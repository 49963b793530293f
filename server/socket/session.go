package socket

import (
	"errors"
	"time"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/server/admit"
)

// handle carries out a request, or reports why it could not be read. A failed request leaves
// the connection open, unless it puts in doubt who the caller is.
func (c *conn) handle(r *protocol.Request, err error) {
	now := time.Now()
	c.mu.Lock()
	c.enforceDeadline(now)
	caller, closing := c.caller, c.closing
	c.mu.Unlock()

	switch {
	case closing:
		return
	case err != nil && r.Op == "connect" && errors.Is(err, admit.ErrInboundFull):
		c.refuse(err)
	case err != nil && r.Op == "connect":
		c.close(protocol.CloseMisuse, err) // or the requests behind it would run without its token
	case err != nil:
		if r.Op != "subscribe" && r.Op != "consume" && r.ID != nil && c.channels[*r.ID] != nil {
			r.ID = nil // an error with this id would seem to end the subscription that has it
		}
	case r.Op == "connect":
		c.connect(caller, r.Token)
	case r.Op == "refresh":
		c.refresh(caller, r.Token)
	case r.Op == "subscribe":
		err = c.subscribe(caller, *r.ID, r.Subscribe)
	case r.Op == "consume":
		err = c.consume(caller, *r.ID, r.Consume)
	case r.Op == "unsubscribe":
		c.endChannel(*r.ID, protocol.Notice{Op: "unsubscribed", ID: *r.ID})
	case r.Op == "pause":
		c.pause(*r.ID)
	case r.Op == "publish":
		c.publish(caller, r)
	case r.Answer.Verdict != 0:
		c.settle(caller, r)
	case r.Op == "ping":
		c.send(protocol.Signal{Op: "pong", Time: now.UnixMilli()})
	}
	if err != nil {
		c.send(protocol.Fail(err, r.ID, r.Ref))
	}
}

func (c *conn) connect(caller *grant.Caller, token string) {
	if c.connected {
		c.close(protocol.CloseMisuse, protocol.Errorf(protocol.BadRequest, "connect was sent twice; use refresh for a new token"))
		return
	}
	var err error
	if token != "" {
		caller, err = c.hub.verifier.Verify(token)
	} else if caller.Locked() {
		err = errNoToken
	}
	if err != nil {
		c.refuse(err)
		return
	}

	c.connected = true
	cfg := &c.hub.config
	c.become(caller, protocol.Connected{
		Op:          "connected",
		Connection:  c.hub.door.Census.Name(&c.seat),
		Node:        c.hub.node,
		User:        caller.User,
		Inbox:       caller.Inbox(),
		Delivery:    cfg.Delivery,
		Time:        clock.Millis(),
		HeartbeatMS: cfg.Heartbeat.Milliseconds(),
		ExpiresInMS: expiresInMS(caller),
		MaxTTLMS:    c.hub.gateway.Publisher.KeyWindow().Milliseconds(),
		Limits: protocol.Limits{
			MessageBytes:  int64(cfg.Limits.MessageBytes),
			BatchBytes:    int64(cfg.Limits.BatchBytes),
			BatchMessages: protocol.MaxBatchMessages,
			Subscriptions: cfg.Limits.Subscriptions,
		},
	})
}

func (c *conn) refresh(current *grant.Caller, token string) {
	caller, err := c.hub.verifier.Verify(token)
	switch {
	case err != nil:
		c.refuse(err)
	case caller.Anonymous():
		c.refuse(protocol.Errorf(protocol.Unauthorized, `refresh has no "token"; give the new one`))
	case caller.User != current.User:
		c.refuse(protocol.Errorf(protocol.Unauthorized,
			"the new token is for %.80q, who did not open this connection; open a new one to change users", caller.User))
	default:
		c.become(caller, protocol.Signal{Op: "refreshed", ExpiresInMS: expiresInMS(caller)})
	}
}

func expiresInMS(caller *grant.Caller) int64 {
	if caller.Anonymous() {
		return 0
	}
	return max(1, clock.Until(caller.Expires).Milliseconds())
}

// refuse closes the connection over a token.
func (c *conn) refuse(err error) {
	c.close(protocol.CloseStatus(err), err)
}

// become changes the caller and answers. The subscriptions that the new grant does not
// cover stop before that answer, and their errors follow it.
func (c *conn) become(caller *grant.Caller, answer any) {
	if err := c.hub.door.Census.Become(&c.seat, caller); err != nil {
		c.refuse(err)
		return
	}
	c.mu.Lock()
	c.caller = caller
	c.rearm()
	c.mu.Unlock()

	denied := make(map[int64]error)
	for id, ch := range c.channels { // only the reader changes the map
		if err := ch.source.Allows(caller); err != nil {
			ch.source.Close()
			denied[id] = err
		}
	}
	c.send(answer)
	for id, err := range denied {
		c.endChannel(id, protocol.Fail(err, &id, nil))
	}
}
