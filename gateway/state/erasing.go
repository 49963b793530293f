package state

import (
	"slices"
	"strings"

	"github.com/tidegate/tidegate/gateway/erasure"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// Erasures is what a commit has done about erasures.
type Erasures struct {
	Asked []AskedErasure
	erasure.News
}

// An AskedErasure has its place after some of a commit's messages.
type AskedErasure struct {
	Number   uint64
	Messages int
}

func (g *group) erase(e entry.Erase) entry.Outcome {
	e.Patterns = g.withRetained(e.Patterns)
	number, err := g.erasures.Ask(g.batch, e)
	if err == nil {
		g.commit.Erasures.Asked = append(g.commit.Erasures.Asked, AskedErasure{number, len(g.commit.Messages)})
	}
	return entry.Outcome{Erasure: number, Err: err}
}

func (g *group) eraseStep(e entry.EraseStep) {
	// The consumers of the first level are converted before any node can propose an erasure.
	if consumers, ok := g.consumers.(erasure.Consumers); ok {
		g.batch.Stamp(e.Time)
		g.erasures.Step(g.batch, erasableValues{g}, consumers, forSessions{g}, e, &g.commit.Erasures.News)
	}
}

// clearCondemned is [erasure.Table.Clear].
func (g *group) clearCondemned(name subject.Subject) {
	g.erasures.Clear(g.batch, erasableValues{g}, name)
}

// erasableValues implements [erasure.Values].
type erasableValues struct{ *group }

func (g erasableValues) After(p subject.Pattern, after subject.Subject, n int) (names []subject.Subject) {
	g.Latest.EachAfter(p, after, func(name subject.Subject) bool {
		if g.values.lastRetained(name) == nil {
			names = append(names, name)
		}
		return len(names) < n
	})
	for i := range g.commit.Messages {
		m := &g.commit.Messages[i]
		if !m.Deleted && m.Subject > after && p.Match(m.Subject) && g.values.lastRetained(m.Subject) == m {
			names = append(names, m.Subject)
		}
	}
	slices.Sort(names)
	return names[:min(n, len(names))]
}

// Erase deletes with a standard message, since one in history would keep the subject's name. A count that the server
// keeps is still true, and so is published anew.
func (g erasableValues) Erase(name subject.Subject) bool {
	if _, ok := g.values.stamp(name); !ok {
		return false
	}
	m := message.Message{Subject: name, Time: g.batch.State().Time, Retained: true, Deleted: true}
	if strings.HasPrefix(string(name), "/$presence/") || strings.HasPrefix(string(name), "/$watchers/") {
		m.Data, m.Deleted = g.document(name), false
	}
	g.batch.SetSnapshot(&m)
	g.owners.disown(name)
	g.commit.Messages = append(g.commit.Messages, Message{Message: m, Erases: true})
	return m.Deleted
}

// document returns the data of a snapshot that is JSON, and does not expire.
func (g erasableValues) document(name subject.Subject) []byte {
	if m := g.values.lastRetained(name); m != nil {
		return m.Data
	}
	return g.Latest.Document(name)
}
