package load

import (
	"fmt"
	"sync"
)

// A Ledger checks that workers who share messages get each once, in any order.
// The zero value is empty, and many goroutines may use it at once.
type Ledger struct {
	mu   sync.Mutex
	seen map[page]uint64 // a bit for each message
	len  int64
}

// A page is 64 consecutive messages of one publisher.
type page struct{ publisher, number int }

func locate(s Stamp) (page, uint64) {
	return page{s.Publisher, s.Counter / 64}, 1 << (s.Counter % 64)
}

// Add enters a message, unless it is a repeat.
func (l *Ledger) Add(s Stamp) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	at, bit := locate(s)
	if l.seen[at]&bit != 0 {
		return fmt.Errorf("message %d of publisher %d was repeated", s.Counter, s.Publisher)
	}
	if l.seen == nil {
		l.seen = make(map[page]uint64)
	}
	l.seen[at] |= bit
	l.len++
	return nil
}

// Len returns the number of messages entered.
func (l *Ledger) Len() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.len
}

// Verify checks that the ledger holds exactly the sent[p] messages of each publisher p.
func (l *Ledger) Verify(sent []int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var total int64
	for publisher, n := range sent {
		for counter := range n {
			if at, bit := locate(Stamp{publisher, counter}); l.seen[at]&bit == 0 {
				return fmt.Errorf("message %d of publisher %d is missing", counter, publisher)
			}
		}
		total += int64(n)
	}
	if l.len != total {
		return fmt.Errorf("got %d messages, but %d were sent", l.len, total)
	}
	return nil
}
