package model

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// inStream reports whether f is a guaranteed message in the subscription's order, as snapshots are not.
func (f received) inStream() bool {
	return f.Op == "message" && f.Seq != 0 && f.Type != "snapshot"
}

// checkDurable: whatever was acknowledged is there after any restart, unless retention
// took it, and nobody was sent a guaranteed message that was not acknowledged in the end.
func (r *run) checkDurable(t *testing.T) {
	for _, l := range r.listings {
		head := r.ledger.headAt(l.at)
		listed := map[uint64]bool{}
		for _, f := range l.history {
			if err := r.ledger.confirm(f); err != nil {
				t.Fatalf("in history at %d: %v", l.at, err)
			}
			listed[f.Seq] = true
			if r.ledger.trimmedAlone(f.Seq, head) {
				t.Fatalf("history at %d still has seq %d, beyond the count limit", l.at, f.Seq)
			}
		}
		for seq := uint64(1); seq <= head; seq++ {
			if !listed[seq] && !r.ledger.mayBeTrimmed(seq, head) {
				t.Fatalf("history at %d has lost seq %d", l.at, seq)
			}
		}

		// A power loss may go back as far as the last guaranteed message, which synced all before it.
		from := l.at
		for l.lostPower && from > 0 && r.ledger.events[from-1].seq == 0 {
			from--
		}
		found := viewOf(l.snapshots)
		for _, s := range subjects {
			want := r.ledger.values(s, from, l.at)
			if !slices.Contains(want, found[s]) {
				t.Fatalf("the snapshot of %s at %d is %d, want one of %v", s, l.at, found[s], want)
			}
		}
	}
	r.eachFrame(func(i int, _ *subscriber, f received) {
		if f.Op == "message" && f.Seq != 0 {
			if err := r.ledger.confirm(f.Frame); err != nil {
				t.Fatalf("subscriber %d: %v", i, err)
			}
		}
	})
}

// checkOrdered: seqs rise across all of a subscriber's connections, and live updates
// of either QoS come in the order that they were published.
func (r *run) checkOrdered(t *testing.T) {
	for i, s := range r.subscribers {
		var seq uint64
		var value int
		for _, f := range s.log {
			if f.inStream() {
				if f.Seq <= seq {
					t.Fatalf("subscriber %d got %s after seq %d", i, f, seq)
				}
				seq = f.Seq
			}
			if f.Type == "update" && !f.Deleted {
				if valueOf(f.Frame) <= value {
					t.Fatalf("subscriber %d got %s after value %d", i, f, value)
				}
				value = valueOf(f.Frame)
			}
		}
	}
}

// checkForward: within one subscription, each retained message on a subject was published after the one
// before it. Only the snapshots after a resync may say again what the subscriber has.
func (r *run) checkForward(t *testing.T) {
	for i, s := range r.subscribers {
		var reached map[string]int
		var restating bool
		for _, f := range s.log {
			switch f.Op {
			case "subscribed":
				reached, restating = map[string]int{}, false
			case "resync", "synced":
				restating = f.Op == "resync"
			case "message":
				if f.Retained != nil {
					continue
				}
				at, before := r.ledger.find(f.Frame), reached[f.Subject]
				if at < before || at == before && (!restating || f.Type != "snapshot") {
					t.Fatalf("subscriber %d got %s, which is event %d, after event %d", i, f, at, before)
				}
				reached[f.Subject] = at
			}
		}
	}
}

// checkResumable: a cursor never passes a message that was not sent, except by a resync,
// and a resync comes only when retention can have removed something needed.
func (r *run) checkResumable(t *testing.T) {
	for i, s := range r.subscribers {
		var at message.Cursor
		for _, f := range s.log {
			if f.Cursor == "" {
				continue
			}
			next := message.ParseCursor(f.Cursor)
			head := r.ledger.headAt(f.through)
			passed := next.Seq
			if f.inStream() {
				passed--
			}
			var skipped []uint64
			for seq := at.Seq + 1; at.Epoch != 0 && seq <= passed; seq++ {
				// The last N are those that history has when they are read.
				rewinding := at.Trims != 0 || f.Type == "historical"
				hole := rewinding && r.ledger.mayBeTrimmed(seq, head)
				if s.patterns.Match(r.ledger.bySeq[seq-1].subject) && !hole {
					skipped = append(skipped, seq)
				}
			}

			switch {
			case f.Op == "resync" && (f.Reason != "history_trimmed" || !r.mayHaveLost(s.patterns, at.Seq, head)):
				t.Fatalf("subscriber %d got a needless %s at seq %d", i, f, at.Seq)
			case f.Op != "resync" && len(skipped) > 0:
				t.Fatalf("subscriber %d (%v) went from seq %d to %s without %v", i, s.patterns, at.Seq, f, skipped)
			case next.Seq < at.Seq:
				t.Fatalf("subscriber %d went back from seq %d to %s", i, at.Seq, f)
			}
			at = next
		}
	}
}

