// Package client is the commands' side of the wire: publishing that takes effect
// once, history and snapshots in pages, subscriptions that outlive their connections,
// and the management of consumers.
package client

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"
)

// A Client talks to one server. It is not for concurrent use.
type Client struct {
	// Locate is asked before every attempt, so a token may be short-lived and a
	// server may come back elsewhere. An [OutageError] from it is retried.
	Locate func() (Endpoint, error)

	// Notify is told of waits, gaps and recoveries, in words for a person.
	Notify func(status string)

	// RetryFor is how long an HTTP request is retried through an outage.
	RetryFor time.Duration
}

// An Endpoint is where a server is now, and the token to show there.
type Endpoint struct {
	URL   *url.URL
	Token string // empty for an anonymous caller

	// Minted says that the token was made for this attempt: Locate can make
	// another, and no proxy may see it.
	Minted bool

	// CertFile, if set, has the very certificate that the server must show. A local server
	// is reached by an address that its certificate need not name.
	CertFile string
}

// attemptTimeout bounds one request, or one handshake.
const attemptTimeout = 30 * time.Second

var direct, proxied = newHTTPClient(nil), newHTTPClient(http.ProxyFromEnvironment)

func newHTTPClient(proxy func(*http.Request) (*url.URL, error)) *http.Client {
	return &http.Client{
		Transport: &http.Transport{Proxy: proxy, IdleConnTimeout: 30 * time.Second, ExpectContinueTimeout: time.Second},
		// Following a redirect would take the token to a server that nobody named.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func (e Endpoint) httpClient() *http.Client {
	switch {
	case e.CertFile != "":
		return pinnedTo(e.CertFile)
	case e.Minted:
		return direct
	default:
		return proxied
	}
}

var pinned sync.Map // of *http.Client, by certificate file

func pinnedTo(certFile string) *http.Client {
	c := newHTTPClient(nil)
	c.Transport.(*http.Transport).TLSClientConfig = &tls.Config{
		InsecureSkipVerify: true, //nolint:gosec // the check below is the stricter one
		VerifyConnection: func(state tls.ConnectionState) error {
			text, err := os.ReadFile(certFile)
			for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
				if bytes.Equal(block.Bytes, state.PeerCertificates[0].Raw) {
					return nil
				}
			}
			return &tls.CertificateVerificationError{Err: cmp.Or(err, errors.New("it is not the one in tls.cert_file"))}
		},
	}
	first, _ := pinned.LoadOrStore(certFile, c)
	return first.(*http.Client)
}

// Admin makes the calls under /v1/admin.
type Admin struct{ client *Client }

// Admin returns that part of the client.
func (c *Client) Admin() Admin {
	return Admin{c}
}
