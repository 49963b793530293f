package fair

import (
	"container/heap"
	"iter"
)

// A Ledger knows how much of something each payer holds, and from whom to take it back: the payer
// who holds most loses what it has held longest. The zero value is empty. It has no lock.
type Ledger[T any] struct {
	total    int64
	accounts map[Payer]*account[T]
	byAmount accountHeap[T]
}

type account[T any] struct {
	payer          Payer
	amount         int64
	index          int // in the heap
	oldest, newest *Holding[T]
}

// A Holding is what one owner, such as a connection, has in a ledger. It must not be copied while it is there.
type Holding[T any] struct {
	Owner T

	amount       int64
	account      *account[T] // nil while it is in no ledger
	older, newer *Holding[T]
}

// Amount returns how much h has, which is zero once it has been removed.
func (h *Holding[T]) Amount() int64 {
	return h.amount
}

// Total returns what all payers hold.
func (l *Ledger[T]) Total() int64 {
	return l.total
}

// Held returns what one payer holds.
func (l *Ledger[T]) Held(payer Payer) int64 {
	if a := l.accounts[payer]; a != nil {
		return a.amount
	}
	return 0
}

// All yields each payer who holds something, and how much.
func (l *Ledger[T]) All() iter.Seq2[Payer, int64] {
	return func(yield func(Payer, int64) bool) {
		for _, a := range l.byAmount {
			if !yield(a.payer, a.amount) {
				return
			}
		}
	}
}

// Owners yields those of the holdings that are not pinned, in no order.
func (l *Ledger[T]) Owners() iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, a := range l.byAmount {
			for h := a.oldest; h != nil; h = h.newer {
				if !yield(h.Owner) {
					return
				}
			}
		}
	}
}

// Newest yields the owners of a payer's holdings that are not pinned, the newest first.
func (l *Ledger[T]) Newest(payer Payer) iter.Seq[T] {
	return func(yield func(T) bool) {
		a := l.accounts[payer]
		if a == nil {
			return
		}
		for h := a.newest; h != nil; h = h.older {
			if !yield(h.Owner) {
				return
			}
		}
	}
}

// Add puts h into the ledger with a positive amount. If h is there already, it keeps its payer and its age.
func (l *Ledger[T]) Add(h *Holding[T], payer Payer, amount int64) {
	if h.account == nil {
		h.account = l.open(payer)
		h.account.link(h)
	}
	l.change(h, amount)
}

// Reduce takes an amount off h, and removes h if that was all that it had.
func (l *Ledger[T]) Reduce(h *Holding[T], amount int64) {
	a := h.account
	if a == nil {
		return
	}
	l.change(h, -min(amount, h.amount))
	if h.amount == 0 {
		a.unlink(h)
		h.account = nil
	}
	if a.amount == 0 {
		heap.Remove(&l.byAmount, a.index)
		delete(l.accounts, a.payer)
	}
}

// Remove takes h out, if it is there.
func (l *Ledger[T]) Remove(h *Holding[T]) {
	l.Reduce(h, h.amount)
}

// Pin says that h can no longer be taken back. It still counts until it is removed.
func (l *Ledger[T]) Pin(h *Holding[T]) {
	if h.account != nil {
		h.account.unlink(h)
	}
}

// Heaviest returns how much the payer who holds most does, and its oldest holding that is not pinned, if any.
func (l *Ledger[T]) Heaviest() (oldest *Holding[T], amount int64) {
	if len(l.byAmount) == 0 {
		return nil, 0
	}
	return l.byAmount[0].oldest, l.byAmount[0].amount
}

// MakeRoom removes holdings until an amount more would fit under limit, and returns their owners. It takes only
// from the heaviest payer, as long as that holds more than keep, and reports whether that was enough.
func (l *Ledger[T]) MakeRoom(amount, limit, keep int64) (losers []T, fits bool) {
	return l.makeRoom(amount, limit, keep, l.Heaviest)
}

// ForceRoom is [Ledger.MakeRoom], but passes over the payers whose holdings are all pinned. It looks at every payer.
func (l *Ledger[T]) ForceRoom(amount, limit, keep int64) (losers []T, fits bool) {
	return l.makeRoom(amount, limit, keep, func() (oldest *Holding[T], most int64) {
		for _, a := range l.byAmount {
			if a.oldest != nil && a.amount > most {
				oldest, most = a.oldest, a.amount
			}
		}
		return oldest, most
	})
}

func (l *Ledger[T]) makeRoom(amount, limit, keep int64, heaviest func() (*Holding[T], int64)) (losers []T, fits bool) {
	for l.total+amount > limit {
		h, held := heaviest()
		if h == nil || held <= keep {
			return losers, false
		}
		l.Remove(h)
		losers = append(losers, h.Owner)
	}
	return losers, true
}

func (l *Ledger[T]) open(payer Payer) *account[T] {
	a := l.accounts[payer]
	if a == nil {
		if l.accounts == nil {
			l.accounts = make(map[Payer]*account[T])
		}
		a = &account[T]{payer: payer}
		l.accounts[payer] = a
		heap.Push(&l.byAmount, a)
	}
	return a
}

func (l *Ledger[T]) change(h *Holding[T], by int64) {
	h.amount += by
	h.account.amount += by
	l.total += by
	heap.Fix(&l.byAmount, h.account.index)
}

func (a *account[T]) link(h *Holding[T]) {
	h.older, a.newest = a.newest, h
	if h.older == nil {
		a.oldest = h
	} else {
		h.older.newer = h
	}
}

// unlink does nothing to a holding that is pinned.
func (a *account[T]) unlink(h *Holding[T]) {
	if h.older != nil {
		h.older.newer = h.newer
	} else if a.oldest == h {
		a.oldest = h.newer
	}
	if h.newer != nil {
		h.newer.older = h.older
	} else if a.newest == h {
		a.newest = h.older
	}
	h.older, h.newer = nil, nil
}

// An accountHeap has the largest amount first.
type accountHeap[T any] []*account[T]

func (h accountHeap[T]) Len() int           { return len(h) }
func (h accountHeap[T]) Less(i, j int) bool { return h[i].amount > h[j].amount }

func (h accountHeap[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *accountHeap[T]) Push(x any) {
	a := x.(*account[T])
	a.index, *h = len(*h), append(*h, a)
}

func (h *accountHeap[T]) Pop() any {
	last := len(*h) - 1
	a := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return a
}
