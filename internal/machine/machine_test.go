package machine

import (
	"runtime/debug"
	"testing"
)

func TestHeapIsLimitedToTheMemoryUnlessTheOperatorHasChosen(t *testing.T) {
	before := debug.SetMemoryLimit(-1)
	defer debug.SetMemoryLimit(before)

	t.Setenv("GOMEMLIMIT", "off")
	LimitHeap()
	if limit := debug.SetMemoryLimit(-1); limit != before {
		t.Errorf("the limit became %d in spite of GOMEMLIMIT", limit)
	}
	t.Setenv("GOMEMLIMIT", "")
	LimitHeap()
	if limit := debug.SetMemoryLimit(-1); limit >= Memory() || limit < Memory()/2 {
		t.Errorf("the limit is %d, and the memory %d", limit, Memory())
	}
}
