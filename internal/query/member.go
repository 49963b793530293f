package query

import (
	"bytes"
	"encoding/binary"
	"strings"
)

// member returns the last value that an object has for a name, or nil.
//
// Searching for text is several times faster than walking over members. So where the name
// can have only one spelling, the walk is between its last mention and the nearer end of the object.
func member(object []byte, name string) []byte {
	if name == "" || strings.ContainsFunc(name, isSpecial) || bytes.Contains(object, []byte(`\u`)) {
		return memberThrough(object, name, len(object)-2)
	}
	mention := lastMention(object, name)
	if mention > len(object)/2 && isOutermost(object, mention) {
		_, value, _ := memberAt(object, mention)
		return value
	}
	return memberThrough(object, name, mention)
}

// isSpecial reports whether a character has an escape other than \u, or can follow the end of a string.
func isSpecial(r rune) bool {
	switch r {
	case '"', '\\', '/', ',', ':', ']', '}':
		return true
	}
	return r < ' '
}

// memberThrough is [member] among those that start no later than an offset.
func memberThrough(object []byte, name string, last int) (value []byte) {
	for i := 1; i <= last; {
		quoted, v, next := memberAt(object, i)
		if string(unquote(quoted)) == name {
			value = v
		}
		i = next
	}
	return value
}

// isOutermost reports whether the member at an offset belongs to the object itself, and not to one within it.
func isOutermost(object []byte, i int) bool {
	for {
		_, _, i = memberAt(object, i)
		if object[i-1] == '}' {
			return i == len(object)
		}
	}
}

// lastMention returns where the last member with a name starts, at any depth, or -1. The name has nothing special.
func lastMention(object []byte, name string) int {
	distance := len(name) + len(`"`) // from the name's first character to its colon
	for end := len(object) - distance; end > 0; {
		end = lastPair(object[:end], object[distance:], name[0], ':')
		if isNameAt(object, end, name) {
			return end - 1
		}
	}
	return -1
}

// lastPair returns the last index at which as has a and bs has b, or -1. It tries sixteen at a time.
func lastPair(as, bs []byte, a, b byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	aa, bb := ones*uint64(a), ones*uint64(b)
	end := len(as)
	for ; end >= 16; end -= 16 {
		x, y := (*[16]byte)(as[end-16:end]), (*[16]byte)(bs[end-16:end])
		low, high := (word(x[:8])^aa)|(word(y[:8])^bb), (word(x[8:])^aa)|(word(y[8:])^bb)
		if ((low-ones)&^low|(high-ones)&^high)&highs != 0 { // some byte of them is zero
			break
		}
	}
	for end--; end >= 0 && (as[end] != a || bs[end] != b); {
		end--
	}
	return end
}

func word(text []byte) uint64 {
	return binary.LittleEndian.Uint64(text)
}

func isNameAt(object []byte, at int, name string) bool {
	end := at + len(name)
	return at >= 2 && object[at-1] == '"' && (object[at-2] == ',' || object[at-2] == '{') &&
		string(object[end:end+2]) == `":` && string(object[at:end]) == name
}
