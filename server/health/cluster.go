package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/gateway/cluster"
	"github.com/tidegate/tidegate/internal/wire"
)

// behindAt is a lag that load alone does not explain, since each node has one message in flight at a time.
const behindAt = 1000

// judgeCluster returns what every node that is in touch can know.
func judgeCluster(f *Facts) (found findings) {
	if f.RetentionPaused {
		found.add(retentionPaused, wire.Finding{
			Summary: "Retention is paused after a restore or an upgrade, so old messages stay.", Link: vitalsPage(f.Address),
			Action: "To keep them, raise the limit that they exceed, such as `history.max_age`. To let them go, run `tidegate retention resume`.",
		})
	}
	if f.State != wire.NodeReady && !slices.ContainsFunc(f.Members, func(n wire.Node) bool { return n.State == wire.NodeReady }) {
		found.add(noNodeReady, wire.Finding{
			Summary: "No node that this one can reach is ready, so clients are refused.", Link: nodesPage,
			Action: "Start the nodes that are down, and check the network between them. The other findings say what each node waits for.",
		})
	}
	if f.Members != nil {
		found.judgeQuorum(f.Quorum)
	}
	for _, n := range f.Members {
		found.judgeMember(n, f.HasVoters)
	}
	return found
}

func (list *findings) judgeQuorum(q *cluster.Quorum) {
	f := wire.Finding{Link: nodesPage, Action: "Start the replicas that are down, and check the network between them. Stop no other until they have caught up."}
	if q == nil {
		f.Summary = "No leader of the replicas that store the cluster's messages has answered lately, so nothing can be published."
		list.add(quorumLost, f)
		return
	}
	if len(q.Behind) == 0 {
		return
	}
	current, needed := q.Replicas-len(q.Behind), q.Replicas/2+1
	state := fmt.Sprintf("Of the %d replicas that store the cluster's messages, only %d can take writes", q.Replicas, current)
	f.Detail = "Down or catching up: " + strings.Join(q.Behind, ", ")
	switch {
	case current < needed:
		f.Summary = state + ", so nothing can be published."
		list.add(quorumLost, f)
	case current == needed:
		f.Summary = state + ". If one more fails, publishing stops."
		list.add(quorumAtRisk, f)
	default:
		f.Summary = fmt.Sprintf("%s. Publishing needs %d.", state, needed)
		list.add(quorumAtRisk, f)
	}
}

func (list *findings) judgeMember(n wire.Node, hasVoters bool) {
	add := func(kind Kind, summary, action string) {
		list.add(kind, wire.Finding{Nodes: []string{n.Address}, Summary: summary, Action: action, Link: nodesPage})
	}
	if len(n.Differs) > 0 {
		add(settingsDiffer, fmt.Sprintf("The settings of %s differ from the cluster's in %s.", n.Address, strings.Join(n.Differs, ", ")),
			"Give all nodes the same settings, and reload them. Until then the cluster keeps whatever any of them would keep.")
	}
	if n.State == wire.NodeUnreachable { // its figures are old
		add(nodeDown, fmt.Sprintf("The node %s is down, or cannot be reached.", n.Address),
			"Start it, or check its network. "+adviceIfGone(n, hasVoters))
		return
	}
	if n.State == wire.NodeReady && n.Lag >= behindAt {
		add(nodeBehind, fmt.Sprintf("The node %s is %s behind the cluster, so its clients get messages late.", n.Address, count(n.Lag, "write", "writes")),
			"Check its disk, its processors and its network.")
	}
	if n.ClockAheadMS != 0 {
		add(clockWrong, fmt.Sprintf("The clock of %s is off by %s, so the node goes by the cluster's time.", n.Address, elapsed(0, n.ClockAheadMS).Abs().Round(time.Second)),
			"Have that machine set its clock by NTP.")
	}
}

func adviceIfGone(n wire.Node, hasVoters bool) string {
	const (
		remove  = "run `tidegate cluster remove` with its address."
		replace = `start another in its place, as the guide "Recover a cluster" says`
	)
	switch {
	case n.Votes:
		return "It votes, so it cannot just go. If it is gone for good, " + replace + "."
	case hasVoters: // this node may never have heard whether it votes
		return "If it is gone for good and is among `cluster.peers`, " + replace + ". If it is not among them, " + remove
	default:
		return "If it is gone for good, " + remove
	}
}
