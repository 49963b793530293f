package query

import (
	"bytes"
	"slices"
)

// A value's key is a string of bytes that compares as MongoDB compares the value. Values are equal
// only if their keys are, however they were spelled, and no key is a prefix of another.
//
// A key starts with one of these tags, which are in MongoDB's order of types.
const (
	tagEnd        byte = iota // closes a string, an object or an array
	tagEmptyArray             // only in an order, where it comes before null
	tagNull
	tagNumber
	tagString
	tagObject
	tagArray
	tagBool
)

var nullKey = []byte{tagNull}

func tagOf(first byte) byte {
	switch first {
	case 'n':
		return tagNull
	case '"':
		return tagString
	case '{':
		return tagObject
	case '[':
		return tagArray
	case 't', 'f':
		return tagBool
	default:
		return tagNumber
	}
}

// appendKey appends the key of a value.
func appendKey(dst, value []byte) []byte {
	dst, _ = appendBody(append(dst, tagOf(value[0])), value, 0, maxDepth)
	return dst
}

// appendBody appends what follows the tag of the value at text[i], and returns the offset past that value.
// Below the given number of levels, objects and arrays are only their tags: no filter can tell them apart.
func appendBody(dst, text []byte, i, levels int) (_ []byte, end int) {
	switch {
	case text[i] == '{' && levels > 0:
		return appendObject(dst, text, i, levels-1)
	case text[i] == '[' && levels > 0:
		return appendArray(dst, text, i, levels-1)
	}
	end = valueEnd(text, i)
	switch tagOf(text[i]) {
	case tagNumber:
		dst = appendNumber(dst, text[i:end])
	case tagString:
		dst = appendString(dst, unquote(text[i:end]))
	case tagBool:
		dst = append(dst, text[i]) // f is before t
	}
	return dst, end
}

// escape stands before a byte of a string that is tagEnd or escape, which is then raised by one.
const escape = tagEnd + 1

func appendString(dst, text []byte) []byte {
	if bytes.IndexByte(text, tagEnd) < 0 && bytes.IndexByte(text, escape) < 0 {
		return append(append(dst, text...), tagEnd)
	}
	for _, b := range text {
		if b <= escape {
			dst = append(dst, escape, b+1)
		} else {
			dst = append(dst, b)
		}
	}
	return append(dst, tagEnd)
}

func appendArray(dst, text []byte, i, levels int) (_ []byte, end int) {
	for i++; text[i] != ']'; {
		dst, i = appendBody(append(dst, tagOf(text[i])), text, i, levels)
		if text[i] == ',' {
			i++
		}
	}
	return append(dst, tagEnd), i + 1
}

// A memberKey is where one member is in the key of an object. It has its value's tag, its name, and the rest of its value.
type memberKey struct {
	start, nameEnd, end int
}

func (m memberKey) name(key []byte) []byte {
	return key[m.start+1 : m.nameEnd]
}

func appendObject(dst, text []byte, i, levels int) (_ []byte, end int) {
	members := make([]memberKey, 0, fewMembers)
	for i++; text[i] != '}'; {
		m, colon := memberKey{start: len(dst)}, stringEnd(text, i)
		dst = appendString(append(dst, tagOf(text[colon+1])), unquote(text[i:colon]))
		m.nameEnd = len(dst)
		dst, i = appendBody(dst, text, colon+1, levels)
		m.end = len(dst)
		members = append(members, m)
		if text[i] == ',' {
			i++
		}
	}
	if len(members) > fewMembers || repeatsName(dst, members) {
		dst = dropRepeats(dst, members)
	}
	return append(dst, tagEnd), i + 1
}

// fewMembers is how many names are quicker to compare in pairs than to put in a map.
const fewMembers = 16

func repeatsName(key []byte, members []memberKey) bool {
	for i, m := range members {
		for _, earlier := range members[:i] {
			if bytes.Equal(earlier.name(key), m.name(key)) {
				return true
			}
		}
	}
	return false
}

// dropRepeats rewrites the members at the end of key, so that each name is there once.
func dropRepeats(key []byte, members []memberKey) []byte {
	start, old := members[0].start, slices.Clone(key[members[0].start:])
	members = lastOfEach(members, func(m memberKey) string { return string(m.name(key)) })
	key = key[:start]
	for _, m := range members {
		key = append(key, old[m.start-start:m.end-start]...)
	}
	return key
}

// lastOfEach does to members what JSON.parse does: the last with a name takes the place of the first.
func lastOfEach[M any](members []M, nameOf func(M) string) []M {
	kept, places := members[:0], make(map[string]int, len(members))
	for _, m := range members {
		name := nameOf(m)
		if i, repeated := places[name]; repeated {
			kept[i] = m
			continue
		}
		places[name] = len(kept)
		kept = append(kept, m)
	}
	return kept
}

// invert reverses the order of keys.
func invert(key []byte) {
	for i := range key {
		key[i] = ^key[i]
	}
}
