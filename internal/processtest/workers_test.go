//go:build unix

package processtest

import (
	"slices"
	"testing"
)

func TestWorkersAreCountedOnAllNodesThatAnswer(t *testing.T) {
	x, y, z := newCluster(t, patient).three()
	x.Define("a", "/jobs", nil)
	x.Define("b", "/jobs", nil)
	for _, n := range []*node{x, y, z, z} {
		n.Worker("a", nil)
	}
	y.Worker("b", nil)
	for _, n := range []*node{x, y, z} {
		eventually(t, n.Name+" counts all workers", func() bool { return n.Workers("a") == 4 && slices.Equal(n.ListedWorkers(), []int{4, 1}) })
	}

	z.Pause()
	eventually(t, "the frozen node counts as none", func() bool { return x.Workers("a") == 2 })
	z.Resume()
	eventually(t, "it counts again", func() bool { return x.Workers("a") == 4 })
}
