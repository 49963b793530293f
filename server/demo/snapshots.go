package demo

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
)

// A Reader reads the latest values of the node that the demo runs in.
type Reader struct {
	Node Node
}

// Snapshots calls visit for each snapshot that matches, in the order of their subjects.
func (r Reader) Snapshots(ctx context.Context, p subject.Pattern, visit func(name string, published time.Time, data []byte)) error {
	backend, err := r.Node.Backend()
	if err != nil {
		return err
	}
	q := wire.SnapshotQuery{Patterns: subject.Set{p}, Limit: 1000}
	for {
		page, err := backend.Gateway.Reader.Snapshots(ctx, caller, q)
		if err != nil || len(page.Messages) == 0 {
			return err
		}
		for _, m := range page.Messages {
			data, _ := m.Data()
			visit(string(m.Subject), time.UnixMilli(m.Time), data)
			q.After = string(m.Subject)
		}
	}
}
