package view

import (
	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Viewer is a subscription to a window. It has no queue: one that is slow skips to the latest result.
// Drain and Fetch must be called by one goroutine at a time; the other methods by any.
type Viewer struct {
	id       int64
	patterns subject.Set
	payer    fair.Payer
	waker    push.Waker
	counters *fanout.Counters
	audience *audience

	// Guarded by the audience.
	number uint64  // among those who have joined that
	window *window // nil once it has ended
	err    error   // why, until the subscriber has been told
	target *result // the window's latest or, for a newcomer, a later one; nil until there is one that is recent enough
	direct bool    // its next step must lead straight to the target
	begun  bool    // it has sent a result
	has    *outline
	step   *step // under way
	sent   int   // of its messages
}

// Allows returns an error unless the caller's grant covers v.
func (v *Viewer) Allows(caller *grant.Caller) error {
	return caller.MayRead(v.patterns)
}

// Close ends v, and must be called once. A Drain or Fetch that starts afterwards adds nothing.
func (v *Viewer) Close() {
	v.audience.mu.Lock()
	defer v.audience.mu.Unlock()
	if v.window != nil {
		v.audience.removeViewer(v, nil)
	}
	v.err = nil
	v.counters.Subscriptions.Add(-1)
}

// Heartbeat does nothing, since a window has no cursor to report.
func (*Viewer) Heartbeat() {}

// Dismissed reports whether v has sent its last frame.
func (v *Viewer) Dismissed() bool {
	v.audience.mu.Lock()
	defer v.audience.mu.Unlock()
	return v.window == nil && v.err == nil
}

// Drain adds the frames of one step to out, or as many of them as fit.
func (v *Viewer) Drain(out *push.Buffer) push.Status {
	v.audience.mu.Lock()
	defer v.audience.mu.Unlock()
	if v.err != nil {
		out.Fail(v.id, v.err)
		v.err = nil
	}
	if !v.owed() {
		return push.Idle
	}
	if v.step == nil {
		v.step = v.window.stepFor(v)
	}
	if v.step == nil {
		return push.NeedsFetch
	}
	v.send(out)
	if v.owed() {
		return push.Ready
	}
	return push.Idle
}

func (v *Viewer) owed() bool {
	return v.target != nil && (v.step != nil || v.has != v.target.outline)
}

func (v *Viewer) send(out *push.Buffer) {
	header := push.Header{ID: v.id, Type: push.Update}
	if !v.begun {
		header.Type = push.Snapshot
	}
	for ; v.sent < len(v.step.messages); v.sent++ {
		if out.Room() <= 0 {
			return
		}
		out.Message(header, v.step.messages[v.sent], false)
	}
	out.Notice(push.Notice{Op: "window", ID: v.id, Window: &v.step.result})
	v.has, v.step, v.sent, v.begun = v.step.to, nil, 0, true
}

// Fetch works out a step that no other viewer needs. Call it when [Viewer.Drain] says [push.NeedsFetch].
func (v *Viewer) Fetch(*push.Buffer) error {
	mu := &v.audience.mu
	mu.Lock()
	defer mu.Unlock()
	if !v.owed() {
		return nil
	}
	has, target, number := v.has, v.target, v.number
	mu.Unlock()
	s := stepBetween(has, target)
	mu.Lock()
	if v.window != nil && v.number == number {
		v.step, v.direct = s, false
	}
	return nil
}
