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

// Oldest returns the first of a tenant's messages, in order: about as many as it has too much, and up to limit.
// It returns none only if there is no excess, or if a commit is about to end it.
func (t *Table) Oldest(id ID, limit int) ([]history.Posting, error) {
	for window := 0; ; window = 2*window + 2 {
		spans, n, below := t.oldestSubjects(id, limit, window)
		all := below == math.MaxUint64
		var oldest []history.Posting
		prune := func() {
			slices.SortFunc(oldest, func(a, b history.Posting) int { return cmp.Compare(a.Seq, b.Seq) })
			if len(oldest) > n {
				oldest, below = oldest[:n], oldest[n].Seq
			}
		}
		firsts := make([]uint64, len(spans))
		err := t.store.Postings(spans, func(span int, p history.Posting) bool {
			firsts[span] = cmp.Or(firsts[span], p.Seq)
			if p.Seq >= below {
				return false
			}
			oldest = append(oldest, p)
			if len(oldest) >= 2*n {
				prune()
			}
			return true
		})
		prune()
		t.noteOldest(spans, firsts)
		if err != nil || len(oldest) > 0 || all {
			return oldest, err
		}
	}
}

// oldestSubjects returns how many messages a tenant may have to lose, and the subjects to look in: twice as many, and
// extra more, since the heap does not know what trims have left. The others have no message below the given seq.
func (t *Table) oldestSubjects(id ID, limit, extra int) (spans []history.Span, n int, below uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	tn, below := t.tenants[id], uint64(math.MaxUint64)
	if tn == nil || t.excess(tn) == 0 {
		return nil, 0, below
	}
	n = int(min(int64(limit), t.excess(tn)/(tn.bytes/tn.messages)+1))
	var taken []*usedSubject
	for len(tn.byOldest) > 0 && len(taken) < 2*n+extra {
		s := tn.byOldest[0]
		heap.Pop(&tn.byOldest)
		taken, spans = append(taken, s), append(spans, history.Span{Subject: s.name, After: s.oldest - 1})
	}
	if len(tn.byOldest) > 0 {
		below = tn.byOldest[0].oldest
	}
	for _, s := range taken {
		heap.Push(&tn.byOldest, s)
	}
	return spans, n, below
}

func (t *Table) noteOldest(spans []history.Span, firsts []uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, span := range spans {
		if s := t.subjects[span.Subject]; s != nil && s.messages > 0 && firsts[i] > s.oldest {
			s.oldest = firsts[i]
			heap.Fix(&s.tenant.byOldest, s.slot)
		}
	}
}
