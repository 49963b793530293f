package amqp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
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
	autoAck   = false

	// The batch in hand gets this long to be stored and acknowledged when reading ends.
	// Cut off between the two, its messages without an id would be published twice.
	lastBatchTimeout = time.Second
)

// A source reads a bridge's queues over one connection.
//
// A broker times out the messages that are held, and drops those that come back too often.
// So when the server is full, the source hands back what it holds, once, and then fetches
// those messages singly, each only when there is room for it.
type source struct {
	conn    *connection
	intake  bridge.Intake
	queues  []string
	arrived chan arrival // has room for all that the broker may send
	storing atomic.Int64 // the size of the batch in hand
}

// An arrival is a message that waits to be stored, and what acknowledges it.
type arrival struct {
	record  bridge.Record
	channel amqp091.Acknowledger
	tag     uint64
}

func read(ctx context.Context, b config.Bridge, in bridge.Intake) error {
	conn, err := connect(ctx, b)
	if err != nil {
		return err
	}
	queues := slices.Compact(slices.Sorted(slices.Values(b.Read)))
	s := &source{conn: conn, intake: in, queues: queues, arrived: make(chan arrival, prefetch*len(queues))}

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
		return s.run(ctx, lastBatch, group)
	})
	return group.Wait()
}

// run takes messages until ctx ends, and works on them until lastBatch does.
func (s *source) run(ctx, lastBatch context.Context, group *errgroup.Group) error {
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
		if err := s.conn.refuseStream(queue); err != nil {
			return queueError(queue, err)
		}
	}
	group.Go(func() error { return s.reportLag(ctx, gauge, lag) })

	for err == nil {
		if s.intake.Recovering() {
			err = s.fetchSingly(ctx, lastBatch)
		} else {
			err = s.consume(ctx, lastBatch, group)
		}
	}
	return err
}

func (s *source) reportLag(ctx context.Context, gauge channel, lag int64) (err error) {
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

// consume subscribes to the queues and stores batches. When one is refused, it hands back all that it holds.
func (s *source) consume(ctx, lastBatch context.Context, group *errgroup.Group) error {
	var subscriptions sync.WaitGroup
	handBack := make(chan struct{})
	for _, queue := range s.queues {
		subscriptions.Add(1)
		group.Go(func() error {
			defer subscriptions.Done()
			return s.receive(queue, handBack)
		})
	}
	defer func() {
		close(handBack)
		subscriptions.Wait()
		for range len(s.arrived) {
			<-s.arrived
		}
	}()

	for ctx.Err() == nil && !s.intake.Recovering() {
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

// receive passes on the messages of one queue, until it is told to hand back those that are not acknowledged.
func (s *source) receive(queue string, handBack <-chan struct{}) error {
	ch, deliveries, err := s.subscribe(queue)
	if err != nil {
		return queueError(queue, err)
	}
	for {
		select {
		case d, ok := <-deliveries:
			if !ok {
				return queueError(queue, ch.explain(errors.New("the broker ended the subscription, as it does when a queue is deleted")))
			}
			select {
			case s.arrived <- arrival{recordOf(&d), d.Acknowledger, d.DeliveryTag}:
			case <-handBack:
			}
		case <-handBack:
			return ch.Close()
		}
	}
}

// fetchSingly takes one message at a time, until it is past all that can have been handed back.
func (s *source) fetchSingly(ctx, lastBatch context.Context) error {
	ch, err := s.conn.openChannel()
	if err != nil {
		return err
	}
	for range prefetch {
		var fetched bool
		for _, queue := range s.queues {
			found, err := s.fetch(ctx, lastBatch, ch, queue)
			if err != nil {
				return err
			}
			fetched = fetched || found
		}
		if !fetched {
			break
		}
	}
	if err := ch.Close(); err != nil {
		return err
	}
	return s.intake.Recovered(ctx)
}

// fetch waits for room, and then stores the first message of a queue, if it has one.
func (s *source) fetch(ctx, lastBatch context.Context, ch channel, queue string) (found bool, _ error) {
	if err := cmp.Or(s.intake.AwaitRoom(ctx), ctx.Err()); err != nil {
		return false, err
	}
	d, found, err := ch.Get(queue, autoAck)
	if err != nil {
		return false, queueError(queue, ch.explain(err))
	}
	if !found {
		return false, nil
	}
	if err := s.intake.Keep(lastBatch, recordOf(&d)); err != nil {
		return false, err
	}
	return true, d.Ack(false)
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
	// This is the default priority. Naming it makes a stream refuse, should one get past refuseStream.
	deliveries, err := ch.Consume(queue, "tidegate", autoAck, false, false, false, amqp091.Table{"x-priority": int32(0)})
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

// storeBatch stores what has arrived, and acknowledges as much as there was room for.
func (s *source) storeBatch(ctx context.Context, next arrival) error {
	size := min(1+len(s.arrived), batchSize)
	s.storing.Store(int64(size))
	defer s.storing.Store(0)
	records, batch := make([]bridge.Record, size), make([]arrival, size)
	for i := range records {
		if i > 0 {
			next = <-s.arrived
		}
		records[i], batch[i] = next.record, next
	}
	stored, err := s.intake.Offer(ctx, records)

	last := map[amqp091.Acknowledger]uint64{}
	for _, a := range batch[:stored] {
		last[a.channel] = a.tag
	}
	for ch, tag := range last {
		_ = ch.Ack(tag, true) // if the channel is closed, its subscription says why
	}
	return err
}

// recordOf converts a message that has just arrived.
func recordOf(d *amqp091.Delivery) bridge.Record {
	echo, _ := d.Headers[bridge.EchoHeader].(string)
	return bridge.Record{
		Origin: origin(d.Exchange, d.RoutingKey), Path: bridge.Path(strings.Split(d.RoutingKey, ".")...),
		Payload: d.Body, QoS: message.Guaranteed, Key: d.MessageId, Echo: echo, Expires: expiryOf(d), Headers: headersOf(d.Headers),
	}
}

// expiryOf counts a message's expiration from now. The broker does not tell how much of it
// was spent in the queue, and the timestamp property means whatever its publisher likes.
func expiryOf(d *amqp091.Delivery) int64 {
	const longest = math.MaxInt64 / uint64(time.Millisecond)
	millis, err := strconv.ParseUint(d.Expiration, 10, 64)
	if err != nil || millis > longest {
		return 0
	}
	return bridge.Expiry(time.Now(), time.Duration(millis)*time.Millisecond)
}
