package kafka

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestThrottleExcusesASendWhetherTheBrokerOrTheClientWaits(t *testing.T) {
	for _, afterAnswer := range []bool{true, false} {
		var quota throttle
		began := time.Now().Add(-time.Second)
		quota.OnBrokerThrottle(kgo.BrokerMetadata{}, time.Hour, afterAnswer)
		if !quota.holds(began) {
			t.Errorf("after the answer %t: a send under way is not excused", afterAnswer)
		}
		if got := quota.holds(time.Now().Add(time.Minute)); got != afterAnswer {
			t.Errorf("after the answer %t: the next send waits: %t", afterAnswer, got)
		}
	}
}
