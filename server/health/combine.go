package health

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidegate/tidegate/internal/wire"
)

// findingsOfKind bounds an answer, and keeps many findings of one kind from hiding the others.
const findingsOfKind = 10

// A Report is what one node has found. Peers send each other this as JSON.
type Report struct {
	Vitals  wire.Vitals    `json:"vitals"`
	Started int64          `json:"started"`
	Own     []wire.Finding `json:"own"`    // about the node itself
	Shared  []wire.Finding `json:"shared"` // about the cluster and its consumers
}

func judgeSilence(n wire.Node, cause error) (found findings) {
	found.add(nodeSilent, wire.Finding{
		Nodes: []string{n.Address}, Detail: cause.Error(), Link: nodesPage,
		Summary: fmt.Sprintf("The node %s has not said how it is, so its own findings are missing here.", n.Address),
		Action:  "Ask that node itself, and check its load and its network. If it runs an earlier version, upgrade it.",
	})
	return found
}

// combine makes one answer of the nodes' reports, of which the first is this node's. What they all
// can know is taken from the ready node that has watched for longest, so that all give the same answer.
func combine(reports []Report, silences findings, members []wire.Node, now int64) wire.Health {
	witness := slices.MinFunc(reports, func(a, b Report) int {
		return cmp.Or(cmp.Compare(unready(a), unready(b)), cmp.Compare(a.Started, b.Started), cmp.Compare(a.Vitals.Address, b.Vitals.Address))
	})
	h := wire.Health{Status: wire.Healthy, Node: reports[0].Vitals.Address, Time: now}
	var all []wire.Finding
	for _, r := range reports {
		all, h.Nodes = append(all, r.Own...), append(h.Nodes, r.Vitals)
	}
	answered := func(address string) bool {
		return slices.ContainsFunc(reports, func(r Report) bool { return r.Vitals.Address == address })
	}
	for _, f := range witness.Shared {
		if Kind(f.Kind) != nodeDown || !slices.ContainsFunc(f.Nodes, answered) {
			all = append(all, f)
		}
	}
	for _, f := range silences { // a node that has just restarted is also asked under its old id
		down := slices.ContainsFunc(all, func(g wire.Finding) bool { return Kind(g.Kind) == nodeDown && slices.Equal(g.Nodes, f.Nodes) })
		if !down && !answered(f.Nodes[0]) {
			all = append(all, f)
		}
	}
	for _, n := range members {
		if !answered(n.Address) {
			h.Nodes = append(h.Nodes, wire.Vitals{Address: n.Address, State: n.State})
		}
	}
	slices.SortFunc(h.Nodes, func(a, b wire.Vitals) int { return cmp.Compare(a.Address, b.Address) })
	h.Findings, h.Omitted = bound(merge(all))
	if len(h.Findings) > 0 {
		h.Status = h.Findings[0].Severity
	}
	return h
}

func unready(r Report) int {
	if r.Vitals.State == wire.NodeReady {
		return 0
	}
	return 1
}

// merge orders findings, and makes one of those that say the same about several nodes.
func merge(all []wire.Finding) (merged []wire.Finding) {
	slices.SortFunc(all, func(a, b wire.Finding) int {
		return cmp.Or(
			cmp.Compare(a.Severity, b.Severity), // "failing" comes before "warning", also for a later version's kinds
			cmp.Compare(slices.Index(Kinds, Kind(a.Kind)), slices.Index(Kinds, Kind(b.Kind))),
			cmp.Compare(a.Name, b.Name), cmp.Compare(a.Summary, b.Summary), slices.Compare(a.Nodes, b.Nodes))
	})
	for _, f := range all {
		i := len(merged) - 1
		if i < 0 || !sameTrouble(merged[i], f) {
			f.Nodes = append([]string{}, f.Nodes...) // a copy, and never null
			merged = append(merged, f)
			continue
		}
		merged[i].Nodes, merged[i].Since = append(merged[i].Nodes, f.Nodes...), min(merged[i].Since, f.Since)
	}
	return merged
}

// sameTrouble overlooks the last error of a webhook or a broker, which may differ by a port.
func sameTrouble(a, b wire.Finding) bool {
	return a.Kind == b.Kind && a.Name == b.Name && a.Summary == b.Summary &&
		(a.Detail == b.Detail || Kind(a.Kind) == breakerOpen || Kind(a.Kind) == bridgeFailing)
}

func bound(all []wire.Finding) (kept []wire.Finding, omitted int) {
	kept = []wire.Finding{}
	seen := map[string]int{}
	for _, f := range all {
		seen[f.Kind]++
		if seen[f.Kind] <= findingsOfKind {
			kept = append(kept, f)
		}
	}
	return kept, len(all) - len(kept)
}
