package demo

import (
	"cmp"
	"slices"
)

// block is the distance between streets. The city is 1000 by 600, a unit is a
// metre, and y grows southwards, as on a screen.
const block = 100

// A crossing is where two streets meet, counted in blocks from the north-west corner.
type crossing struct{ x, y int }

// stops names the crossings at which every passing vehicle halts.
var stops = map[crossing]string{
	{2, 0}: "North Gate", {5, 0}: "Observatory", {8, 0}: "Signal Hill",
	{1, 1}: "Linden School", {4, 1}: "Glassworks", {7, 1}: "Clinic", {10, 1}: "Airfield Road",
	{0, 2}: "West Orchard", {3, 2}: "Library", {6, 2}: "Clock Tower", {9, 2}: "Stadium",
	{2, 3}: "Old Mill", {5, 3}: "Market Square", {8, 3}: "Foundry",
	{1, 4}: "Rope Walk", {4, 4}: "Theatre", {7, 4}: "Central Depot", {10, 4}: "East Lock",
	{0, 5}: "Salt Marsh", {3, 5}: "Fish Hall", {6, 5}: "Custom House", {9, 5}: "Dry Dock",
	{2, 6}: "Lighthouse", {5, 6}: "Ferry Pier", {8, 6}: "South Quay",
}

// loops are the corners of the routes. Two vehicles drive each, in opposite directions.
var loops = [...][]crossing{
	{{0, 0}, {4, 0}, {4, 2}, {2, 2}, {2, 4}, {0, 4}},
	{{3, 1}, {7, 1}, {7, 4}, {3, 4}},
	{{6, 0}, {10, 0}, {10, 4}, {8, 4}, {8, 2}, {6, 2}},
	{{0, 3}, {5, 3}, {5, 6}, {0, 6}},
	{{4, 3}, {9, 3}, {9, 6}, {6, 6}, {6, 5}, {4, 5}},
	{{1, 1}, {5, 1}, {5, 0}, {9, 0}, {9, 5}, {1, 5}},
}

// A route is every crossing of a loop in driving order. It is shared and never changed.
type route []crossing

func newRoute(corners []crossing, reversed bool) route {
	var r route
	for i, at := range corners {
		for to := corners[(i+1)%len(corners)]; at != to; {
			r = append(r, at)
			at.x += cmp.Compare(to.x, at.x)
			at.y += cmp.Compare(to.y, at.y)
		}
	}
	if reversed {
		slices.Reverse(r)
	}
	return r
}

func (r route) at(i int) crossing {
	return r[i%len(r)]
}

// heading returns the compass direction, in degrees, of the block that starts at crossing i.
func (r route) heading(i int) int {
	switch from, to := r.at(i), r.at(i+1); {
	case to.x > from.x:
		return 90
	case to.y > from.y:
		return 180
	case to.x < from.x:
		return 270
	default:
		return 0
	}
}

// nextStop names the first stop after crossing i.
func (r route) nextStop(i int) string {
	for {
		i++
		if name, ok := stops[r.at(i)]; ok {
			return name
		}
	}
}
