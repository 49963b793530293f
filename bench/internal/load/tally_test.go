package load

import (
	"strings"
	"testing"
)

func TestTallyAcceptsOnlyOnceAndInOrder(t *testing.T) {
	sent := []int{2, 1}
	for _, tt := range []struct {
		name   string
		stamps []Stamp
		fault  string
	}{
		{"in order", []Stamp{{0, 0}, {0, 1}, {1, 0}}, ""},
		{"publishers interleaved", []Stamp{{0, 0}, {1, 0}, {0, 1}}, ""},
		{"first missing", []Stamp{{0, 1}}, "message 0 of publisher 0 is missing"},
		{"last missing", []Stamp{{0, 0}, {1, 0}}, "got 1 messages of publisher 0, which sent 2"},
		{"repeated", []Stamp{{1, 0}, {1, 0}}, "message 0 of publisher 1 was repeated"},
		{"never sent", []Stamp{{0, 0}, {0, 1}, {1, 0}, {1, 1}}, "got 2 messages of publisher 1, which sent 1"},
		{"unknown publisher", []Stamp{{2, 0}}, "does not exist"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			err := func() error {
				got := make(tally, len(sent))
				for _, s := range tt.stamps {
					if err := got.add(s); err != nil {
						return err
					}
				}
				return got.verify(sent)
			}()
			checkFault(t, err, tt.fault)
		})
	}
}

// checkFault expects an error that contains fault, or none if that is empty.
func checkFault(t *testing.T, err error, fault string) {
	t.Helper()
	if (err == nil) != (fault == "") || err != nil && !strings.Contains(err.Error(), fault) {
		t.Errorf("got error %v, want %q", err, fault)
	}
}
