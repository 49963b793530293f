package client

import (
	"context"
	"errors"

	"github.com/tidegate/tidegate/internal/consume"
)

// A Pending is a message that a consumer has not settled.
type Pending struct {
	Message  Message       `json:"message"`
	State    consume.State `json:"state"`
	Attempts uint64        `json:"attempts"`
	Until    int64         `json:"until"` // when its wait ends, if that is known
	Error    string        `json:"error"`

	// JSON is the whole object as it came.
	JSON []byte `json:"-"`
}

// UnmarshalJSON fills in p, and keeps the object in p.JSON.
func (p *Pending) UnmarshalJSON(value []byte) error {
	type fields Pending
	return keepObject(value, &p.JSON, (*fields)(p))
}

var errEnough = errors.New("the limit is reached")

// Pending shows a consumer's unsettled messages, and reports whether limit left any out. Zero is no limit.
func (cs Consumers) Pending(ctx context.Context, name string, limit int, show func(Pending) error) (more bool, _ error) {
	shown := 0
	err := cs.pages(ctx, consumerPath(name)+"/pending", func(p page) error {
		for _, m := range p.Pending {
			if limit > 0 && shown == limit {
				return errEnough
			}
			if err := show(m); err != nil {
				return err
			}
			shown++
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return true, nil
	}
	return false, err
}
