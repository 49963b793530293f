package consumer

import (
	"iter"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/gateway/report"
	"github.com/tidegate/tidegate/gateway/supersede"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// An Engine applies what concerns consumers. It is a [Table], except in a cluster that is still at the first feature level.
type Engine interface {
	// Begin begins the changes of a batch, and End ends them.
	Begin(*history.Batch)
	End() Changes

	// Apply applies an entry other than an [entry.Settle]. Only a local claim needs its deliveries among the changes.
	Apply(e entry.Entry, local bool) entry.Outcome
	// Settle applies a verdict. If that is the first ack of its message, it asks allow first, unless that is nil.
	Settle(e entry.Settle, allow func() error) entry.Outcome
	// CheckRoom returns an error if some consumer has no room for the items that are not exempt.
	CheckRoom(items []entry.Item, exempt func(*entry.Item) bool) error
	// Offer passes on a guaranteed message that has just been published, and the patterns that it supersedes.
	Offer(m *message.Message, supersedes subject.Set)
	// GatherOffers is on while one publish is offered, whose messages are then stored together.
	GatherOffers(on bool)

	// All returns the consumers by id, in no order.
	All() iter.Seq2[uint64, View]
	// Find returns the consumer with the given id, or nil.
	Find(id uint64) View
	Summary() Summary
	// Marks returns what has been superseded.
	Marks() *supersede.Marks
	// Recipients returns the consumers that have or had a message in their backlog, or have it in flight. One may
	// come more than once. The turn is that of the message's [report.Header]. Audience says about how many there are.
	Recipients(records history.Records, m *message.Message, turn uint64) []Recipient
	Audience(*message.Message) int
}

// A View is a consumer as others may see it. It is the engine's own, so it may be used only between batches.
type View interface {
	// Definition returns its settings, which are never changed in place.
	Definition() *consume.Settings
	Counts() consume.Counts
	// Refusals returns for how many publishes it has had no room, since it was loaded.
	Refusals() uint64

	// Due returns when it needs a claim even if no worker wants more, or zero.
	Due() int64
	// Serves reports whether a claim by a worker that has room could get anywhere.
	Serves(worker uint64) bool
	// Urgent reports whether the next message is of the highest priority.
	Urgent() bool
	// Replaced reports whether it belongs to another worker.
	Replaced(worker uint64) bool
	// Held returns how many messages a worker has in flight.
	Held(worker uint64) int
	// Current reports whether a receipt is that of a delivery still in flight.
	Current(consume.Receipt) bool
	// Queues appends the ids of the queues whose changes concern it.
	Queues(ids []uint64) []uint64

	// Status returns what an admin is told, unless a claim without workers must bring that up to date first.
	Status(records history.Records, now int64) (status consume.Consumer, stale bool)
	// Pending returns a page of the messages that it has not settled.
	Pending(records history.Records, page Page, limit int) ([]Pending, Page, error)
	// Letters visits its dead letters past a seq, until visit returns false. It reads
	// only the store, so it may be called at any time.
	Letters(store *history.Store, after uint64, visit func(*Letter, *message.Message) bool) error
}

// Changes are what a batch has done to the consumers.
type Changes struct {
	Consumers  map[uint64]View // those that changed, by id, and nil for one that has gone
	Queues     []queue.Change
	Deliveries []Delivery // to this node's workers
	Losses     []Loss
	Reported   []uint64          // the seqs of the messages whose report has a new row
	Superseded bool              // a message has superseded others
	Erased     bool              // a message in flight has been erased
	Dropped    map[string]uint64 // by the consumer's name
}

// Show adds a consumer.
func (c *Changes) Show(id uint64, v View) {
	if c.Consumers == nil {
		c.Consumers = map[uint64]View{}
	}
	c.Consumers[id] = v
}

// Drop counts messages that a consumer has dropped.
func (c *Changes) Drop(name string, n uint64) {
	if c.Dropped == nil {
		c.Dropped = map[string]uint64{}
	}
	c.Dropped[name] += n
}

// A Delivery is a message that has been dealt to a worker.
type Delivery struct {
	Worker  uint64
	Attempt uint64
	Receipt consume.Receipt
	Message *message.Message // which deliveries may share
}

// A Loss tells a worker of messages that its consumer has dropped.
type Loss struct {
	Worker uint64
	Count  uint64 // since a worker was last told
	Total  uint64
}

// A Summary is what the node's background work needs to know of all consumers together.
type Summary struct {
	Due          int64 // when an [entry.Tidy] is next needed, or zero
	DelayedBytes int64
	Superseded   int // patterns that have a mark
	Reports      report.Log
	RecordBytes  int64 // about what their records take in the store
}

// The errors of both engines.
var (
	ErrGone           = fault.Errorf(fault.NotFound, "the consumer has been deleted; define it again with PUT /v1/consumers/{name}")
	ErrStrangeReceipt = fault.Errorf(fault.NotFound,
		"this store did not issue the receipt, and may have been restored since; drop it, and wait for the message to come again")
)

// NoSuchConsumer returns the error for a name that no consumer has.
func NoSuchConsumer(name string) error {
	return fault.Errorf(fault.NotFound, "no consumer is named %.80q; check the name with `tidegate consumer list`, or define one first", name)
}
