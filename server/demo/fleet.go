package demo

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
)

// A fleet is the whole state of the simulation, its randomness included, so
// that equal fleets have equal futures.
type fleet struct {
	vehicles [2 * len(loops)]vehicle
	source   rand.PCG
}

// A report is what one vehicle tells after a step.
type report struct {
	vehicle  string
	position position
	event    *event // nil if nothing happened
}

func newFleet(seed uint64) fleet {
	f := fleet{source: *rand.NewPCG(seed, 0)}
	random := rand.New(&f.source)
	for i := range f.vehicles {
		r := newRoute(loops[i/2], i%2 == 1)
		f.vehicles[i] = vehicle{
			id:       fmt.Sprintf("van-%02d", i+1),
			route:    r,
			leg:      random.IntN(len(r)),
			progress: between(random, 0, block/2),
			cruise:   between(random, minCruise, maxCruise),
			battery:  between(random, lowBattery-5, fullBattery),
		}
	}
	return f
}

// step returns the fleet one tick later, and a report from each vehicle.
func (f fleet) step() (fleet, []report) {
	random := rand.New(&f.source)
	reports := make([]report, len(f.vehicles))
	for i := range f.vehicles {
		v := &f.vehicles[i]
		happened := v.advance(tick.Seconds(), random)
		reports[i] = report{vehicle: v.id, position: v.position(), event: happened}
	}
	return f, reports
}

// obey lets each vehicle carry out its next command.
func (f *fleet) obey(ctx context.Context, commands Commands) (failures error) {
	for i := range f.vehicles {
		v := &f.vehicles[i]
		failures = errors.Join(failures, commands.Obey(ctx, v.id, v.obey))
	}
	return failures
}

func between(random *rand.Rand, low, high float64) float64 {
	return low + random.Float64()*(high-low)
}
