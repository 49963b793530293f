package push

import (
	"slices"

	"github.com/tidegate/tidegate/internal/delta"
)

// Patch returns e with a patch in place of its data, for a reader that has base. It returns nil if that saves nothing.
// The result is fit only for frames of JSON. Neither message may be a stub.
func (e *Encoded) Patch(base *Encoded) *Encoded {
	from, to := base.Document(), e.Document()
	if from == nil || to == nil {
		return nil
	}
	patch, shorter := delta.Append(make([]byte, 0, 128), from, to)
	if !shorter {
		return nil
	}
	patched := *e
	patched.json = slices.Concat(e.json[:e.data], []byte(`,"patch":`), patch, []byte(`}`))
	return &patched
}
