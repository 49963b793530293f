package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/wire"
)

// A Consumer is the settings and counts of one, as the server sent them.
type Consumer struct {
	Name     string   `json:"name"`
	Template string   `json:"template"`
	Subject  string   `json:"subject"`
	Subjects []string `json:"subjects"`
	consume.Counts
	Workers     int             `json:"workers"`
	OldestAgeMS int64           `json:"oldest_age_ms"`
	Warning     string          `json:"warning"`
	Breaker     consume.Breaker `json:"breaker"`

	// JSON is the whole object as it came.
	JSON []byte `json:"-"`
}

// UnmarshalJSON fills in c, and keeps the object in c.JSON.
func (c *Consumer) UnmarshalJSON(value []byte) error {
	type fields Consumer
	return keepObject(value, &c.JSON, (*fields)(c))
}

// Patterns returns what the consumer selects.
func (c *Consumer) Patterns() []string {
	if c.Subject == "" {
		return c.Subjects
	}
	return []string{c.Subject}
}

// A DeadLetter is a message that a consumer has given up on.
type DeadLetter struct {
	Message  Message `json:"message"`
	Attempts uint64  `json:"attempts"`
	Reason   string  `json:"reason"`
	Error    string  `json:"error"`
	Time     int64   `json:"time"` // of its death

	// JSON is the whole object as it came.
	JSON []byte `json:"-"`
}

// UnmarshalJSON fills in d, and keeps the object in d.JSON.
func (d *DeadLetter) UnmarshalJSON(value []byte) error {
	type fields DeadLetter
	return keepObject(value, &d.JSON, (*fields)(d))
}

// consumerPath needs a name that has passed [consume.CheckName]: one with a slash leads to another route.
func consumerPath(name string) string {
	return "/v1/consumers/" + name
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

// PutConsumer creates a consumer, or replaces its settings with those of a JSON object.
func (c *Client) PutConsumer(ctx context.Context, name string, settings []byte) (answer Consumer, err error) {
	err = c.call(ctx, http.MethodPut, consumerPath(name), nil, settings, &answer)
	return answer, err
}

// Consumer returns the named consumer.
func (c *Client) Consumer(ctx context.Context, name string) (answer Consumer, err error) {
	err = c.call(ctx, http.MethodGet, consumerPath(name), nil, nil, &answer)
	return answer, err
}

// ResumeConsumer starts the deliveries to a consumer's sink again.
func (c *Client) ResumeConsumer(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodPost, consumerPath(name)+"/resume", nil, nil, new(struct{}))
}

// DeleteConsumer deletes a consumer with its backlog and its dead letters.
func (c *Client) DeleteConsumer(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodDelete, consumerPath(name), nil, nil, new(struct{}))
}

// Consumers returns all consumers, by name.
func (c *Client) Consumers(ctx context.Context) (all []Consumer, _ error) {
	err := c.pages(ctx, "/v1/consumers", func(p page) error {
		all = append(all, p.Consumers...)
		return nil
	})
	return all, err
}

// DeadLetters shows all dead letters of a consumer, by seq.
func (c *Client) DeadLetters(ctx context.Context, name string, show func(DeadLetter) error) error {
	return c.pages(ctx, consumerPath(name)+"/dead-letters", func(p page) error {
		for _, d := range p.DeadLetters {
			if err := show(d); err != nil {
				return err
			}
		}
		return nil
	})
}

// A page is part of any of the lists.
type page struct {
	Consumers   []Consumer   `json:"consumers"`
	Pending     []Pending    `json:"pending"`
	DeadLetters []DeadLetter `json:"dead_letters"`
	Next        string       `json:"next_page"`
}

func (c *Client) pages(ctx context.Context, path string, take func(page) error) error {
	for query := (url.Values{}); ; {
		var p page
		if err := c.call(ctx, http.MethodGet, path, query, nil, &p); err != nil {
			return err
		}
		if err := take(p); err != nil || p.Next == "" {
			return err
		}
		query.Set("page", p.Next)
	}
}

// Redrive makes dead letters pending again, and returns how many. No seqs means all, and no mark means as of now.
func (c *Client) Redrive(ctx context.Context, name string, seqs []uint64, mark consume.DeadLetterMark) (int, error) {
	var answer struct{ Redriven int }
	err := c.call(ctx, http.MethodPost, consumerPath(name)+"/dead-letters/redrive", nil, selection(seqs, mark), &answer)
	return answer.Redriven, err
}

// Purge deletes dead letters, and returns how many. It selects as Redrive does.
func (c *Client) Purge(ctx context.Context, name string, seqs []uint64, mark consume.DeadLetterMark) (int, error) {
	var answer struct{ Purged int }
	err := c.call(ctx, http.MethodDelete, consumerPath(name)+"/dead-letters", nil, selection(seqs, mark), &answer)
	return answer.Purged, err
}

func selection(seqs []uint64, mark consume.DeadLetterMark) []byte {
	return wire.Marshal(struct {
		Seqs []uint64               `json:"seqs,omitempty"`
		Mark consume.DeadLetterMark `json:"mark,omitzero"`
	}{seqs, mark})
}
