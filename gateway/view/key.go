package view

import (
	"cmp"
	"encoding/binary"
	"strings"
)

// A key is a row's place in an order. No two rows have the same, and the zero key is before all.
type key struct {
	head uint64 // the start of text, which decides most comparisons without a wait for memory
	text string
}

func keyOf(text []byte) key {
	var head [8]byte
	copy(head[:], text)
	return key{binary.BigEndian.Uint64(head[:]), string(text)}
}

func (k key) less(other key) bool {
	return k.head < other.head || k.head == other.head && k.text < other.text
}

func (k key) compare(other key) int {
	if k.head != other.head {
		return cmp.Compare(k.head, other.head)
	}
	return strings.Compare(k.text, other.text)
}
