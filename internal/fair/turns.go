package fair

import (
	"context"
	"runtime"
	"sync"
)

// Turns bounds how many of one payer's goroutines do some kind of work at once. The others wait, in order.
//
// Go shares the processors among goroutines, so a payer with a thousand busy ones would get a thousand
// shares. With turns it gets a few, and no payer ever waits for another's turn.
type Turns struct {
	width int
	spare sync.Pool // of *line

	mu    sync.Mutex
	lines map[Payer]*line
}

// A line is the goroutines of one payer that have a turn or wait for one.
type line struct {
	turns   *Turns
	payer   Payer
	members int           // guarded by turns
	taken   chan struct{} // holds a token for each turn
}

// NewTurns returns turns of which each payer may have width at once.
func NewTurns(width int) *Turns {
	t := &Turns{width: width, lines: make(map[Payer]*line)}
	t.spare.New = func() any { return &line{turns: t, taken: make(chan struct{}, width)} }
	return t
}

// ProcessorTurns returns turns that let a payer keep all processors busy but one.
func ProcessorTurns() *Turns {
	return NewTurns(max(1, runtime.GOMAXPROCS(0)-1))
}

// Take waits for a turn, unless ctx ends first. [Turn.End] must follow.
func (t *Turns) Take(ctx context.Context, payer Payer) (Turn, error) {
	l := t.join(payer)
	select {
	case l.taken <- struct{}{}:
		return Turn{l}, nil
	default:
	}
	select {
	case l.taken <- struct{}{}:
		return Turn{l}, nil
	case <-ctx.Done():
		t.leave(l)
		return Turn{}, context.Cause(ctx)
	}
}

// Wait is [Turns.Take] for a caller that cannot be interrupted.
func (t *Turns) Wait(payer Payer) Turn {
	l := t.join(payer)
	l.taken <- struct{}{}
	return Turn{l}
}

func (t *Turns) join(payer Payer) *line {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.lines[payer]
	if l == nil {
		l = t.spare.Get().(*line)
		l.payer, t.lines[payer] = payer, l
	}
	l.members++
	return l
}

func (t *Turns) leave(l *line) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l.members--
	if l.members == 0 {
		delete(t.lines, l.payer)
		t.spare.Put(l)
	}
}

// A Turn is leave to work. The zero value has ended.
type Turn struct{ line *line }

// Yield ends the turn for a while. What it returns waits for a new one, and is nil if the turn had ended already.
func (t *Turn) Yield() (resume func(context.Context) error) {
	if t.line == nil {
		return nil
	}
	turns, payer := t.line.turns, t.line.payer
	t.End()
	return func(ctx context.Context) (err error) {
		*t, err = turns.Take(ctx, payer)
		return err
	}
}

// End passes the turn on, unless it has ended already.
func (t *Turn) End() {
	if l := t.line; l != nil {
		t.line = nil
		<-l.taken
		l.turns.leave(l)
	}
}
