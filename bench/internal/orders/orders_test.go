package orders

import (
	"encoding/json"
	"testing"
)

func TestRowsAreAboutOneKilobyteAndCarryTheirRevision(t *testing.T) {
	const rows = 200
	table, size := New(rows), 0
	for revision := 1; revision <= rows; revision++ {
		text := table.rows[table.Change()].appendText(nil)
		if !json.Valid(text) || Revision(text) != revision {
			t.Fatalf("change %d gives %s", revision, text)
		}
		size += len(text)
	}
	if mean := size / rows; mean < 950 || mean > 1100 {
		t.Errorf("a row has %d bytes", mean)
	}
}

func TestQueriesAreDistinctAndFillTheirWindows(t *testing.T) {
	table, distinct := New(4000), make(map[string]bool)
	for _, q := range table.Queries() {
		distinct[q.String()] = true
		if rows, _ := table.Result(q); len(rows) != PageRows {
			t.Errorf("%s has %d rows", q, len(rows))
		}
	}
	if len(distinct) != 100 {
		t.Errorf("%d queries are distinct", len(distinct))
	}
}
