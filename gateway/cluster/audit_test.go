package cluster

import (
	"testing"
	"time"
)

func TestOnlyTheSmallerOrYoungerSideGivesWay(t *testing.T) {
	for name, c := range map[string]struct {
		digests []uint64 // of the nodes, in the order of their joining
		want    []bool
	}{
		"all agree":                  {[]uint64{1, 1, 1}, []bool{false, false, false}},
		"the senior against the two": {[]uint64{9, 1, 1}, []bool{true, false, false}},
		"one against one":            {[]uint64{1, 9}, []bool{false, true}},
		"two against two":            {[]uint64{1, 9, 9, 1}, []bool{false, true, true, false}},
	} {
		var senders []sender
		for id := range c.digests {
			senders = append(senders, sender{id: uint64(id)})
		}
		for self, own := range c.digests {
			var a audit
			diverged, now := false, time.Now()
			for seq := uint64(1); seq < 10; seq++ {
				a.applied(seq, own)
				now = now.Add(probeInterval)
				for from, digest := range c.digests {
					if from != self && a.hear(claim{seq: seq, digest: digest}, uint64(from), uint64(self), senders, now) != nil {
						diverged = true
					}
				}
			}
			if diverged != c.want[self] {
				t.Errorf("%s: node %d gave way: %t", name, self, diverged)
			}
		}
	}
}
