package consumer

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/record"
)

// These are part of the store's format. A message's record leaves out its seq.

type storedSettings consume.Settings

func (s *storedSettings) AppendTo(dst []byte) []byte {
	return entry.AppendSettings(dst, consume.Settings(*s))
}

func (s span) appendTo(dst []byte) []byte {
	if s.count == 0 {
		s.from = 0
	}
	return record.AppendUints(dst, s.count, s.from)
}

func readSpan(r *record.Reader) span {
	return span{r.Uint(), r.Uint()}
}

// AppendTo appends the record of its progress.
func (c *consumer) AppendTo(dst []byte) []byte {
	dst = record.AppendUints(dst, c.deliveries, c.owner, c.acked, c.dropped, c.cancelled, c.told, c.deaths)
	dst = record.AppendUints(dst, c.sifted, c.sifting, uint64(c.bytes), uint64(c.grace), uint64(c.text))
	dst = record.AppendUints(c.opened.all.appendTo(c.dead.appendTo(dst)), c.opened.alarms, uint64(c.opened.alarm))
	for _, ready := range c.opened.ready {
		dst = ready.appendTo(dst)
	}
	in := &c.chores.intake
	dst = record.AppendUints(in.due.AppendTo(dst), in.after, in.through, c.chores.review, record.Flags(c.chores.removing, c.shedding))
	return c.backlog.AppendTo(dst)
}

// readProgress undoes [consumer.AppendTo], up to the backlog.
func (c *consumer) readProgress(r *record.Reader) {
	c.progress = progress{
		deliveries: r.Uint(), owner: r.Uint(), acked: r.Uint(), dropped: r.Uint(), cancelled: r.Uint(), told: r.Uint(), deaths: r.Uint(),
		sifted: r.Uint(), sifting: r.Uint(), bytes: r.Int(), grace: r.Int(), text: r.Int(), dead: readSpan(r),
	}
	c.opened = opened{all: readSpan(r), alarms: r.Uint(), alarm: r.Int()}
	for i := range c.opened.ready {
		c.opened.ready[i] = readSpan(r)
	}
	c.chores = chores{intake: intake{due: queue.ReadMark(r), after: r.Uint(), through: r.Uint()}, review: r.Uint()}
	r.Flags(&c.chores.removing, &c.shedding)
}

func (m *Message) appendTo(dst []byte) []byte {
	dst = record.AppendUints(dst, m.Epoch, uint64(m.Size), uint64(m.Time), uint64(m.ExpiresAt), record.RankCode(m.Rank),
		m.Attempts, m.Worker, m.Receipt, uint64(m.Until), m.excuses, m.timeouts, m.before, m.after)
	dst = record.AppendField(record.AppendField(dst, m.Subject), m.Error)
	return record.AppendUints(dst, record.Flags(m.Redriven, m.suspect, m.linked, m.reported, m.AtLeastOnce, m.AtMostOnce))
}

func readMessage(r *record.Reader, seq uint64) Message {
	m := Message{
		Seq: seq, Epoch: r.Uint(), Size: r.Int(), Time: r.Int(), ExpiresAt: r.Int(), Rank: r.Rank(),
		Attempts: r.Uint(), Worker: r.Uint(), Receipt: r.Uint(), Until: r.Int(),
		excuses: r.Uint(), timeouts: r.Uint(), before: r.Uint(), after: r.Uint(), Subject: r.Subject(), Error: string(r.Field()),
	}
	r.Flags(&m.Redriven, &m.suspect, &m.linked, &m.reported, &m.AtLeastOnce, &m.AtMostOnce)
	return m
}

func (b *bundle) AppendTo(dst []byte) []byte {
	for f := b.first; f != nil; f = f.sibling {
		dst = record.AppendUints(f.appendTo(record.AppendUints(dst, f.Seq)), record.Flags(f.sequential, f.excused))
	}
	return dst
}

// readBundle returns the flights of one, without their consumer.
func readBundle(r *record.Reader, at history.Address) (flights []*flight) {
	b := &bundle{consumer: at.Owner, receipt: at.A, seq: at.B, stored: true}
	for link := &b.first; r.More(); link = &(*link).sibling {
		f := &flight{Message: readMessage(r, r.Uint()), bundle: b}
		r.Flags(&f.sequential, &f.excused)
		*link, flights = f, append(flights, f)
	}
	return flights
}

func (f *filed) AppendTo(dst []byte) []byte {
	return record.AppendUints(f.appendTo(dst), uint64(f.class), uint64(f.alarm))
}

func readFiled(r *record.Reader, seq uint64) *filed {
	return &filed{Message: readMessage(r, seq), class: class(min(r.Uint(), uint64(notReady))), alarm: r.Int()}
}

// AppendTo appends the stored form.
func (l *Letter) AppendTo(dst []byte) []byte {
	return record.AppendUints(record.AppendField(l.appendTo(dst), l.Reason), uint64(l.Died), l.Number)
}

func readLetter(r *record.Reader, seq uint64) *Letter {
	return &Letter{Message: readMessage(r, seq), Reason: consume.Reason(r.Field()), Died: r.Int(), Number: r.Uint()}
}

// Load returns the consumers of a store. It reads no more of their messages than those in flight.
func Load(store *history.Store) (_ *Table, err error) {
	t := NewTable()
	if t.queues, err = queue.LoadSet(store); err != nil {
		return nil, err
	}
	var inFlight []*flight
	withOwner := func(kind history.Kind, visit func(c *consumer, at history.Address, r *record.Reader)) error {
		return store.Each(kind, func(at history.Address, r *record.Reader) {
			if c := t.byID[at.Owner]; c != nil {
				visit(c, at, r)
			} else {
				r.Damaged = true
			}
		})
	}
	err = errors.Join(
		t.marks.Load(store), t.reports.Load(store),
		store.Each(history.ConsumerSettings, func(at history.Address, r *record.Reader) {
			t.byID[at.Owner] = &consumer{table: t, settings: new(entry.ReadSettings(r)), backlog: queue.Backlog{Owner: at.Owner}}
		}),
		withOwner(history.ConsumerProgress, func(c *consumer, _ history.Address, r *record.Reader) {
			c.readProgress(r)
			t.watch(c)
			t.queues.ReadBacklog(r, &c.backlog, limitsOf(c.settings))
		}),
		withOwner(history.InFlight, func(c *consumer, at history.Address, r *record.Reader) {
			for _, f := range readBundle(r, at) {
				f.consumer, inFlight = c, append(inFlight, f)
			}
		}),
	)
	if err != nil {
		return nil, err
	}

	slices.SortFunc(inFlight, func(a, b *flight) int { return cmp.Compare(a.Receipt, b.Receipt) })
	for _, f := range inFlight {
		t.flying.add(f)
	}
	for id, c := range t.byID {
		t.footprint += c.footprint()
		if !c.chores.removing {
			t.byName[c.settings.Name] = c
		}
		if c.busy() {
			t.busy.Insert(id)
		}
	}
	return t, t.queues.Loaded(func(yield func(*queue.Backlog, int64) bool) {
		for _, c := range t.byID {
			if !yield(&c.backlog, c.allowance()) {
				return
			}
		}
	})
}
