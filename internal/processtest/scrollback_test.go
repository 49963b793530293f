//go:build unix

package processtest

import (
	"fmt"
	"slices"
	"testing"
)

func TestScrollingBackGoesOnThroughAKill(t *testing.T) {
	// scroll reads one page from first, kills it, and reads the others from the node that next returns.
	scroll := func(first *node, next func() *node) {
		var batch []obj
		for i := range 40 {
			batch = append(batch, obj{"subject": fmt.Sprint("/room/", i%4), "data": i})
		}
		var want []uint64
		for _, result := range first.Batch(batch...) {
			if result.Subject == "/room/1" {
				want = append(want, result.Seq)
			}
		}

		page := first.Get("/v1/history/room/1?limit=3&until=2200-01-01T00:00:00Z")
		messages := page.Messages
		first.Kill()
		n := next()
		n.insist("/room/1", 40)
		for page.More {
			page = n.Get(fmt.Sprint("/v1/history/room/1?limit=3&before=", page.Messages[0].Seq))
			messages = append(page.Messages, messages...)
		}
		var got []uint64
		for _, m := range messages {
			got = append(got, m.Seq)
		}
		if !slices.Equal(got, want) {
			n.t.Errorf("got the seqs %v, want %v", got, want)
		}
	}

	t.Run("alone", func(t *testing.T) {
		n := newRig(t, nil).join()
		scroll(n, func() *node {
			start(n)
			return n
		})
	})
	t.Run("cluster", func(t *testing.T) {
		c := newCluster(t, patient)
		x, y := c.add(), c.add()
		start(x, y)
		scroll(x, func() *node { return y })
	})
}
