package view

import (
	"runtime"
	"time"
)

// A standing is where a row is in a ranking.
type standing uint8

const (
	unmatched standing = iota
	before             // the band
	inBand
	entered // it belongs in the band, and has changed since that was last put in order
	after
	standings
)

// A span is the ranks from one up to another.
type span struct{ from, to int }

// A ranking knows how many rows match a query, and which have some of the ranks.
//
// To keep all of them in order would cost a search for each change and query. So it sorts only a band
// between two keys, and counts the rows on either side. A change then costs two comparisons.
type ranking struct {
	matcher *matcher

	standings []standing // by slot
	counts    [standings]int
	scanned   int        // the slots from here on have yet to be judged
	seen      int        // its position in the table's log
	costly    *costlyRow // counts as seen or scanned, and has yet to be placed

	least, bound key  // a key is in the band if it is at least the one and below the other
	unbounded    bool // or the band goes to the end
	band         []entry
	entered      []slot     // some may have left again, or be listed twice
	left         slotFilter // those that the band must lose
}

func (r *ranking) total() int {
	return r.counts[before] + r.counts[inBand] + r.counts[entered] + r.counts[after]
}

func (r *ranking) bytes() int64 {
	return int64(cap(r.standings) + entryBytes*cap(r.band))
}

// catchUp judges the rows that are new or have changed until a deadline, and reports whether none is left.
// The caller holds the table's lock.
func (r *ranking) catchUp(deadline time.Time) (done bool) {
	t := r.matcher.table
	if row := r.costly; row != nil { // if it has changed since, that is in the log
		r.costly = nil
		r.place(row.slot, row.matches && t.rows[row.slot].message != nil)
	}
	if r.scanned == 0 || r.seen < t.log.dropped {
		r.scanned, r.seen = 0, t.log.end()
	}
	if missing := len(t.rows) - len(r.standings); missing > 0 {
		r.standings = append(r.standings, make([]standing, missing)...)
	}
	pace := &pace{deadline: deadline}
	if !r.matcher.markChanges(pace) {
		return false
	}
	changes := t.log.after(r.seen)
	r.prefetch(changes)
	for _, c := range changes {
		if r.costly != nil || !r.follow(c, pace) {
			return false
		}
		r.seen++
	}
	for ; r.scanned < len(t.rows); r.scanned++ {
		if r.costly != nil || !pace.allows() {
			return false
		}
		r.judge(slot(r.scanned))
	}
	return r.costly == nil
}

// prefetch reads the standings of some rows that have changed. They are scattered, and
// in a loop that does nothing else the processor waits for many of them at once.
func (r *ranking) prefetch(changes []change) {
	const most = 2048
	var sum standing
	for _, c := range changes[:min(len(changes), most)] {
		sum += r.standings[c.slot]
	}
	runtime.KeepAlive(sum)
}

// follow takes in a change, and reports false if there was no time for that.
func (r *ranking) follow(c change, pace *pace) bool {
	touched := c.touched&r.matcher.reads != 0
	switch {
	case int(c.slot) >= r.scanned, !touched && r.standings[c.slot] == unmatched:
	case !pace.allows():
		return false
	case touched:
		r.judge(c.slot)
	default:
		r.place(c.slot, r.matcher.table.rows[c.slot].message != nil)
	}
	return true
}

func (r *ranking) judge(at slot) {
	if matches, judged := r.matcher.matches(at); judged {
		r.place(at, matches)
	} else {
		r.costly = r.matcher.copyRow(at)
	}
}

// judgeCostly follows a catchUp that is not done. The caller has released the table's lock.
func (r *ranking) judgeCostly() {
	if r.costly != nil && r.costly.fields != nil {
		r.costly.matches, r.costly.fields = r.matcher.where.Match(r.costly), nil
	}
}

func (r *ranking) place(at slot, matches bool) {
	now := unmatched
	if matches {
		k := r.matcher.key(at)
		switch {
		case k.less(r.least):
			now = before
		case r.unbounded || k.less(r.bound):
			now = entered
		default:
			now = after
		}
	}
	if now == entered && r.standings[at] != entered {
		r.entered = append(r.entered, at)
	}
	if r.standings[at] == inBand {
		r.left.add(at)
	}
	r.stand(at, now)
}

func (r *ranking) stand(at slot, now standing) {
	r.counts[r.standings[at]]--
	r.counts[now]++
	r.standings[at] = now
}
