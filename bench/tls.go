//go:build linux

package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"time"

	"github.com/tidegate/tidegate/bench/internal/load"
)

var (
	nodeUnderTLS = underTLS(tidegate, func(s *site, file string) (*process, error) {
		return launchNode(s, tidegate.name, "TIDEGATE_TLS_CERT_FILE="+file, "TIDEGATE_TLS_KEY_FILE="+file)
	})
	bunUnderTLS = underTLS(bun, func(s *site, file string) (*process, error) { return launchPeer(s, bun, bunScript, file) })
)

// underTLS is a server that is launched with a file that has a certificate and its key.
func underTLS(server program, launch func(s *site, file string) (*process, error)) setup {
	return setup{server: server, start: func(ctx context.Context, s *site) (target, error) {
		file := s.nextPath("tls.pem")
		trust, err := writeCertificate(file)
		if err != nil {
			return target{}, err
		}
		p, err := launch(s, file)
		if err != nil {
			return target{}, err
		}
		return target{process: p, client: load.Server{TLS: trust}}, poll(ctx, "a TLS handshake", func() (bool, error) {
			conn, err := (&tls.Dialer{Config: trust}).DialContext(ctx, "tcp", p.addr)
			return err == nil && conn.Close() == nil, nil
		})
	}}
}

// writeCertificate writes one for loopback, with its key, and returns what trusts it.
func writeCertificate(file string) (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)

	trust := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	trust.RootCAs.AppendCertsFromPEM(text)
	return trust, errors.Join(certificateErr, keyErr, os.WriteFile(file, text, 0o600))
}
