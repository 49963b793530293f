package server

import (
	"sync/atomic"
	"time"
)

// A reloadOutcome is how an attempt to reload the settings ended.
type reloadOutcome struct {
	Time         time.Time // zero if there has been none
	Err          error     // why it changed nothing; its text holds no secret
	NeedsRestart []string  // the settings that the last good attempt had to leave as they were
}

// A reloader gives a running server new settings.
type reloader struct {
	last atomic.Pointer[reloadOutcome]
}

// Last returns the outcome of the latest attempt, without waiting for one that is under way.
func (r *reloader) Last() reloadOutcome {
	last := r.last.Load()
	if last == nil {
		return reloadOutcome{}
	}
	return *last
}
