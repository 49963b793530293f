//go:build unix

package rig

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
)

// Nodes are a cluster whose nodes run NATS themselves.
type Nodes []*Node

// AddEmbedded returns the nodes of such a cluster, not yet started. The first three vote. They reach
// each other through links, unless the settings have "cluster.advertise": "", and the others reach them directly.
func (r *Rig) AddEmbedded(count int, settings Settings) (nodes Nodes, err error) {
	const voters = 3
	secret, addrs := rand.Text()+rand.Text(), make([]string, count)
	for i := range addrs {
		if addrs[i], err = FreeAddr(); err != nil {
			return nil, err
		}
	}
	for _, addr := range addrs {
		own := Settings{"cluster.listen": addr, "cluster.peers": addrs[:voters], "cluster.secret": secret}
		maps.Copy(own, settings)
		n, err := r.AddNode(nil, own)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, n)
	}
	if _, direct := settings["cluster.advertise"]; direct {
		return nodes, nil
	}
	return nodes, r.link(nodes[:voters], addrs)
}

// link has each voter list the others by links of its own. Nodes pass on each other's addresses, so its own is one where nothing listens.
func (r *Rig) link(voters Nodes, addrs []string) error {
	for _, from := range voters {
		deadEnd, err := FreeAddr()
		if err != nil {
			return err
		}
		peers := []string{deadEnd}
		for i, to := range voters {
			if to == from {
				continue
			}
			l, err := r.addLink(addrs[i])
			if err != nil {
				return err
			}
			from.links, to.links, peers = append(from.links, l), append(to.links, l), append(peers, l.addr())
		}
		from.Settings["cluster.advertise"], from.Settings["cluster.peers"] = deadEnd, peers
	}
	return nil
}

// Start starts the nodes that are not running, and waits until all are ready.
func (nodes Nodes) Start(ctx context.Context) error {
	for _, n := range nodes {
		if n.Running() {
			continue
		}
		if err := n.Start(); err != nil {
			return err
		}
	}
	for _, n := range nodes {
		if err := n.AwaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Leader waits until a node says that it leads the stream, and returns it.
func (nodes Nodes) Leader(ctx context.Context) (*Node, error) {
	var i int
	err := poll(ctx, func() (bool, error) {
		i = slices.IndexFunc(nodes, func(n *Node) bool { return n.Running() && n.quorum().Leader == n.peerAddress() })
		return i >= 0, nil
	})
	if err != nil {
		return nil, fmt.Errorf("find the leader: %w", err)
	}
	return nodes[i], nil
}

// AwaitWhole waits until every node is ready, and knows of no replica that is behind.
func (nodes Nodes) AwaitWhole(ctx context.Context) error {
	for _, n := range nodes {
		if err := n.AwaitReady(ctx); err != nil {
			return err
		}
		var q quorum
		err := poll(ctx, func() (bool, error) {
			q = n.quorum()
			return q.Leader != "" && len(q.Behind) == 0, nil
		})
		if err != nil {
			return fmt.Errorf("wait until %s knows of no replica that is behind, as it has %+v: %w", n.Name, q, err)
		}
	}
	return nil
}

func (n *Node) peerAddress() string {
	listen, _ := n.Settings["cluster.listen"].(string)
	advertise, _ := n.Settings["cluster.advertise"].(string)
	return cmp.Or(advertise, listen)
}

type quorum struct {
	Leader string
	Behind []string
}

// quorum returns what the node says of the stream's replicas, if it answers.
func (n *Node) quorum() (q quorum) {
	secret, _ := n.Settings["auth.secret"].(string)
	token, tokenErr := Token(secret, "rig", map[string]any{"admin": true})
	request, err := http.NewRequest(http.MethodGet, n.URL+"/v1/admin/nodes", nil)
	if tokenErr != nil || err != nil {
		return q
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := prober.Do(request)
	if err != nil {
		return q
	}
	defer response.Body.Close()
	var answer struct{ Stream quorum }
	_ = json.NewDecoder(response.Body).Decode(&answer) // a node that is stopping may break off
	return answer.Stream
}
