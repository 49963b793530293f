package mqtt

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/eclipse/paho.golang/packets"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/server/bridge"
)

// A source stores what arrives on one link. One goroutine uses it.
type source struct {
	link    *link
	intake  bridge.Intake
	filters []filter
	id      string // the client's
}

func read(ctx context.Context, b config.Bridge, in bridge.Intake) (err error) {
	s := &source{intake: in, id: clientID(b), filters: make([]filter, len(b.Read))}
	for i, text := range b.Read {
		if s.filters[i], err = parseFilter(text); err != nil {
			return err
		}
	}
	if s.link, err = openLink(ctx, b); err != nil {
		return err
	}
	defer s.link.close()

	for err = s.settleSession(ctx); err == nil; _, err = s.storeNext(ctx) {
		in.Report(bridge.UnknownLag)
	}
	return err
}

// storeNext stores the messages that have arrived, and only then acknowledges them.
// It returns the broker's answer to a request, if that was among them.
func (s *source) storeNext(ctx context.Context) (answer packets.Packet, err error) {
	batch, err := s.link.next()
	if err != nil {
		return nil, err
	}
	records, acks := make([]bridge.Record, 0, len(batch)), make([]io.WriterTo, 0, len(batch))
	for _, p := range batch {
		switch p := p.Content.(type) {
		case *packets.Publish:
			if r, wanted := s.record(p); wanted {
				records = append(records, r)
			}
			switch p.QoS {
			case 1:
				acks = append(acks, &packets.Puback{PacketID: p.PacketID, Properties: &packets.Properties{}})
			case 2: // from a subscription that another program left in the session
				acks = append(acks, &packets.Pubrec{PacketID: p.PacketID, Properties: &packets.Properties{}})
			}
		case *packets.Pubrel:
			acks = append(acks, &packets.Pubcomp{PacketID: p.PacketID, Properties: &packets.Properties{}})
		case *packets.Suback, *packets.Unsuback:
			answer = p
		}
	}
	if err := s.intake.Store(ctx, records); err != nil {
		return nil, err
	}
	return answer, s.link.send(acks...)
}

// record converts a message. One that no filter matches is not wanted: it was queued
// for a filter that has been removed, or comes from a subscription that joins several.
func (s *source) record(p *packets.Publish) (r bridge.Record, wanted bool) {
	topic := filter{levels: strings.Split(p.Topic, "/")}
	if !slices.ContainsFunc(s.filters, topic.overlaps) {
		return r, false
	}
	r = bridge.Record{
		Origin: p.Topic, Path: bridge.Path(topic.levels...), Payload: p.Payload,
		Deleted: p.Retain && len(p.Payload) == 0, QoS: message.Guaranteed,
	}
	if p.QoS == 0 {
		r.QoS = message.Standard
	}
	for _, property := range p.Properties.User {
		if property.Key == bridge.EchoHeader {
			r.Echo = property.Value
		}
	}
	return r, true
}
