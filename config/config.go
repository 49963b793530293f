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
	Listen         string        `config:"listen"`
	DataDir        string        `config:"data_dir"`
	Delivery       message.QoS   `config:"delivery"`
	AllowedOrigins []string      `config:"allowed_origins"`
	Heartbeat      time.Duration `config:"heartbeat"`
	LogLevel       slog.Level    `config:"log_level"`
	LogFormat      string        `config:"log_format"`
	TrustedProxies []string      `config:"trusted_proxies"`
	Presence       bool          `config:"presence"`
	Pprof          bool          `config:"pprof"`
	TLS            TLS           `config:"tls"`
	Auth           Auth          `config:"auth"`
	History        History       `config:"history"`
	Subjects       Rules         `config:"subjects"`
	Budgets        Budgets       `config:"budgets"`
	Templates      Templates     `config:"consumer_templates"`
	Limits         Limits        `config:"limits"`
	MQTT           MQTT          `config:"mqtt"`
	Webhooks       Webhooks      `config:"webhooks"`
	Bridges        []Bridge      `config:"bridges"`
	Cluster        Cluster       `config:"cluster"`
}

// TLS names the server's certificate chain and its key.
type TLS struct {
	CertFile string `config:"cert_file"`
	KeyFile  string `config:"key_file"`
}

// Enabled reports whether the server speaks HTTPS.
func (t TLS) Enabled() bool {
	return t.CertFile != ""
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
	MaxAge            time.Duration `config:"max_age"`
	MaxBytes          Bytes         `config:"max_bytes"`
	IdempotencyWindow time.Duration `config:"idempotency_window"`
	IdempotencyBytes  Bytes         `config:"idempotency_bytes"`
	ReportAge         time.Duration `config:"report_age"`
	ReportBytes       Bytes         `config:"report_bytes"`
}

// fit is like [Limits.fit]. The keys' filters take 3 % of their budget in memory, and may have an eighth of the room.
// The budget is a power of two, so that nodes of about the same size have the same.
func (h *History) fit(memory Bytes, given func(key string) bool) {
	for !given("history.idempotency_bytes") && h.IdempotencyBytes > max(4*roomIn(memory), MiB) {
		h.IdempotencyBytes /= 2
	}
}

// Default returns the settings of a server that was given none.
func Default() Config {
	return Config{
		Listen:    "127.0.0.1:8080",
		DataDir:   "./data",
		Delivery:  message.Guaranteed,
		Heartbeat: 25 * time.Second,
		LogFormat: "text",
		Auth:      Auth{PermissionsClaim: "permissions", TokenBytes: 32 * KiB, AuthorizeTimeout: 3 * time.Second, AuthorizeConcurrency: 32},
		History: History{
			MaxAge:            24 * time.Hour,
			MaxBytes:          10 * GiB,
			IdempotencyWindow: 24 * time.Hour,
			IdempotencyBytes:  8 * GiB,
			ReportAge:         7 * day,
			ReportBytes:       GiB,
		},
		Limits: defaultLimits(),
		MQTT:   defaultMQTT(),
		Cluster: Cluster{
			ElectionTimeout: time.Second,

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
