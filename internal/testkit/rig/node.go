//go:build unix

package rig

import (
	"context"
	"maps"
	"strings"
	"syscall"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// Settings are a node's configuration by dotted keys, such as "cluster.name".
type Settings map[string]any

// A Node is one Tidegate server. Its links lead to NATS: cut off, it can still be reached by clients.
type Node struct {
	Process
	URL string
	// A change of the Program, of Settings or of the Flags of serve counts from the next start.
	Program  string
	Settings Settings
	Flags    []string
}

// AddNode returns a node that is not yet started. It listens on a free port unless
// the settings name one. It reaches NATS through links of its own, unless the settings
// have cluster.nats_urls; with neither it is a single node. It asks the servers' monitors directly.
func (r *Rig) AddNode(servers NATS, settings Settings) (*Node, error) {
	n := &Node{Program: r.programs.Tidegate}
	if err := r.add("node", &n.Process); err != nil {
		return nil, err
	}
	n.Settings = Settings{"data_dir": n.DataDir()}
	listen, err := FreeAddr()
	if given, ok := settings["listen"].(string); ok {
		listen, err = given, nil
	}
	if err == nil {
		err = n.ListenAt(listen)
	}
	if err != nil {
		return nil, err
	}
	if len(servers) > 0 {
		n.Settings["cluster.nats_monitor_urls"] = servers.MonitorURLs()
	}
	maps.Copy(n.Settings, settings)
	if _, direct := settings["cluster.nats_urls"]; direct || len(servers) == 0 {
		return n, nil
	}

	var addrs []string
	for _, s := range servers {
		l, err := r.addLink(s.Addr)
		if err != nil {
			return nil, err
		}
		n.links, addrs = append(n.links, l), append(addrs, l.addr())
	}
	n.Settings["cluster.nats_urls"] = natsURLs(addrs)
	return n, nil
}

// ListenAt gives the node an address that must be free, or a stranger's answers would pass for the node's.
func (n *Node) ListenAt(addr string) error {
	n.Settings["listen"], n.URL = addr, "http://"+addr
	n.ready = answersOK(n.URL + "/readyz")
	return checkFree(addr)
}

// Start starts the node, and does not wait for it.
func (n *Node) Start() error {
	if err := n.writeSettings(); err != nil {
		return err
	}
	return n.start(n.Program, append([]string{"serve"}, n.Flags...)...)
}

// Reload has the node read its settings again, as they are now. It does not wait for the outcome.
func (n *Node) Reload() error {
	if err := n.writeSettings(); err != nil {
		return err
	}
	n.signal(syscall.SIGHUP)
	return nil
}

// Run runs a tidegate command with the node's configuration, and returns all that it printed.
func (n *Node) Run(ctx context.Context, args ...string) (string, error) {
	if err := n.writeSettings(); err != nil {
		return "", err
	}
	out, err := n.command(ctx, n.Program, args...).CombinedOutput()
	return string(out), err
}

func (n *Node) writeSettings() error {
	tree := map[string]any{}
	for key, value := range n.Settings {
		section, names := tree, strings.Split(key, ".")
		for _, name := range names[:len(names)-1] {
			if section[name] == nil {
				section[name] = map[string]any{}
			}
			section = section[name].(map[string]any)
		}
		section[names[len(names)-1]] = value
	}
	return n.configure(tree)
}

// Token returns a token that is good for a day on nodes whose auth.secret is the given one.
// The permissions are the claim of that name, such as {"admin": true}.
func Token(secret, user string, permissions map[string]any) (string, error) {
	claims := jwt.MapClaims{"sub": user, "exp": time.Now().Add(24 * time.Hour).Unix(), "permissions": permissions}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret))
}
