package load

import "fmt"

// A tally holds how many messages a subscriber has from each publisher, which
// is also the counter that must come next.
type tally []int

// add counts a message, unless it breaks its publisher's unbroken order.
func (t tally) add(s Stamp) error {
	if s.Publisher >= len(t) {
		return fmt.Errorf("message from publisher %d, which does not exist", s.Publisher)
	}
	switch next := t[s.Publisher]; {
	case s.Counter < next:
		return fmt.Errorf("message %d of publisher %d was repeated", s.Counter, s.Publisher)
	case s.Counter > next:
		return fmt.Errorf("message %d of publisher %d is missing: %d came in its place", next, s.Publisher, s.Counter)
	}
	t[s.Publisher]++
	return nil
}

// verify checks the final tally against what each publisher sent.
func (t tally) verify(sent []int) error {
	for publisher, got := range t {
		if got != sent[publisher] {
			return fmt.Errorf("got %d messages of publisher %d, which sent %d", got, publisher, sent[publisher])
		}
	}
	return nil
}
