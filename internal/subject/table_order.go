package subject

import (
	"iter"
	"slices"
	"sort"
)

// An order is the rows of a [Table], sorted by name. It is cut into runs, so that a change moves few of them.
type order struct {
	runs [][]rowID // none is empty
}

const maxRun = 512

// names gives the name of each row.
type names interface {
	name(rowID) Subject
}

// endsBelow reports whether s is past all the names. So is each subject while a store is loaded, which then needs no search.
func (o *order) endsBelow(s Subject, of names) bool {
	return len(o.runs) == 0 || of.name(o.lastOf(len(o.runs)-1)) < s
}

func (o *order) lastOf(run int) rowID {
	return o.runs[run][len(o.runs[run])-1]
}

// search returns the place of the first row whose name is not below s. If there is none, run is len(o.runs).
func (o *order) search(s Subject, of names) (run, at int) {
	if o.endsBelow(s, of) {
		return len(o.runs), 0
	}
	run = sort.Search(len(o.runs), func(run int) bool { return of.name(o.lastOf(run)) >= s })
	return run, sort.Search(len(o.runs[run]), func(i int) bool { return of.name(o.runs[run][i]) >= s })
}

// from yields the rows from a place on.
func (o *order) from(run, at int) iter.Seq[rowID] {
	return func(yield func(rowID) bool) {
		for _, ids := range o.runs[run:] {
			for _, id := range ids[at:] {
				if !yield(id) {
					return
				}
			}
			at = 0
		}
	}
}

func (o *order) insert(id rowID, of names) {
	run, at := o.search(of.name(id), of)
	if run == len(o.runs) {
		if run == 0 || len(o.runs[run-1]) == maxRun {
			o.runs = append(o.runs, newRun())
		}
		run = len(o.runs) - 1
		at = len(o.runs[run])
	}
	if full := o.runs[run]; len(full) == maxRun {
		const half = maxRun / 2
		o.runs[run] = full[:half]
		o.runs = slices.Insert(o.runs, run+1, append(newRun(), full[half:]...))
		if at > half {
			run, at = run+1, at-half
		}
	}
	o.runs[run] = slices.Insert(o.runs[run], at, id)
}

func newRun() []rowID {
	return make([]rowID, 0, maxRun)
}

func (o *order) remove(id rowID, of names) {
	run, at := o.search(of.name(id), of)
	o.runs[run] = slices.Delete(o.runs[run], at, at+1)
	if len(o.runs[run]) == 0 {
		o.runs = slices.Delete(o.runs, run, run+1)
	} else {
		o.joinIfShort(run)
	}
	o.joinIfShort(run - 1)
}

// joinIfShort joins a run with the next, so that a few rows that stay do not each keep a run's memory.
func (o *order) joinIfShort(run int) {
	if run >= 0 && run+1 < len(o.runs) && len(o.runs[run])+len(o.runs[run+1]) <= maxRun/2 {
		o.runs[run] = append(o.runs[run], o.runs[run+1]...)
		o.runs = slices.Delete(o.runs, run+1, run+2)
	}
}
