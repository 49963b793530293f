package config

import (
	"net/netip"
	"sync/atomic"
)

// Live is the settings that a server runs with, which a reload replaces as a whole. It is safe for concurrent use.
type Live struct {
	current atomic.Pointer[version]
}

// A version is settings, and what would be slow to work out from them at each use.
type version struct {
	config  Config
	proxies []netip.Prefix
}

// NewLive starts with c.
func NewLive(c Config) *Live {
	l := new(Live)
	l.Store(c)
	return l
}

// Load returns the present settings, which nobody may change. Whoever keeps them misses the next reload.
func (l *Live) Load() *Config {
	return &l.current.Load().config
}

// Store replaces the settings with valid ones.
func (l *Live) Store(c Config) {
	v := &version{config: c}
	for _, text := range c.TrustedProxies {
		network, _ := parseNetwork(text)
		v.proxies = append(v.proxies, network)
	}
	l.current.Store(v)
}

// Proxies returns the networks of trusted_proxies.
func (l *Live) Proxies() []netip.Prefix {
	return l.current.Load().proxies
}
