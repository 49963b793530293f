package testkit

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"strconv"
)

// ApplyPatch does what the manual tells a client to do with a patch.
func ApplyPatch(base, patch []byte) (text []byte) {
	var items []any
	Must(0, json.Unmarshal(patch, &items))
	for _, item := range items {
		switch n, isNumber := item.(float64); {
		case !isNumber:
			text = append(text, item.(string)...)
		case n > 0:
			text, base = append(text, base[:int(n)]...), base[int(n):]
		default:
			base = base[int(-n):]
		}
	}
	return append(text, base...)
}

// Fingerprint is that of a message with JSON data, as the manual defines it.
func (f Frame) Fingerprint() uint64 {
	version := string(f.Data)
	if f.Seq != 0 {
		version = strconv.FormatUint(f.Seq, 10)
	}
	hash := fnv.New64a()
	hash.Write(fmt.Appendf(nil, "%d,%d,%s,%s", f.Time, f.ExpiresAt, version, f.Subject))
	return hash.Sum64()
}
