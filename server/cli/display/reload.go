package display

import (
	"cmp"
	"strings"

	"github.com/tidegate/tidegate/internal/wire"
)

// Reloaded writes what a reload has changed, and what it could not.
func (o *Output) Reloaded(r wire.Reloaded) error {
	if o.json {
		return o.writeJSON(wire.Marshal(r))
	}
	if err := o.Text("changed: " + cmp.Or(strings.Join(r.Changed, ", "), "nothing")); err != nil || len(r.NeedsRestart) == 0 {
		return err
	}
	return o.Text("not changed until a restart: " + strings.Join(r.NeedsRestart, ", "))
}
