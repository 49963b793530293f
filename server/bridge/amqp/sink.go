package amqp

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/server/bridge"
)

const (
	longestName       = 255            // bytes of an exchange or a routing key
	longestExpiration = math.MaxUint32 // milliseconds that every version of RabbitMQ accepts
)

// A sink sends to one exchange.
type sink struct {
	bridge config.Bridge
	to     consume.Target
	*bridge.Redialer[*publisher]
}

func open(b config.Bridge, to consume.Target) (bridge.Sink, error) {
	if len(to.Exchange) > longestName || len(to.Topic) > longestName {
		return nil, fmt.Errorf(`AMQP allows %d bytes for "exchange" and for "topic"; choose a shorter name`, longestName)
	}
	return &sink{bridge: b, to: to, Redialer: bridge.NewRedialer(func(ctx context.Context) (*publisher, error) {
		conn, err := connect(ctx, b)
		return &publisher{conn: conn}, err
	})}, nil
}

func (s *sink) Send(ctx context.Context, d *push.Delivery) error {
	key := s.to.Topic
	if key == "" {
		key = strings.Join(bridge.Parts(s.bridge, d.Subject), ".")
	}
	to := origin(s.to.Exchange, key)
	if bridge.CameFrom(d, s.bridge, to) {
		return bridge.ErrEcho
	}
	if len(key) > longestName {
		return &bridge.Failure{Fault: bridge.Refused, Err: fmt.Errorf("the routing key has %d bytes, and AMQP allows %d", len(key), longestName)}
	}
	p, err := s.Get(ctx)
	if err != nil {
		if errors.Is(err, ctx.Err()) {
			err = errors.New("still connecting to the broker")
		}
		return &bridge.Failure{Fault: bridge.Down, Err: err}
	}
	return p.publish(ctx, s.to.Exchange, key, publishingOf(d, tableOf(d, to, p.conn.Config.FrameSize), clock.Now()))
}

func publishingOf(d *push.Delivery, headers amqp091.Table, now time.Time) amqp091.Publishing {
	m := amqp091.Publishing{DeliveryMode: amqp091.Persistent, MessageId: d.MessageID(), Timestamp: time.UnixMilli(d.Time), Headers: headers}
	m.Body, m.ContentType = d.Payload(), d.ContentType()
	left := d.ExpiresAt - now.UnixMilli()
	if d.ExpiresAt != 0 && left <= longestExpiration {
		m.Expiration = strconv.FormatInt(max(left, 0), 10)
	}
	return m
}
