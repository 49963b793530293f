package server

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/message"
)

func TestHigherLaneOvertakesWithoutStarvingALowerOne(t *testing.T) {
	const each = 2000 // KiB; the socket takes a tenth of that
	for name, open := range map[string]obj{
		"by its option":   {"op": "subscribe", "subject": "/plain/a", "priority": "high", "snapshot": "none"},
		"by a rule":       {"op": "subscribe", "subject": "/urgent/*", "snapshot": "none"},
		"for a consumer":  {"op": "consume", "consumer": "c"},
		"above a low one": {"op": "subscribe", "subject": "/plain/a", "snapshot": "none"},
	} {
		t.Run(name, func(t *testing.T) {
			n := startNode(t, withRules(config.Rule{Match: "/urgent/**", Priority: message.High}))
			n.Define("c", "/plain/a", obj{"priority": "high", "max_in_flight": each})
			s := n.Dial()
			s.Subscribe("/telemetry", obj{"priority": map[bool]string{true: "low", false: "normal"}[name == "above a low one"]})
			open["id"] = 2
			s.Send(open)
			if s.Expect("subscribed"); open["op"] == "subscribe" {
				s.Expect("synced")
			}
			for _, subject := range []string{"/telemetry", "/plain/a", "/urgent/a"} {
				n.Batch(slices.Repeat([]obj{{"subject": subject, "data": strings.Repeat("x", 900)}}, each)...)
			}

			var got [3]int
			var lowAtFirstHigh int
			for got[2] < each/2 {
				if got[s.Next().ID]++; got[2] == 0 {
					lowAtFirstHigh = got[1]
				}
			}
			// Four parts to one, where equals would get one to one.
			if beside := got[1] - lowAtFirstHigh; beside < got[2]/8 || beside > got[2]/2 {
				t.Errorf("the lower lane got %d messages beside %d of the higher", beside, got[2])
			}
		})
	}
}
