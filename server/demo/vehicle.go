package demo

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
)

// Units are metres, seconds and percent of the battery.
const (
	minCruise    = 10.0
	maxCruise    = 14.0
	cornerSpeed  = 5.0
	acceleration = 3.0 // and braking

	lowBattery    = 25.0
	fullBattery   = 95.0
	drainPerMetre = 0.01
	chargePerSec  = 4.0

	longestHalt = 30.0 // so that one visitor does not end the demo for the next
)

type activity int

const (
	driving activity = iota
	delivering
	charging
	leaving
)

type vehicle struct {
	id    string
	route route

	leg      int     // index in route of the crossing last reached
	progress float64 // distance past that crossing
	speed    float64
	cruise   float64
	battery  float64

	activity activity
	wait     float64 // time left of delivering or leaving
	halt     float64 // time left of a stop that was commanded
}

type position struct {
	X        float64 `json:"x"`
	Y        float64 `json:"y"`
	Heading  int     `json:"heading"`
	SpeedKMH float64 `json:"speed_kmh"`
	Battery  float64 `json:"battery"`
}

type event struct {
	Kind string `json:"event"`
	Stop string `json:"stop"`
	Text string `json:"text"`
}

// advance moves v on by dt, and returns what happened, if anything did.
func (v *vehicle) advance(dt float64, random *rand.Rand) *event {
	if v.halt > 0 {
		v.halt -= dt
		return nil
	}
	v.wait -= dt
	switch {
	case v.activity == driving:
		v.drive(dt)
		if _, isStop := stops[v.route.at(v.leg)]; isStop && v.speed == 0 {
			v.activity, v.wait = delivering, between(random, 2, 5)
			return v.event("arrived", "Arrived")
		}
	case v.activity == charging:
		if v.battery += chargePerSec * dt; v.battery >= fullBattery {
			v.activity = leaving
			return v.event("charged", fmt.Sprintf("Charged to %.0f%%", v.battery))
		}
	case v.wait > 0:
	case v.activity == delivering:
		v.activity, v.wait = leaving, between(random, 1, 3)
		return v.event("delivered", "Delivered "+loads[random.IntN(len(loads))])
	case v.battery < lowBattery:
		v.activity = charging
		return v.event("charging", fmt.Sprintf("Charging from %.0f%%", v.battery))
	default:
		v.activity, v.cruise = driving, between(random, minCruise, maxCruise)
		return v.event("departed", "Left for "+v.route.nextStop(v.leg))
	}
	return nil
}

// obey carries out a command, and replies with where v is.
func (v *vehicle) obey(command string) (reply []byte, err error) {
	switch command {
	case "stop":
		v.halt, v.speed = longestHalt, 0
	case "drive":
		v.halt = 0
	default:
		return nil, errors.New("a van knows only stop and drive")
	}
	at := v.position()
	return json.Marshal(struct {
		X float64 `json:"x"`
		Y float64 `json:"y"`
	}{at.X, at.Y})
}

var loads = []string{"a parcel", "two parcels", "five parcels", "groceries", "flowers", "spare parts", "the post"}

// drive goes as fast as still lets v take the next corner or halt at the next stop.
func (v *vehicle) drive(dt float64) {
	_, halt := stops[v.route.at(v.leg+1)]
	exit := v.cruise
	if halt {
		exit = 0
	} else if v.route.heading(v.leg) != v.route.heading(v.leg+1) {
		exit = cornerSpeed
	}
	brakable := math.Sqrt(exit*exit + 2*acceleration*(block-v.progress))
	v.speed = min(v.speed+acceleration*dt, v.cruise, brakable)
	v.progress += v.speed * dt
	v.battery -= v.speed * dt * drainPerMetre

	if v.progress >= block {
		v.leg, v.progress = (v.leg+1)%len(v.route), v.progress-block
		if halt {
			v.progress, v.speed = 0, 0
		}
	}
}

func (v *vehicle) position() position {
	from, to := v.route.at(v.leg), v.route.at(v.leg+1)
	along := func(a, b int) float64 { return float64(a*block) + float64(b-a)*v.progress }
	return position{
		X:        tenths(along(from.x, to.x)),
		Y:        tenths(along(from.y, to.y)),
		Heading:  v.route.heading(v.leg),
		SpeedKMH: tenths(v.speed * 3.6),
		Battery:  tenths(v.battery),
	}
}

func (v *vehicle) event(kind, text string) *event {
	return &event{Kind: kind, Stop: stops[v.route.at(v.leg)], Text: text}
}

func tenths(x float64) float64 {
	return math.Round(x*10) / 10
}
