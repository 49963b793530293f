package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/fault"
)

// askFirstBytes is the size of body from which the server is asked before it is
// sent. Its refusal could otherwise be lost in a reset and pass for an outage.
const askFirstBytes = 1 << 20

// request makes one attempt at an HTTP call, and decodes the answer into result.
func (c *Client) request(ctx context.Context, method, path string, query url.Values, body []byte, result any) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	return c.await(ctx, method, path, query, body, result)
}

// await is request without a limit on its time.
func (c *Client) await(ctx context.Context, method, path string, query url.Values, body []byte, result any) error {
	at, err := c.Locate()
	if err != nil {
		return err
	}
	req, err := at.newRequest(ctx, method, path, query, body)
	if err != nil {
		return err
	}
	resp, err := at.httpClient().Do(req)
	if err != nil {
		return networkError(at.URL, err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		return networkError(at.URL, err)
	}
	if resp.StatusCode != http.StatusOK || json.Unmarshal(answer, result) != nil {
		return answerError(at.URL, resp, answer)
	}
	return nil
}

// ask is a request without a body that is repeated only while the server holds it back.
func (c *Client) ask(ctx context.Context, method, path string, query url.Values, result any) error {
	return c.insist(ctx, func() error { return c.request(ctx, method, path, query, nil, result) })
}

// call retries a request through an outage. One that may have changed something is
// repeated only if it is a PUT: a second redrive or purge would take newer dead letters.
func (c *Client) call(ctx context.Context, method, path string, query url.Values, body []byte, result any) error {
	var repeatFor time.Duration
	if method == http.MethodGet || method == http.MethodPut {
		repeatFor = forever
	}
	unknown, err := c.retry(ctx, repeatFor, func() error {
		return c.request(ctx, method, path, query, body, result)
	})
	if err != nil && unknown && method != http.MethodGet {
		return fmt.Errorf("%w; the change may or may not have been made", err)
	}
	return err
}

func (e Endpoint) newRequest(ctx context.Context, method, path string, query url.Values, body []byte) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, method, e.route(path, query), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if e.Token != "" {
		req.Header.Set("Authorization", "Bearer "+e.Token)
	}
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if len(body) >= askFirstBytes {
		req.Header.Set("Expect", "100-continue")
	}
	return req, nil
}

// innerSlash stands in a path for a slash within one segment, which is sent as %2F.
const innerSlash = "\x00"

// route puts path below the server's own, which a proxy may have given it.
func (e Endpoint) route(path string, query url.Values) string {
	u := *e.URL
	u.Path, u.RawPath, u.RawQuery = strings.TrimSuffix(u.Path, "/")+path, "", query.Encode()
	if strings.Contains(path, innerSlash) {
		u.Path, u.RawPath = strings.ReplaceAll(u.Path, innerSlash, "/"), strings.ReplaceAll(u.EscapedPath(), "%00", "%2F")
	}
	return u.String()
}

// answerError explains an answer that is not the one hoped for, be it the server's or a proxy's.
func answerError(base *url.URL, resp *http.Response, body []byte) error {
	var answer struct {
		Error struct {
			fault.Error
			RetryAfterMS int64 `json:"retry_after_ms"`
		}
	}
	if json.Unmarshal(body, &answer) == nil && answer.Error.Code != "" {
		return refusal(&answer.Error.Error, resp.StatusCode == http.StatusTooManyRequests, answer.Error.RetryAfterMS)
	}
	status := resp.StatusCode
	switch {
	case status >= 500, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return &OutageError{Err: fmt.Errorf("%s answered %s", base, resp.Status), unknown: true}
	case status == http.StatusRequestEntityTooLarge:
		return fault.Errorf(fault.TooLarge, "a proxy at %s answered %s; raise its limit or send less", base, resp.Status)
	case status == http.StatusRequestHeaderFieldsTooLarge, status == http.StatusRequestURITooLong:
		return fault.Errorf(fault.TooLarge, "%s answered %s; the options are too long for a URL, so shorten --where, or use it with tidegate sub", base, resp.Status)
	default:
		return fmt.Errorf("%s answered %s, and not as a Tidegate server does; check --url", base, resp.Status)
	}
}

// refusal returns e, as an outage if the server or its code says that waiting may help.
// The wait is the server's retry_after_ms, or without one the usual for the code.
func refusal(e *fault.Error, retry bool, afterMS int64) error {
	wait := e.Code.RetryAfter()
	if afterMS > 0 {
		wait = time.Duration(min(afterMS, time.Hour.Milliseconds())) * time.Millisecond
	}
	if retry || wait > 0 {
		return &OutageError{Err: e, unknown: e.Code == fault.Unavailable, wait: wait}
	}
	return e
}
