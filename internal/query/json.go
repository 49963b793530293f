package query

import (
	"bytes"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

// The functions here read valid, compact JSON. They check nothing, which makes them several times faster than a parser.

// valueEnd returns the offset just past the value that starts at text[i].
func valueEnd(text []byte, i int) int {
	switch text[i] {
	case '"':
		return stringEnd(text, i)
	case '{', '[':
		return containerEnd(text, i)
	}
	for i < len(text) && text[i] != ',' && text[i] != '}' && text[i] != ']' {
		i++
	}
	return i
}

func stringEnd(text []byte, i int) int {
	for {
		i += 1 + bytes.IndexByte(text[i+1:], '"')
		backslashes := 0
		for text[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i + 1
		}
	}
}

func containerEnd(text []byte, i int) int {
	for depth := 0; ; i++ {
		switch text[i] {
		case '"':
			i = stringEnd(text, i) - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
}

// elements yields the values in an array, with their indexes.
func elements(array []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for n, i := 0, 1; i < len(array)-1; n++ {
			end := valueEnd(array, i)
			if !yield(n, array[i:end]) {
				return
			}
			i = end + 1
		}
	}
}

// element returns the value at an index of an array, or nil.
func element(array []byte, index int) []byte {
	for n, value := range elements(array) {
		if n == index {
			return value
		}
	}
	return nil
}

// memberAt returns the quoted name and the value of the member that starts at object[i], and where the next starts.
func memberAt(object []byte, i int) (quoted, value []byte, next int) {
	colon := stringEnd(object, i)
	end := valueEnd(object, colon+1)
	return object[i:colon], object[colon+1 : end], end + 1
}

// unquote returns the text of a string, which may share its memory. Half of a surrogate pair becomes U+FFFD.
func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted)
	return text
}
