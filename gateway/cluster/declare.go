package cluster

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/internal/wire"
)

// A declaration is what a node tells the others of its settings. It is never changed.
type declaration struct {
	policy  policy.Policy
	encoded string   // the policy, as it is enrolled
	keys    []string // fingerprints, as they are announced
}

// Declare gives the member the node's present settings, and the fingerprints of its auth keys.
// It enrols and announces them shortly, or once the node is back in its cluster.
func (m *Member) Declare(cfg *config.Config, keys []string) {
	own := policy.Of(*cfg)
	m.declared.Store(&declaration{policy: own, encoded: own.Encode(), keys: keys})
}

// CheckKeys returns an error if other keys would leave this node none in common with a running peer.
// If it hears none that is ready, they are taken to have the keys that it has now.
func (m *Member) CheckKeys(keys []string) error {
	ready := slices.DeleteFunc(m.peers.running(), func(a announcement) bool { return a.State != wire.NodeReady })
	for _, a := range ready {
		if !a.sharesKey(keys) {
			return fmt.Errorf("this node would share no auth key with the node at %s; keep one in common, such as the old secret as auth.previous_secret, until all nodes have the new key", a.Address)
		}
	}
	if len(ready) == 0 && !(announcement{Keys: m.declared.Load().keys}).sharesKey(keys) {
		return errors.New("this node hears no other that is ready, so it cannot change all its auth keys at once; keep one, such as the old secret as auth.previous_secret, until all nodes have the new key")
	}
	return nil
}

func (a announcement) sharesKey(keys []string) bool {
	return slices.ContainsFunc(a.Keys, func(key string) bool { return slices.Contains(keys, key) })
}
