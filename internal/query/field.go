package query

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
)

// A Field is what a path gives in one document: usually one value, but through arrays any number.
// It shares no memory with the document. The zero Field is a missing one.
type Field struct {
	// Values are held as their keys. The key of a missing one is empty.
	list  []byte // if not nil, each key after its length
	short [15]byte
	n     uint8 // otherwise the only key is short[:n]
}

const lengthBytes = 4

// Extract returns what p gives in data, which is valid, compact JSON, or nil.
func Extract(p Path, data []byte) Field {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	list := appendValues((*buffer)[:0], root(data), p)
	if cap(list) <= maxBufferBytes {
		*buffer = list
	}

	var f Field
	if len(list) > 0 {
		if key, rest := cutKey(list); len(rest) == 0 && len(key) <= len(f.short) {
			f.n = uint8(copy(f.short[:], key))
			return f
		}
	}
	f.list = slices.Clone(list)
	return f
}

var buffers = sync.Pool{New: func() any { return new(make([]byte, 0, 256)) }}

const maxBufferBytes = 64 << 10

// Size returns the bytes that f holds beyond the struct.
func (f *Field) Size() int {
	return cap(f.list)
}

// Equal reports whether f and other hold the same values.
func (f *Field) Equal(other *Field) bool {
	return f.short == other.short && f.n == other.n && bytes.Equal(f.list, other.list)
}

func cutKey(list []byte) (key, rest []byte) {
	end := lengthBytes + int(binary.LittleEndian.Uint32(list))
	return list[lengthBytes:end], list[end:]
}

// appendValue adds a value to a list of keys. Nil is a missing one.
func appendValue(list, value []byte) []byte {
	start := len(list)
	list = binary.LittleEndian.AppendUint32(list, 0)
	if value != nil {
		list = appendKey(list, value)
		binary.LittleEndian.PutUint32(list[start:], uint32(len(list)-start-lengthBytes))
	}
	return list
}

// appendValues adds each value that MongoDB tries a condition on, for a path that starts at value.
func appendValues(list, value []byte, p Path) []byte {
	value, p = descend(value, p)
	if !isArray(value) {
		return appendValue(list, value)
	}
	if p == "" {
		for _, e := range elements(value) {
			list = appendValue(list, e)
		}
		return appendValue(list, value)
	}

	// A step into an array is a name in each of its objects, and may be an index too.
	step, rest := p.cut()
	index := indexOf(step)
	for i, e := range elements(value) {
		if e[0] == '{' {
			list = appendValues(list, e, p)
		}
		switch {
		case i != index:
		case rest == "":
			list = appendValue(list, e) // whole, even if it is an array
		case e[0] == '{' || e[0] == '[':
			list = appendValues(list, e, rest)
		}
	}
	return list
}
