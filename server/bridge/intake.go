package bridge

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/wire"
)

// An intake is the [Intake] of one lease.
type intake struct {
	*Reader
	holder  uint64
	initial map[string]Mark
	marks   map[string]Mark    // as stored
	refusal *gateway.FullError // the last
	blocked atomic.Bool        // it lacks room, which is the news, whatever the broker reports
}

// A note is the message that stands in for a record that was skipped.
type note struct {
	Origin    string `json:"origin"`
	Partition string `json:"partition,omitzero"`
	Offset    *int64 `json:"offset,omitzero"`
	Subject   string `json:"subject,omitzero"`
	Key       string `json:"key,omitzero"`
	Reason    string `json:"reason"`
	Size      int    `json:"size"`
	Start     []byte `json:"start_base64,omitempty"` // of its payload
}

const expired = "the message expired before it could be stored"

// A load is the records of one entry.
type load struct {
	records []Record
	items   []entry.Item
	sources []int // of each item, as an index into records
	notes   []note
	to      map[string]Mark
}

// countBefore returns how many records come before the item with an index, or none without one.
func (l *load) countBefore(index *int) int {
	if index == nil {
		return 0
	}
	return l.sources[*index]
}

func (in *intake) Marks() map[string]Mark {
	return maps.Clone(in.initial)
}

func (in *intake) Upgraded() bool {
	return in.gateway.Sources.Upgraded()
}

func (in *intake) MessageBytes() int {
	return int(in.config.Load().Limits.MessageBytes)
}

func (in *intake) Report(lag int64) {
	in.ReportPartly(Connected, lag, "")
}

func (in *intake) ReportPartly(state State, lag int64, hindrance string) {
	if in.blocked.Load() {
		in.update(func(s *Status) { s.Lag = lag })
		return
	}
	in.update(func(s *Status) { s.State, s.Error, s.Lag = state, consume.ShortError(hindrance), lag })
}

// load converts as many of the records as one entry takes, and at least one.
func (in *intake) load(records []Record) *load {
	// An entry is at most half a batch, unless it is one message, so that any cluster's stream takes it.
	const itemBytes = 1 << 10 // with its mark
	room := min(int64(in.config.Load().Limits.BatchBytes)/2, 2<<20)

	l := &load{to: map[string]Mark{}}
	for i := range records {
		r := &records[i]
		item, skipped, ok := in.convert(r)
		room -= item.Message.Size() + itemBytes/8
		if _, known := l.to[r.Partition]; !known {
			room -= itemBytes
		}
		if i > 0 && room < 0 {
			break
		}
		l.records = records[:i+1]
		if ok {
			l.items, l.sources = append(l.items, item), append(l.sources, i)
		}
		if skipped != nil {
			l.notes = append(l.notes, *skipped)
		}
		if r.Partition != "" {
			l.to[r.Partition] = r.Mark
		}
	}
	return l
}

// convert returns what to publish for a record, if anything: its message, or a note.
func (in *intake) convert(r *Record) (item entry.Item, skipped *note, ok bool) {
	if r.Problem != "" {
		item, skipped = in.skip(r, r.Problem)
		return item, skipped, true
	}
	if r.Path == "" || in.isEcho(r) {
		return item, nil, false
	}
	d := message.Draft{Subject: in.bridge.Prefix + r.Path, Deleted: r.Deleted, QoS: r.QoS, Key: r.Key}
	if !r.Deleted {
		data, kind := wire.DataOf(r.Payload)
		d.Data, d.Binary, d.ExpiresAt = data, kind == wire.BytesPayload, r.Expires
	}
	if message.Expired(d.ExpiresAt, clock.Millis()) {
		item, skipped = in.skip(r, expired)
		return item, skipped, true
	}
	if r.Headers != "" && in.Upgraded() { // until then the journal would refuse them, and the source stand still
		d.Headers = r.Headers
	}
	item, err := in.gateway.Sources.Admit(in.bridge.Name, &d)
	if err != nil && d.Headers != "" && fault.Public(err).Code == fault.TooLarge {
		d.Headers = ""
		item, err = in.gateway.Sources.Admit(in.bridge.Name, &d)
	}
	if err != nil {
		item, skipped = in.skip(r, err.Error())
		return item, skipped, true
	}
	item.Message.Origin = originOf(in.bridge, r.Origin)
	return item, nil, true
}

func (in *intake) skip(r *Record, reason string) (entry.Item, *note) {
	const maxText = 1 << 10
	short := func(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxText)], "\uFFFD") }
	n := &note{
		Origin: short(r.Origin), Partition: short(r.Partition), Key: short(r.Key), Reason: short(reason),
		Size: len(r.Payload) + r.Omitted, Start: r.Payload[:min(len(r.Payload), int(in.config.Load().Limits.MessageBytes/8))],
	}
	if r.Path != "" {
		n.Subject = short(in.bridge.Prefix + r.Path)
	}
	if r.Path != "" && r.Partition != "" {
		n.Offset = new(int64(r.Mark.Next) - 1)
	}
	return in.gateway.Sources.Own(in.subject("skipped"), &message.Draft{Data: wire.Marshal(n), QoS: message.Guaranteed}), n
}

// An ingest is one of the gateway's two ways to take a load.
type ingest func(context.Context, entry.Ingest, []entry.Item) (*entry.SourceState, error)

func (in *intake) commit(ctx context.Context, l *load, ingest ingest) error {
	if len(l.items)+len(l.to) == 0 {
		return nil
	}
	from := make(map[string]Mark, len(l.to))
	for partition := range l.to {
		from[partition] = in.marks[partition]
	}
	for {
		e := entry.Ingest{Bridge: in.bridge.Name, Holder: in.holder, From: from, To: l.to, Skipped: uint64(len(l.notes))}
		totals, err := ingest(ctx, e, l.items)
		if err == nil {
			in.stored(l, totals)
			return nil
		}
		cause := fault.Public(err)
		if cause.Index == nil || cause.Code == fault.StorageFull {
			return fmt.Errorf("store records: %w", err)
		}
		// Only apply can tell of some faults, as when a key was used for other content.
		reason := fault.WithoutIndex(err).Error()
		if cause.Code == fault.Expired {
			reason = expired
		}
		item, n := in.skip(&l.records[l.sources[*cause.Index]], reason)
		l.items[*cause.Index], l.notes = item, append(l.notes, *n)
	}
}

func (in *intake) stored(l *load, totals *entry.SourceState) {
	maps.Copy(in.marks, l.to)
	in.update(func(s *Status) { s.Published, s.Skipped = totals.Published, totals.Skipped })
	if len(l.notes) > 0 {
		in.log.Warn("a bridge could not publish records", "count", len(l.notes), "see", in.subject("skipped"),
			"origin", l.notes[0].Origin, "reason", l.notes[0].Reason)
	}
}
