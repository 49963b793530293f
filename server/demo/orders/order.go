package orders

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// An order is the data of one subject.
type order struct {
	Number   int      `json:"number"`
	Status   string   `json:"status"`
	Progress int      `json:"progress"` // in percent; it decides the status
	Total    float64  `json:"total"`
	Units    int      `json:"units"`
	Customer customer `json:"customer"`
	ShipTo   address  `json:"ship_to"`
	Items    []item   `json:"items"`
	Note     *string  `json:"note"`
}

type customer struct {
	Name  string `json:"name"`
	Tier  int    `json:"tier"`
	Email string `json:"email"`
}

type address struct {
	Street string `json:"street"`
	Town   string `json:"town"`
}

type item struct {
	Product  string  `json:"product"`
	Quantity int     `json:"quantity"`
	Price    float64 `json:"price"`
}

// The progress at which each status but "open" begins.
const (
	packing   = 25
	shipped   = 50
	delivered = 100
)

var (
	moods   = strings.Fields("Amber Bashful Brisk Cosmic Dapper Drowsy Electric Fearless Gentle Hasty Jolly Lucky Mellow Nimble Polite Quiet Rusty Sleepy Tidy Velvet Wobbly Zesty")
	animals = strings.Fields("Alpaca Badger Crab Dodo Ferret Gecko Heron Ibis Koala Lobster Marmot Narwhal Otter Puffin Quokka Raven Sloth Tapir Walrus Yak")
	trades  = strings.Fields("Bakery Books Cycles Diner Films Foundry Garage Gardens Labs Press Studio Theatre")
	streets = []string{"Clock Tower Lane", "Dry Dock Road", "Glassworks Row", "Lighthouse Way", "Old Mill Street", "Rope Walk", "Salt Marsh Drive", "Signal Hill"}
	towns   = []string{"East Nowhere", "Fablemouth", "Little Figment", "Makebelieve Bay", "Neverton", "Port Pretend", "Tall Tale", "Upper Hearsay"}
	notes   = []string{"Leave it with the lighthouse keeper", "Mind the geese", "Ring twice", "It is a surprise", "Not before high tide"}

	products = []item{
		{Product: "Bottled fog", Price: 4.5}, {Product: "Spare horizon", Price: 189}, {Product: "Left-handed anchor", Price: 74.9},
		{Product: "Tartan paint", Price: 12.95}, {Product: "Silent foghorn", Price: 58}, {Product: "Dried water", Price: 2.4},
		{Product: "Folding lighthouse", Price: 420}, {Product: "Sky hook", Price: 23.75}, {Product: "Long weight", Price: 31.2},
		{Product: "Pocket tide", Price: 8.99}, {Product: "Square bubble", Price: 1.15}, {Product: "Moonbeam, 2 m", Price: 96.5},
	}
)

func pick[T any](random *rand.Rand, from []T) T {
	return from[random.IntN(len(from))]
}

func newOrder(number, progress int, random *rand.Rand) order {
	mood, animal, trade := pick(random, moods), pick(random, animals), pick(random, trades)
	o := order{
		Number:   number,
		Progress: progress,
		Customer: customer{
			Name:  mood + " " + animal + " " + trade,
			Tier:  []int{1, 2, 2, 3, 3, 3}[(len(mood)+len(animal)+len(trade))%6], // the same for each order of a customer
			Email: strings.ToLower(trade + "@" + mood + "-" + animal + ".example"),
		},
		ShipTo: address{Street: fmt.Sprint(1+random.IntN(120), " ", pick(random, streets)), Town: pick(random, towns)},
		Items:  make([]item, 1+random.IntN(4)),
	}
	first := random.IntN(len(products))
	for i := range o.Items {
		o.Items[i] = products[(first+5*i)%len(products)]
		o.Items[i].Quantity = 1 + random.IntN(1+random.IntN(12))
	}
	if random.IntN(4) == 0 {
		o.Note = new(pick(random, notes))
	}
	o.derive()
	return o
}

// advance takes the order a little further. While it is open, its customer also changes a quantity.
func (o *order) advance(random *rand.Rand) {
	if o.Progress < packing {
		it := &o.Items[random.IntN(len(o.Items))]
		it.Quantity = max(1, it.Quantity+pick(random, []int{-1, 1, 2}))
	}
	o.Progress = min(delivered, o.Progress+1+random.IntN(12))
	o.derive()
}

// derive sets the fields that follow from the others.
func (o *order) derive() {
	cents := 0
	o.Units = 0
	for _, it := range o.Items {
		cents += it.Quantity * int(it.Price*100+0.5)
		o.Units += it.Quantity
	}
	o.Total = float64(cents) / 100
	switch {
	case o.Progress < packing:
		o.Status = "open"
	case o.Progress < shipped:
		o.Status = "packing"
	case o.Progress < delivered:
		o.Status = "shipped"
	default:
		o.Status = "delivered"
	}
}
