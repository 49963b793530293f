package client

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/wire"
)

// Consumers manages a server's consumers.
type Consumers struct{ client *Client }

// Consumers returns those of the client's server.
func (c *Client) Consumers() Consumers {
	return Consumers{c}
}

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

func consumerPath(name string) string {
	return "/v1/consumers/" + strings.ReplaceAll(name, "/", innerSlash)
}

// Put creates a consumer, or replaces its settings with those of a JSON object.
func (cs Consumers) Put(ctx context.Context, name string, settings []byte) (answer Consumer, err error) {
	err = cs.client.call(ctx, http.MethodPut, consumerPath(name), nil, settings, &answer)
	return answer, err
}

// Get returns the named consumer.
func (cs Consumers) Get(ctx context.Context, name string) (answer Consumer, err error) {
	err = cs.client.call(ctx, http.MethodGet, consumerPath(name), nil, nil, &answer)
	return answer, err
}

// Resume starts the deliveries to a consumer's sink again.
func (cs Consumers) Resume(ctx context.Context, name string) error {
	return cs.client.call(ctx, http.MethodPost, consumerPath(name)+"/resume", nil, nil, new(struct{}))
}

// Delete deletes a consumer with its backlog and its dead letters.
func (cs Consumers) Delete(ctx context.Context, name string) error {
	return cs.client.call(ctx, http.MethodDelete, consumerPath(name), nil, nil, new(struct{}))
}

// List returns all consumers, by name.
func (cs Consumers) List(ctx context.Context) (all []Consumer, _ error) {
	err := cs.pages(ctx, "/v1/consumers", func(p page) error {
		all = append(all, p.Consumers...)
		return nil
	})
	return all, err
}

// DeadLetters shows all dead letters of a consumer, by seq.
func (cs Consumers) DeadLetters(ctx context.Context, name string, show func(DeadLetter) error) error {
	return cs.pages(ctx, consumerPath(name)+"/dead-letters", func(p page) error {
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

func (cs Consumers) pages(ctx context.Context, path string, take func(page) error) error {
	for query := (url.Values{}); ; {
		var p page
		if err := cs.client.call(ctx, http.MethodGet, path, query, nil, &p); err != nil {
			return err
		}
		if err := take(p); err != nil || p.Next == "" {
			return err
		}
		query.Set("page", p.Next)
	}
}

// Redrive makes dead letters pending again, and returns how many. No seqs means all, and no mark means as of now.
func (cs Consumers) Redrive(ctx context.Context, name string, seqs []uint64, mark consume.DeadLetterMark) (int, error) {
	var answer struct{ Redriven int }
	err := cs.client.call(ctx, http.MethodPost, consumerPath(name)+"/dead-letters/redrive", nil, selection(seqs, mark), &answer)
	return answer.Redriven, err
}

// Purge deletes dead letters, and returns how many. It selects as Redrive does.
func (cs Consumers) Purge(ctx context.Context, name string, seqs []uint64, mark consume.DeadLetterMark) (int, error) {
	var answer struct{ Purged int }
	err := cs.client.call(ctx, http.MethodDelete, consumerPath(name)+"/dead-letters", nil, selection(seqs, mark), &answer)
	return answer.Purged, err
}

func selection(seqs []uint64, mark consume.DeadLetterMark) []byte {
	return wire.Marshal(struct {
		Seqs []uint64               `json:"seqs,omitempty"`
		Mark consume.DeadLetterMark `json:"mark,omitzero"`
	}{seqs, mark})
}
