package policy

import (
	"reflect"
	"sync/atomic"

	"github.com/tidegate/tidegate/internal/member"
)

// Live is the policy in force on a node, which changes with the cluster's members.
// It is the one place to read it from, and is safe for concurrent use.
type Live struct {
	own     Policy
	inForce atomic.Pointer[InForce]
}

// NewLive starts with a node's own policy and the members that it last knew.
func NewLive(own Policy, members member.Table) *Live {
	l := &Live{own: own}
	l.Adopt(members)
	return l
}

// Own returns the policy that this node's settings ask for.
func (l *Live) Own() Policy {
	return l.own
}

// Load returns the policy in force.
func (l *Live) Load() *InForce {
	return l.inForce.Load()
}

// Adopt puts the members' policy in force. One that has not changed stays the same value,
// so that the sweeps keep their places.
func (l *Live) Adopt(members member.Table) {
	next := Combine(l.own, members)
	if !reflect.DeepEqual(next, l.Load()) {
		l.inForce.Store(next)
	}
}