func (r *run) mayHaveLost(patterns subject.Set, after, head uint64) bool {
	return slices.ContainsFunc(r.ledger.bySeq[after:head], func(e event) bool {
		return patterns.Match(e.subject) && r.ledger.mayBeTrimmed(e.seq, head)
	})
}

// checkCurrent: at each synced, a subscriber's view of every subject is no older than
// that frame's cursor, nor than what had been acknowledged when it connected.
func (r *run) checkCurrent(t *testing.T) {
	r.eachFrame(func(i int, s *subscriber, f received) {
		if f.Op != "synced" {
			return
		}
		seq := message.ParseCursor(f.Cursor).Seq
		from := max(f.from, 1+slices.IndexFunc(r.ledger.events, func(e event) bool { return e.seq == seq && seq != 0 }))
		for _, name := range subjects {
			want := r.ledger.values(name, r.beforePowerLoss(from, f.through), f.through)
			if s.patterns.Match(name) && !slices.Contains(want, f.view[name]) {
				t.Fatalf("subscriber %d has %d for %s at %s, want one of %v", i, f.view[name], name, f, want)
			}
		}
	})
}

// beforePowerLoss moves from back over the standard messages that a power loss before through may have taken.
func (r *run) beforePowerLoss(from, through int) int {
	if slices.ContainsFunc(r.listings, func(l listing) bool { return l.lostPower && from <= l.at && l.at <= through }) {
		for from > 0 && r.ledger.events[from-1].seq == 0 {
			from--
		}
	}
	return from
}

// checkOnce: a repeat gets the first answer, and neither it nor a failed batch takes a seq or reaches anyone.
func (r *run) checkOnce(t *testing.T) {
	for _, rep := range r.repeats {
		if len(rep.again.Results) != len(rep.first.Results) {
			t.Fatalf("%s was repeated as %s", rep.first, rep.again)
		}
		for i, again := range rep.again.Results {
			first := rep.first.Results[i]
			if first.Duplicate || !again.Duplicate || again.Seq != first.Seq {
				t.Fatalf("%s was repeated as %s", rep.first, rep.again)
			}
		}
	}
	r.checkRefused(t, "idempotency_conflict")
	for i, e := range r.ledger.bySeq {
		if e.seq != uint64(i+1) {
			t.Fatalf("acknowledged message %d has seq %d", i+1, e.seq)
		}
	}
	accepted := map[int]bool{0: true}
	for _, e := range r.ledger.events {
		accepted[e.value] = true
	}
	r.eachFrame(func(i int, _ *subscriber, f received) {
		if f.Op == "message" && !accepted[valueOf(f.Frame)] {
			t.Fatalf("subscriber %d got %s from a batch that failed", i, f)
		}
	})
}

// checkIsolated: a frozen subscriber held nobody up, had little queued for it, and was told.
func (r *run) checkIsolated(t *testing.T) {
	const bound = 512 << 10 // both kernels' buffers and one write
	f := r.frozen
	if f.published < 4*bound {
		t.Fatalf("the flood was only %d bytes", f.published)
	}
	if !f.othersKept || !f.toldBehind || f.held > bound {
		t.Fatalf("frozen subscriber: %+v", f)
	}
}

// checkScoped: nobody saw a subject outside their grant, and every request beyond one failed.
func (r *run) checkScoped(t *testing.T) {
	r.checkRefused(t, "forbidden")
	r.eachFrame(func(i int, s *subscriber, f received) {
		if f.Op == "message" && !s.patterns.Match(subject.Subject(f.Subject)) {
			t.Fatalf("subscriber %d, granted %v, got %s", i, s.patterns, f)
		}
	})
}

func (r *run) checkRefused(t *testing.T, code string) {
	for _, refusal := range r.refusals {
		if refusal.want == code && refusal.answer.Code != code {
			t.Fatalf("%s got %s, want %s", refusal.what, refusal.answer, code)
		}
	}
}

func (r *run) eachFrame(visit func(int, *subscriber, received)) {
	for i, s := range r.subscribers {
		for _, f := range s.log {
			visit(i, s, f)
		}
	}
}

// summary shows what the run exercised.
func (r *run) summary() string {
	counts := map[string]int{}
	r.eachFrame(func(_ int, _ *subscriber, f received) { counts[cmp.Or(f.Type, f.Op)]++ })
	return fmt.Sprintf("%d events, %d restarts, %d repeats, %d refusals; frames: %v",
		len(r.ledger.events), len(r.listings)-1, len(r.repeats), len(r.refusals), counts)
}
