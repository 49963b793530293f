package display

import (
	"cmp"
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
	fmt.Fprintln(table, "NAME\tSUBJECTS\tWORKERS\tPENDING\tDELAYED\tOLDEST\tIN FLIGHT\tDEAD\tACKED\tDROPPED\tCANCELLED\tTEMPLATE")
	for _, c := range consumers {
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%s\t%d\t%d\t%d\t%d\t%d\t%s\n",
			escape(c.Name), escape(firstPatterns(c.Patterns())), c.Workers, c.Pending, c.Delayed, age(c.OldestAgeMS), c.InFlight, c.DeadLetters, c.Acked, c.Dropped,
			c.Cancelled, escape(cmp.Or(c.Template, "-")))
	}
	return table.Flush()
}

// firstPatterns keeps a long list from widening every row of a table.
func firstPatterns(patterns []string) string {
	const most = 3
	if len(patterns) <= most {
		return strings.Join(patterns, " ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(patterns[:most-1], " "), len(patterns)-most+1)
}

// age writes milliseconds in at most two units, and zero as a dash.
func age(ms int64) string {
	const day = 24 * time.Hour
	switch d := time.Duration(ms) * time.Millisecond; {
	case d == 0:
		return "-"
	case d < time.Second:
		return d.String()
	case d < time.Hour:
		return d.Truncate(time.Second).String()
	case d < day:
		return fmt.Sprintf("%dh%dm", d/time.Hour, d%time.Hour/time.Minute)
	default:
		return fmt.Sprintf("%dd%dh", d/day, d%day/time.Hour)
	}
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
	var list []json.RawMessage
	if json.Unmarshal(value, &list) == nil {
		for _, item := range list {
			writeField(table, name, item)
			name = ""
		}
		return
	}
	text := string(value)
	_ = json.Unmarshal(value, &text) // only a string changes it
	var n int64
	isNumber := json.Unmarshal(value, &n) == nil
	switch {
	case isNumber && name == "oldest_age_ms":
		name, text = "oldest_age", age(n)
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

// Pending writes p as one line: when it was published, the message, and what it waits for.
func (o *Output) Pending(p client.Pending) error {
	if o.json {
		return o.writeJSON(p.JSON)
	}
	state := strings.ReplaceAll(string(p.State), "_", " ")
	if p.Until != 0 {
		state += " until " + time.UnixMilli(p.Until).Format(timeLayout)
	}
	if p.Attempts != 0 {
		state += fmt.Sprintf(", attempts: %d", p.Attempts)
	}
	if p.Error != "" {
		state += ", error: " + p.Error
	}
	_, err := fmt.Fprintf(o.w, "%s %s %s\n", o.paint(faint, time.UnixMilli(p.Message.Time).Format(timeLayout)), o.describe(p.Message), o.paint(yellow, "("+state+")"))
	return err
}

// Outcome writes what a command did: in words, or as an object with one member.
func (o *Output) Outcome(words, name string, value any) error {
	if o.json {
		return o.writeJSON(wire.Marshal(map[string]any{name: value}))
	}
	return o.Text(words)
}
