package display

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidegate/tidegate/internal/wire"
)

// Erasure writes what one has removed and where its bytes still are, or a line of JSON.
func (o *Output) Erasure(e wire.Erasure) error {
	if o.json {
		return o.writeJSON(wire.Marshal(e))
	}
	var left []string
	for _, n := range e.Nodes {
		if !n.Rewritten {
			left = append(left, "the files of "+n.Address)
		}
	}
	if e.Nodes == nil && e.State != wire.ErasureDone {
		left = append(left, "the server's files")
	}
	if e.InStream != nil && *e.InStream {
		left = append(left, "the cluster's stream")
	}
	table := o.table()
	fmt.Fprintln(table, "ID\tSTATE\tMESSAGES\tSNAPSHOTS\tSTILL IN")
	fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%s\n", escape(e.ID), escape(string(e.State)), e.Messages, e.Snapshots, escape(cmp.Or(strings.Join(left, ", "), "-")))
	return table.Flush()
}
