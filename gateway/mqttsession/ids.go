package mqttsession

import (
	"cmp"
	"math/bits"
	"slices"
)

// An IDSet holds packet ids. It takes at most 16 KiB, and nothing while it is empty.
type IDSet []word

// A word has the 64 ids from 64 times its index on. None in a set is empty.
type word struct {
	index uint16
	bits  uint64
}

func bitOf(id uint16) uint64 {
	return 1 << (id % 64)
}

func (s IDSet) find(id uint16) (i int, found bool) {
	return slices.BinarySearchFunc(s, id/64, func(w word, index uint16) int { return cmp.Compare(w.index, index) })
}

// wordOf returns the word that has the place of an id.
func (s IDSet) wordOf(id uint16) word {
	i, found := s.find(id)
	if !found {
		return word{index: id / 64}
	}
	return s[i]
}

// Has reports whether an id is in s.
func (s IDSet) Has(id uint16) bool {
	return s.wordOf(id).bits&bitOf(id) != 0
}

// Add puts an id into s.
func (s *IDSet) Add(id uint16) {
	i, found := s.find(id)
	if !found {
		*s = slices.Insert(*s, i, word{index: id / 64})
	}
	(*s)[i].bits |= bitOf(id)
}

// Remove takes an id out of s, and reports whether it was there.
func (s *IDSet) Remove(id uint16) bool {
	if !s.Has(id) {
		return false
	}
	i, _ := s.find(id)
	(*s)[i].bits &^= bitOf(id)
	switch {
	case (*s)[i].bits != 0:
	case len(*s) == 1:
		*s = nil
	default:
		*s = slices.Delete(*s, i, i+1)
	}
	return true
}

func (s IDSet) list() (ids []uint16) {
	for _, w := range s {
		for rest := w.bits; rest != 0; rest &= rest - 1 {
			ids = append(ids, w.index*64+uint16(bits.TrailingZeros64(rest)))
		}
	}
	return ids
}

// size leaves out the first words, which every session has paid for, so that most publishes change no account.
func (s IDSet) size() int64 {
	const paidFor, wordBytes = 2, 16
	return wordBytes * int64(max(len(s)-paidFor, 0))
}
