// Package orders is a made-up table for the workloads of live tables: its rows, their changes, and what a query must give.
package orders

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
)

// Pattern selects all the rows.
const Pattern = "/orders/*"

// The range of an order's total, and the most by which a change moves it, in cents.
const (
	minCents  = 10_00
	maxCents  = 10_000_00
	stepCents = 50_00
)

// An order is the fields of a row that change or that a [Query] reads. The others follow from its id.
type order struct {
	id                   int32
	cents, revision      int32
	status, region, tier uint8
	firstName, lastName  uint8
	deleted, short       bool
}

// A Table is what has been published. It is the same in every run, and not safe for concurrent use.
type Table struct {
	rows    []order
	changes int
	random  *rand.Rand
}

// New returns a table of n rows, of about 1 KB each.
func New(n int) *Table {
	t := &Table{rows: make([]order, n), random: rand.New(rand.NewPCG(1, 1))}
	pick := func(words []string) uint8 { return uint8(t.random.IntN(len(words))) }
	for id := range t.rows {
		t.rows[id] = order{
			id: int32(id), cents: minCents + t.random.Int32N(maxCents-minCents), tier: uint8(1 + t.random.IntN(4)),
			status: pick(statuses), region: pick(regions), firstName: pick(names), lastName: pick(names),
		}
	}
	return t
}

// Shorten leaves each row only the fields that some query reads, which take about 230 bytes.
func (t *Table) Shorten() *Table {
	for i := range t.rows {
		t.rows[i].short = true
	}
	return t
}

// Len returns the number of rows, with those that have been deleted.
func (t *Table) Len() int {
	return len(t.rows)
}

// Subject returns that of a row. Subjects sort as their ids do.
func Subject(id int) string {
	return fmt.Sprintf("/orders/%07d", id)
}

// Change moves the total of a random row, and returns its id. Its revision becomes the number of changes to the table so far.
func (t *Table) Change() (id int) {
	o := t.choose()
	step := 1 + t.random.Int32N(stepCents)
	if o.cents+step > maxCents || o.cents-step >= minCents && t.random.IntN(2) == 0 {
		step = -step
	}
	t.changes++
	o.cents, o.revision = o.cents+step, int32(t.changes)
	return int(o.id)
}

// Delete deletes a random row, and returns its id.
func (t *Table) Delete() (id int) {
	o := t.choose()
	o.deleted = true
	return int(o.id)
}

func (t *Table) choose() *order {
	for {
		if o := &t.rows[t.random.IntN(len(t.rows))]; !o.deleted {
			return o
		}
	}
}

// AppendMessage appends the line of a batch that publishes a row as it is now.
func (t *Table) AppendMessage(b []byte, id int, qos string) []byte {
	if t.rows[id].deleted {
		return fmt.Appendf(b, `{"subject":"%s","deleted":true}`+"\n", Subject(id))
	}
	b = fmt.Appendf(b, `{"subject":"%s","qos":"%s","data":`, Subject(id), qos)
	return append(t.rows[id].appendText(b), "}\n"...)
}

// Digest returns the SHA-256, in hex, of a line for each row: its subject, a space and its text.
func (t *Table) Digest() string {
	hash := sha256.New()
	for id, o := range t.rows {
		if !o.deleted {
			fmt.Fprintf(hash, "%s %s\n", Subject(id), o.appendText(nil))
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}
