package gateway

import (
	"context"
	"slices"
	"time"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/wait"
)

// sweepLag is the milliseconds by which sweeps follow the clock. A will must not come before its delay has passed,
// though times are rounded down and the nodes' clocks differ a little.
const sweepLag = 50

// A closing is a connection whose end has yet to be applied.
type closing struct {
	session *MQTTSession
	end     entry.MQTTEnd
}

// run proposes the ends of this node's connections, and the sweeps. It sleeps while there are neither. When ctx
// ends it reports the last ends, which must come before that of the lease, or their wills would count as due.
func (m *MQTT) run(ctx context.Context) {
	const retryPause, leaveTime = 100 * time.Millisecond, 5 * time.Second
	for ctx.Err() == nil {
		reported, err := m.reportEnds(ctx)
		swept := false
		if err == nil {
			swept, err = m.sweep(ctx)
		}
		switch {
		case err != nil: // repeating either entry does no harm
			wait.Sleep(ctx, retryPause)
		case !reported && !swept:
			m.sleep(ctx)
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTime)
	defer cancel()
	for more := true; more; {
		more, _ = m.reportEnds(last) // after a failure the lease runs out
	}
}

// reportEnds proposes one entry if there is cause, and reports whether that was applied.
func (m *MQTT) reportEnds(ctx context.Context) (reported bool, _ error) {
	const atOnce = 256
	m.mu.Lock()
	closed := slices.Clone(m.closed[:min(len(m.closed), atOnce)])
	m.mu.Unlock()
	if len(closed) == 0 {
		return false, nil
	}
	e := entry.MQTTDisconnect{Time: clock.Millis(), Ends: make([]entry.MQTTEnd, len(closed))}
	for i := range closed {
		e.Ends[i] = closed[i].end
	}
	outcome, err := journal.Commit(ctx, m.journal, e)
	if err != nil {
		return false, err
	}
	closed = closed[:outcome.Changed]
	m.forget(closed)
	for _, c := range closed {
		m.presence.DropOwner(c.session.owner)
	}
	return true, nil
}

// forget takes the first of the closed connections, whose ends have been applied.
func (m *MQTT) forget(closed []closing) {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.closed[:len(closed)])
	m.closed = m.closed[len(closed):]
	for _, c := range closed {
		if m.newest[c.session.key] == c.session {
			delete(m.newest, c.session.key)
		} else {
			close(c.session.gone)
		}
	}
}

func (m *MQTT) nextDue() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.due
}

func (m *MQTT) sweep(ctx context.Context) (swept bool, err error) {
	now := clock.Millis() - sweepLag
	if m.nextDue() > now {
		return false, nil
	}
	_, err = journal.Commit(ctx, m.journal, entry.MQTTSweep{Time: now})
	return err == nil, err
}

// sleep returns when there may be something to propose.
func (m *MQTT) sleep(ctx context.Context) {
	const longest = 10_000 // milliseconds, since the clock may be set meanwhile
	var alarm <-chan time.Time
	due := m.nextDue()
	if due != message.Never {
		alarm = time.After(time.Duration(min(due+sweepLag-clock.Millis(), longest)) * time.Millisecond)
	}
	select {
	case <-m.wake:
	case <-alarm:
	case <-ctx.Done():
	}
}
