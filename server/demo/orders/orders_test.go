package orders

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A table is a server in memory.
type table struct {
	rows    map[string][]byte
	asked   time.Time
	refuses int // so many publishes, from now

	created, changed, deleted int
}

func (s *table) Publish(_ context.Context, drafts ...message.Draft) error {
	if s.refuses > 0 {
		s.refuses--
		return errors.New("disk full")
	}
	for _, d := range drafts {
		switch old, known := s.rows[d.Subject]; {
		case d.Deleted:
			delete(s.rows, d.Subject)
			s.deleted++
			continue
		case d.QoS != message.Standard:
			return errors.New("an order would fill history")
		case !known:
			s.created++
		case !bytes.Equal(old, d.Data):
			s.changed++
		}
		s.rows[d.Subject] = d.Data
	}
	return nil
}

func (s *table) Snapshots(_ context.Context, p subject.Pattern, visit func(string, time.Time, []byte)) error {
	if p == wanted {
		visit(string(wanted), s.asked, nil)
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(s.rows)) {
		visit(name, time.Time{}, s.rows[name])
	}
	return nil
}

// run runs the orders for a minute, and returns the log.
func (s *table) run(t *testing.T, count int) string {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var log bytes.Buffer
	s.created, s.changed, s.deleted = 0, 0, 0
	Run(ctx, s, s, count, slog.New(slog.NewTextHandler(&log, nil)))
	return log.String()
}

func TestOrdersMoveOnlyWhileTheyAreWantedAndOutliveARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 2500
		s := &table{rows: map[string][]byte{}}
		if s.run(t, count); len(s.rows) != 0 {
			t.Fatalf("%d orders that nobody asked for", len(s.rows))
		}

		s.asked, s.refuses = time.Now(), 3
		if log := s.run(t, count); strings.Count(log, "disk full") != 1 {
			t.Errorf("the failure should be logged once: %s", log)
		}
		if len(s.rows) != count || s.deleted != 14 || s.changed < 2000 || s.changed > 3000 {
			t.Errorf("%d orders after %d deletions and %d changes, want 30 seconds' worth", len(s.rows), s.deleted, s.changed)
		}

		s.asked = time.Now()
		s.rows[prefix+"1"], s.rows[prefix+"9999999"] = []byte(`"junk"`), []byte(`{"number":9999999}`)
		if s.run(t, count); len(s.rows) != count+2 || s.created != 14 {
			t.Errorf("a restart made %d orders and left %d, want it to go on with the old ones", s.created, len(s.rows))
		}
	})
}
