package innocent

import (
	"sync"
	"time"
)

// A book numbers tasks from 1, and times each from when it was due. Many goroutines may use it at once.
type book struct {
	mu      sync.Mutex
	tasks   []Sample // with no delay until they are finished
	skipped int      // so many of the first tasks are no longer awaited
}

func (b *book) begin(due time.Time) (n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tasks = append(b.tasks, Sample{Due: due})
	return len(b.tasks)
}

// finish and refuse ignore a number that is not a task's.

func (b *book) finish(n int, at time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n >= 1 && n <= len(b.tasks) && b.tasks[n-1].Delay == 0 {
		b.tasks[n-1].Delay = max(1, at.Sub(b.tasks[n-1].Due))
	}
}

func (b *book) refuse(n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n >= 1 && n <= len(b.tasks) {
		b.tasks[n-1].Refused = true
	}
}

// skipTo stops waiting for the tasks up to n.
func (b *book) skipTo(n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.skipped = min(n, len(b.tasks))
}

// awaited returns how many tasks may still finish.
func (b *book) awaited() (n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, task := range b.tasks[b.skipped:] {
		if task.open() {
			n++
		}
	}
	return n
}

// close ends the wait. A task that never finished is missed, and counts as delayed until now.
func (b *book) close(now time.Time) (_ Samples, missed int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i, task := range b.tasks {
		if task.open() {
			b.tasks[i].Delay = now.Sub(task.Due)
			missed++
		}
	}
	return b.tasks, missed
}
