package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Embedded reports whether the node runs a NATS server of its own, which is connected to those of its peers.
func (c Cluster) Embedded() bool {
	return len(c.Peers) > 0
}

// Address returns where the other nodes reach this one.
func (c Cluster) Address() string {
	return canonical(cmp.Or(c.Advertise, c.Listen))
}

// Voters returns the peers, each written as its own [Cluster.Address] is.
func (c Cluster) Voters() (addresses []string) {
	for _, peer := range c.Peers {
		addresses = append(addresses, canonical(peer))
	}
	return addresses
}

// Votes reports whether the node is one of the peers, and so keeps a replica of the stream.
func (c Cluster) Votes() bool {
	return slices.Contains(c.Voters(), c.Address())
}

// NATSDir returns the directory of a voter's replica.
func (c Config) NATSDir() string {
	return filepath.Join(c.DataDir, "nats")
}

// canonical gives one spelling to the ways of writing an address.
func canonical(address string) string {
	if numeric, err := netip.ParseAddrPort(address); err == nil {
		return netip.AddrPortFrom(numeric.Addr().Unmap(), numeric.Port()).String()
	}
	return strings.ToLower(address)
}

func (f *faults) addPeers(c Cluster) {
	if !c.Embedded() {
		if c.Listen != "" || c.Advertise != "" {
			f.add("cluster.peers", errors.New("it is empty, and cluster.listen and cluster.advertise need it; list the three nodes that vote"))
		}
		return
	}
	if len(c.NATSURLs)+len(c.NATSMonitorURLs) > 0 {
		f.add("cluster.peers", errors.New("it has the nodes run NATS themselves, and cluster.nats_urls and cluster.nats_monitor_urls are for an external one; give one or the other"))
	}
	if len(c.Peers) != c.Replicas || c.Replicas == 1 {
		f.add("cluster.peers", fmt.Errorf("it lists %d, and must list the three nodes that vote, or five with cluster.replicas: 5; further nodes join without being listed", len(c.Peers)))
	}
	voters := c.Voters()
	for i, peer := range c.Peers {
		err := checkPeer(peer)
		if err == nil && slices.Index(voters, voters[i]) < i {
			err = fmt.Errorf("%.80q is listed twice", peer)
		}
		f.add(fmt.Sprintf("cluster.peers[%d]", i), err)
	}

	host, err := checkPort(c.Listen)
	f.add("cluster.listen", err)
	switch {
	case c.Advertise != "":
		f.add("cluster.advertise", checkPeer(c.Advertise))
	case err == nil && everywhere(host):
		f.add("cluster.advertise", fmt.Errorf("cluster.listen is every interface, so give the address at which the others reach this node, such as %.80s", c.Peers[0]))
	}
	if len(c.Secret) < MinSecretBytes {
		f.add("cluster.secret", fmt.Errorf("it is %d bytes long; give all nodes the same %d or more, as from `openssl rand -hex 32`", len(c.Secret), MinSecretBytes))
	}
}

// checkPort returns the host of an address that has a fixed port.
func checkPort(address string) (host string, err error) {
	host, text, err := net.SplitHostPort(address)
	port, _ := strconv.ParseUint(text, 10, 64)
	if err != nil || port == 0 || port > 65535 || strings.ContainsAny(host, "/ *@?#") {
		return "", fmt.Errorf("%.80q is not a host and a port; write it like 10.0.0.1:7422", address)
	}
	return host, nil
}

func checkPeer(address string) error {
	host, err := checkPort(address)
	if err == nil && everywhere(host) {
		return fmt.Errorf("%.80q names no machine; write it like 10.0.0.1:7422", address)
	}
	return err
}

func everywhere(host string) bool {
	return host == "" || net.ParseIP(host).IsUnspecified()
}
