package policy

import (
	"reflect"
	"sync/atomic"

	"github.com/tidegate/tidegate/internal/member"
)

// Live is the policy in force on a node, which changes with the cluster's members and with a reload.
// It is the one place to read it from. Any goroutine may read it, and one at a time may change it.
type Live struct {
	inForce atomic.Pointer[InForce]
}

// NewLive starts with a node's own policy and the members that it last knew.
func NewLive(own Policy, members member.Table) *Live {
	l := new(Live)
	l.SetOwn(own, members)
	return l
}

// Own returns the policy that this node's settings ask for.
func (l *Live) Own() Policy {
	return l.Load().own
}

// Load returns the policy in force.
func (l *Live) Load() *InForce {
	return l.inForce.Load()
}

// Adopt puts the members' policy in force.
func (l *Live) Adopt(members member.Table) {
	l.SetOwn(l.Own(), members)
}

// SetOwn is [Live.Adopt] with another policy for this node. One that comes to the same
// stays the same value, so that the sweeps keep their places.
func (l *Live) SetOwn(own Policy, members member.Table) {
	next := Combine(own, members)
	if !reflect.DeepEqual(next, l.Load()) {
		l.inForce.Store(next)
	}
}
