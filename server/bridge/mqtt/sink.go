package mqtt

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"strings"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/server/bridge"
)

// A sink publishes at QoS 1. It keeps no session, since its consumer repeats what the broker has not acknowledged.
type sink struct {
	bridge config.Bridge
	topic  string
	*bridge.Redialer[*publisher]
}

// A publisher is one connection of a sink.
type publisher struct {
	id     string // the client's
	client *paho.Client
	conn   net.Conn
	limits *paho.ConnackProperties
}

func open(b config.Bridge, to consume.Target) (bridge.Sink, error) {
	if to.Topic != "" {
		if err := checkTopic(to.Topic); err != nil {
			return nil, err
		}
	}
	id := clientID(b) + "-" + rand.Text()[:10]
	return &sink{bridge: b, topic: to.Topic, Redialer: bridge.NewRedialer(func(ctx context.Context) (*publisher, error) {
		p := &publisher{id: id}
		return p, connect(ctx, b, p.greet)
	})}, nil
}

func (s *sink) Send(ctx context.Context, d *push.Delivery) error {
	topic := cmp.Or(s.topic, strings.Join(bridge.Parts(s.bridge, d.Subject), "/"))
	if bridge.CameFrom(d, s.bridge, topic) {
		return bridge.ErrEcho
	}
	if err := checkTopic(topic); err != nil {
		return &bridge.Failure{Err: err, Fault: bridge.Refused}
	}
	p, err := s.Get(ctx)
	if err != nil {
		return &bridge.Failure{Err: err, Fault: bridge.Down}
	}
	m := publication(d, topic, clock.Now())
	if err := p.check(m); err != nil {
		return &bridge.Failure{Err: err, Fault: bridge.Refused}
	}

	stop := context.AfterFunc(ctx, p.cut) // nothing else ends a write to a broker that does not read
	answer, err := p.client.Publish(ctx, m)
	stop()
	switch {
	case err == nil:
		return nil
	case answer != nil:
		err = fmt.Errorf("the broker refused a message for %.80q: %s", topic, reason(answer.ReasonCode))
		return &bridge.Failure{Err: err, Fault: faultOf(answer.ReasonCode)}
	}
	p.cut()
	if ctx.Err() != nil {
		return &bridge.Failure{Err: ctx.Err(), Fault: bridge.Unable}
	}
	// A broker may hang up because of a message, so it is down only if it cannot be reached again.
	if _, err := s.Get(ctx); err != nil {
		return &bridge.Failure{Err: err, Fault: bridge.Down}
	}
	return errors.New("the connection ended before the broker acknowledged the message")
}

// faultOf reads the reason code of a refused publish.
func faultOf(code byte) bridge.Fault {
	switch code {
	case packets.PubackTopicNameInvalid, packets.PubackPayloadFormatInvalid, packets.DisconnectPacketTooLarge:
		return bridge.Refused
	case packets.PubackNotAuthorized:
		return bridge.Unable
	case packets.PubackQuotaExceeded:
		return bridge.Busy
	default:
		return bridge.Unclear
	}
}

// carrier leaves out the text for which a broker may hang up.
var carrier = bridge.Carrier{Takes: func(h bridge.Header) bool { return checkText(h.Name+h.Value) == nil }}

func publication(d *push.Delivery, topic string, now time.Time) *paho.Publish {
	payload, contentType := d.Payload(), d.ContentType()
	properties := &paho.PublishProperties{ContentType: contentType}
	for _, h := range carrier.Headers(d, topic) {
		properties.User.Add(h.Name, h.Value)
	}
	if d.ExpiresAt != 0 {
		seconds := (d.ExpiresAt - now.UnixMilli() + 999) / 1000
		properties.MessageExpiry = new(uint32(min(max(seconds, 1), math.MaxUint32)))
	}
	return &paho.Publish{Topic: topic, QoS: 1, Retain: d.Deleted, Payload: payload, Properties: properties}
}

func (p *publisher) greet(ctx context.Context, conn net.Conn, hello *paho.Connect) error {
	hello.ClientID, hello.CleanStart = p.id, true
	p.conn = conn
	p.client = paho.NewClient(paho.ClientConfig{Conn: packets.NewThreadSafeConn(conn), PacketTimeout: math.MaxInt64}) // contexts bound the waits
	answer, err := p.client.Connect(ctx, hello)
	if answer != nil && answer.ReasonCode != packets.ConnackSuccess {
		if err == nil {
			p.cut()
		}
		return refusedConnection(answer.ReasonCode)
	}
	if err != nil {
		return fmt.Errorf("no MQTT 5 answer: %w", err)
	}
	p.limits = answer.Properties
	if p.limits.MaximumQoS != nil && *p.limits.MaximumQoS == 0 {
		p.cut()
		return errors.New("the broker offers only QoS 0, and a sink needs QoS 1")
	}
	return nil
}

func (p *publisher) Broken() bool {
	select {
	case <-p.client.Done():
		return true
	default:
		return false
	}
}

func (p *publisher) Close() {
	_ = p.conn.SetWriteDeadline(time.Now().Add(time.Second / 2))
	_ = p.client.Disconnect(&paho.Disconnect{}) // it closes the client even if it fails
}

// check refuses a message that the broker has said it would hang up for.
func (p *publisher) check(m *paho.Publish) error {
	if m.Retain && !p.limits.RetainAvailable {
		return errors.New("a deletion is an empty retained message, and the broker takes no retained messages")
	}
	maxBytes := p.limits.MaximumPacketSize
	if maxBytes != nil {
		size, _ := m.Packet().WriteTo(io.Discard)
		if size > int64(*maxBytes) {
			return fmt.Errorf("the message is a packet of %d bytes, and the broker takes at most %d", size, *maxBytes)
		}
	}
	return nil
}

// cut returns once the client's goroutines have ended.
func (p *publisher) cut() {
	_ = p.conn.Close()
	<-p.client.Done()
}
