package view

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/fair"
)

// An audience is the readers of a live query: the viewers of its windows, and the requests that wait for a page.
type audience struct {
	joined chan struct{} // has a token if a reader has come since the query last looked
	slow   bool          // it asked for results more rarely than it could have them

	mu       sync.Mutex // also guards its windows and viewers
	windows  map[windowKey]*window
	pages    map[*pageRequest]struct{}
	readers  map[fair.Payer]int
	charged  fair.Payer // one of them, or the last
	lastRead time.Time
	joins    uint64 // counts the viewers that have come
}

func (a *audience) init(period time.Duration) {
	a.joined, a.slow = make(chan struct{}, 1), period > minPeriod
	a.windows, a.pages, a.readers = make(map[windowKey]*window), make(map[*pageRequest]struct{}), make(map[fair.Payer]int)
}

// addViewer has v wait for a result that is no older than this moment, unless that could take long.
func (a *audience) addViewer(v *Viewer, key windowKey) {
	a.mu.Lock()
	defer a.mu.Unlock()
	w := a.windows[key]
	if w == nil {
		w = &window{windowKey: key, viewers: make(map[*Viewer]struct{})}
		a.windows[key] = w
	}
	a.joins++
	v.audience, v.window, v.number, v.admitted = a, w, a.joins, a.slow && w.latest != nil
	w.viewers[v] = struct{}{}
	a.enter(v.payer)
}

// removeViewer ends v with an error, or without a word if that is nil. The caller holds mu.
func (a *audience) removeViewer(v *Viewer, err error) {
	w := v.window
	delete(w.viewers, v)
	if len(w.viewers) == 0 {
		delete(a.windows, w.windowKey)
	}
	v.window, v.has, v.step, v.err = nil, nil, nil, err
	a.leave(v.payer)
	if err != nil {
		v.waker.Wake()
	}
}

func (a *audience) addPage(p *pageRequest) {
	a.mu.Lock()
	defer a.mu.Unlock()
	p.audience, a.pages[p] = a, struct{}{}
	a.enter(p.payer)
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

func (a *audience) payers() []fair.Payer {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Keys(a.readers))
}

// choosePayer charges the least of the payers from now on.
func (a *audience) choosePayer(compare func(a, b fair.Payer) int) {
	payers := a.payers()
	if len(payers) > 0 {
		least := slices.MinFunc(payers, compare)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.charged = least
	}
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

// show gives a window its next result, which may be its last again, and lets in the viewers who came in time for it.
func (a *audience) show(w *window, next *result, joins uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	changed := next != nil && w.advance(next)
	for v := range w.viewers {
		switch {
		case next == nil:
			a.removeViewer(v, errTooManyRows)
		case !v.admitted && (v.number <= joins || a.slow):
			v.admitted = true
			v.waker.Wake()
		case changed && v.admitted:
			v.waker.Wake()
		}
	}
}

// bytes returns what the windows keep in memory, and their viewers who are slow to take them.
func (a *audience) bytes() (bytes int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, w := range a.windows {
		bytes += w.bytes(a.slow)
	}
	return bytes
}
