package overload

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/bench/internal/load"
)

func TestAuditFindsWhatWasLostRepeatedOrKeptInError(t *testing.T) {
	batch := func(number, messages int) []byte {
		return slices.Concat(appendMessage(nil, load.Stamp{Publisher: number}), New(nil).rest[:restBytes(messages)])
	}
	whole := func(number int) []byte { return batch(number, BatchSize) }
	for want, history := range map[string][]byte{
		"<nil>":                          slices.Concat(whole(2), whole(0)),
		"batch 0 was acknowledged":       whole(2),
		"has 999 of its messages":        batch(0, BatchSize-1),
		"batch 1 was refused":            slices.Concat(whole(0), whole(1)),
		"only 5 messages of batch 2":     slices.Concat(whole(0), batch(2, 5)),
		"after 1000 messages of batch 0": slices.Concat(whole(0), whole(0)),
		"never sent":                     whole(3),
	} {
		a := audit{batches: []outcome{acknowledged, refused, unknown}, kept: make([]int, 3)}
		_, err := a.addPage(history)
		if err == nil {
			err = a.verify()
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got error %v, want %q", err, want)
		}
	}
}

// restBytes returns the size of a batch's first messages, without the very first.
func restBytes(messages int) (n int) {
	for i := 1; i < messages; i++ {
		n += len(appendMessage(nil, load.Stamp{Counter: i}))
	}
	return n
}
