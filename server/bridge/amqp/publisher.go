package amqp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tidegate/tidegate/server/bridge"
)

// A publisher sends over one connection. Each message has a channel to itself until it is
// confirmed, because a broker refuses a message by closing the channel, without saying which.
type publisher struct {
	conn *connection

	mu   sync.Mutex
	idle []*lane // at most as many as there were sends at once
}

// A lane is a channel with publisher confirms.
type lane struct {
	channel
	returns chan amqp091.Return
}

var errNacked = errors.New("the broker did not take the message, as when a queue is full")

// publish returns nil once the broker has routed and confirmed m. If ctx ends first it cuts the
// connection: nothing else ends a write to a broker that has stopped reading.
func (p *publisher) publish(ctx context.Context, exchange, key string, m amqp091.Publishing) error {
	stop := context.AfterFunc(ctx, p.conn.cut)
	defer stop()
	l, err := p.take()
	if err != nil {
		return &bridge.Failure{Fault: bridge.Down, Err: cmp.Or(p.conn.blockage(), err)}
	}
	defer p.release(l)

	const mandatory = true
	confirmation, err := l.PublishWithDeferredConfirm(exchange, key, mandatory, false, m)
	if err != nil { // the write failed, which the library notices only a little later
		return p.blame(ctx, &bridge.Failure{Fault: bridge.Down, Err: err})
	}
	acked := confirmation.Wait()
	select {
	case returned, ok := <-l.returns: // it precedes the confirmation
		if ok {
			err = fmt.Errorf("no queue takes the routing key %q from the exchange %q: %s", key, exchange, returned.ReplyText)
			return &bridge.Failure{Fault: bridge.Unclear, Err: err} // a queue that is missing looks the same as an odd key
		}
	default:
	}
	if acked {
		return nil
	}
	return p.blame(ctx, failureOf(l.explain(errNacked)))
}

// blame puts the cause of a cut in place of the error that the cut made.
func (p *publisher) blame(ctx context.Context, f *bridge.Failure) error {
	if err := p.conn.blockage(); err != nil {
		return &bridge.Failure{Fault: bridge.Down, Err: err}
	}
	if ctx.Err() != nil {
		return &bridge.Failure{Fault: bridge.Unable, Err: fmt.Errorf("wait for the broker's confirmation: %w", ctx.Err())}
	}
	return f
}

// failureOf does not call a broker down that refuses a message, since it may take others:
// one queue of several may be full, and a permission may be for some routing keys only.
func failureOf(err error) *bridge.Failure {
	f := &bridge.Failure{Fault: bridge.Unable, Err: err}
	if closed, ok := errors.AsType[*amqp091.Error](err); ok {
		switch closed.Code {
		case amqp091.PreconditionFailed, amqp091.ContentTooLarge:
			f.Fault = bridge.Refused
		case amqp091.AccessRefused:
		default: // the connection is lost, or the exchange is missing
			f.Fault = bridge.Down
		}
	}
	return f
}

func (p *publisher) take() (*lane, error) {
	p.mu.Lock()
	last := len(p.idle) - 1
	if last >= 0 {
		l := p.idle[last]
		p.idle = p.idle[:last]
		p.mu.Unlock()
		return l, nil
	}
	p.mu.Unlock()

	ch, err := p.conn.openChannel()
	if err != nil {
		return nil, err
	}
	if err := ch.Confirm(false); err != nil {
		return nil, fmt.Errorf("ask for publisher confirms: %w", err)
	}
	return &lane{ch, ch.NotifyReturn(make(chan amqp091.Return, 1))}, nil
}

func (p *publisher) release(l *lane) {
	if !l.IsClosed() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.idle = append(p.idle, l)
	}
}

func (p *publisher) Broken() bool { return p.conn.IsClosed() }
func (p *publisher) Close()       { p.conn.close() }
