package query

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"strconv"
)

// What follows the float in a number's key.
const (
	belowFloat byte = iota
	atFloat
	aboveFloat
)

// exactDigits is how many digits an integer can have and be sure to fit a float.
const exactDigits = 15

// appendNumber appends the body of a number's key. A number with a fraction or an exponent is the nearest
// float, as in MongoDB. An integer is exact at any length: where the float differs, its digits follow.
func appendNumber(dst, number []byte) []byte {
	f, _ := strconv.ParseFloat(string(number), 64) // too large is infinite
	dst = binary.BigEndian.AppendUint64(dst, orderedBits(f))

	digits, negative := bytes.CutPrefix(number, []byte("-"))
	if len(digits) <= exactDigits || bytes.ContainsAny(digits, ".eE") {
		return append(dst, atFloat)
	}
	side := compareToFloat(digits, math.Abs(f))
	if side == 0 {
		return append(dst, atFloat)
	}
	if side < 0 != negative {
		dst = append(dst, belowFloat)
	} else {
		dst = append(dst, aboveFloat)
	}
	start := len(dst)
	dst = append(binary.BigEndian.AppendUint32(dst, uint32(len(digits))), digits...)
	if negative {
		invert(dst[start:])
	}
	return dst
}

// orderedBits returns bits that compare as the floats do.
func orderedBits(f float64) uint64 {
	if f < 0 {
		return ^math.Float64bits(f)
	}
	return math.Float64bits(f) | 1<<63 // the same for 0 and -0
}

// compareToFloat compares the digits of an integer with the float nearest to it.
func compareToFloat(digits []byte, f float64) int {
	exact := make([]byte, 0, 32)
	switch {
	case math.IsInf(f, 1):
		return -1
	case f < 1<<64:
		exact = strconv.AppendUint(exact, uint64(f), 10)
	default:
		exact = strconv.AppendFloat(exact, f, 'f', 0, 64)
	}
	return cmp.Or(cmp.Compare(len(digits), len(exact)), bytes.Compare(digits, exact))
}
