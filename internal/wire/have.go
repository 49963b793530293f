package wire

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/push"
)

const maxBuckets = 16 << 10

var haveFields = setters[push.Have]{
	"since": func(h *push.Have, f field) (err error) {
		h.Since, err = f.integer(0, maxInteger)
		return err
	},
	"buckets": func(h *push.Have, f field) error {
		n, err := f.integer(1, maxBuckets)
		h.Buckets = int(n)
		return err
	},
	"resend": func(h *push.Have, f field) error {
		h.Resend = []int{}
		return f.elements(maxBuckets, func(element field) error {
			n, err := element.integer(0, maxBuckets-1)
			h.Resend = append(h.Resend, int(n))
			return err
		})
	},
}

func setHave(s *push.Subscribe, f field) error {
	have := new(push.Have)
	if err := haveFields.applyObject(have, f.value, `{"since":1798196529681}`); err != nil {
		return err
	}
	slices.Sort(have.Resend)
	if n := len(have.Resend); n > 0 && have.Resend[n-1] >= have.Buckets {
		return fault.Errorf(fault.BadRequest, `"resend" has bucket %d, and "buckets" is %d; count them from 0`, have.Resend[n-1], have.Buckets)
	}
	s.Have = have
	return nil
}

// appendSummary appends its fields. The hashes are in hexadecimal, since JavaScript's numbers are too short.
func appendSummary(dst []byte, s *push.Summary) []byte {
	dst = fmt.Appendf(dst, `,"time":%d,"digest":"%016x"`, s.Time, s.Digest)
	if s.Sums == nil {
		return dst
	}
	sums, _ := binary.Append(nil, binary.BigEndian, s.Sums) // it fails only for other types
	return append(hex.AppendEncode(append(dst, `,"sums":"`...), sums), '"')
}
