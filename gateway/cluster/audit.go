package cluster

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A claim is the digest that a node had once it had applied a stream message. Each envelope has its sender's latest.
type claim struct {
	address     string
	seq, digest uint64
}

const (
	auditedMessages = 1 << 13 // how far a node may lag and still be compared

	// Every node that follows the stream makes a claim each probeInterval.
	voteLife = 3 * probeInterval     // how long a claim counts
	hearAll  = 3 * probeInterval / 2 // how long a node waits for others to take its side
)

// An audit compares this node's digests with the others' claims. Digests that differ once do
// so for good, and cannot tell which is right. So the smaller side gives way or, of two equal
// sides, the one without the node that has been in the cluster for longest.
type audit struct {
	own         [auditedMessages]struct{ seq, digest uint64 }
	votes       map[uint64]vote // by sender
	losingSince time.Time
}

type vote struct {
	address string
	agrees  bool
	heard   time.Time
}

func (a *audit) applied(seq, digest uint64) {
	slot := &a.own[seq%auditedMessages]
	slot.seq, slot.digest = seq, digest
}

// hear takes the claim of a peer, and returns an error if this node is the one that has diverged.
// The senders are in the order of their joining, and include this node's own.
func (a *audit) hear(c claim, from, self uint64, senders []sender, now time.Time) error {
	own := a.own[c.seq%auditedMessages]
	if own.seq != c.seq {
		return nil
	}
	if a.votes == nil {
		a.votes = map[uint64]vote{}
	}
	a.votes[from] = vote{address: c.address, agrees: own.digest == c.digest, heard: now}
	a.votes[self] = vote{agrees: true, heard: now}

	var against []string
	for id, v := range a.votes {
		if now.Sub(v.heard) > voteLife {
			delete(a.votes, id)
		} else if !v.agrees {
			against = append(against, v.address)
		}
	}
	margin := 2*len(against) - len(a.votes)
	if margin < 0 || margin == 0 && a.seniorAgrees(senders) {
		a.losingSince = time.Time{}
		return nil
	}
	if a.losingSince.IsZero() {
		a.losingSince = now
	}
	if now.Sub(a.losingSince) < hearAll {
		return nil
	}
	slices.Sort(against)
	return fmt.Errorf("by message %d of the stream its digest was not that of %s", c.seq, strings.Join(against, " and "))
}

func (a *audit) seniorAgrees(senders []sender) bool {
	for _, s := range senders {
		if v, ok := a.votes[s.id]; ok {
			return v.agrees
		}
	}
	return true
}

func divergence(reason string) error {
	return fmt.Errorf("this node has diverged from the cluster, and serves nothing: %s; "+
		"stop it, move its store aside and start it, and it takes a checkpoint from a peer", reason)
}
