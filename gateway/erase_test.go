package gateway

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

// entryOrErasure is entry with erasures among them. Their steps are small, so that much happens between two.
func (g generator) entryOrErasure() entry.Entry {
	state := g.replica.store.State()
	all := state.Erasures
	switch n := g.IntN(200); {
	case state.Level < member.Shared:
	case n < 2:
		return entry.Erase{Time: g.now, Patterns: subject.NewSet(subject.Pattern(g.name()), []subject.Pattern{"/*/2", "/s/3", "/none", "/$presence/1", "/s/*"}[g.IntN(5)])}
	case n == 2:
		return entry.Rewritten{Node: fmt.Sprint(g.IntN(3)), Through: g.Uint64N(all.Asked + 1)}
	case n < 60 && all.Removed < all.Asked:
		return g.eraseStep()
	}
	return g.entry()
}

func (g generator) eraseStep() entry.EraseStep {
	return entry.EraseStep{Time: g.now, Effort: 1 << g.IntN(10), Through: g.replica.store.State().Erasures.Asked}
}

// An erasureModel knows what the erasures have condemned, and what has been published since.
type erasureModel struct {
	*replica
	asked     []history.Erasure
	inHistory map[uint64]message.Message
	values    map[subject.Subject]string
}

func (m *erasureModel) condemned(name subject.Subject, seq uint64) bool {
	return slices.ContainsFunc(m.asked, func(e history.Erasure) bool { return seq <= e.Through && e.Patterns.Match(name) })
}

// follow returns an error if an entry deals what is condemned, or a step of an erasure takes what is not.
func (m *erasureModel) follow(e entry.Entry) error {
	commit := m.replica.follow(e)
	if e, ok := e.(entry.Erase); ok {
		m.asked = append(m.asked, history.Erasure{Through: commit.State.Head, Patterns: e.Patterns})
		for name := range m.values {
			if original := name.Original(); e.Patterns.Match(original) && !original.Reserved() {
				delete(m.values, name)
			}
		}
	}
	m.note(commit)
	_, isStep := e.(entry.EraseStep)
	for _, p := range commit.Removed {
		delete(m.inHistory, p.Seq)
		if isStep && !m.condemned(p.Subject, p.Seq) {
			return fmt.Errorf("message %d on %s was erased", p.Seq, p.Subject)
		}
	}
	for _, d := range commit.Consumers.Deliveries {
		if m.condemned(d.Message.Subject, d.Message.Seq) {
			return fmt.Errorf("message %d was dealt", d.Message.Seq)
		}
	}
	if all := commit.State.Erasures; all.Removed == all.Asked && isStep {
		return m.check()
	}
	return nil
}

func (m *erasureModel) note(commit *state.Commit) {
	for _, published := range commit.Messages {
		if published.Seq != 0 {
			m.inHistory[published.Seq] = published.Message
		}
		switch {
		case published.Erases || !published.Retained:
		case published.Deleted:
			delete(m.values, published.Subject)
		case published.Append:
			m.values[published.Subject] = strings.TrimSuffix(m.values[published.Subject], `"`) + string(published.Data)
		default:
			m.values[published.Subject] = string(published.Data)
		}
	}
}

// check is for a moment when no erasure is under way.
func (m *erasureModel) check() (err error) {
	var bytes int64
	for seq, kept := range m.inHistory {
		bytes += kept.Size()
		if m.condemned(kept.Subject, seq) {
			return fmt.Errorf("message %d is still in history", seq)
		}
	}
	if got := m.store.State().Bytes; got != bytes {
		return fmt.Errorf("history counts %d bytes, and has %d", got, bytes)
	}
	for after := uint64(0); after < m.Seq(); {
		after = must(m.store.Scan(after, m.Seq(), func(stored *message.Message) bool {
			if m.condemned(stored.Subject, stored.Seq) {
				err = fmt.Errorf("message %d is still stored", stored.Seq)
			}
			return true
		}))
	}
	stored := 0
	must(0, m.store.Sync())
	must(0, m.store.Snapshots(func(v *message.Message) {
		stored++
		if want, ok := m.values[v.Subject]; !ok || len(v.Data) > len(want) || !v.Append && string(v.Data) != want {
			err = fmt.Errorf("%s has the value %s, and should have %q", v.Subject, v.Data, want)
		}
	}))
	if stored < len(m.values) {
		return fmt.Errorf("there are %d snapshots, and should be %v", stored, m.values)
	}
	return err
}

func (m *erasureModel) finishErasures(g generator) error {
	for all := m.store.State().Erasures; all.Removed < all.Asked; all = m.store.State().Erasures {
		if err := m.follow(g.eraseStep()); err != nil {
			return err
		}
	}
	return nil
}

// What an admin has defined may name a subject: a consumer and its queues, or a bridge's partition. So may the count of those who watch it now.
var definitions = regexp.MustCompile(`^"(w\\(x01|n)|b|f|v|s/\$watchers)`)

func TestErasureTakesAllOfItsSubjectsAndNothingElse(t *testing.T) {
	for _, seed := range testkit.Seeds(2) {
		m := &erasureModel{replica: newMember(), inHistory: map[uint64]message.Message{}, values: map[subject.Subject]string{}}
		g := generator{Rand: rand.New(rand.NewPCG(seed, 3)), replica: m.replica}
		for g.now = 10; g.now < 1500; g.now++ {
			e := g.entryOrErasure()
			if err := m.follow(e); err != nil {
				t.Fatalf("SEED=%d: after %+v: %v", seed, e, err)
			}
			if g.IntN(200) == 0 {
				m.restart()
			}
		}
		must(0, m.follow(entry.Erase{Time: g.now, Patterns: subject.Set{"/$watchers/s/4", "/s/4"}}))
		if err := m.finishErasures(g); err != nil {
			t.Fatalf("SEED=%d: %v", seed, err)
		}
		m.outcomes = nil
		for _, line := range m.finish() {
			if strings.Contains(strings.ReplaceAll(line, "/$inbox/a/s/4", ""), "/s/4") && !definitions.MatchString(line) {
				t.Errorf("SEED=%d: the subject is still in %s", seed, line)
			}
		}

		m.open()
		m.replica.follow(entry.Tidy{Time: 5000})
		for id, c := range m.consumers().All() {
			m.drain(id)
			if after := c.Counts(); after.DeadLetters != 0 || after.Bytes != 0 {
				t.Errorf("SEED=%d: consumer %d was drained to %+v", seed, id, after)
			}
		}
		if left := m.leftovers(); len(left) > 0 {
			t.Errorf("SEED=%d: these are left: %q", seed, left)
		}
	}
}
