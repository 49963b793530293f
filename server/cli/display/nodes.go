package display

import (
	"fmt"

	"github.com/tidegate/tidegate/internal/protocol"
)

// Nodes writes a table, or a line of JSON for each node.
func (o *Output) Nodes(nodes []protocol.Node) error {
	if o.json {
		for _, n := range nodes {
			if err := o.writeJSON(protocol.Marshal(n)); err != nil {
				return err
			}
		}
		return nil
	}
	table := o.table()
	fmt.Fprintln(table, "ADDRESS\tNODE\tSTATE\tCONNECTIONS\tSEQ\tLAG")
	for _, n := range nodes {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%d\n", escape(n.Address), escape(n.Node), escape(string(n.State)), n.Connections, n.Seq, n.Lag)
	}
	return table.Flush()
}
