package orders

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/tidegate/tidegate/internal/message"
)

const (
	// firstNumber gives numbers of equal length, so that subjects sort as their numbers do.
	firstNumber = 1_000_001

	fillBatch      = 1000
	changesPerStep = 10
	stepsPerOrder  = 20
)

// A book holds the orders, and decides what happens to them.
type book struct {
	random  *rand.Rand
	orders  []order // oldest first
	backlog []order // those of them that fill has made, and no step has published
	steps   int
}

func subjectOf(number int) string {
	return prefix + strconv.Itoa(number)
}

// adopt takes an order that an earlier run has left. They must come in the order of their subjects.
func (b *book) adopt(name string, data []byte) {
	var o order
	if json.Unmarshal(data, &o) == nil && name == subjectOf(o.Number) && o.Number >= b.nextNumber() && len(o.Items) > 0 {
		b.orders = append(b.orders, o)
	}
}

func (b *book) nextNumber() int {
	if len(b.orders) == 0 {
		return firstNumber
	}
	return b.orders[len(b.orders)-1].Number + 1
}

// fill makes orders at every stage until there are size of them.
func (b *book) fill(size int) {
	had := len(b.orders)
	for len(b.orders) < size {
		b.add(min(delivered, b.random.IntN(delivered*5/4)))
	}
	b.backlog = b.orders[had:]
}

// step returns the next batch to publish. The backlog comes first, newest first, so that the top of a table
// is there at once. After that orders change, and one goes for each that comes.
func (b *book) step() (drafts []message.Draft) {
	if len(b.backlog) > 0 {
		rest := max(0, len(b.backlog)-fillBatch)
		for i := rest; i < len(b.backlog); i++ {
			drafts = append(drafts, draftOf(&b.backlog[i]))
		}
		b.backlog = b.backlog[:rest]
		if rest == 0 {
			b.backlog = nil // or it would keep an old array of the orders alive
		}
		return drafts
	}
	for range changesPerStep {
		if o := b.pickUndelivered(); o != nil {
			o.advance(b.random)
			drafts = append(drafts, draftOf(o))
		}
	}
	if b.steps++; b.steps%stepsPerOrder == 0 {
		drafts = append(drafts, b.remove(), draftOf(b.add(0)))
	}
	return drafts
}

func (b *book) add(progress int) *order {
	b.orders = append(b.orders, newOrder(b.nextNumber(), progress, b.random))
	return &b.orders[len(b.orders)-1]
}

// remove drops an open order, as if it were cancelled, or else the oldest. The newest stays, so that no number is used twice.
func (b *book) remove() message.Draft {
	i := b.pickRecent()
	if b.orders[i].Progress >= packing || i == len(b.orders)-1 {
		i = 0
	}
	name := subjectOf(b.orders[i].Number)
	b.orders = slices.Delete(b.orders, i, i+1)
	return message.Draft{Subject: name, Deleted: true}
}

// pickRecent returns the index of any order, but a new one's far more often: about a tenth of the picks go to the newest 50 of 100,000.
func (b *book) pickRecent() int {
	const busiest = 50
	n := len(b.orders)
	age := busiest * (math.Pow(float64(n+busiest)/busiest, b.random.Float64()) - 1)
	return max(0, n-1-int(age))
}

// pickUndelivered returns nil if a few tries find none.
func (b *book) pickUndelivered() *order {
	for range 3 {
		if o := &b.orders[b.pickRecent()]; o.Progress < delivered {
			return o
		}
	}
	return nil
}

// draftOf makes a standard message, which leaves no history.
func draftOf(o *order) message.Draft {
	data, _ := json.Marshal(o) // it fails only for a total that is not finite
	return message.Draft{Subject: subjectOf(o.Number), QoS: message.Standard, Data: data}
}
