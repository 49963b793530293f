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

// These set Tidegate beside itself, to show what an option costs or gains.
var (
	tickerOptionsWorkload = ticker.beside("ticker-options", "ticker with two cores, with TLS, and with own ids", onTwoCores, underTLS,
		contender{name: "own ids", on: oneNode, apply: fanOut{subscribers: ticker.subscribers, of: ticker.of, ownIDs: true}.apply})
	unicastOptionsWorkload = unicast.beside("unicast-options", "unicast with two cores, with TLS, and with a token on every publish",
		onTwoCores, underTLS, withOneToken, withNewTokens)
)

func (f fanOut) beside(name, summary string, variants ...contender) workload {
	all := []contender{{name: "tidegate", on: oneNode, baseline: true}}
	all = append(all, variants...)
	for i := range all {
		if all[i].apply == nil {
			all[i].apply = f.apply
		}
	}
	return workload{name: name, summary: summary, describe: f.describe, metrics: f.metrics(), contenders: all}
}

const publishAnywhere, subscribeAnywhere = `{"publish":["/**"]}`, `{"subscribe":["/**"]}`

var (
	onTwoCores = contender{name: "two cores", on: setup{server: tidegate, start: func(ctx context.Context, s *site) (target, error) {
		s.cores.server = s.cores.two
		return startOneNode(ctx, s)
	}}}
	underTLS = contender{name: "TLS", on: setup{server: tidegate, start: startUnderTLS}}

	oneToken      = load.NewToken(secret, publishAnywhere)
	withOneToken  = withTokens("one token", func() string { return oneToken })
	withNewTokens = withTokens("a new token each time", func() string { return load.NewToken(secret, publishAnywhere) })
)

func withTokens(name string, token func() string) contender {
	return contender{name: name, on: setup{server: tidegate, start: func(ctx context.Context, s *site) (target, error) {
		t, err := startOneNode(ctx, s)
		t.client.Token = token
		return t, err
	}}}
}

func startUnderTLS(ctx context.Context, s *site) (target, error) {
	file := s.nextPath("tls.pem")
	trust, err := writeCertificate(file)
	if err != nil {
		return target{}, err
	}
	p, err := launchNode(s, tidegate.name, "TIDEGATE_TLS_CERT_FILE="+file, "TIDEGATE_TLS_KEY_FILE="+file)
	if err != nil {
		return target{}, err
	}
	return target{process: p, client: load.Server{TLS: trust}}, poll(ctx, "a TLS handshake", func() (bool, error) {
		conn, err := (&tls.Dialer{Config: trust}).DialContext(ctx, "tcp", p.addr)
		return err == nil && conn.Close() == nil, nil
	})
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
