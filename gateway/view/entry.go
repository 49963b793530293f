package view

import (
	"math/rand/v2"
	"slices"

	"github.com/tidegate/tidegate/internal/push"
)

// An entry is a row that matches a query, as it was at some moment. It needs no lock.
type entry struct {
	key     key
	message *push.Encoded
	print   uint64 // the message's fingerprint, or zero until that is needed
	slot    slot
}

const entryBytes = 48

func (e *entry) fingerprint() uint64 {
	if e.print == 0 {
		e.print = e.message.Fingerprint()
	}
	return e.print
}

func byKey(a, b entry) int {
	return a.key.compare(b.key)
}

// sortRanks puts in their places the entries that belong from one index up to another, with
// the lesser ones before them and the greater after. That takes linear time, beside sorting those few.
func sortRanks(entries []entry, from, to int) {
	partition(entries, to)
	partition(entries[:to], from)
	slices.SortFunc(entries[from:to], byKey)
}

// partition moves the n least entries to the front.
func partition(entries []entry, n int) {
	for n > 0 && n < len(entries) {
		last, pivot := len(entries)-1, rand.IntN(len(entries))
		entries[pivot], entries[last] = entries[last], entries[pivot]
		less := 0
		for i := range last {
			if entries[i].key.less(entries[last].key) {
				entries[i], entries[less] = entries[less], entries[i]
				less++
			}
		}
		entries[less], entries[last] = entries[last], entries[less]
		if n <= less {
			entries = entries[:less]
		} else {
			entries, n = entries[less+1:], n-less-1
		}
	}
}

// merge adds more to sorted, which are both in order.
func merge(sorted, more []entry) []entry {
	i, j := len(sorted), len(more)
	sorted = append(sorted, more...)
	for j > 0 {
		at, _ := slices.BinarySearchFunc(sorted[:i], more[j-1], byKey)
		copy(sorted[at+j:], sorted[at:i])
		sorted[at+j-1] = more[j-1]
		i, j = at, j-1
	}
	return sorted
}
