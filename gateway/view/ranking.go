package view

import (
	"runtime"
	"slices"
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

// slackRows is how far the band reaches past the windows, so that rows can come and go for a while before it must be chosen again.
const slackRows = 512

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
	scanned   int // the slots from here on have yet to be judged
	seen      int // its position in the table's log

	least, bound key  // a key is in the band if it is at least the one and below the other
	unbounded    bool // or the band goes to the end
	band         []entry
	entered      []slot // some may have left again, or be listed twice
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
		if !r.follow(c, pace) {
			return false
		}
		r.seen++
	}
	for ; r.scanned < len(t.rows); r.scanned++ {
		if !pace.allows() {
			return false
		}
		r.place(slot(r.scanned), r.matcher.matches(slot(r.scanned)))
	}
	return true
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
		r.place(c.slot, r.matcher.matches(c.slot))
	default:
		r.place(c.slot, r.matcher.table.rows[c.slot].message != nil)
	}
	return true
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
	r.stand(at, now)
}

func (r *ranking) stand(at slot, now standing) {
	r.counts[r.standings[at]]--
	r.counts[now]++
	r.standings[at] = now
}

// prepare takes from the table what the band needs to hold some ranks. The caller holds the table's lock,
// and has caught up. It releases the lock for the longer part of the work, which prepare returns.
func (r *ranking) prepare(wanted span) (finish func()) {
	total, first := r.total(), r.counts[before]
	wanted = span{min(wanted.from, total), min(wanted.to, total)}
	if wanted.from < wanted.to && (wanted.from < first || wanted.to > total-r.counts[after]) {
		all := r.matching()
		return func() { r.choose(all, wanted) }
	}
	var fresh []entry
	for _, at := range r.entered {
		if r.standings[at] == entered {
			fresh = append(fresh, r.matcher.entry(at))
		}
	}
	return func() {
		r.admit(fresh)
		r.narrow(wanted)
	}
}

// matching returns all the rows that match, in no order. The caller holds the table's lock, and has caught up.
func (r *ranking) matching() []entry {
	all := make([]entry, 0, r.total())
	for at, s := range r.standings {
		if s != unmatched {
			all = append(all, r.matcher.entry(slot(at)))
		}
	}
	return all
}

// choose makes a new band around some ranks.
func (r *ranking) choose(all []entry, wanted span) {
	from, to := max(wanted.from-slackRows, 0), min(wanted.to+slackRows, len(all))
	sortRanks(all, from, min(to+1, len(all))) // with the one that bounds it
	r.least, r.unbounded, r.entered = key{}, true, nil
	r.standAll(all[from:to], inBand)
	r.cut(all, from, to)
}

// admit puts the band in order again.
func (r *ranking) admit(fresh []entry) {
	if r.counts[inBand] < len(r.band) {
		r.band = slices.DeleteFunc(r.band, func(e entry) bool { return r.standings[e.slot] != inBand })
	}
	slices.SortFunc(fresh, byKey)
	fresh = slices.CompactFunc(fresh, func(a, b entry) bool { return a.slot == b.slot })
	r.standAll(fresh, inBand)
	r.band, r.entered = merge(r.band, fresh), r.entered[:0]
}

// narrow gives up the ends of a band that has grown well past the ranks that are wanted.
func (r *ranking) narrow(wanted span) {
	if len(r.band) <= wanted.to-wanted.from+3*slackRows {
		return
	}
	index := func(rank int) int { return min(max(rank-r.counts[before], 0), len(r.band)) }
	from := min(index(wanted.from-slackRows), len(r.band)-1)
	r.cut(r.band, from, max(index(wanted.to+slackRows), from+1))
}

// cut makes the band some of the given entries. The one at to, if there is one, is the least of those after.
func (r *ranking) cut(entries []entry, from, to int) {
	if from > 0 {
		r.least = entries[from].key
	}
	if to < len(entries) {
		r.bound, r.unbounded = entries[to].key, false
	}
	r.standAll(entries[:from], before)
	r.standAll(entries[to:], after)
	r.band = slices.Clone(entries[from:to])
}

func (r *ranking) standAll(entries []entry, now standing) {
	for i := range entries {
		r.stand(entries[i].slot, now)
	}
}

// ranks returns the rows that have some of the ranks that were prepared.
func (r *ranking) ranks(s span) []entry {
	from, to := min(s.from, r.total()), min(s.to, r.total())
	if from == to {
		return nil
	}
	return r.band[from-r.counts[before] : to-r.counts[before]]
}
