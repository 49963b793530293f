package wire

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/query"
)

const (
	maxHaveRows     = 10_000
	maxOrderTerms   = 1000 // only bounds the reading; package query has a limit of its own
	fingerprintSize = 8
)

// windowOptions make a subscription one to a window.
var windowOptions = setters[push.Subscribe]{
	"order_by": func(s *push.Subscribe, f field) error { return f.order(&windowOf(s).Order) },
	"offset":   func(s *push.Subscribe, f field) error { return f.offset(&windowOf(s).Offset) },
	"limit": func(s *push.Subscribe, f field) error {
		n, err := f.integer(0, push.MaxWindowRows)
		windowOf(s).Limit = int(n)
		return err
	},
	"have_rows": func(s *push.Subscribe, f field) error { return f.fingerprints(&windowOf(s).Have) },
}

func windowOf(s *push.Subscribe) *push.Window {
	if s.Window == nil {
		s.Window = &push.Window{Limit: push.NoLimit}
	}
	return s.Window
}

func checkWindow(s *push.Subscribe) error {
	if s.Cursor != nil || s.Last > 0 || s.NoSnapshots || s.Have != nil {
		return fault.Errorf(fault.BadRequest,
			`"order_by", "limit" and "offset" make a window on the snapshots, which has no replay; leave out "cursor", "last", "snapshot" and "have"`)
	}
	return nil
}

// order reads a list of terms, or a text that joins them with commas.
func (f field) order(into *query.Order) error {
	var terms []string
	var err error
	switch f.value[0] {
	case '[':
		err = f.elements(maxOrderTerms, func(element field) error {
			terms = append(terms, "")
			return element.text(&terms[len(terms)-1])
		})
	case '{':
		err = f.invalid(`a list of paths, such as ["-total","customer.name"], where - means descending`)
	default:
		var joined string
		err = f.text(&joined)
		terms = strings.SplitN(joined, ",", maxOrderTerms)
		for i := range terms {
			terms[i] = strings.TrimSpace(terms[i])
		}
	}
	if err == nil {
		*into, err = query.ParseOrder(terms)
	}
	return err
}

func (f field) offset(into *int) error {
	n, err := f.integer(0, maxInteger)
	*into = int(n)
	return err
}

func (f field) fingerprints(into *[]uint64) error {
	var text string
	if err := f.text(&text); err != nil {
		return err
	}
	if len(text) > maxHaveRows*hex.EncodedLen(fingerprintSize) {
		return fault.Errorf(fault.TooLarge, "%q has more than %d fingerprints; give those of the first rows", f.name, maxHaveRows)
	}
	joined, err := hex.DecodeString(text)
	if err != nil || len(joined)%fingerprintSize != 0 {
		return f.invalid("16 hexadecimal digits for each row")
	}
	for one := range slices.Chunk(joined, fingerprintSize) {
		*into = append(*into, binary.BigEndian.Uint64(one))
	}
	return nil
}

// appendWindow appends the fields of a window frame.
func appendWindow(dst []byte, r *push.Result) []byte {
	dst = append(strconv.AppendInt(append(dst, `,"total":`...), int64(r.Total), 10), `,"rows":[`...)
	for i, run := range r.Rows {
		if i > 0 {
			dst = append(dst, ',')
		}
		if run.From == push.NewRows {
			dst = strconv.AppendInt(dst, int64(run.Count), 10)
			continue
		}
		dst = append(strconv.AppendInt(append(dst, '['), int64(run.From), 10), ',')
		dst = append(strconv.AppendInt(dst, int64(run.Count), 10), ']')
	}
	return append(dst, ']')
}
