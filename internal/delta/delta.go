// Package delta says how to make one JSON text from another.
//
// A patch is a JSON list whose items apply in order to the bytes of the base: a positive number copies
// so many, a negative number skips so many, and a string is inserted. What is left of the base is copied.
// It works on text and not on values, so the result keeps every digit, escape and key in its place.
package delta

import (
	"bytes"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	anchorBytes = 8   // so many equal bytes show that the texts are in step again
	reachBytes  = 256 // how much more of the base than of the text a change may cover
	effort      = 16  // the bytes searched for each byte of the text
)

// Append appends the patch that makes text from base, which are both UTF-8. Its time is linear in their length.
// It reports false if the patch is no shorter than the text.
func Append(dst, base, text []byte) (patch []byte, shorter bool) {
	limit, budget := len(dst)+len(text), effort*(len(text)+reachBytes)
	end := commonSuffix(base, text)
	base, text = base[:len(base)-end], text[:len(text)-end]

	dst = append(dst, '[')
	for len(dst) < limit {
		same := commonPrefix(base, text)
		base, text = base[same:], text[same:]
		if len(base) == 0 && len(text) == 0 {
			break
		}
		skip, insert := realign(base, text, &budget)
		dst = appendString(appendNumber(appendNumber(dst, same), -skip), text[:insert])
		base, text = base[skip:], text[insert:]
	}
	dst = append(bytes.TrimSuffix(dst, []byte(",")), ']')
	return dst, len(dst) < limit
}

// AppendInsertion appends the patch that inserts text at an offset of the base.
func AppendInsertion(dst []byte, at int, text []byte) []byte {
	dst = appendString(appendNumber(append(dst, '['), at), text)
	return append(bytes.TrimSuffix(dst, []byte(",")), ']')
}

// realign returns the lengths of a change with which both texts begin. It looks for their next common
// stretch only where a token or a word begins, and takes all that is left once the budget is spent.
func realign(base, text []byte, budget *int) (skip, insert int) {
	for ; insert+anchorBytes <= len(text) && *budget > 0; insert++ {
		switch text[insert] {
		case ',', '"', ' ', '{', '}', '[', ']':
			near := base[:min(len(base), insert+reachBytes)]
			skip = bytes.Index(near, text[insert:insert+anchorBytes])
			if skip >= 0 {
				*budget -= skip
				return skip, insert
			}
			*budget -= len(near)
		}
	}
	return len(base), len(text)
}

// commonPrefix returns the length of the whole characters with which both begin.
func commonPrefix(a, b []byte) (n int) {
	const stride = 32
	most := min(len(a), len(b))
	for n+stride <= most && [stride]byte(a[n:]) == [stride]byte(b[n:]) {
		n += stride
	}
	for n < most && a[n] == b[n] {
		n++
	}
	for n > 0 && n < most && !utf8.RuneStart(a[n]) {
		n--
	}
	return n
}

// commonSuffix returns the length of the whole characters with which both end.
func commonSuffix(a, b []byte) (n int) {
	const stride = 32
	most := min(len(a), len(b))
	for n+stride <= most && [stride]byte(a[len(a)-n-stride:]) == [stride]byte(b[len(b)-n-stride:]) {
		n += stride
	}
	for n < most && a[len(a)-n-1] == b[len(b)-n-1] {
		n++
	}
	for n > 0 && !utf8.RuneStart(a[len(a)-n]) {
		n--
	}
	return n
}

func appendNumber(dst []byte, n int) []byte {
	if n == 0 {
		return dst
	}
	return append(strconv.AppendInt(dst, int64(n), 10), ',')
}

func appendString(dst, text []byte) []byte {
	if len(text) == 0 {
		return dst
	}
	dst, _ = jsontext.AppendQuote(dst, text) // it fails only for what is not UTF-8
	return append(dst, ',')
}
