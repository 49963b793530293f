package view

import "github.com/tidegate/tidegate/internal/push"

// Describe implements [push.Describer].
func (v *Viewer) Describe(into *push.Standing) {
	into.Kind, into.Subjects, into.State = "window", v.patterns, push.Live
	v.audience.mu.Lock()
	begun, has, target, under, sent := v.begun, v.has, v.target, v.step, v.sent
	v.audience.mu.Unlock()

	if !begun {
		into.State = push.CatchingUp
	}
	if under != nil {
		has, into.Lag = under.to, uint64(len(under.messages)-sent)
	}
	if target != nil && has != target.outline {
		into.Lag += uint64(len(stepBetween(has, target).messages))
	}
}
