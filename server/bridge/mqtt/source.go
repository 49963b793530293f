package mqtt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/server/bridge"
)

// A source stores what arrives in one session. One goroutine uses it.
type source struct {
	stopping <-chan struct{} // nil until it has entered its session
	bridge   config.Bridge
	intake   bridge.Intake
	filters  []filter
	id       string // the client's
	link     *link
	flow     flow      // of link
	heard    time.Time // when the broker sent the latest packet
	stored   int       // how many messages
}

const lastBatchTimeout = 2 * time.Second

func read(ctx context.Context, b config.Bridge, in bridge.Intake) (err error) {
	s := &source{bridge: b, intake: in, filters: make([]filter, len(b.Read))}
	for i, text := range b.Read {
		if s.filters[i], err = parseFilter(text); err != nil {
			return err
		}
	}
	// A stop lets the batch in hand be stored and acknowledged, or the broker would send it again.
	lastBatch, finish := bridge.Outlast(ctx, lastBatchTimeout)
	defer finish()
	defer s.close()
	connecting := context.AfterFunc(ctx, finish) // until then there is nothing to wait for
	err = s.enterSession(lastBatch)
	if !connecting() || err != nil {
		return cmp.Or(err, ctx.Err())
	}

	s.stopping = ctx.Done()
	for err = s.settleSession(lastBatch); err == nil; _, err = s.storeNext(lastBatch) {
		in.Report(bridge.UnknownLag)
	}
	if errors.Is(err, errStopping) {
		s.link.leave(nil)
	}
	return err
}

// open connects under a client id.
func (s *source) open(ctx context.Context, id string) error {
	// A packet may be larger than its message, by its properties and by white space in its JSON.
	largest := func() int { return 2*s.intake.MessageBytes() + 1<<20 }
	l, err := openLink(ctx, s.bridge, id, largest)
	if err == nil {
		s.id, s.link, s.flow = id, l, flow{}
	}
	return err
}

func (s *source) close() {
	if s.link != nil {
		s.link.close()
	}
}

// storeNext stores the messages that have arrived, and reconnects if the broker may hold some back.
// It returns the broker's answer to a request, if that was among them.
func (s *source) storeNext(ctx context.Context) (answer packets.Packet, err error) {
	batch, err := s.link.next(s.stopping)
	if err != nil {
		return nil, err
	}
	if len(batch) == 0 {
		if s.flow.inBurst() {
			return nil, s.reconnect(ctx)
		}
		s.flow.unpaused = 0
		return nil, nil
	}
	s.heard = batch[len(batch)-1].sent

	gap := slices.IndexFunc(batch, func(p *packet) bool {
		m, ok := p.content.(*packets.Publish)
		return ok && !s.flow.follows(m)
	})
	if gap < 0 {
		return s.store(ctx, batch)
	}
	if _, err := s.store(ctx, batch[:gap]); err != nil {
		return nil, err
	}
	return nil, s.reconnect(ctx)
}

// store stores the messages of a batch, and only then acknowledges them.
func (s *source) store(ctx context.Context, batch []*packet) (answer packets.Packet, _ error) {
	records, acks := make([]bridge.Record, 0, len(batch)), make([]io.WriterTo, 0, len(batch))
	for _, arrived := range batch {
		switch p := arrived.content.(type) {
		case *packets.Publish:
			if r, wanted := s.record(p, arrived); wanted {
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
	s.stored += len(records)
	return answer, s.link.send(acks...)
}

// record converts a message. One that no filter matches is not wanted: it was queued
// for a filter that has been removed, or comes from a subscription that joins several.
func (s *source) record(p *packets.Publish, arrived *packet) (r bridge.Record, wanted bool) {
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
	seconds := p.Properties.MessageExpiry
	if seconds != nil {
		r.Expires = bridge.Expiry(arrived.sent, time.Duration(*seconds)*time.Second)
	}
	if arrived.oversized {
		r.Omitted = arrived.omitted
		r.Problem = fmt.Sprintf("the packet is too large for a message of at most %d bytes (limits.message_bytes)", s.intake.MessageBytes())
	}
	var headers []bridge.Header
	for _, property := range p.Properties.User {
		if property.Key == bridge.EchoHeader {
			r.Echo = property.Value
		}
		headers = append(headers, bridge.Header{Name: property.Key, Value: property.Value})
	}
	r.Headers = bridge.MessageHeaders(headers)
	return r, true
}
