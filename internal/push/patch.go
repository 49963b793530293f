package push

import (
	"bytes"
	"slices"

	"github.com/tidegate/tidegate/internal/delta"
)

// Patch returns e with a patch in place of its data, for a reader that has base. It returns nil if that saves nothing.
// The result is fit only for frames of JSON. Neither message may be a stub.
func (e *Encoded) Patch(base *Encoded) *Encoded {
	patch, shorter := e.appendPatch(make([]byte, 0, 128), base)
	if !shorter {
		return nil
	}
	patched := *e
	patched.json = slices.Clip(slices.Concat(e.json[:e.data], []byte(`,"patch":`), patch, []byte(`}`)))
	patched.text, patched.mqtt = nil, 0
	return &patched
}

func (e *Encoded) appendPatch(dst []byte, base *Encoded) (patch []byte, shorter bool) {
	switch {
	case e.Deleted || e.binary || base.Deleted || base.binary:
		return nil, false
	case e.Grown() && base.Grown() && bytes.HasPrefix(e.text.Open, base.text.Open): // at once, where they share their memory
		at := len(base.text.Open)
		patch = delta.AppendInsertion(dst, at, e.text.Open[at:])
		return patch, len(patch) <= len(e.text.Open)
	default:
		return delta.Append(dst, base.raw(), e.raw())
	}
}
