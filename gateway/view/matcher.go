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

// share returns its part of the table's memory.
func (m *matcher) share() int64 {
	bytes := m.table.ownBytes()/int64(max(m.table.queries.Load(), 1)) + m.keys.share()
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

func (m *matcher) matches(at slot) bool {
	m.at = at
	return m.table.rows[at].message != nil && m.where.Match(m)
}

// Field implements [query.Row].
func (m *matcher) Field(i int) *query.Field {
	return m.fields[i].get(m.at, &m.table.rows[m.at])
}

// key returns that of the row in a slot that is not free.
func (m *matcher) key(at slot) key {
	return *m.keys.get(at, &m.table.rows[at])
}

func (m *matcher) entry(at slot) entry {
	return entry{key: m.key(at), message: m.table.rows[at].message, slot: at}
}
