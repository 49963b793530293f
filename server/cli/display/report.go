package display

import (
	"fmt"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/wire"
)

// Report writes a table of the listed deliveries and a line of counts, or one line of JSON.
func (o *Output) Report(r wire.Report) error {
	if o.json {
		return o.writeJSON(wire.Marshal(r))
	}
	if err := o.deliveries(r.Deliveries); err != nil {
		return err
	}
	_, err := fmt.Fprintf(o.w, "%s %s %s\n", o.paint(faint, fmt.Sprintf("#%d", r.Seq)), o.paint(cyan, string(r.Subject)), progress(r.Counts))
	return err
}

func (o *Output) deliveries(rows []wire.ReportRow) error {
	if len(rows) == 0 {
		return nil
	}
	table := o.table()
	fmt.Fprintln(table, "CONSUMER\tSTATE\tATTEMPTS\tSINCE\tREPLY OR ERROR")
	for _, d := range rows {
		state, said := string(d.State), "-"
		if d.InFlight {
			state += ", in flight"
		}
		if d.Reply != nil {
			said = string(d.Reply)
		} else if d.Error != "" {
			said = "error: " + d.Error
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\n", escape(d.Consumer), escape(state), d.Attempts, time.UnixMilli(d.Time).Format(timeLayout), escape(said))
	}
	return table.Flush()
}

// progress leaves out the states that no consumer has.
func progress(c wire.ReportCounts) string {
	total, others := c.Acked, []string{}
	for _, count := range []struct {
		n     int
		state string
	}{{c.Pending, "pending"}, {c.Cancelled, "cancelled"}, {c.Dead, "dead"}, {c.Dropped, "dropped"}} {
		if count.n > 0 {
			total += count.n
			others = append(others, fmt.Sprintf(", %d %s", count.n, count.state))
		}
	}
	return fmt.Sprintf("%d of %d acked%s", c.Acked, total, strings.Join(others, ""))
}
