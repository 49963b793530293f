package demo

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"math"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/internal/message"
)

// simulate returns the reports of every tick.
func simulate(f fleet, d time.Duration) [][]report {
	ticks := make([][]report, d/tick)
	for i := range ticks {
		f, ticks[i] = f.step()
	}
	return ticks
}

func TestStepDependsOnTheFleetAlone(t *testing.T) {
	f := newFleet(1)
	first := simulate(f, time.Minute)
	if !reflect.DeepEqual(first, simulate(f, time.Minute)) {
		t.Error("one fleet had two futures")
	}
	if reflect.DeepEqual(first, simulate(newFleet(2), time.Minute)) {
		t.Error("the seed makes no difference")
	}
}

func TestVehiclesKeepToTheStreets(t *testing.T) {
	for seed := range uint64(3) {
		last := map[string]position{}
		for _, reports := range simulate(newFleet(seed), time.Hour) {
			for _, r := range reports {
				p := r.position
				before, moved := last[r.vehicle]
				last[r.vehicle] = p
				street := p.X
				if p.Heading%180 != 0 {
					street = p.Y
				}
				switch {
				case p.X < 0 || p.X > 1000 || p.Y < 0 || p.Y > 600 || math.Mod(street, block) != 0:
					t.Fatalf("seed %d: %s left the street: %+v", seed, r.vehicle, p)
				case p.Battery <= 0 || p.Battery > 100 || p.SpeedKMH < 0 || p.SpeedKMH > 51:
					t.Fatalf("seed %d: %s is implausible: %+v", seed, r.vehicle, p)
				case moved && math.Hypot(p.X-before.X, p.Y-before.Y) > maxCruise*tick.Seconds()+0.2:
					t.Fatalf("seed %d: %s jumped from %+v to %+v", seed, r.vehicle, before, p)
				}
			}
		}
	}
}

func TestEventsTellAStoryAtAboutOneASecond(t *testing.T) {
	mayFollow := map[string][]string{
		"":          {"arrived"},
		"arrived":   {"delivered"},
		"delivered": {"departed", "charging"},
		"charging":  {"charged"},
		"charged":   {"departed"},
		"departed":  {"arrived"},
	}
	last, counts, total := map[string]event{}, map[string]int{}, 0.0
	for _, reports := range simulate(newFleet(1), time.Hour) {
		for _, r := range reports {
			if r.event == nil {
				continue
			}
			e, before := *r.event, last[r.vehicle]
			if !slices.Contains(mayFollow[before.Kind], e.Kind) || e.Stop == "" || r.position.SpeedKMH != 0 ||
				before.Kind == "departed" && before.Text != "Left for "+e.Stop {
				t.Fatalf("%s at %+v: %+v follows %+v", r.vehicle, r.position, e, before)
			}
			last[r.vehicle] = e
			counts[e.Kind]++
			total++
		}
	}
	if rate := total / time.Hour.Seconds(); rate < 0.7 || rate > 1.4 || len(counts) != 5 {
		t.Errorf("%.2f events a second: %v", rate, counts)
	}
}

func TestStoppedVehicleStandsUntilItIsToldToDriveOrAWhileHasPassed(t *testing.T) {
	f := newFleet(1)
	f, _ = f.step()
	if _, err := f.vehicles[0].obey("fly"); err == nil {
		t.Error("a van flew")
	}
	for i, commands := range [][]string{{"stop"}, {"stop", "drive"}} {
		for _, command := range commands {
			if _, err := f.vehicles[i].obey(command); err != nil {
				t.Fatal(err)
			}
		}
	}
	stopped, released := f.vehicles[0].position(), f.vehicles[1].position()
	ticks := simulate(f, time.Minute)
	if then := ticks[29*time.Second/tick]; then[0].position != stopped || stopped.SpeedKMH != 0 || then[1].position == released {
		t.Errorf("from %+v and %+v they came to %+v", stopped, released, then[:2])
	}
	if ticks[len(ticks)-1][0].position == stopped {
		t.Error("the van never drove on")
	}
}

type publisherFunc func(drafts []message.Draft) error

func (f publisherFunc) Publish(_ context.Context, drafts ...message.Draft) error { return f(drafts) }

func TestRunPublishesABatchATickAndWaitsOutFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute-tick/2)
		defer cancel()
		var batches [][]message.Draft
		var log bytes.Buffer
		Run(ctx, publisherFunc(func(drafts []message.Draft) error {
			if batches = append(batches, drafts); len(batches) <= 3 {
				return errors.New("disk full")
			}
			return nil
		}), nil, slog.New(slog.NewTextHandler(&log, nil)))

		if len(batches) != 240 {
			t.Fatalf("%d batches in a minute, want 240", len(batches))
		}
		if !reflect.DeepEqual(batches[0], batches[3]) || reflect.DeepEqual(batches[3], batches[4]) {
			t.Error("the fleet should stand still until a batch is taken, and no longer")
		}
		if n := strings.Count(log.String(), "disk full"); n != 1 {
			t.Errorf("the failure was logged %d times, want once", n)
		}
		counts := map[string]int{}
		for _, d := range slices.Concat(batches...) {
			counts[path.Base(d.Subject)+" "+string(d.QoS)]++
		}
		if len(counts) != 2 || counts["position "+string(message.Standard)] != 240*12 || counts["event "+string(message.Guaranteed)] == 0 {
			t.Errorf("published %v", counts)
		}
	})
}
