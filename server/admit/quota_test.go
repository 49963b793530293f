package admit

import (
	"testing"

	"github.com/tidegate/tidegate/internal/fair"
)

type dismissals int

func (d *dismissals) Dismiss(uint16, error) { *d++ }

func TestFullQuotaMakesRoomAtTheCostOfTheHeaviest(t *testing.T) {
	q := NewQuota("calls", 3, 4)
	var lost [2]dismissals
	for i, step := range []struct {
		payer int
		fits  bool
	}{{0, true}, {0, true}, {0, true}, {0, false}, {1, true}, {1, true}, {1, false}, {0, false}} {
		_, err := q.Take(&lost[step.payer], fair.Payer{Name: string(rune('a' + step.payer))})
		if (err == nil) != step.fits {
			t.Fatalf("step %d: %v", i, err)
		}
	}
	if lost != [2]dismissals{1, 0} {
		t.Errorf("the payers lost %v", lost)
	}
}
