package state

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A tally is something that each node counts by name. Apply adds the nodes' counts up, and publishes each total that changes.
type tally struct {
	store func(b *history.Batch, node uint64, name string, count int64)
	show  func(name string, total int64) (subject.Subject, []byte)
}

// The kinds of tally.
const (
	users    = iota // their connections
	watchers        // subscriptions, by the subject that shows their number
)

var tallies = [...]tally{
	users: {(*history.Batch).SetPresence, func(user string, total int64) (subject.Subject, []byte) {
		data, _ := json.Marshal(struct { // a string and a number cannot fail
			User        string `json:"user"`
			Connections int64  `json:"connections"`
		}{user, total}, jsontext.AllowInvalidUTF8(true))
		return subject.Subject("/$presence/" + grant.Segment(user)), data
	}},
	watchers: {(*history.Batch).SetWatchers, func(name string, total int64) (subject.Subject, []byte) {
		return subject.Subject(name), fmt.Appendf(nil, `{"subscriptions":%d}`, total)
	}},
}

func (u *presenceUpdate) setCount(kind int, node uint64, name string, count int64) {
	counts := &u.present.nodes[node].counts[kind]
	before, _ := counts.Get(name)
	if before == count {
		return
	}
	counts.Set(name, count)
	if count == 0 {
		counts.Delete(name)
	}
	tallies[kind].store(u.batch, node, name, count)

	var total int64
	for _, lease := range u.present.nodes {
		n, _ := lease.counts[kind].Get(name)
		total += n
	}
	m := message.Message{Retained: true}
	m.Subject, m.Data = tallies[kind].show(name, total)
	if total == 0 {
		m.Data, m.Deleted = nil, true
	}
	u.add(&entry.Item{Message: m, Guaranteed: u.keepsHistory()}, u.now)
}

func (u *presenceUpdate) keepsHistory() bool {
	return u.batch.State().Lineage.Delivery == message.Guaranteed
}
