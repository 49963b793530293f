package tenant

import (
	"cmp"
	"container/heap"
	"math"
	"slices"

	"github.com/tidegate/tidegate/history"
)

// subjectHeap has the subject with the oldest message first, as far as that is known.
type subjectHeap []*usedSubject

func (h subjectHeap) Len() int           { return len(h) }
func (h subjectHeap) Less(i, j int) bool { return h[i].oldest < h[j].oldest }

func (h subjectHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].slot, h[j].slot = i, j
}

func (h *subjectHeap) Push(x any) {
	s, _ := x.(*usedSubject)
	s.slot = len(*h)
	*h = append(*h, s)
}

func (h *subjectHeap) Pop() any {
	last := len(*h) - 1
	s := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return s
}

// first appends the first n subjects. The others have no message below the seq that it returns.
func (h *subjectHeap) first(spans []history.Span, n int) (_ []history.Span, below uint64) {
	var taken []*usedSubject
	for len(*h) > 0 && len(taken) < n {
		s := (*h)[0]
		heap.Pop(h)
		taken, spans = append(taken, s), append(spans, history.Span{Subject: s.name, After: s.oldest - 1})
	}
	below = math.MaxUint64
	if len(*h) > 0 {
		below = (*h)[0].oldest
	}
	for _, s := range taken {
		heap.Push(h, s)
	}
	return spans, below
}

// A search is for one tenant's oldest messages.
type search struct {
	id     ID
	wanted int
	below  uint64 // it takes no message from this seq on, since it may not see all of those
	all    bool   // it looks in all the tenant's subjects
	found  []history.Posting
}

func (s *search) add(p history.Posting) (more bool) {
	if p.Seq >= s.below {
		return false
	}
	s.found = append(s.found, p)
	if len(s.found) >= 2*s.wanted {
		s.prune()
	}
	return p.Seq < s.below
}

func (s *search) prune() {
	slices.SortFunc(s.found, func(a, b history.Posting) int { return cmp.Compare(a.Seq, b.Seq) })
	if len(s.found) > s.wanted {
		s.found, s.below = s.found[:s.wanted], s.found[s.wanted].Seq
	}
}

// Oldest returns the first messages of some tenants, each one's in order: about as many as it has too much, and none
// only if it has no excess or a commit is about to end that. It leaves out the last tenants to stay within limit messages.
func (t *Table) Oldest(ids []ID, limit int) (oldest [][]history.Posting, _ error) {
	var searches []*search
	t.mu.Lock()
	for i := 0; i < len(ids) && limit > 0; i++ {
		s := &search{id: ids[i]}
		if tn := t.tenants[s.id]; tn != nil && t.excess(tn) > 0 {
			s.wanted = int(min(int64(limit), t.excess(tn)/(tn.bytes/tn.messages)+1))
		}
		searches, limit = append(searches, s), limit-s.wanted
	}
	t.mu.Unlock()

	// The heaps do not know what trims have left, so a search may have to look in more subjects.
	for open, extra := slices.Clone(searches), 0; len(open) > 0; extra = 2*extra + 2 {
		if err := t.search(open, extra); err != nil {
			return nil, err
		}
		open = slices.DeleteFunc(open, func(s *search) bool { return s.all || len(s.found) > 0 })
	}
	for _, s := range searches {
		s.prune()
		oldest = append(oldest, s.found)
	}
	return oldest, nil
}

// search has each look in twice as many subjects as it wants messages, and extra more.
func (t *Table) search(searches []*search, extra int) error {
	var spans []history.Span
	var owners []*search
	t.mu.Lock()
	for _, s := range searches {
		s.below, s.all = math.MaxUint64, true
		if tn := t.tenants[s.id]; tn != nil && s.wanted > 0 {
			spans, s.below = tn.byOldest.first(spans, 2*s.wanted+extra)
			s.all = s.below == math.MaxUint64
		}
		for len(owners) < len(spans) {
			owners = append(owners, s)
		}
	}
	t.mu.Unlock()

	firsts := make([]uint64, len(spans))
	err := t.store.Postings(spans, func(span int, p history.Posting) bool {
		firsts[span] = cmp.Or(firsts[span], p.Seq)
		return owners[span].add(p)
	})

	t.mu.Lock()
	defer t.mu.Unlock()
	for i, span := range spans {
		if s := t.subjects[span.Subject]; s != nil && s.messages > 0 && firsts[i] > s.oldest {
			s.oldest = firsts[i]
			heap.Fix(&s.tenant.byOldest, s.slot)
		}
	}
	return err
}
