package query

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/fault"
)

// A Path names a place in a document, with dots between its steps: customer.tier, or items.0.price.
type Path string

func parsePath(text string) (Path, error) {
	if len(text) > maxPathBytes {
		return "", fault.Errorf(fault.TooLarge, "the path %.40q is longer than %d bytes; use shorter names", text, maxPathBytes)
	}
	steps := strings.Split(text, ".")
	indexes := 0
	for _, step := range steps {
		if indexOf(step) >= 0 {
			indexes++
		}
	}
	switch {
	case slices.Contains(steps, ""):
		return "", fault.Errorf(fault.BadRequest, `the path %.40q has an empty name; write one such as "customer.tier"`, text)
	case len(steps) > maxSteps:
		return "", fault.Errorf(fault.TooLarge, "the path %.40q has more than %d steps; flatten the data", text, maxSteps)
	case indexes > maxIndexes:
		return "", fault.Errorf(fault.TooLarge, "the path %.40q has more than %d numbers; flatten the data", text, maxIndexes)
	}
	return Path(text), nil
}

func (p Path) cut() (step string, rest Path) {
	step, after, _ := strings.Cut(string(p), ".")
	return step, Path(after)
}

// indexOf returns the index of an array that a step names, or -1.
func indexOf(step string) int {
	if step == "0" {
		return 0
	}
	if step == "" || step[0] < '1' || step[0] > '9' {
		return -1
	}
	index, err := strconv.Atoi(step)
	if err != nil {
		return -1
	}
	return index
}

// root returns the object that paths start from, or nil for data that has no fields.
func root(data []byte) []byte {
	if len(data) == 0 || data[0] != '{' {
		return nil
	}
	return data
}

// descend follows p through objects. It stops at its end or at an array, and returns what is left of it.
// The value is nil if it is missing.
func descend(value []byte, p Path) (_ []byte, rest Path) {
	for p != "" && value != nil && value[0] != '[' {
		if value[0] != '{' {
			return nil, ""
		}
		var step string
		step, p = p.cut()
		value = member(value, step)
	}
	return value, p
}

func isArray(value []byte) bool {
	return value != nil && value[0] == '['
}
