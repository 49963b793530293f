package bridge

import (
	"errors"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/protocol"
)

func TestUnreachableEndpointCostsNoAttemptAndExcusesNoPoisonAfterwards(t *testing.T) {
	b, settings := newBreaker(), &protocol.Settings{MaxAttempts: 1}
	try := func(down bool) protocol.Verdict {
		if b.state == protocol.BreakerOpen {
			b.enter(protocol.BreakerHalfOpen)
		}
		b.admit()
		failed := result{Delivery: &protocol.Delivery{Attempt: 1}, era: b.era, err: &Failure{Err: errors.New("failed"), Down: down}}
		return b.judge(failed, settings, time.Now())[0].Verdict
	}
	if first, probe, answered := try(true), try(true), try(false); first != protocol.Return || probe != protocol.Return || answered != protocol.Nack {
		t.Errorf("the verdicts were %v, %v and %v", first, probe, answered)
	}
}
