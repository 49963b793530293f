package socket

import (
	"context"
	"errors"
	"time"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/recent"
	"github.com/tidegate/tidegate/server/session"
)

// A request is one frame from a client. It turns that into calls of the session, and their results into frames.
type request struct {
	wire.Request
	conn    *conn
	binary  bool
	invalid error // why it could not be read
}

func (r *request) kind() session.Kind {
	switch {
	case r.binary || r.invalid != nil:
		return session.Ordered
	case r.Op == "ping":
		return session.Ping
	case r.Op == "subscribe" || r.Op == "consume":
		return session.Opening
	case r.Answer.Verdict != 0 && len(r.Drafts) == 0:
		return session.Verdict
	default:
		return session.Ordered
	}
}

// run is [session.Request.Run]. A failed request leaves the connection open, unless it puts in doubt who the caller is.
func (r *request) run(ctx context.Context) error {
	c := r.conn
	switch {
	case r.binary:
		c.Dismiss(wire.CloseMisuse, fault.Errorf(fault.BadRequest,
			`binary frames are not understood; send JSON in text frames, with bytes as "data_base64"`))
	case r.invalid != nil:
		r.reject()
	case r.Op == "connect":
		r.closeOn(r.connect())
	case r.Op == "refresh":
		r.closeOn(r.refresh())
	case r.Op == "subscribe" || r.Op == "consume":
		r.open(ctx)
	case r.Op == "unsubscribe":
		c.Channels.Remove(*r.ID)
		r.send(push.Notice{Op: "unsubscribed", ID: *r.ID})
	case r.Op == "pause":
		r.pause()
	case r.Op == "publish":
		return c.Publish(ctx, r.Drafts, publishReply(r.Ref, r.Batch))
	case r.Answer.Verdict != 0:
		return c.Settle(ctx, r.Answer, r.Drafts, settleReply(r.Ref))
	case r.Op == "ping":
		r.pong()
	}
	return nil
}

func (r *request) pong() {
	pong := wire.Signal{Op: "pong", Time: time.Now().UnixMilli()}
	if r.SentBytes {
		pong.SentBytes = new(r.conn.socket.Sent())
	}
	r.send(pong)
}

func (r *request) send(frame any) {
	r.conn.Outbox.Reply(textFrame(frame))
}

// closeOn closes the connection over a token that is refused.
func (r *request) closeOn(err error) {
	if err != nil {
		r.noteRefusal(err)
		r.conn.Dismiss(wire.CloseStatus(err), err)
	}
}

func (r *request) noteRefusal(err error) {
	attempt := recent.Attempt{Action: recent.Request}
	switch {
	case r.Op == "connect":
		attempt.Action = recent.Connect
	case r.Op == "refresh":
		attempt.Action = recent.Refresh
	case r.Op == "subscribe":
		attempt = recent.On(recent.Subscribe, r.Subscribe.Patterns)
	case r.Op == "consume":
		attempt = recent.Attempt{Action: recent.Consume, Consumer: r.Consume.Consumer}
	case r.Op == "publish":
		attempt = recent.Publishing(r.Drafts, err)
	case r.Answer.Verdict != 0:
		attempt.Action = recent.Settle
	}
	r.conn.NoteRefusal(attempt, err)
}

// reject answers a request that could not be read.
func (r *request) reject() {
	r.noteRefusal(r.invalid)
	switch {
	case r.Op == "connect" && errors.Is(r.invalid, admit.ErrInboundFull):
		r.conn.Dismiss(wire.CloseStatus(r.invalid), r.invalid)
	case r.Op == "connect":
		r.conn.Dismiss(wire.CloseMisuse, r.invalid) // or the requests behind it would run without its token
	case r.Op != "subscribe" && r.Op != "consume" && r.ID != nil && r.conn.Channels.Has(*r.ID):
		r.send(wire.Fail(r.invalid, nil, r.Ref)) // an error with this id would seem to end the subscription that has it
	default:
		r.send(wire.Fail(r.invalid, r.ID, r.Ref))
	}
}

