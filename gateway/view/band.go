package view

import "slices"

// slackRows is how far the band reaches past the windows, so that rows can come and go for a while before it must be chosen again.
const slackRows = 256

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
		r.band = slices.DeleteFunc(r.band, func(e entry) bool { return r.left.mayHave(e.slot) && r.standings[e.slot] != inBand })
	}
	r.left = slotFilter{}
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
