package session

import (
	"strings"
	"testing"
)

// play gives turns of the given size to channels that always want another, and returns their lanes.
func play(t *turns, count, bytes int) string {
	var order strings.Builder
	for range count {
		ch := t.take()
		order.WriteByte("HNL"[ch.lane])
		t.add(ch)
		t.charge(ch, bytes)
	}
	return order.String()
}

func TestEachLaneYieldsOneTurnAfterItsLead(t *testing.T) {
	var all turns
	for lane := range uint8(laneCount) {
		all.add(&channel{lane: lane})
	}
	if got, want := play(&all, 18, leadBytes/2), "HHNHHNHHLHHNHHNHHL"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestUrgentChannelGoesFirstHoweverLongTheOthersHaveWaited(t *testing.T) {
	var all turns
	urgent := &channel{lane: highLane}
	all.add(urgent)
	play(&all, 100, leadBytes) // alone, it builds up no debt
	all.remove(urgent)
	all.add(&channel{lane: normalLane})
	all.add(&channel{lane: lowLane})
	for range 10 {
		play(&all, 1, leadBytes)
		if all.add(urgent); all.take() != urgent {
			t.Fatal("the urgent channel had to wait")
		}
		all.charge(urgent, 100)
	}
}

func TestChannelsOfALaneTakeTurnsAndCanLeaveAtAnyPlace(t *testing.T) {
	for leaving := range 3 {
		var all turns
		channels := []*channel{{}, {}, {}}
		for _, ch := range append(channels, channels...) {
			all.add(ch)
		}
		all.remove(channels[leaving])
		for i, ch := range channels {
			if i != leaving && all.take() != ch {
				t.Errorf("without channel %d, channel %d missed its turn", leaving, i)
			}
		}
		if !all.empty() {
			t.Errorf("without channel %d, one is left", leaving)
		}
	}
}
