package cluster

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/wait"
	"github.com/tidegate/tidegate/internal/wire"
)

const (
	enrolInterval = 250 * time.Millisecond
	renewAfter    = time.Minute // the record of a running node of the first level

	// memberFile, in the data directory, names the last node that enrolled from there.
	memberFile = "member"
)

// An enrolment keeps the table of members true to what one node sees, and raises the level when it can.
type enrolment struct {
	self     member.Member
	previous string          // the node that had this data directory before
	shared   []member.Member // the table as this node last passed it on
}

// next returns the entry that this node should propose, if any, given the peers that are running.
func (e *enrolment) next(level member.Level, table member.Table, peers []announcement, now int64) entry.Entry {
	changes := e.ownRecords(table, peers, now)
	if level == member.First {
		changes = append(changes, e.firstLevelRecords(table, peers, now)...)
		// A node that has just been upgraded knows nothing of the members, and some may not be running.
		all := table.Merge(level, changes).Records
		if !slices.Equal(all, e.shared) {
			e.shared = all
			return entry.Enrol{Records: all}
		}
	}
	if len(changes) > 0 {
		return entry.Enrol{Records: changes}
	}

	unheard := func(a announcement) bool {
		_, known := table.Find(a.Node.Node)
		return a.level() < member.Newest || a.State == wire.NodeReady && !known
	}
	if level == member.Newest || len(table.Below(member.Newest)) > 0 || slices.ContainsFunc(peers, unheard) {
		return nil
	}
	return entry.Raise{Level: member.Newest, Table: table}
}

// ownRecords enrols this node if it is no member or has another policy by now, in place of those that had its address or its data directory.
func (e *enrolment) ownRecords(table member.Table, peers []announcement, now int64) (records []member.Member) {
	current, found := table.Find(e.self.Node)
	if found && !current.Removed && current.Policy == e.self.Policy {
		return nil
	}
	for _, m := range table.Members() {
		if (m.Address == e.self.Address || m.Node == e.previous) && m.Node != e.self.Node && !hasNode(peers, m.Node) {
			records = append(records, m.Removal(now))
		}
	}
	self := e.self
	self.Time = max(now, current.Time+1)
	return append(records, self)
}

// firstLevelRecords speaks for the nodes that cannot enrol themselves.
func (e *enrolment) firstLevelRecords(table member.Table, peers []announcement, now int64) (records []member.Member) {
	for _, a := range peers {
		current, _ := table.Find(a.Node.Node)
		if a.level() == member.First && now-current.Time > renewAfter.Milliseconds() {
			records = append(records, member.Member{Node: a.Node.Node, Address: a.Address, Level: member.First, Time: now})
		}
	}
	for _, m := range table.Members() {
		succeeded := m.Address == e.self.Address || slices.ContainsFunc(peers, func(a announcement) bool { return a.Address == m.Address })
		if m.Level == member.First && !hasNode(peers, m.Node) && succeeded {
			records = append(records, m.Removal(now))
		}
	}
	return records
}

func hasNode(peers []announcement, node string) bool {
	return slices.ContainsFunc(peers, func(a announcement) bool { return a.Node.Node == node })
}

// stayEnrolled makes this node a member, closes j.enrolled, and then follows up each change of the members or of its policy until ctx ends.
func (j *streamJournal) stayEnrolled(ctx context.Context) error {
	m := j.member
	node, file := m.self.Describe(), filepath.Join(m.config.DataDir, memberFile)
	previous, _ := os.ReadFile(file) // a new data directory has none
	e := enrolment{self: member.Member{Node: node.Node, Address: node.Address, Level: member.Newest}, previous: string(previous)}
	var limits streamLimits
	var warnings warnings

	for next, first := entry.Entry(entry.Barrier{}), true; ctx.Err() == nil; {
		if next != nil {
			switch err := j.commit(ctx, next); {
			case err == nil:
			case fault.Public(err).Code == fault.Unavailable:
				continue
			case fault.Public(err).Code == fault.StorageFull: // this may come before the probe finds the same
				return takesNoWrites(err)
			default:
				return err
			}
		}
		state, own := m.state.Load(), m.declared.Load()
		e.self.Policy = own.encoded
		next = e.next(state.Level, state.Members, m.peers.running(), clock.Millis())
		if next != nil {
			continue
		}
		limits = m.streams.resize(ctx, limits, policy.Combine(own.policy, state.Members))
		warnings.update(m.log, state, e.self.Policy)
		if first {
			_ = os.WriteFile(file, []byte(node.Node), 0o600) // or else an admin removes the old address
			j.serving.Store(true)
			close(j.enrolled)
			first = false
		}
		wait.Sleep(ctx, enrolInterval)
	}
	return nil
}
