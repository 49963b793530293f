package display

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tidegate/tidegate/server/cli/client"
)

// Rows writes a line for each row.
func (o *Output) Rows(r client.Rows) error {
	if !o.json {
		_, err := o.w.Write(o.formatRows(r))
		return err
	}
	for _, m := range r.Messages {
		if err := o.writeJSON(m.JSON); err != nil {
			return err
		}
	}
	return nil
}

// Total writes how many rows match.
func (o *Output) Total(s client.Span) error {
	if o.json {
		return o.writeJSON(fmt.Appendf(nil, `{"total":%d}`, s.Total))
	}
	return o.Text(s.String())
}

// Window writes a whole result: its rows and then its total, or one line of JSON with both.
func (o *Output) Window(r client.Rows) error {
	if !o.json {
		_, err := fmt.Fprintf(o.w, "%s%s\n", o.formatRows(r), r.Span())
		return err
	}
	rows := make([][]byte, len(r.Messages))
	for i, m := range r.Messages {
		rows[i] = m.JSON
	}
	return o.writeJSON(fmt.Appendf(nil, `{"total":%d,"rows":[%s]}`, r.Total, bytes.Join(rows, []byte(","))))
}

// formatRows returns lines with the rank, time, subject and data of each row, in columns.
func (o *Output) formatRows(r client.Rows) []byte {
	var lines bytes.Buffer
	table := tabwriter.NewWriter(&lines, 0, 0, 1, ' ', 0)
	digits, today := len(strconv.Itoa(r.Offset+len(r.Messages))), time.Now().Format(dateLayout)
	for i, m := range r.Messages {
		stamp := strings.TrimPrefix(time.UnixMilli(m.Time).Format(timeLayout), today)
		fmt.Fprintf(table, "%*d %s\t%s\t%s\n", digits, r.Offset+i+1, o.paint(faint, stamp), o.paint(cyan, m.Subject), o.content(m))
	}
	_ = table.Flush() // a buffer takes it all
	return lines.Bytes()
}
