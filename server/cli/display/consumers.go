package display

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/cli/client"
)

// Consumers writes a table of counts, or a line of JSON for each consumer.
func (o *Output) Consumers(consumers []client.Consumer) error {
	if o.json {
		for _, c := range consumers {
			if err := o.writeJSON(c.JSON); err != nil {
				return err
			}
		}
		return nil
	}
	table := o.table()
	fmt.Fprintln(table, "NAME\tSUBJECT\tWORKERS\tPENDING\tIN FLIGHT\tDEAD\tACKED\tDROPPED")
	for _, c := range consumers {
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%d\t%d\t%d\n", escape(c.Name), escape(c.Subject), c.Workers, c.Pending, c.InFlight, c.DeadLetters, c.Acked, c.Dropped)
	}
	return table.Flush()
}

// Consumer writes a line for each field that the server sent, or one line of JSON.
func (o *Output) Consumer(c client.Consumer) error {
	if o.json {
		return o.writeJSON(c.JSON)
	}
	table := o.table()
	writeField(table, "", c.JSON)
	return table.Flush()
}

func writeField(table io.Writer, name string, value []byte) {
	if members, err := client.ParseObject(value); err == nil {
		for _, m := range members {
			writeField(table, strings.TrimSpace(name+" "+m.Name), m.Value)
		}
		return
	}
	text := string(value)
	_ = json.Unmarshal(value, &text) // only a string changes it
	var n int64
	isNumber := json.Unmarshal(value, &n) == nil
	switch {
	case isNumber && strings.HasSuffix(name, "_ms"):
		name, text = strings.TrimSuffix(name, "_ms"), (time.Duration(n) * time.Millisecond).String()
	case isNumber && name == "max_bytes":
		text = config.Bytes(n).String()
	case isNumber && name == "bytes":
		text = humanize.IBytes(uint64(n))
	}
	fmt.Fprintf(table, "%s\t%s\n", escape(strings.ReplaceAll(name, "_", " ")), escape(text))
}

// DeadLetter writes d as one line: when it died, the message, and why.
func (o *Output) DeadLetter(d client.DeadLetter) error {
	if o.json {
		return o.writeJSON(d.JSON)
	}
	why := fmt.Sprintf("%s, attempts: %d", d.Reason, d.Attempts)
	if d.Error != "" {
		why += ", error: " + d.Error
	}
	_, err := fmt.Fprintf(o.w, "%s %s %s\n", o.paint(faint, time.UnixMilli(d.Time).Format(timeLayout)), o.describe(d.Message), o.paint(red, "("+why+")"))
	return err
}

// Outcome writes what a command did: in words, or as an object with one member.
func (o *Output) Outcome(words, name string, value any) error {
	if o.json {
		return o.writeJSON(wire.Marshal(map[string]any{name: value}))
	}
	return o.Text(words)
}
