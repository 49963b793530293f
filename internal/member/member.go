// Package member is the table of a cluster's nodes, as the journal holds it.
package member

import (
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/internal/record"
)

// A Level says which entries a journal may hold, and how they are applied. A cluster's
// level rises at one entry, once every member can follow it.
type Level uint64

// The feature levels.
const (
	// First is the level of release 1. Its nodes keep no table, so upgraded nodes enrol them,
	// and each knows only the members that it has heard of since its own upgrade.
	First Level = 1 + iota

	// Shared gives all nodes the same table, and has them compare digests.
	Shared

	// Newest is the highest level that this program can follow.
	Newest = Shared
)

// maxMembers is the size from which the table makes room for a new member.
const maxMembers = 1024

// A Member is a node that counts, whether it runs or not, until it is removed.
type Member struct {
	Node    string // new with each start
	Address string
	Level   Level  // the highest that it can follow
	Time    int64  // when this record was made; of two for one node, the later counts
	Policy  string // its settings, in the form of package policy; empty if it is of the first level
	Removed bool
}

// Removal returns the record that removes m.
func (m Member) Removal(now int64) Member {
	return Member{Node: m.Node, Time: max(now, m.Time+1), Removed: true}
}

// A Table is the members. It is never changed in place.
type Table struct {
	// Records are sorted by node. At the first level they include removals, or a node that
	// passes on what it knows could bring a member back.
	Records []Member

	// Agreed is the last policy that all members had in common, if they ever did.
	Agreed string
}

// Members returns those that have not been removed.
func (t Table) Members() []Member {
	return slices.DeleteFunc(slices.Clone(t.Records), func(m Member) bool { return m.Removed })
}

// Find returns the record of a node.
func (t Table) Find(node string) (m Member, found bool) {
	if i, found := t.search(node); found {
		return t.Records[i], true
	}
	return m, false
}

func (t Table) search(node string) (int, bool) {
	return slices.BinarySearchFunc(t.Records, node, func(m Member, node string) int { return cmp.Compare(m.Node, node) })
}

// Below returns the addresses of the members that cannot follow a level.
func (t Table) Below(level Level) (addresses []string) {
	for _, m := range t.Members() {
		if m.Level < level {
			addresses = append(addresses, m.Address)
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// Merge returns the table with the given records, in a cluster that is at the given level.
func (t Table) Merge(level Level, records []Member) Table {
	t.Records = slices.Clone(t.Records)
	for _, m := range records {
		switch i, found := t.search(m.Node); {
		case !found:
			t.Records = slices.Insert(t.Records, i, m)
		case m.Time > t.Records[i].Time:
			t.Records[i] = m
		}
	}
	if level > First {
		t.Records = slices.DeleteFunc(t.Records, func(m Member) bool { return m.Removed || m.Level < level })
	}
	t.makeRoom()

	members := t.Members()
	if len(members) > 0 && !slices.ContainsFunc(members, func(m Member) bool { return m.Policy != members[0].Policy }) {
		t.Agreed = members[0].Policy
	}
	return t
}

// makeRoom bounds a table whose nodes come and go under new addresses. It drops the oldest
// records whose level and policy a newer one has too, so that nothing changes for the cluster.
func (t *Table) makeRoom() {
	if len(t.Records) <= maxMembers {
		return
	}
	type kind struct {
		level  Level
		policy string
	}
	count := map[kind]int{}
	for _, m := range t.Records {
		count[kind{m.Level, m.Policy}]++
	}
	excess, dropped := len(t.Records)-maxMembers, map[string]bool{}
	for _, m := range slices.SortedStableFunc(slices.Values(t.Records), func(a, b Member) int { return cmp.Compare(a.Time, b.Time) }) {
		if k := (kind{m.Level, m.Policy}); count[k] > 1 && len(dropped) < excess {
			count[k]--
			dropped[m.Node] = true
		}
	}
	t.Records = slices.DeleteFunc(t.Records, func(m Member) bool { return dropped[m.Node] })
}

// AppendTo appends the stored form, which has each distinct policy once.
func (t Table) AppendTo(dst []byte) []byte {
	policies := []string{t.Agreed}
	for _, m := range t.Records {
		if !slices.Contains(policies, m.Policy) {
			policies = append(policies, m.Policy)
		}
	}
	dst = record.AppendUints(dst, uint64(len(policies)))
	for _, policy := range policies {
		dst = record.AppendField(dst, policy)
	}
	dst = record.AppendUints(dst, uint64(len(t.Records)))
	for _, m := range t.Records {
		dst = record.AppendField(record.AppendField(dst, m.Node), m.Address)
		dst = record.AppendUints(dst, uint64(m.Level), uint64(m.Time), uint64(slices.Index(policies, m.Policy)), record.Flags(m.Removed))
	}
	return dst
}

// ReadTable undoes [Table.AppendTo].
func ReadTable(r *record.Reader) (t Table) {
	policies := record.List(r, func() string { return string(r.Field()) })
	policy := func(i uint64) string {
		if i >= uint64(len(policies)) {
			r.Damaged = true
			return ""
		}
		return policies[i]
	}
	t.Agreed = policy(0)
	t.Records = record.List(r, func() Member {
		m := Member{Node: string(r.Field()), Address: string(r.Field()), Level: Level(r.Uint()), Time: r.Int(), Policy: policy(r.Uint())}
		r.Flags(&m.Removed)
		return m
	})
	return t
}
