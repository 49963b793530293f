package view

import (
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/query"
)

// A matcher judges the rows of a table by a filter, and gives those that match a key to sort by.
// Its caller holds the table's lock.
type matcher struct {
	table  *table
	where  *query.Filter
	fields []*column[query.Field] // for the filter's paths
	reads  fieldSet               // those, and newRow
	keys   *column[key]
	at     slot // being judged
	budget int  // for that: the bytes that its conditions may still read
}

func newMatcher(t *table, where *query.Filter, order query.Order) *matcher {
	m := &matcher{table: t, where: where, reads: newRow}
	for _, path := range where.Paths() {
		extract := func(e *push.Encoded) query.Field { return query.Extract(path, e.Document()) }
		c := t.fields.use(string(path), extract, (*query.Field).Size)
		m.fields, m.reads = append(m.fields, c), m.reads|c.bit
	}
	var scratch []byte
	derive := func(e *push.Encoded) key {
		scratch = order.AppendKey(scratch[:0], e.Document(), e.Time, e.Subject)
		return keyOf(scratch)
	}
	m.keys = t.keys.use(order.Key(), derive, func(k *key) int { return len(k.text) })
	return m
}

func (m *matcher) release() {
	for _, c := range m.fields {
		c.release()
	}
	m.keys.release()
}

// share returns its part of the columns' memory.
func (m *matcher) share() int64 {
	bytes := m.keys.share()
	for _, c := range m.fields {
		bytes += c.share()
	}
	return bytes
}

// markChanges notes in the table's log which of the filter's fields each change has touched, unless another query has.
// Most changes touch none, and then no query need judge the row again. It must be done before matches is called.
func (m *matcher) markChanges(pace *pace) (done bool) {
	log := &m.table.log
	for _, c := range m.fields {
		if len(c.cells) == 0 {
			c.seen = log.end()
		}
		for c.seen = max(c.seen, log.dropped); c.seen < log.end(); c.seen++ {
			if !pace.allows() {
				return false
			}
			ch := &log.after(c.seen)[0]
			if r := &m.table.rows[ch.slot]; r.message != nil && c.filled(ch.slot) {
				old := c.cells[ch.slot].value
				if !old.Equal(c.get(ch.slot, r)) {
					ch.touched |= c.bit
				}
			}
		}
	}
	return true
}

// maxRowWork is how many bytes of a row's fields may be compared under the table's lock.
const maxRowWork = 64 << 10

// matches judges a row, unless that would take too long.
func (m *matcher) matches(at slot) (matches, judged bool) {
	m.at, m.budget = at, maxRowWork
	matches = m.table.rows[at].message != nil && m.where.Match(m)
	return matches, m.budget >= 0
}

var missing query.Field

// Field implements [query.Row]. Past the budget, the verdict no longer counts.
func (m *matcher) Field(i int) *query.Field {
	f := m.fields[i].get(m.at, &m.table.rows[m.at])
	m.budget -= f.Size()
	if m.budget < 0 {
		return &missing
	}
	return f
}

// A costlyRow is a copy of a row's fields, to be judged without the table's lock.
type costlyRow struct {
	slot    slot
	fields  []query.Field
	matches bool
}

func (m *matcher) copyRow(at slot) *costlyRow {
	row := &costlyRow{slot: at}
	for _, c := range m.fields {
		row.fields = append(row.fields, *c.get(at, &m.table.rows[at]))
	}
	return row
}

// Field implements [query.Row].
func (r *costlyRow) Field(i int) *query.Field {
	return &r.fields[i]
}

// key returns that of the row in a slot that is not free.
func (m *matcher) key(at slot) key {
	return *m.keys.get(at, &m.table.rows[at])
}

func (m *matcher) entry(at slot) entry {
	return entry{key: m.key(at), message: m.table.rows[at].message, slot: at}
}
