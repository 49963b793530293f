package amqp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/server/bridge"
)

const (
	prefetch  = 512          // unacknowledged messages of each queue
	batchSize = prefetch / 2 // so that the next batch arrives while one is stored
	lagEvery  = time.Second

	// The batch in hand gets this long to be stored and acknowledged when reading ends.
	// Cut off between the two, its messages without an id would be published twice.
	lastBatchTimeout = time.Second
)

// A source reads a bridge's queues over one connection.
type source struct {
	conn    *connection
	intake  bridge.Intake
	queues  []string
	arrived chan amqp091.Delivery // has room for all that the broker may send
	storing atomic.Int64          // the size of the batch in hand
}

func read(ctx context.Context, b config.Bridge, in bridge.Intake) error {
	conn, err := connect(ctx, b)
	if err != nil {
		return err
	}
	queues := slices.Compact(slices.Sorted(slices.Values(b.Read)))
	s := &source{conn: conn, intake: in, queues: queues, arrived: make(chan amqp091.Delivery, prefetch*len(queues))}

	group, ctx := errgroup.WithContext(ctx)
	lastBatch, finish := context.WithCancel(context.WithoutCancel(ctx))
	defer finish()
	group.Go(func() error { // closing the connection is what ends the others
		<-ctx.Done()
		defer time.AfterFunc(lastBatchTimeout, finish).Stop()
		<-lastBatch.Done()
		conn.close()
		return ctx.Err()
	})
	group.Go(func() error {
		defer finish()
		return s.store(ctx, lastBatch)
	})
	group.Go(func() error { return s.start(ctx, group) })
	return group.Wait()
}

// start subscribes to the queues, and then reports their lag until ctx ends.
func (s *source) start(ctx context.Context, group *errgroup.Group) error {
	gauge, err := s.conn.openChannel()
	if err != nil {
		return err
	}
	// With a queue missing, each retry would take messages from the others only to hand them back.
	lag, err := s.lag(gauge)
	if err != nil {
		return err
	}
	for _, queue := range s.queues {
		ch, deliveries, err := s.subscribe(queue)
		if err != nil {
			return queueError(queue, err)
		}
		group.Go(func() error {
			for d := range deliveries {
				select {
				case s.arrived <- d:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			return queueError(queue, ch.explain(errors.New("the broker ended the subscription, as it does when a queue is deleted")))
		})
	}
	for err == nil && ctx.Err() == nil {
		s.intake.Report(lag)
		select {
		case <-time.After(lagEvery):
			lag, err = s.lag(gauge)
		case <-ctx.Done():
		}
	}
	return err
}

// subscribe gives each queue a channel of its own, since an acknowledgement covers all earlier messages of its channel.
func (s *source) subscribe(queue string) (channel, <-chan amqp091.Delivery, error) {
	ch, err := s.conn.openChannel()
	if err != nil {
		return ch, nil, err
	}
	if err := ch.Qos(prefetch, 0, false); err != nil {
		return ch, nil, err
	}
	const autoAck = false
	deliveries, err := ch.Consume(queue, "tidegate", autoAck, false, false, false, nil)
	return ch, deliveries, err
}

// lag adds the messages that are here to the depth of the queues, which leaves them out.
func (s *source) lag(gauge channel) (lag int64, _ error) {
	for _, queue := range s.queues {
		state, err := gauge.QueueDeclarePassive(queue, false, false, false, false, nil)
		if err != nil {
			return 0, queueError(queue, gauge.explain(err))
		}
		lag += int64(state.Messages)
	}
	return lag + int64(len(s.arrived)) + s.storing.Load(), nil
}

func queueError(queue string, err error) error {
	return fmt.Errorf("read the queue %q: %w", queue, err)
}

// store takes batches until ctx ends, and works on them until lastBatch does.
func (s *source) store(ctx, lastBatch context.Context) error {
	for ctx.Err() == nil {
		select {
		case first := <-s.arrived:
			if err := s.storeBatch(lastBatch, first); err != nil {
				return err
			}
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (s *source) storeBatch(ctx context.Context, d amqp091.Delivery) error {
	records := make([]bridge.Record, min(1+len(s.arrived), batchSize))
	s.storing.Store(int64(len(records)))
	defer s.storing.Store(0)
	last := map[amqp091.Acknowledger]uint64{} // the tag, by channel
	for i := range records {
		if i > 0 {
			d = <-s.arrived
		}
		records[i], last[d.Acknowledger] = recordOf(&d), d.DeliveryTag
	}
	if err := s.intake.Store(ctx, records); err != nil {
		return err
	}
	for ch, tag := range last {
		_ = ch.Ack(tag, true) // if the channel is closed, its subscription says why
	}
	return nil
}

func recordOf(d *amqp091.Delivery) bridge.Record {
	echo, _ := d.Headers[bridge.EchoHeader].(string)
	return bridge.Record{
		Origin: origin(d.Exchange, d.RoutingKey), Path: bridge.Path(strings.Split(d.RoutingKey, ".")...),
		Payload: d.Body, QoS: message.Guaranteed, Key: d.MessageId, Echo: echo,
	}
}
