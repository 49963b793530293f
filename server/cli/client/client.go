// Package client is the commands' side of the wire: publishing that takes effect
// once, history in pages, a subscription that outlives its connections, and the
// management of consumers.
package client

import (
	"net/http"
	"net/url"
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
	if e.Minted {
		return direct
	}
	return proxied
}
