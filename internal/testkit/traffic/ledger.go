// Package traffic keeps clients publishing and subscribing on a cluster that is being harmed,
// and judges each message as it arrives. Every subject has the numbers 1, 2, 3, … from one
// publisher, so a reader need only remember the last, and a run may last for hours.
package traffic

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// remembered is the least number of the newest messages whose seqs are compared between clients.
const remembered = 50_000

// A Ledger knows what was acknowledged, and what each client has got. It is safe for concurrent use.
type Ledger struct {
	report func(violation string)

	mu           sync.Mutex // guards the rest, and the clients
	clients      []*Client
	acknowledged map[string]int // the highest number, by subject
	newer, older map[messageID]*copies
	violations   int
}

type messageID struct {
	subject string
	number  int
}

// copies are the seqs under which a message has been seen. It may have one more for each resend.
type copies struct {
	seqs    []uint64
	resends int
}

// NewLedger returns one that reports each of the first violations when it happens.
func NewLedger(report func(violation string)) *Ledger {
	return &Ledger{report: report, acknowledged: map[string]int{}, newer: map[messageID]*copies{}}
}

// A Client is a publisher or a reader, as a [Ledger] knows it.
type Client struct {
	ledger     *Ledger
	kind, name string

	messages, repeats, connections int

	highest map[string]int // a reader's numbers, by subject; nil for a publisher
	lastSeq uint64
}

// Publisher adds a client that publishes.
func (l *Ledger) Publisher(kind string) *Client {
	return l.add(&Client{kind: kind})
}

// Reader adds a client that must get every message, from the first.
func (l *Ledger) Reader(kind string) *Client {
	return l.add(&Client{kind: kind, highest: map[string]int{}})
}

func (l *Ledger) add(c *Client) *Client {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clients = append(l.clients, c)
	c.ledger, c.name = l, fmt.Sprintf("client %d (%s)", len(l.clients), c.kind)
	return c
}

func (l *Ledger) copiesOf(id messageID) *copies {
	if found := l.newer[id]; found != nil {
		return found
	}
	if found := l.older[id]; found != nil {
		return found
	}
	if len(l.newer) == remembered {
		l.newer, l.older = map[messageID]*copies{}, l.newer
	}
	l.newer[id] = new(copies)
	return l.newer[id]
}

// A Message is what a client knows of one. Its Seq is zero in MQTT, which has none.
type Message struct {
	Subject string
	Number  int
	Seq     uint64
	// Redelivered is set where the protocol lets the server send it again, and the server says that it may have.
	Redelivered bool
}

// Parse returns the message with this data. Data that is no number counts as zero, which no reader expects.
func Parse(subject string, data []byte, seq uint64) Message {
	number, _ := strconv.Atoi(string(data))
	return Message{Subject: subject, Number: number, Seq: seq}
}

func (m Message) id() messageID { return messageID{m.Subject, m.Number} }

func (m Message) String() string {
	return fmt.Sprintf("number %d of %s (seq %d)", m.Number, m.Subject, m.Seq)
}

// Acknowledged records the answer to a publish.
func (c *Client) Acknowledged(m Message) {
	l := c.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	c.messages++
	l.acknowledged[m.Subject] = max(l.acknowledged[m.Subject], m.Number)
	c.checkSeq(m)
}

// Resending allows one more copy of a message, which is about to be sent again with nothing to tell the server so.
func (c *Client) Resending(m Message) {
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	c.ledger.copiesOf(m.id()).resends++
}

// Received judges a reader's next message.
func (c *Client) Received(m Message) {
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	highest := c.highest[m.Subject]
	switch {
	case m.Seq != 0 && m.Seq <= c.lastSeq:
		c.violation("repeated or reordered: %s came after seq %d", m, c.lastSeq)
	case m.Number > highest+1:
		c.violation("lost or reordered: %s came after number %d", m, highest)
	case m.Number == highest+1:
		c.messages++
	case m.Redelivered || c.ledger.copiesOf(m.id()).resends > 0:
		c.repeats++
	default:
		c.violation("repeated: %s came after number %d", m, highest)
	}
	c.highest[m.Subject], c.lastSeq = max(highest, m.Number), m.Seq
	c.checkSeq(m)
}

func (c *Client) checkSeq(m Message) {
	known := c.ledger.copiesOf(m.id())
	if m.Seq == 0 || slices.Contains(known.seqs, m.Seq) {
		return
	}
	if len(known.seqs) > known.resends {
		c.violation("stored too often, or not alike on all nodes: %s also has the seqs %v", m, known.seqs)
	}
	known.seqs = append(known.seqs, m.Seq)
}

// Connected counts a connection.
func (c *Client) Connected() {
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	c.connections++
}

// Violation reports a broken promise that only the client can see.
func (c *Client) Violation(format string, args ...any) {
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	c.violation(format, args...)
}

func (c *Client) violation(format string, args ...any) {
	const most = 20 // the rest follow from these
	c.ledger.violations++
	if c.ledger.violations <= most {
		c.ledger.report(fmt.Sprintf("%s %s: %s", time.Now().Format("15:04:05.000"), c.name, fmt.Sprintf(format, args...)))
	}
}

// Messages returns how many the client has had acknowledged or has received, with their repeats.
func (c *Client) Messages() int {
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	return c.messages + c.repeats
}

// A Goal returns what is still missing, and nil once it is reached.
type Goal func() error

// Delivered is reached when every reader has all that has been acknowledged by now.
func (l *Ledger) Delivered() Goal {
	l.mu.Lock()
	defer l.mu.Unlock()
	want := maps.Clone(l.acknowledged)
	return func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, c := range l.clients {
			for subject, number := range want {
				if c.highest != nil && c.highest[subject] < number {
					return fmt.Errorf("%s has %s up to number %d, and %d is acknowledged", c.name, subject, c.highest[subject], number)
				}
			}
		}
		return nil
	}
}

// Progress is reached when the clients together have handled so many more messages.
func Progress(messages int, clients ...*Client) Goal {
	total := func() (sum int) {
		for _, c := range clients {
			sum += c.Messages()
		}
		return sum
	}
	from := total()
	return func() error {
		if more := total() - from; more < messages {
			return fmt.Errorf("%s has handled %d of %d more messages", clients[0].name, more, messages)
		}
		return nil
	}
}

// Summary returns a table of what each kind of client has done.
func (l *Ledger) Summary() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	type row struct{ clients, messages, repeats, connections int }
	rows := map[string]row{}
	for _, c := range l.clients {
		r := rows[c.kind]
		rows[c.kind] = row{r.clients + 1, r.messages + c.messages, r.repeats + c.repeats, r.connections + c.connections}
	}
	const layout = "%-24s %8v %10v %16v %12v\n"
	var table strings.Builder
	fmt.Fprintf(&table, layout, "", "clients", "messages", "QoS 1 repeats", "connections")
	for _, kind := range slices.Sorted(maps.Keys(rows)) {
		r := rows[kind]
		fmt.Fprintf(&table, layout, kind, r.clients, r.messages, r.repeats, r.connections)
	}
	fmt.Fprintf(&table, "%d violations", l.violations)
	return table.String()
}
