package view

import (
	"slices"
	"unsafe"

	"github.com/tidegate/tidegate/internal/push"
)

// A column keeps one thing that is derived from each row of a table, such as the value at a path.
// A cell is filled when a query first needs it, so a row's text is read once for all of them.
type column[T any] struct {
	owner  *columns[T]
	name   string
	derive func(*push.Encoded) T
	size   func(*T) int // beyond the cell

	cells []cell[T]
	users int64
	bytes int64

	// For [matcher.markChanges].
	bit  fieldSet
	seen int // its position in the table's log
}

type cell[T any] struct {
	value   T
	version uint32 // of the row, or zero
}

// get returns the value for the row in a slot. It is good until the next call.
func (c *column[T]) get(at slot, r *row) *T {
	if missing := int(at) + 1 - len(c.cells); missing > 0 {
		c.cells = slices.Grow(c.cells, missing)[:at+1]
		c.grow(missing * int(unsafe.Sizeof(c.cells[0])))
	}
	kept := &c.cells[at]
	if kept.version != r.version {
		before := c.size(&kept.value)
		kept.value, kept.version = c.derive(r.message), r.version
		c.grow(c.size(&kept.value) - before)
	}
	return &kept.value
}

// filled reports whether the cell of a slot has ever been asked for.
func (c *column[T]) filled(at slot) bool {
	return int(at) < len(c.cells) && c.cells[at].version != 0
}

func (c *column[T]) grow(bytes int) {
	c.bytes += int64(bytes)
	c.owner.bytes += int64(bytes)
}

// share returns the bytes that each of its users answers for.
func (c *column[T]) share() int64 {
	return c.bytes / c.users
}

// release undoes [columns.use].
func (c *column[T]) release() {
	c.users--
	if c.users == 0 {
		c.owner.bytes -= c.bytes
		delete(c.owner.byName, c.name)
	}
}

// columns are those of one kind in a table.
type columns[T any] struct {
	byName map[string]*column[T]
	bytes  int64
	added  int // ever
}

// use returns the column of a name, which it adds if need be.
func (cs *columns[T]) use(name string, derive func(*push.Encoded) T, size func(*T) int) *column[T] {
	c := cs.byName[name]
	if c == nil {
		if cs.byName == nil {
			cs.byName = make(map[string]*column[T])
		}
		c = &column[T]{owner: cs, name: name, derive: derive, size: size, bit: 1 << (cs.added % 31)}
		cs.added++
		cs.byName[name] = c
	}
	c.users++
	return c
}
