package innocent

import (
	"testing"
	"time"
)

var start = time.Unix(1000, 0)

func TestMessageThatNeverComesIsMissedAndDelayed(t *testing.T) {
	var b book
	delivered, refused := b.begin(start), b.begin(start)
	b.begin(start)
	b.finish(delivered, start.Add(time.Millisecond))
	b.finish(delivered, start.Add(time.Hour))
	b.refuse(refused)
	b.refuse(0)
	if b.awaited() != 1 {
		t.Errorf("%d are awaited, want 1", b.awaited())
	}
	samples, missed := b.close(start.Add(time.Minute))
	if p50, p100 := samples.Percentile(50), samples.Percentile(100); missed != 1 || p50 != time.Millisecond || p100 != time.Minute {
		t.Errorf("%d missed, p50 %v, longest %v", missed, p50, p100)
	}
}

func TestRecoveryNeedsAQuickSecondWithoutARefusal(t *testing.T) {
	var samples Samples
	for i := range 500 {
		s := Sample{Due: start.Add(time.Duration(i) * 10 * time.Millisecond), Delay: time.Millisecond, Refused: i == 249}
		if i < 200 {
			s.Delay = time.Second
		}
		samples = append(samples, s)
	}
	if took, ok := samples.Recovery(start, start.Add(5*time.Second), 10*time.Millisecond); !ok || took != 2500*time.Millisecond {
		t.Errorf("recovered after %v (%v), want 2.5s", took, ok)
	}
	if _, ok := samples.Recovery(start, start.Add(3*time.Second), 10*time.Millisecond); ok {
		t.Error("recovered in a second that was not over")
	}
}
