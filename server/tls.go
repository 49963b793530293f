package server

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/tidegate/tidegate/config"
)

// A certificate follows its two files. While they do not fit, as half way through a renewal, the last good pair serves.
type certificate struct {
	files config.TLS
	log   *slog.Logger

	mu        sync.Mutex
	looked    time.Time
	cert, key []byte // as last read
	pair      *tls.Certificate
}

// tlsConfig returns nil if the server speaks plain HTTP.
func tlsConfig(files config.TLS, log *slog.Logger) (*tls.Config, error) {
	if !files.Enabled() {
		return nil, nil
	}
	c := &certificate{files: files, log: log}
	if _, err := c.reload(); err != nil {
		return nil, fmt.Errorf("tls.cert_file and tls.key_file: %w; give a certificate chain and its private key, in PEM", err)
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: c.get}, nil
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.looked) > time.Second {
		switch changed, err := c.reload(); {
		case changed && err != nil:
			c.log.Error("the new TLS certificate is unusable, so the old one stays", "error", err)
		case changed:
			c.log.Info("loaded a new TLS certificate", "expires", c.pair.Leaf.NotAfter)
		}
	}
	return c.pair, nil
}

func (c *certificate) reload() (changed bool, _ error) {
	c.looked = time.Now()
	cert, certErr := os.ReadFile(c.files.CertFile)
	key, keyErr := os.ReadFile(c.files.KeyFile)
	if c.pair != nil && bytes.Equal(cert, c.cert) && bytes.Equal(key, c.key) {
		return false, nil
	}
	c.cert, c.key = cert, key
	if err := errors.Join(certErr, keyErr); err != nil {
		return true, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err == nil {
		c.pair = &pair
	}
	return true, err
}
