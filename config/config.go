// Package config holds the server's settings: their defaults, how a file, the
// environment and flags combine, and what makes them valid.
package config

import (
	"fmt"
	"log/slog"
	"net/netip"
	"path/filepath"
	"time"

	"github.com/tidegate/tidegate/internal/message"
)

// Config is every setting of a server. docs/configuration.md explains each.
type Config struct {
	Listen         string        `koanf:"listen"`
	DataDir        string        `koanf:"data_dir"`
	Delivery       message.QoS   `koanf:"delivery"`
	AllowedOrigins []string      `koanf:"allowed_origins"`
	Heartbeat      time.Duration `koanf:"heartbeat"`
	LogLevel       slog.Level    `koanf:"log_level"`
	LogFormat      string        `koanf:"log_format"`
	TrustedProxies []string      `koanf:"trusted_proxies"`
	Presence       bool          `koanf:"presence"`
	Pprof          bool          `koanf:"pprof"`
	TLS            TLS           `koanf:"tls"`
	Auth           Auth          `koanf:"auth"`
	History        History       `koanf:"history"`
	Subjects       Rules         `koanf:"subjects"`
	Limits         Limits        `koanf:"limits"`
	Webhooks       Webhooks      `koanf:"webhooks"`
	Bridges        []Bridge      `koanf:"bridges"`
	Cluster        Cluster       `koanf:"cluster"`
}

// TLS names the server's certificate chain and its key.
type TLS struct {
	CertFile string `koanf:"cert_file"`
	KeyFile  string `koanf:"key_file"`
}

// Enabled reports whether the server speaks HTTPS.
func (t TLS) Enabled() bool {
	return t.CertFile != ""
}

// Proxies returns the networks of trusted_proxies, which must be valid.
func (c Config) Proxies() (networks []netip.Prefix) {
	for _, text := range c.TrustedProxies {
		network, _ := parseNetwork(text)
		networks = append(networks, network)
	}
	return networks
}

func parseNetwork(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Prefix(address.BitLen())
	}
	network, err := netip.ParsePrefix(text)
	if err != nil {
		return network, fmt.Errorf("%.80q is no address and no network; write it like 10.0.0.7 or 10.0.0.0/8", text)
	}
	return network, nil
}

// History bounds what the store keeps.
type History struct {
	MaxAge            time.Duration `koanf:"max_age"`
	MaxBytes          Bytes         `koanf:"max_bytes"`
	IdempotencyWindow time.Duration `koanf:"idempotency_window"`
	IdempotencyBytes  Bytes         `koanf:"idempotency_bytes"`
}

// Default returns the settings of a server that was given none.
func Default() Config {
	return Config{
		Listen:    "127.0.0.1:8080",
		DataDir:   "./data",
		Delivery:  message.Guaranteed,
		Heartbeat: 25 * time.Second,
		LogFormat: "text",
		Auth:      Auth{PermissionsClaim: "permissions", TokenBytes: 32 * KiB},
		History: History{
			MaxAge:            24 * time.Hour,
			MaxBytes:          10 * GiB,
			IdempotencyWindow: 24 * time.Hour,
			IdempotencyBytes:  8 * GiB,
		},
		Limits: defaultLimits(),
		Cluster: Cluster{
			Name:     "tidegate",
			Replicas: 3,
			MaxAge:   72 * time.Hour,
			MaxBytes: 4 * GiB,
			Timeout:  15 * time.Second,
		},
	}
}

// StoreDir returns the directory of the Pebble store.
func (c Config) StoreDir() string {
	return filepath.Join(c.DataDir, "store")
}

// BackupDir returns where a backup keeps its checkpoint while it is sent.
func (c Config) BackupDir() string {
	return c.StoreDir() + ".backup"
}
