// Package spelling helps an error name what the user probably meant.
package spelling

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known name that is closest to word. known must not be empty.
func Nearest(word string, known []string) string {
	const longest = 64 // bounds the work; no known name is longer
	word = strings.ToLower(word[:min(len(word), longest)])
	return slices.MinFunc(known, func(a, b string) int {
		return levenshtein.ComputeDistance(word, a) - levenshtein.ComputeDistance(word, b)
	})
}
