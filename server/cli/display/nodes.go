package display

import (
	"fmt"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/wire"
)

// Nodes writes a table, or a line of JSON for each node.
func (o *Output) Nodes(nodes []wire.Node) error {
	if o.json {
		return writeLines(o, nodes)
	}
	table := o.table()
	fmt.Fprintln(table, "ADDRESS\tNODE\tSTATE\tCONNECTIONS\tSEQ\tLAG\tLEVEL\tNOTES")
	for _, n := range nodes {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%d\t%d\t%s\n",
			escape(n.Address), escape(n.Node), escape(string(n.State)), n.Connections, n.Seq, n.Lag, n.Level, escape(nodeNotes(n)))
	}
	return table.Flush()
}

func nodeNotes(n wire.Node) string {
	var notes []string
	if n.Votes {
		notes = append(notes, "votes")
	}
	if len(n.Differs) > 0 {
		notes = append(notes, "differs in "+strings.Join(n.Differs, ", "))
	}
	if n.ClockAheadMS != 0 {
		notes = append(notes, fmt.Sprint("its clock is off by ", (time.Duration(n.ClockAheadMS)*time.Millisecond).Round(time.Second)))
	}
	return strings.Join(notes, "; ")
}
