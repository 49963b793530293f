package display

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/cli/client"
)

// Connections writes a table, or a line of JSON for each connection.
func (o *Output) Connections(connections []wire.Connection) error {
	if o.json {
		return writeLines(o, connections)
	}
	table := o.table()
	fmt.Fprintln(table, "CONNECTION\tUSER\tTRANSPORT\tADDRESS\tNODE\tSINCE\tSUBSCRIPTIONS")
	for _, c := range connections {
		writeRow(table, c.Connection, cmp.Or(c.User, "-"), transportOf(c.Transport, c.ClientID), c.Address.String(), c.NodeAddress, moment(c.Since), fmt.Sprint(c.Subscriptions))
	}
	return table.Flush()
}

// User writes a block for each connection and then the events, or one line of JSON.
func (o *Output) User(u client.User) error {
	if o.json {
		return o.writeJSON(bytes.TrimSpace(u.JSON))
	}
	table := o.table()
	fmt.Fprintf(table, "%s has %s\n", o.paint(cyan, u.User.User), counted(u.ConnectionCount, "connection"))
	if r := u.Revocation; r != nil {
		until := "for good"
		if r.ExpiresAt != 0 && r.ExpiresAt < message.Never {
			until = "until " + moment(r.ExpiresAt)
		}
		fmt.Fprintln(table, o.paint(red, fmt.Sprintf("revoked: tokens that were issued by %s are refused, %s", moment(r.Time), until)))
	}
	for _, c := range u.Connections {
		o.writeConnection(table, c)
	}
	if u.ConnectionsCut {
		fmt.Fprintf(table, "\nthese are the newest %d; \"tidegate connections --user\" lists all\n", len(u.Connections))
	}
	o.writeEvents(table, u.User)
	return table.Flush()
}

func (o *Output) writeConnection(table io.Writer, c wire.UserConnection) {
	fmt.Fprintf(table, "\n%s %s\n", o.paint(cyan, c.Connection.Connection),
		escape(fmt.Sprintf("%s from %s, on %s since %s", transportOf(c.Transport, c.ClientID), c.Address, c.NodeAddress, moment(c.Since))))
	writeRow(table, "  token", fmt.Sprintf("%s, expires %s (in %s)", c.TokenID, moment(c.ExpiresAt), age(max(time.Until(time.UnixMilli(c.ExpiresAt)).Milliseconds(), 1))))
	g := c.Grants
	if g.Admin {
		writeRow(table, "  grants", "admin, which allows everything")
	} else {
		writeRow(table, "  may subscribe", listed(g.Subscribe, false))
		writeRow(table, "  may publish", listed(g.Publish, false))
	}
	if len(g.Consume) > 0 {
		writeRow(table, "  may consume", listed(g.Consume, false))
	}
	if g.Cut {
		writeRow(table, "", "and more that is not shown")
	}
	if g.BackEnd {
		writeRow(table, "", "and whatever the back end allows")
	}
	if len(c.Subscriptions) == 0 {
		writeRow(table, "  subscriptions", "none")
	}
	for _, s := range c.Subscriptions {
		writeRow(table, fmt.Sprintf("  %s %d", s.Kind, s.ID), sourceOf(s)+": "+progressOf(s))
	}
	if c.SubscriptionsCut {
		writeRow(table, "", fmt.Sprintf("these are the %d of %d that lag most", len(c.Subscriptions), c.SubscriptionCount))
	}
}

func sourceOf(s push.Standing) string {
	text := listed(s.Subjects, s.SubjectsCut)
	switch {
	case s.QoS != nil:
		text = fmt.Sprintf("%s at QoS %d", s.Filter, *s.QoS)
	case s.Consumer != "":
		text = fmt.Sprintf("%s (%s)", s.Consumer, text)
	}
	if s.Where {
		text += ", with a where"
	}
	if s.ConflateMS > 0 {
		text += ", conflated to " + age(s.ConflateMS)
	}
	return text
}

func progressOf(s push.Standing) string {
	text := strings.ReplaceAll(fmt.Sprintf("%s, lag %s", s.State, strings.TrimSpace(fmt.Sprint(string(s.LagBound), " ", s.Lag))), "_", " ")
	if s.LagMS > 0 {
		text += " (" + age(s.LagMS) + ")"
	}
	if s.InFlight > 0 {
		text += fmt.Sprintf(", %d in flight", s.InFlight)
	}
	return text
}

func (o *Output) writeEvents(w io.Writer, u wire.User) {
	if len(u.Events) == 0 {
		fmt.Fprintln(w, "\nno recent refusal or disconnection")
		return
	}
	fmt.Fprintln(w, "\nrecent refusals and disconnections, newest first")
	for _, e := range u.Events {
		what := o.paint(yellow, "disconnected")
		if e.Kind == wire.Refusal {
			what = o.paint(red, "refused "+e.Action)
		}
		switch {
		case len(e.Subjects) > 0:
			what += " " + o.paint(cyan, listed(e.Subjects, e.SubjectsCut))
		case e.Consumer != "" || e.Route != "":
			what += " " + o.paint(cyan, strings.TrimSpace(e.Route+" "+e.Consumer))
		}
		where := fmt.Sprintf("%s from %s, on %s", transportOf(e.Transport, e.ClientID), e.Address, e.NodeAddress)
		if e.Count > 1 {
			where += fmt.Sprintf(", %d times since %s", e.Count, moment(e.FirstTime))
		}
		fmt.Fprintf(w, "%s %s %s\n  %s\n", o.paint(faint, moment(e.Time)), what, o.paint(faint, "("+where+")"), escape(string(e.Code)+": "+e.Reason))
	}
	if u.EventsCut {
		fmt.Fprintln(w, "older ones are left out")
	}
}

func writeRow(table io.Writer, cells ...string) {
	for i := range cells {
		cells[i] = escape(cells[i])
	}
	fmt.Fprintln(table, strings.Join(cells, "\t"))
}

func transportOf(transport, clientID string) string {
	return strings.TrimSpace(transport + " " + clientID)
}

// moment leaves out the date of today.
func moment(ms int64) string {
	return strings.TrimPrefix(time.UnixMilli(ms).Format(time.DateTime), time.Now().Format(dateLayout))
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func listed[Text ~string](texts []Text, cut bool) string {
	words := make([]string, len(texts))
	for i, text := range texts {
		words[i] = string(text)
	}
	if cut {
		words = append(words, "and more")
	}
	return cmp.Or(strings.Join(words, " "), "nothing")
}
