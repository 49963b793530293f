package traffic

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// passing has the reasons for which a node may turn a client away. A session is taken
// over when a node that was paused gets to a CONNECT that its client has since given up.
var passing = []packet.Reason{packet.ServerUnavailable, packet.ServerBusy, packet.ServerShuttingDown, packet.SessionTakenOver}

var errLeave = errors.New("the connection is of no more use")

// An mqttSession is a client's side of a persistent session.
type mqttSession struct {
	kind, clientID string
	version        packet.Version
	qos            uint8
	begun          bool
}

// connect returns a connection that is cut when the visit ends, and the packets after its CONNACK.
func (s *mqttSession) connect(v *visit) (*testkit.MQTT, <-chan packet.Packet, error) {
	conn, err := testkit.TryDialMQTT(v.API.T, v.MQTTURL, s.version)
	if err != nil {
		return nil, nil, err
	}
	context.AfterFunc(v.ctx, conn.Cut)
	packets := incoming(v, func() (packet.Packet, error) {
		p, err := conn.TryNext()
		if _, malformed := errors.AsType[*packet.Error](err); malformed {
			v.Violation("%s sent a bad packet: %v", v.MQTTURL, err)
		}
		if last, ok := p.(*packet.Disconnect); ok && err == nil {
			err = v.turnedAway(last.Reason, last.Properties)
		}
		return p, err
	})
	err = conn.TrySend(&packet.Connect{
		ClientID: s.clientID, UserName: packet.Some("any"), Password: []byte(v.API.Token),
		Properties: packet.Properties{SessionExpiry: packet.Some[uint32](3600)},
	})
	if err != nil {
		return nil, nil, err
	}
	answer, ok := (<-packets).(*packet.Connack)
	switch {
	case !ok:
		return nil, nil, errLeave
	case answer.Reason.Failed():
		return nil, nil, v.turnedAway(answer.Reason, answer.Properties)
	case s.begun && !answer.SessionPresent:
		v.Violation("%s has lost the session of %s", v.MQTTURL, s.clientID)
	}
	s.begun = true
	v.served()
	v.Connected()
	return conn, packets, nil
}

func (v *visit) turnedAway(reason packet.Reason, properties packet.Properties) error {
	if !slices.Contains(passing, reason) {
		v.Violation("turned away by %s with 0x%02X: %s", v.MQTTURL, reason, properties.ReasonString)
	}
	return errLeave
}

// An mqttPublisher does not wait for each answer. Only at QoS 1 may what it sends again be stored again.
type mqttPublisher struct {
	mqttSession
	outbox
	released []uint16 // the ids that wait for PUBCOMP
}

// packetID soon uses an id again, so that a node which has failed to free one swallows a message.
func packetID(number int) uint16 {
	return uint16(number%(4*mostUnanswered) + 1)
}

func (p *mqttPublisher) visit(v *visit) {
	conn, packets, err := p.connect(v)
	if err != nil {
		return
	}
	for _, id := range p.released {
		if conn.TrySend(&packet.Ack{Type: packet.PUBREL, ID: id}) != nil {
			return
		}
	}
	send := func(number int, again bool) error {
		if again && p.qos == 1 {
			v.Resending(Message{Subject: p.subject, Number: number})
		}
		return conn.TrySend(&packet.Publish{Topic: p.subject[1:], Payload: []byte(strconv.Itoa(number)), QoS: p.qos, ID: packetID(number), Dup: again})
	}
	publish(v, &p.outbox, send, packets, func(next packet.Packet) error {
		ack, ok := next.(*packet.Ack)
		due := ok && !ack.Reason.Failed() && p.answered < p.sent && ack.ID == packetID(p.answered+1)
		switch {
		case due && p.qos == 1 && ack.Type == packet.PUBACK:
			p.acknowledge(v, 0)
		case due && p.qos == 2 && ack.Type == packet.PUBREC:
			p.acknowledge(v, 0)
			p.released = append(p.released, ack.ID)
			return conn.TrySend(&packet.Ack{Type: packet.PUBREL, ID: ack.ID})
		case ok && ack.Type == packet.PUBCOMP && !ack.Reason.Failed() && slices.Contains(p.released, ack.ID):
			p.released = slices.DeleteFunc(p.released, func(id uint16) bool { return id == ack.ID })
		default:
			v.Violation("%s sent %+v, and the answer to id %d is due", v.MQTTURL, next, packetID(p.answered+1))
			return errLeave
		}
		return nil
	})
}

// An mqttSubscriber subscribes once, and relies on its session from then on.
type mqttSubscriber struct {
	mqttSession
	subscribed bool
	held       map[uint16]Message // those at QoS 2 that wait for PUBREL
}

func (s *mqttSubscriber) visit(v *visit) {
	conn, packets, err := s.connect(v)
	if err == nil && !s.subscribed {
		err = conn.TrySend(&packet.Subscribe{ID: 1, Subscriptions: []packet.Subscription{{Filter: "load/#", QoS: s.qos}}})
	}
	if err != nil {
		return
	}
	for next := range packets {
		v.served()
		answer := s.handle(v, next)
		if answer != nil && conn.TrySend(answer) != nil {
			return
		}
	}
}

func (s *mqttSubscriber) handle(v *visit, next packet.Packet) *packet.Ack {
	switch p := next.(type) {
	case *packet.Suback:
		if p.Reasons[0] == packet.Reason(s.qos) {
			s.subscribed = true
			v.settle()
			return nil
		}
	case *packet.Publish:
		if p.QoS > 0 {
			return s.receive(v, p)
		}
	case *packet.Ack:
		if p.Type == packet.PUBREL {
			delete(s.held, p.ID)
			return &packet.Ack{Type: packet.PUBCOMP, ID: p.ID}
		}
	}
	v.Violation("%s sent %+v", v.MQTTURL, next)
	return nil
}

func (s *mqttSubscriber) receive(v *visit, p *packet.Publish) *packet.Ack {
	m := Parse("/"+p.Topic, p.Payload, 0)
	if p.QoS == 1 {
		m.Redelivered = p.Dup
		v.Received(m)
		return &packet.Ack{Type: packet.PUBACK, ID: p.ID}
	}
	switch before, held := s.held[p.ID]; {
	case !held:
		s.held[p.ID] = m
		v.Received(m)
	case before != m || !p.Dup:
		v.Violation("%s sent %s with id %d and DUP %t, before the PUBREL of %s", v.MQTTURL, m, p.ID, p.Dup, before)
	}
	return &packet.Ack{Type: packet.PUBREC, ID: p.ID}
}
