package load

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
)

// A row is the subject and the text of a message in a window.
type row struct {
	subject string
	text    []byte
	changed bool // it came in place of another text
}

// A window is a query's result, built from the frames of its subscription.
type window struct {
	rows    []row
	total   int
	arrived []row // since the last result
	spare   []row
}

// add takes a message frame. Its subject must need no escaping.
func (w *window) add(frame []byte) error {
	_, rest, _ := bytes.Cut(frame[:len(frame)-len("}")], []byte(`"subject":"`))
	subject, rest, _ := bytes.Cut(rest, []byte(`"`))
	r := row{subject: string(subject)}
	held := slices.IndexFunc(w.rows, func(held row) bool { return held.subject == r.subject })
	r.changed = held >= 0

	if _, data, whole := bytes.Cut(rest, []byte(`,"data":`)); whole {
		r.text = bytes.Clone(data)
	} else if _, patch, ok := bytes.Cut(rest, []byte(`,"patch":`)); ok && held >= 0 {
		r.text = applyPatch(w.rows[held].text, patch)
	}
	if r.text == nil {
		return fmt.Errorf("%#q has neither data nor a patch that fits", frame)
	}
	w.arrived = append(w.arrived, r)
	return nil
}

// applyPatch returns nil if the patch is malformed, or is not for that base.
func applyPatch(base, patch []byte) []byte {
	var items []any
	if json.Unmarshal(patch, &items) != nil {
		return nil
	}
	text := make([]byte, 0, len(base)+len(patch))
	for _, item := range items {
		n, _ := item.(float64)
		inserted, _ := item.(string)
		if max(n, -n) > float64(len(base)) {
			return nil
		}
		text = append(append(text, base[:int(max(n, 0))]...), inserted...)
		base = base[int(max(n, -n)):]
	}
	return append(text, base...)
}

// finish takes a window frame. It returns the texts that this result must be the first to show: those of rows that the window
// had, and those that came in ahead of a row that stayed. Another row may be old, and only have been pushed in from beyond an edge.
func (w *window) finish(frame []byte, atTop bool) (changed [][]byte, _ error) {
	var result struct {
		Total int
		Rows  []json.RawMessage
	}
	if err := json.Unmarshal(frame, &result); err != nil {
		return nil, err
	}
	rows, arrived := w.spare[:0], w.arrived
	var entered [][]byte // since the last row that stayed
	inside := atTop
	for _, run := range result.Rows {
		var kept [2]int // from and count
		if n, err := strconv.Atoi(string(run)); err == nil && n <= len(arrived) {
			for _, r := range arrived[:n] {
				if r.changed {
					changed = append(changed, r.text)
				} else if inside {
					entered = append(entered, r.text)
				}
			}
			rows, arrived = append(rows, arrived[:n]...), arrived[n:]
		} else if json.Unmarshal(run, &kept) == nil && kept[0]+kept[1] <= len(w.rows) {
			rows = append(rows, w.rows[kept[0]:kept[0]+kept[1]]...)
			changed, entered, inside = append(changed, entered...), nil, true
		} else {
			return nil, fmt.Errorf("%#q does not fit %d rows and %d messages", frame, len(w.rows), len(w.arrived))
		}
	}
	w.rows, w.spare, w.arrived, w.total = rows, w.rows, w.arrived[:0], result.Total
	return changed, nil
}
