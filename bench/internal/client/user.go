// Package client is a plain client of Tidegate, for loads in which a refusal is a result and not a failure.
package client

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
)

// A User calls one server with one token, from one address. Many goroutines may use it at once.
type User struct {
	Addr, Token string

	dialer net.Dialer
	web    http.Client
}

// NewUser returns a user whose connections come from the given address. The caller must close it.
func NewUser(addr, token string, from net.IP) *User {
	const idleConnections = 10_000
	u := &User{Addr: addr, Token: token, dialer: net.Dialer{LocalAddr: &net.TCPAddr{IP: from}, KeepAlive: -1}}
	u.web.Transport = &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return u.Dial(ctx) },
		MaxIdleConnsPerHost: idleConnections,
		DisableCompression:  true,
	}
	return u
}

// Dial returns a bare connection. Closing resets it, so that its port is free at once.
func (u *User) Dial(ctx context.Context) (*net.TCPConn, error) {
	conn, err := u.dialer.DialContext(ctx, "tcp", u.Addr)
	if err != nil {
		return nil, err
	}
	tcp := conn.(*net.TCPConn)
	_ = tcp.SetLinger(0) // Fails only if already closed.
	return tcp, nil
}

// Get returns the body of the answer, or a [Refusal].
func (u *User) Get(ctx context.Context, path string) ([]byte, error) {
	var answer bytes.Buffer
	err := u.call(ctx, http.MethodGet, path, nil, &answer)
	return answer.Bytes(), err
}

// Publish sends a batch, whose JSON Lines are the parts put together.
func (u *User) Publish(ctx context.Context, parts ...[]byte) error {
	return u.call(ctx, http.MethodPost, "/v1/publish", parts, io.Discard)
}

// Close closes the connections that are idle.
func (u *User) Close() {
	u.web.CloseIdleConnections()
}

func (u *User) call(ctx context.Context, method, path string, body net.Buffers, answer io.Writer) error {
	req, err := http.NewRequestWithContext(ctx, method, "http://"+u.Addr+path, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+u.Token)
	for _, part := range body {
		req.ContentLength += int64(len(part))
	}
	if len(body) > 0 {
		req.Body = io.NopCloser(&body)
	}
	resp, err := u.web.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return RefusalOf(resp)
	}
	_, err = io.Copy(answer, resp.Body)
	return err
}
