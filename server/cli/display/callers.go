package display

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/tidegate/tidegate/internal/wire"
)

// Callers writes a table, or a line of JSON for each caller.
func (o *Output) Callers(callers []wire.Caller) error {
	if o.json {
		return writeLines(o, callers)
	}
	table := o.table()
	fmt.Fprintln(table, "CALLER\tKIND\tSHARE\tCONNECTIONS\tMEMORY\tMESSAGES\tREADS\tREFUSALS\tCORES")
	for _, c := range callers {
		memory := c.SubscriptionBytes + c.QueryBytes + c.InboundBytes + c.OutboundBytes + c.QueuedBytes
		fmt.Fprintf(table, "%s\t%s\t%.1f%%\t%d\t%s\t%.1f\t%.1f\t%.1f\t%.2f\n",
			escape(c.Name), c.Kind, 100*c.Share, c.Connections, humanize.IBytes(uint64(memory)), c.PublishRate, c.ReadRate, c.RefusalRate, c.Cores)
	}
	return table.Flush()
}
