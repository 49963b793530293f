package display

import (
	"cmp"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/tidegate/tidegate/internal/wire"
)

// Tenants writes a table, or a line of JSON for each tenant.
func (o *Output) Tenants(tenants []wire.Tenant) error {
	if o.json {
		return writeLines(o, tenants)
	}
	table := o.table()
	fmt.Fprintln(table, "TENANT\tBUDGET\tHISTORY\tMESSAGES\tSUBJECTS\tMESSAGES/S\tREFUSED")
	for _, t := range tenants {
		bytes := humanize.IBytes(uint64(t.Bytes))
		if t.Limits.MaxBytes != 0 {
			bytes += " of " + humanize.IBytes(uint64(t.Limits.MaxBytes))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s\t%d\n", escape(cmp.Or(t.Tenant, "-")), escape(string(t.Budget)), bytes, t.Messages,
			ofLimit(fmt.Sprint(t.Subjects), t.Limits.MaxSubjects), ofLimit(humanize.Ftoa(t.MessagesPerSecond), t.Limits.PublishRate),
			t.Refused.PublishRate+t.Refused.MaxSubjects)
	}
	return table.Flush()
}

func ofLimit(figure string, limit int64) string {
	if limit == 0 {
		return figure
	}
	return fmt.Sprint(figure, " of ", limit)
}
