package netio

import (
	"sync"

	"github.com/tidegate/tidegate/internal/fifo"
)

// readers runs the read loops of the connections that have been resumed. Most loops end within microseconds,
// and a goroutine for each would cost as much again, mostly to grow its stack. So one goroutine runs one after
// another, while a spare one stands by to go on if it blocks, or if another core is free.
type readers struct {
	mu      sync.Mutex
	waiting []Owner
	spare   bool // a goroutine has been started, and has yet to run; always so while any wait
}

func (r *readers) add(o Owner) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting = append(r.waiting, o)
	r.keepSpare()
}

func (r *readers) keepSpare() {
	if len(r.waiting) > 0 && !r.spare {
		r.spare = true
		go r.run()
	}
}

func (r *readers) run() {
	r.mu.Lock()
	r.spare = false
	for len(r.waiting) > 0 {
		next := fifo.Pop(&r.waiting)
		r.keepSpare()
		r.mu.Unlock()
		next.ReadLoop()
		r.mu.Lock()
	}
	r.waiting = nil
	r.mu.Unlock()
}
