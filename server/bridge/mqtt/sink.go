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
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/server/bridge"
)

// A sink publishes at QoS 1. It keeps no session, since its consumer repeats what the broker has not acknowledged.
type sink struct {
	bridge config.Bridge
	topic  string
	id     string // the client's

	turn     chan struct{} // whoever has filled it owns the fields below
	current  *publisher
	failure  error // of the latest try to connect
	failedAt time.Time
}

// A publisher is one connection of a sink.
type publisher struct {
	client *paho.Client
	conn   net.Conn
	limits *paho.ConnackProperties
}

func open(b config.Bridge, to protocol.Target) (bridge.Sink, error) {
	if to.Topic != "" {
		if err := checkTopic(to.Topic); err != nil {
			return nil, err
		}
	}
	return &sink{bridge: b, topic: to.Topic, id: clientID(b) + "-" + rand.Text()[:10], turn: make(chan struct{}, 1)}, nil
}

func (s *sink) Send(ctx context.Context, d *protocol.Delivery) error {
	topic := cmp.Or(s.topic, strings.Join(bridge.Parts(s.bridge, d.Subject), "/"))
	if bridge.CameFrom(d, s.bridge, topic) {
		return bridge.ErrEcho
	}
	if err := checkTopic(topic); err != nil {
		return &bridge.Failure{Err: err, Fault: bridge.Refused}
	}
	p, err := s.publisher(ctx)
	if err != nil {
		return &bridge.Failure{Err: err, Fault: bridge.Down}
	}
	m := publication(d, topic, clock.Now())
	if err := p.check(m); err != nil {
		return &bridge.Failure{Err: err, Fault: bridge.Refused}
	}

	stop := context.AfterFunc(ctx, p.close) // nothing else ends a write to a broker that does not read
	answer, err := p.client.Publish(ctx, m)
	stop()
	switch {
	case err == nil:
		return nil
	case answer != nil:
		err = fmt.Errorf("the broker refused a message for %.80q: %s", topic, reason(answer.ReasonCode))
		return &bridge.Failure{Err: err, Fault: faultOf(answer.ReasonCode)}
	}
	p.close()
	if ctx.Err() != nil {
		return &bridge.Failure{Err: ctx.Err(), Fault: bridge.Unable}
	}
	// A broker may hang up because of a message, so it is down only if it cannot be reached again.
	if _, err := s.publisher(ctx); err != nil {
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

func publication(d *protocol.Delivery, topic string, now time.Time) *paho.Publish {
	payload, contentType := bridge.Payload(d)
	properties := &paho.PublishProperties{ContentType: contentType, User: paho.UserProperties{
		{Key: bridge.IDHeader, Value: d.MessageID()}, {Key: bridge.EchoHeader, Value: bridge.Echo(d, topic)},
	}}
	if d.ExpiresAt != 0 {
		seconds := (d.ExpiresAt - now.UnixMilli() + 999) / 1000
		properties.MessageExpiry = new(uint32(min(max(seconds, 1), math.MaxUint32)))
	}
	return &paho.Publish{Topic: topic, QoS: 1, Retain: d.Deleted, Payload: payload, Properties: properties}
}

// publisher returns a working connection. Those who wait for one try to connect share its outcome.
func (s *sink) publisher(ctx context.Context) (*publisher, error) {
	began := time.Now()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.current != nil {
		select {
		case <-s.current.client.Done():
			s.current = nil
		default:
			return s.current, nil
		}
	}
	if s.failedAt.Before(began) {
		if s.failure = connect(ctx, s.bridge, s.greet); s.failure != nil {
			s.failedAt = time.Now()
		}
	}
	if s.current == nil {
		return nil, cmp.Or(s.failure, errors.New("the broker ended the connection"))
	}
	return s.current, nil
}

func (s *sink) greet(ctx context.Context, conn net.Conn, hello *paho.Connect) error {
	hello.ClientID, hello.CleanStart = s.id, true
	p := &publisher{conn: conn}
	p.client = paho.NewClient(paho.ClientConfig{Conn: packets.NewThreadSafeConn(conn), PacketTimeout: math.MaxInt64}) // contexts bound the waits
	answer, err := p.client.Connect(ctx, hello)
	if answer != nil && answer.ReasonCode != packets.ConnackSuccess {
		if err == nil {
			p.close()
		}
		return refusedConnection(answer.ReasonCode)
	}
	if err != nil {
		return fmt.Errorf("no MQTT 5 answer: %w", err)
	}
	if p.limits = answer.Properties; p.limits.MaximumQoS != nil && *p.limits.MaximumQoS == 0 {
		p.close()
		return errors.New("the broker offers only QoS 0, and a sink needs QoS 1")
	}
	s.current = p
	return nil
}

func (s *sink) Close() {
	if p := s.current; p != nil {
		_ = p.conn.SetWriteDeadline(time.Now().Add(time.Second / 2))
		_ = p.client.Disconnect(&paho.Disconnect{}) // it closes the client even if it fails
	}
}

// check refuses a message that the broker has said it would hang up for.
func (p *publisher) check(m *paho.Publish) error {
	if m.Retain && !p.limits.RetainAvailable {
		return errors.New("a deletion is an empty retained message, and the broker takes no retained messages")
	}
	if most := p.limits.MaximumPacketSize; most != nil {
		if size, _ := m.Packet().WriteTo(io.Discard); size > int64(*most) {
			return fmt.Errorf("the message is a packet of %d bytes, and the broker takes at most %d", size, *most)
		}
	}
	return nil
}

// close returns once the client's goroutines have ended.
func (p *publisher) close() {
	_ = p.conn.Close()
	<-p.client.Done()
}
