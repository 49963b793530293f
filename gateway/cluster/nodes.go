package cluster

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/wire"
)

// Nodes returns this node, the members and the nodes that it has heard from lately, by address.
func (m *Member) Nodes() wire.Nodes {
	state, self := m.state.Load(), m.describe().Node
	nodes := []wire.Node{self}
	listed := func(node, address string) bool {
		return slices.ContainsFunc(nodes, func(n wire.Node) bool { return n.Node == node || n.Address == address })
	}
	for _, a := range m.peers.list() {
		record, enrolled := state.Members.Find(a.Node.Node)
		n := a.Node
		n.Self, n.Level = false, uint64(a.level())
		switch {
		case a.Resetting:
		case time.Since(a.heard) <= silentAfter:
			nodes = append(nodes, n)
		case enrolled && !record.Removed && !listed(n.Node, n.Address):
			n.State = wire.NodeUnreachable
			nodes = append(nodes, n)
		}
	}
	for _, record := range state.Members.Members() {
		if !listed(record.Node, record.Address) {
			nodes = append(nodes, wire.Node{Node: record.Node, Address: record.Address, State: wire.NodeUnreachable, Level: uint64(record.Level)})
		}
	}

	standard := cmp.Or(state.Members.Agreed, m.declared.Load().encoded)
	for i := range nodes {
		record, _ := state.Members.Find(nodes[i].Node)
		nodes[i].Differs = policy.Differences(record.Policy, standard)
	}
	slices.SortFunc(nodes, func(a, b wire.Node) int { return cmp.Compare(a.Address, b.Address) })
	q, _ := m.Quorum()
	stream := wire.Stream{Replicas: q.Replicas, Leader: q.Leader, Behind: q.Behind}
	return wire.Nodes{Cluster: m.config.Cluster.Name, Level: uint64(state.Level), Stream: stream, Nodes: nodes}
}

// Remove takes a member that is gone for good out of the table, by its address or its node.
// Unless forced, it refuses if the cluster would then keep less.
func (m *Member) Remove(ctx context.Context, name string, force bool) error {
	j := m.journal.Load()
	if err := j.Sync(ctx); err != nil {
		return err
	}
	running := append(m.peers.survey(ctx), m.describe())
	var removals []member.Member
	named, state := false, m.state.Load()
	for _, record := range state.Members.Members() {
		if record.Address != name && record.Node != name {
			continue
		}
		named = true
		if !hasNode(running, record.Node) {
			removals = append(removals, record.Removal(clock.Millis()))
		}
	}
	switch {
	case !named:
		return fault.Errorf(fault.NotFound, "no member is named %.80q; give its address as `tidegate cluster status` shows it", name)
	case len(removals) == 0:
		return fault.Errorf(fault.Conflict, "the node %.80q is running; stop it first", name)
	}
	own := m.declared.Load().policy
	if !force && policy.Combine(own, state.Members).KeepsMoreThan(policy.Combine(own, state.Members.Merge(state.Level, removals))) {
		return fault.Errorf(fault.Conflict,
			"the settings of %.80q may keep more than the others', and that would go at once; give another node those settings, or force the removal", name)
	}
	m.log.Info("removing a member", "member", name)
	return j.commit(ctx, entry.Enrol{Records: removals})
}

// checkLevel refuses an entry that some member could not follow.
func checkLevel(state *history.State, e entry.Entry) error {
	level := entry.LevelOf(e)
	if level <= state.Level {
		return nil
	}
	behind := state.Members.Below(level)
	if len(behind) == 0 {
		return fault.Errorf(fault.Overloaded, "this needs feature level %d, which the cluster is about to reach; retry shortly", level)
	}
	return fault.Errorf(fault.Conflict, "this needs feature level %d, and the cluster is at %d; %s", level, state.Level, upgradeAdvice(behind))
}

func upgradeAdvice(addresses []string) string {
	return fmt.Sprintf("upgrade %s, or remove a node that is gone for good with `tidegate cluster remove`", strings.Join(addresses, " and "))
}

// warnings are what has been logged about the members and is still so.
type warnings struct {
	state  *history.State
	logged map[string]bool
}

func (w *warnings) update(log *slog.Logger, state *history.State, own string) {
	if w.state != nil && w.state.Level == state.Level && slices.Equal(w.state.Members.Records, state.Members.Records) {
		return
	}
	if w.state != nil && w.state.Level < state.Level {
		log.Info("the cluster has moved to a new feature level", "level", state.Level)
	}
	current := map[string]bool{}
	behind := state.Members.Below(member.Newest)
	if len(behind) > 0 {
		current[fmt.Sprintf("the cluster stays at feature level %d; %s", state.Level, upgradeAdvice(behind))] = true
	}
	for _, m := range state.Members.Members() {
		settings := policy.Differences(m.Policy, own)
		if len(settings) > 0 {
			current[fmt.Sprintf("the settings of %s differ from this node's in %s; whatever either would keep is kept until they agree",
				m.Address, strings.Join(settings, ", "))] = true
		}
	}
	for _, warning := range slices.Sorted(maps.Keys(current)) {
		if !w.logged[warning] {
			log.Warn(warning)
		}
	}
	w.state, w.logged = state, current
}
