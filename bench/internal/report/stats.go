package report

import (
	"math"
	"slices"
	"strconv"
)

// A summary is the median and the spread of one figure over several runs.
type summary struct {
	median, lowest, highest float64
}

// summarize needs at least one value.
func summarize(values []float64) summary {
	v := slices.Sorted(slices.Values(values))
	n := len(v)
	return summary{median: (v[(n-1)/2] + v[n/2]) / 2, lowest: v[0], highest: v[n-1]}
}

// Number formats v with three significant digits, or all its whole ones, and
// never with an exponent.
func Number(v float64) string {
	decimals := 0
	if v != 0 {
		decimals = max(0, 2-int(math.Floor(math.Log10(math.Abs(v)))))
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}
