package overload

import (
	"bytes"
	"context"
	"fmt"
	"net/url"

	"github.com/tidegate/tidegate/bench/internal/client"
	"github.com/tidegate/tidegate/bench/internal/load"
)

// Audit reads all of history. It fails unless that has each acknowledged batch once and whole, and none that was refused.
func (l *Load) Audit(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := audit{batches: l.batches, kept: make([]int, len(l.batches))}
	for cursor, more := "", true; more; {
		page, err := l.users[0].Get(ctx, "/v1/history"+pattern+"?limit=10000&cursor="+url.QueryEscape(cursor))
		if err != nil {
			return fmt.Errorf("read history: %w", err)
		}
		end, err := a.addPage(page)
		if err != nil {
			return err
		}
		cursor, more = end.Text("cursor"), bytes.Contains(end, []byte(`"more":true`))
	}
	return a.verify()
}

type audit struct {
	batches []outcome
	kept    []int // how many messages of each batch
	current int   // the batch that began last
}

// addPage returns what follows the page's last message.
func (a *audit) addPage(page []byte) (client.Frame, error) {
	for {
		_, rest, found := bytes.Cut(page, []byte(`"data":`))
		if !found {
			return page, nil
		}
		size := min(len(rest), load.DataBytes)
		stamp, err := load.ParseData(rest[:size])
		if err == nil {
			err = a.add(stamp)
		}
		if err != nil {
			return nil, err
		}
		page = rest[size:]
	}
}

func (a *audit) add(s load.Stamp) error {
	if s.Counter == 0 {
		a.current = s.Publisher
	}
	if a.current >= len(a.kept) {
		return fmt.Errorf("history has batch %d, which was never sent", a.current)
	}
	if next := a.kept[a.current]; s.Counter != next {
		return fmt.Errorf("history has message %d after %d messages of batch %d", s.Counter, next, a.current)
	}
	a.kept[a.current]++
	return nil
}

func (a *audit) verify() error {
	for number, kept := range a.kept {
		switch o := a.batches[number]; {
		case o == acknowledged && kept != BatchSize:
			return fmt.Errorf("batch %d was acknowledged, but history has %d of its messages", number, kept)
		case o == refused && kept != 0:
			return fmt.Errorf("batch %d was refused, but history has %d of its messages", number, kept)
		case kept != 0 && kept != BatchSize:
			return fmt.Errorf("history has only %d messages of batch %d", kept, number)
		}
	}
	return nil
}
