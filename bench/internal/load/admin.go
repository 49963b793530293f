package load

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// AdminConnections is how many requests an Admin can make at once without reconnecting.
const AdminConnections = 64

// An Admin prepares and inspects a server. Many goroutines may use it at once.
type Admin struct {
	Token string // allows everything, for a day

	addr   string
	client http.Client
}

// NewAdmin returns the admin of a server with the given auth.secret. The caller must close it.
func NewAdmin(addr, secret string) *Admin {
	return &Admin{
		Token:  NewToken(secret, `{"admin":true}`),
		addr:   addr,
		client: http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: AdminConnections}},
	}
}

// NewToken returns a token unlike any other, for a day, with the given permissions in JSON.
func NewToken(secret, permissions string) string {
	return NewUserToken(secret, "bench", permissions)
}

// NewUserToken is [NewToken] for the user with the given name.
func NewUserToken(secret, user, permissions string) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"sub":"%s","jti":"%s","exp":%d,"permissions":%s}`, user, rand.Text(), time.Now().Add(24*time.Hour).Unix(), permissions)
	signed := encode([]byte(`{"alg":"HS256","typ":"JWT"}`)) + "." + encode(claims)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(signed))
	return signed + "." + encode(mac.Sum(nil))
}

// Kept returns the seq of the newest message of all, and how many messages history has of one subject.
func (a *Admin) Kept(ctx context.Context, subject string) (head int64, kept int, err error) {
	var page struct {
		Cursor   string     `json:"cursor"`
		Messages []struct{} `json:"messages"`
	}
	if err := a.call(ctx, http.MethodGet, "/v1/history"+subject+"?last=1000", nil, &page); err != nil {
		return 0, 0, err
	}
	_, err = fmt.Sscanf(page.Cursor, "%x-%d", new(uint64), &head)
	return head, len(page.Messages), err
}

// Cursor returns the cursor of the present, for a later [Audit] of the pattern.
func (a *Admin) Cursor(ctx context.Context, pattern string) (string, error) {
	var page struct {
		Cursor string `json:"cursor"`
	}
	err := a.call(ctx, http.MethodGet, "/v1/snapshot"+pattern+"?limit=1", nil, &page)
	return page.Cursor, err
}

// PutConsumer creates a consumer of all that the pattern's history holds and will hold.
func (a *Admin) PutConsumer(ctx context.Context, name, pattern string, maxInFlight int) error {
	return a.Define(ctx, name, fmt.Sprintf(`{"subject":"%s","start":"oldest","max_in_flight":%d}`, pattern, maxInFlight))
}

// Define creates a consumer with the given settings in JSON.
func (a *Admin) Define(ctx context.Context, name, settings string) error {
	return a.call(ctx, http.MethodPut, "/v1/consumers/"+name, []byte(settings), nil)
}

// Counts are a consumer's.
type Counts struct {
	Pending     int64 `json:"pending"`
	DeadLetters int64 `json:"dead_letters"`
	Acked       int64 `json:"acked"`
}

// Counts returns those of a consumer.
func (a *Admin) Counts(ctx context.Context, name string) (counts Counts, err error) {
	err = a.call(ctx, http.MethodGet, "/v1/consumers/"+name, nil, &counts)
	return counts, err
}

// Publish publishes one message with the given path and query, and returns its seq.
func (a *Admin) Publish(ctx context.Context, path string) (uint64, error) {
	var result struct {
		Seq uint64 `json:"seq"`
	}
	err := a.call(ctx, http.MethodPost, "/v1/publish"+path, Stamp{}.Data(), &result)
	return result.Seq, err
}

// PublishBatch publishes the messages in lines of JSON.
func (a *Admin) PublishBatch(ctx context.Context, lines []byte) error {
	return a.call(ctx, http.MethodPost, publishPath, lines, nil)
}

// Report returns the counts of a delivery report, by state.
func (a *Admin) Report(ctx context.Context, seq uint64) (map[string]int, error) {
	var report struct {
		Counts map[string]int `json:"counts"`
	}
	err := a.call(ctx, http.MethodGet, fmt.Sprintf("/v1/deliveries/%d?limit=0", seq), nil, &report)
	return report.Counts, err
}

// StreamLeader returns the address of the node that leads a cluster's stream.
func (a *Admin) StreamLeader(ctx context.Context) (string, error) {
	var nodes struct {
		Stream struct {
			Leader string `json:"leader"`
		} `json:"stream"`
	}
	err := a.call(ctx, http.MethodGet, "/v1/admin/nodes", nil, &nodes)
	return nodes.Stream.Leader, err
}

// Metric returns the value of a series, which is named with its labels, or zero if there is none.
func (a *Admin) Metric(ctx context.Context, series string) (float64, error) {
	var page bytes.Buffer
	if err := a.call(ctx, http.MethodGet, "/metrics", nil, &page); err != nil {
		return 0, err
	}
	for line := range strings.Lines(page.String()) {
		if value, found := strings.CutPrefix(line, series+" "); found {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, nil
}

// Profile returns a CPU profile of so long a time, in whole seconds.
func (a *Admin) Profile(ctx context.Context, duration time.Duration) ([]byte, error) {
	var profile bytes.Buffer
	err := a.call(ctx, http.MethodGet, fmt.Sprint("/v1/admin/pprof/profile?seconds=", max(1, int(duration.Seconds()))), nil, &profile)
	return profile.Bytes(), err
}

// Close closes the admin's connections.
func (a *Admin) Close() {
	a.client.CloseIdleConnections()
}

// call decodes the answer into result, unless that is nil. A buffer gets it as it is.
func (a *Admin) call(ctx context.Context, method, path string, body []byte, result any) error {
	req, err := http.NewRequestWithContext(ctx, method, "http://"+a.addr+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+a.Token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := a.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("%s %s: %w", method, path, refusal(resp))
	}
	if raw, ok := result.(*bytes.Buffer); ok {
		_, err := raw.ReadFrom(resp.Body)
		return err
	}
	var answer bytes.Buffer
	if _, err := answer.ReadFrom(resp.Body); err != nil || result == nil {
		return err
	}
	return json.Unmarshal(answer.Bytes(), result)
}
