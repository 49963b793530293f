package client

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Outcomes counts what became of requests. The zero value is empty, and many goroutines may use it at once.
type Outcomes struct {
	mu     sync.Mutex
	counts map[string]int
}

// Add counts an outcome n times.
func (o *Outcomes) Add(outcome string, n int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.counts == nil {
		o.counts = make(map[string]int)
	}
	o.counts[outcome] += n
}

// Fail counts an error by its cause.
func (o *Outcomes) Fail(err error) {
	o.Add(Cause(err), 1)
}

// Cause returns what the server said, or else that it said nothing.
func Cause(err error) string {
	if refusal, ok := errors.AsType[Refusal](err); ok {
		return refusal.Error()
	}
	return "cut off"
}

// Total returns the sum of the counts.
func (o *Outcomes) Total() (total int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, n := range o.counts {
		total += n
	}
	return total
}

// String lists the outcomes, the most frequent first.
func (o *Outcomes) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	outcomes := slices.SortedFunc(maps.Keys(o.counts), func(a, b string) int {
		return cmp.Or(o.counts[b]-o.counts[a], strings.Compare(a, b))
	})
	for i, outcome := range outcomes {
		outcomes[i] = fmt.Sprintf("%d × %s", o.counts[outcome], outcome)
	}
	return cmp.Or(strings.Join(outcomes, ", "), "nothing")
}
