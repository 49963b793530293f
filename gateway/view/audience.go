package view

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/fair"
)

// An audience is the readers of a live query: the viewers of its windows, and the requests that wait for a page.
// It does not point to the query, since a session may keep a viewer that has ended for as long as it likes.
type audience struct {
	joined chan struct{} // has a token if a reader has come since the query last looked

	mu       sync.Mutex // also guards its windows and viewers
	windows  map[windowKey]*window
	pages    map[*pageRequest]struct{}
	readers  map[fair.Payer]int
	charged  fair.Payer // one of them, or the last
	lastRead time.Time
	joins    uint64  // counts the viewers that have come
	holding  holding // of the windows
}

func newAudience(b *budget) *audience {
	return &audience{
		joined: make(chan struct{}, 1), holding: holding{budget: b},
		windows: make(map[windowKey]*window), pages: make(map[*pageRequest]struct{}), readers: make(map[fair.Payer]int),
	}
}

// addViewer has v wait for a result that is no older than this moment, unless there is no room for its window.
func (a *audience) addViewer(v *Viewer, key windowKey) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	w := a.windows[key]
	if w == nil {
		if len(a.windows) == maxSharedWindows {
			return false
		}
		w = &window{windowKey: key, viewers: make(map[*Viewer]struct{}), seen: -1}
		a.windows[key] = w
	}
	a.joins++
	v.audience, v.window, v.number = a, w, a.joins
	w.viewers[v] = struct{}{}
	w.lastJoin.Store(a.joins)
	a.enter(v.payer)
	return true
}

// removeViewer ends v with an error, or without a word if that is nil. The caller holds mu.
func (a *audience) removeViewer(v *Viewer, err error) {
	w := v.window
	delete(w.viewers, v)
	if len(w.viewers) == 0 {
		delete(a.windows, w.windowKey)
	}
	v.window, v.target, v.has, v.step, v.err = nil, nil, nil, nil, err
	a.leave(v.payer)
	if err != nil {
		v.waker.Wake()
	}
}

// answer gives the requests that still wait all the rows that match.
func (a *audience) answer(pages []*pageRequest, matching []entry) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, p := range pages {
		a.removePage(p, matching, nil)
	}
}

// removePage answers p, if it still waits. The caller holds mu.
func (a *audience) removePage(p *pageRequest, matching []entry, err error) {
	if _, waits := a.pages[p]; waits {
		delete(a.pages, p)
		a.leave(p.payer)
		p.matching, p.err = matching, err
		close(p.answered)
	}
}

func (a *audience) enter(payer fair.Payer) {
	if len(a.readers) == 0 {
		a.charged = payer
	}
	a.readers[payer]++
	signal(a.joined)
}

func (a *audience) leave(payer fair.Payer) {
	a.lastRead = time.Now()
	a.readers[payer]--
	if a.readers[payer] == 0 {
		delete(a.readers, payer)
	}
}

// dismiss ends the readers of some payers.
func (a *audience) dismiss(err error, chosen func(fair.Payer) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, w := range a.windows {
		for v := range w.viewers {
			if chosen(v.payer) {
				a.removeViewer(v, err)
			}
		}
	}
	for p := range a.pages {
		if chosen(p.payer) {
			a.removePage(p, nil, err)
		}
	}
}

func (a *audience) emptySince(t time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.readers) == 0 && !a.lastRead.After(t)
}

// payer returns who is charged for the query's time.
func (a *audience) payer() fair.Payer {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.charged
}

// choosePayer charges the least of the payers from now on.
func (a *audience) choosePayer(compare func(a, b fair.Payer) int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.readers) > 0 {
		a.charged = slices.MinFunc(slices.Collect(maps.Keys(a.readers)), compare)
	}
}

// divide returns the memory that each payer answers for: an even part of what is common, and of each window that it sees.
func (a *audience) divide(common int64) map[fair.Payer]int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	shares := make(map[fair.Payer]int64, len(a.readers))
	for payer := range a.readers {
		shares[payer] = common / int64(len(a.readers))
	}
	for _, w := range a.windows {
		w.eachShare(func(v *Viewer, bytes int64) { shares[v.payer] += bytes })
	}
	return shares
}

// A demand is what an audience wanted at one moment.
type demand struct {
	windows []*window
	pages   []*pageRequest
	joins   uint64
}

func (a *audience) demand() demand {
	a.mu.Lock()
	defer a.mu.Unlock()
	return demand{slices.Collect(maps.Values(a.windows)), slices.Collect(maps.Keys(a.pages)), a.joins}
}

func (d *demand) empty() bool {
	return len(d.windows) == 0 && len(d.pages) == 0
}

// ranks returns those that its windows need, of so many.
func (d *demand) ranks(total int) (all span) {
	for _, w := range d.windows {
		s, _ := w.ranks(total)
		switch {
		case s.from == s.to:
		case all.from == all.to:
			all = s
		default:
			all = span{min(all.from, s.from), max(all.to, s.to)}
		}
	}
	return all
}

// show has the viewers of a window go to a result, or with nil ends them. Only those who have
// joined through a number, and have no result yet, get one that is not the window's latest.
func (a *audience) show(w *window, r *result, latest bool, joins uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if r != nil && latest {
		w.advance(r)
	}
	for v := range w.viewers {
		switch {
		case r == nil:
			a.removeViewer(v, errTooManyRows)
		case v.target == nil && v.number <= joins, v.target != nil && v.target != r && latest:
			v.target = r
			v.waker.Wake()
		}
	}
}

// account reports to the budget what the windows keep in memory, and their viewers who are slow to take them.
func (a *audience) account() {
	a.mu.Lock()
	defer a.mu.Unlock()
	var all int64
	for _, w := range a.windows {
		w.eachShare(func(_ *Viewer, bytes int64) { all += bytes })
	}
	a.holding.set(all)
}
