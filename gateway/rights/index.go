package rights

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/subject"
)

// A scope is whose right to what an answer or a lease is.
type scope struct {
	user     string
	subjects subject.Set
}

// hit reports whether a recheck concerns s.
func (s scope) hit(r entry.Recheck) bool {
	overlaps := func(p subject.Pattern) bool { return slices.ContainsFunc(s.subjects, p.Overlaps) }
	return (r.User == "" || r.User == s.user) && (len(r.Patterns) == 0 || slices.ContainsFunc(r.Patterns, overlaps))
}

// A listing is an item's place in an [index]. Its scope must not change while it is there.
type listing[T any] struct {
	scope
	item T
	id   uint64
	due  time.Time // zero if nothing is
}

// An index finds the items that a recheck concerns without looking at the rest, since apply
// waits for that. It also knows which is due next. The zero value is empty.
type index[T any] struct {
	lastID            uint64
	byUser, byPattern *btree.BTreeG[named[T]]
	byDue             *btree.BTreeG[*listing[T]]
}

type named[T any] struct {
	name    string
	id      uint64
	listing *listing[T]
}

func (x *index[T]) init() {
	if x.byUser != nil {
		return
	}
	byName := func(a, b named[T]) bool { return cmp.Or(strings.Compare(a.name, b.name), cmp.Compare(a.id, b.id)) < 0 }
	byDue := func(a, b *listing[T]) bool { return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.id, b.id)) < 0 }
	options := btree.Options{NoLocks: true}
	x.byUser, x.byPattern, x.byDue = btree.NewBTreeGOptions(byName, options), btree.NewBTreeGOptions(byName, options), btree.NewBTreeGOptions(byDue, options)
}

func (x *index[T]) len() int {
	x.init()
	return x.byUser.Len()
}

func (x *index[T]) add(l *listing[T]) {
	x.init()
	x.lastID++
	l.id = x.lastID
	x.byUser.Set(named[T]{l.user, l.id, l})
	for _, p := range l.subjects {
		x.byPattern.Set(named[T]{string(p), l.id, l})
	}
}

// remove does nothing to a listing that has gone already.
func (x *index[T]) remove(l *listing[T]) {
	x.schedule(l, time.Time{})
	x.byUser.Delete(named[T]{name: l.user, id: l.id})
	for _, p := range l.subjects {
		x.byPattern.Delete(named[T]{name: string(p), id: l.id})
	}
}

// schedule sets when l is due, in place of any earlier time.
func (x *index[T]) schedule(l *listing[T], due time.Time) {
	if !l.due.IsZero() {
		x.byDue.Delete(l)
	}
	l.due = due
	if !due.IsZero() {
		x.byDue.Set(l)
	}
}

// takeDue returns an item whose time has come, which is then no longer due.
func (x *index[T]) takeDue(now time.Time) (item T, ok bool) {
	x.init()
	l, ok := x.byDue.Min()
	if !ok || l.due.After(now) {
		return item, false
	}
	x.schedule(l, time.Time{})
	return l.item, true
}

// find returns the items that a recheck concerns, each once.
func (x *index[T]) find(r entry.Recheck) (items []T) {
	x.init()
	if r.User != "" {
		x.byUser.Ascend(named[T]{name: r.User}, func(n named[T]) bool {
			if n.name == r.User && n.listing.hit(r) {
				items = append(items, n.listing.item)
			}
			return n.name == r.User
		})
		return items
	}
	seen := map[uint64]bool{}
	for _, p := range r.Patterns {
		x.overlapping(p, func(l *listing[T]) {
			if !seen[l.id] {
				seen[l.id], items = true, append(items, l.item)
			}
		})
	}
	return items
}

// overlapping visits the listings with a pattern that overlaps p. Such a pattern
// starts with all that p has before its first wildcard, or has a wildcard of its own sooner.
func (x *index[T]) overlapping(p subject.Pattern, visit func(*listing[T])) {
	scan := func(prefix string, whole bool) {
		x.byPattern.Ascend(named[T]{name: prefix}, func(n named[T]) bool {
			within := n.name == prefix || !whole && strings.HasPrefix(n.name, prefix)
			if within && p.Overlaps(subject.Pattern(n.name)) {
				visit(n.listing)
			}
			return within
		})
	}
	literal, _, wild := strings.Cut(string(p), "*")
	scan(literal, !wild)
	for i := range len(literal) {
		if literal[i] == '/' {
			scan(literal[:i+1]+"*", false)
		}
	}
}
