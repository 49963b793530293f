package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A feed is the messages of one JetStream consumer, which lasts only as long as it is read.
type feed interface {
	next(ctx context.Context) (delivery, error)
	stop()
}

// A delivery is a message of the stream.
type delivery struct {
	data    []byte
	seq     uint64
	count   uint64 // among those of its feed, from 1
	pending uint64 // how many more the stream has
}

// openFeed starts a consumer at the given seq.
func (c *connection) openFeed(ctx context.Context, seq uint64) (feed, error) {
	consumer := jetstream.ConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       seq,
		AckPolicy:         jetstream.AckNonePolicy,
		Replicas:          1,
		MemoryStorage:     true,
		InactiveThreshold: 10 * time.Second,
	}
	if c.own != nil {
		return c.openLeaderFeed(ctx, consumer)
	}
	created, err := c.js.CreateConsumer(ctx, c.config.Cluster.Name, consumer)
	if err != nil {
		return nil, err
	}
	largest := max(c.conn.MaxPayload(), int64(c.config.Limits.BatchBytes))
	messages, err := created.Messages(jetstream.PullMaxMessagesWithBytesLimit(500, 2*int(largest)))
	return pullFeed{messages}, err
}

// A pullFeed is an ordinary consumer, which JetStream puts on any replica that it does not know to be down.
type pullFeed struct {
	messages jetstream.MessagesContext
}

func (f pullFeed) next(ctx context.Context) (delivery, error) {
	msg, err := f.messages.Next(jetstream.NextContext(ctx))
	if err != nil {
		return delivery{}, err
	}
	meta, err := msg.Metadata()
	if err != nil {
		return delivery{}, err
	}
	return delivery{msg.Data(), meta.Sequence.Stream, meta.Sequence.Consumer, meta.NumPending}, nil
}

func (f pullFeed) stop() {
	f.messages.Stop()
}

// A leaderFeed is a direct consumer, as JetStream has for its mirrors. The stream's leader makes it without
// asking anyone, so after an election there is one at once, and never on a server that has just died.
// That kind is not meant for clients, so it is used only with the version of NATS that is built in.
type leaderFeed struct {
	messages *nats.Subscription
}

func (c *connection) openLeaderFeed(ctx context.Context, consumer jetstream.ConsumerConfig) (feed, error) {
	consumer.Name, consumer.DeliverSubject = rand.Text(), c.conn.NewInbox()
	consumer.FlowControl, consumer.IdleHeartbeat = true, time.Minute
	messages, err := c.conn.SubscribeSync(consumer.DeliverSubject)
	if err != nil {
		return nil, err
	}
	f := leaderFeed{messages}
	if err := errors.Join(messages.SetPendingLimits(-1, -1), c.createDirect(ctx, consumer)); err != nil { // flow control bounds what waits
		f.stop()
		return nil, err
	}
	return f, nil
}

func (c *connection) createDirect(ctx context.Context, consumer jetstream.ConsumerConfig) error {
	const patience = requestTimeout / 4 // without a leader, nobody answers
	type direct struct {
		jetstream.ConsumerConfig
		Direct bool `json:"direct"`
	}
	stream := c.config.Cluster.Name
	request, err := json.Marshal(map[string]any{"stream_name": stream, "config": direct{consumer, true}})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answer, err := c.conn.RequestWithContext(ctx, "$JS.API.CONSUMER.CREATE."+stream+"."+consumer.Name, request)
	if err != nil {
		return err
	}
	var response struct{ Error *jetstream.APIError }
	if err := json.Unmarshal(answer.Data, &response); err != nil || response.Error == nil {
		return err
	}
	return response.Error
}

func (f leaderFeed) next(ctx context.Context) (delivery, error) {
	for {
		msg, err := f.messages.NextMsgWithContext(ctx)
		if err != nil {
			return delivery{}, err
		}
		if len(msg.Data) == 0 && msg.Header.Get("Status") != "" {
			_ = msg.Respond(nil) // to flow control, that all before it has been applied; a heartbeat takes no answer
			continue
		}
		meta, err := msg.Metadata()
		if err != nil {
			return delivery{}, err
		}
		return delivery{msg.Data, meta.Sequence.Stream, meta.Sequence.Consumer, meta.NumPending}, nil
	}
}

func (f leaderFeed) stop() {
	_ = f.messages.Unsubscribe() // fails only once the connection is closed
}