func (r *request) connect() (err error) {
	c := r.conn
	if c.connected {
		c.Dismiss(wire.CloseMisuse, fault.Errorf(fault.BadRequest, "connect was sent twice; use refresh for a new token"))
		return nil
	}
	host, caller := c.Host(), c.Caller()
	if r.Token != "" {
		caller, err = host.Verifier.Verify(r.Token)
	} else if caller.Locked() {
		err = session.ErrNoToken
	}
	if err != nil {
		return err
	}

	c.connected = true
	cfg := host.Config.Load()
	return r.setCaller(caller, wire.Connected{
		Op:          "connected",
		Connection:  c.Name(),
		Node:        host.Node,
		User:        caller.User,
		Inbox:       caller.Inbox(),
		Delivery:    cfg.Delivery,
		Time:        clock.Millis(),
		HeartbeatMS: cfg.Heartbeat.Milliseconds(),
		ExpiresInMS: expiresInMS(caller),
		MaxTTLMS:    host.Gateway.Publisher.KeyWindow().Milliseconds(),
		Limits: wire.Limits{
			MessageBytes:  int64(cfg.Limits.MessageBytes),
			BatchBytes:    int64(cfg.Limits.BatchBytes),
			BatchMessages: wire.MaxBatchMessages,
			Subscriptions: cfg.Limits.Subscriptions,
		},
	})
}

func (r *request) refresh() error {
	caller, err := r.conn.Host().Verifier.Verify(r.Token)
	switch {
	case err != nil:
		return err
	case caller.Anonymous():
		return fault.Errorf(fault.Unauthorized, `refresh has no "token"; give the new one`)
	case caller.User != r.conn.Caller().User:
		return fault.Errorf(fault.Unauthorized,
			"the new token is for %.80q, who did not open this connection; open a new one to change users", caller.User)
	default:
		return r.setCaller(caller, wire.Signal{Op: "refreshed", ExpiresInMS: expiresInMS(caller)})
	}
}

func expiresInMS(caller *grant.Caller) int64 {
	if caller.Anonymous() {
		return 0
	}
	return max(1, clock.Until(caller.Expires).Milliseconds())
}

// setCaller changes the caller and answers. The subscriptions that the new grant does not
// cover stop before that answer, and their errors follow it.
func (r *request) setCaller(caller *grant.Caller, answer any) error {
	denials, err := r.conn.SetCaller(caller)
	if err != nil {
		return err
	}
	r.conn.socket.SetPayer(caller.Payer())
	r.send(answer)
	for _, d := range denials {
		r.send(wire.Fail(d.Err, &d.ID, nil))
	}
	return nil
}

func (r *request) open(ctx context.Context) {
	channels := &r.conn.Channels
	err := channels.Admit(*r.ID, len(r.Subscribe.Patterns))
	if err == nil && r.Op == "subscribe" {
		err = channels.Subscribe(ctx, *r.ID, r.Subscribe)
	} else if err == nil {
		err = channels.Consume(ctx, *r.ID, r.Consume)
	}
	if err == nil {
		return
	}
	if fault.Internal(err) {
		r.conn.Host().Log.Error("subscribe failed", "error", err)
	}
	r.noteRefusal(err)
	r.send(wire.Fail(err, r.ID, r.Ref))
}

// pause answers after the last delivery, also if the worker has ended.
func (r *request) pause() {
	if err := r.conn.Channels.Pause(*r.ID); err != nil {
		r.send(wire.Fail(err, nil, nil))
		return
	}
	r.send(push.Notice{Op: "paused", ID: *r.ID})
}

func publishReply(ref *int64, batch bool) session.Reply {
	return func(outcome entry.Outcome) []byte {
		switch {
		case outcome.Err != nil && batch:
			return textFrame(wire.Fail(outcome.Err, nil, ref))
		case outcome.Err != nil:
			return textFrame(wire.Fail(fault.WithoutIndex(outcome.Err), nil, ref))
		case ref == nil:
			return nil
		case batch:
			return textFrame(wire.Published{Op: "published", Ref: *ref, Results: outcome.Results})
		default:
			return textFrame(wire.Published{Op: "published", Ref: *ref, Result: &outcome.Results[0]})
		}
	}
}

func settleReply(ref *int64) session.Reply {
	return func(outcome entry.Outcome) []byte { return settleAnswer(ref, outcome) }
}

// settleAnswer answers ack, nack, reject and extend. Its errors have no id, which would seem to end the worker.
func settleAnswer(ref *int64, outcome entry.Outcome) []byte {
	switch {
	case outcome.Err != nil:
		return textFrame(wire.Fail(outcome.Err, nil, ref))
	case ref == nil:
		return nil
	default:
		return textFrame(wire.OK{Op: "ok", Ref: *ref, Duplicate: outcome.Changed == 0, Results: outcome.Results})
	}
}
