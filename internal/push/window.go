package push

import "github.com/tidegate/tidegate/internal/query"

// MaxWindowRows is the most that a window can hold.
const MaxWindowRows = 100_000

// NoLimit is the limit of a window that takes all the rows after its offset.
const NoLimit = -1

// A Window is the rows that a subscriber wants to see: a stretch of the snapshots that match, in an order.
type Window struct {
	Order         query.Order
	Offset, Limit int
	Have          []uint64 // the fingerprints of the rows that the subscriber holds, in its order
}

// A Result tells the subscriber of a window how to make its next list of rows.
type Result struct {
	Total int // of the snapshots that match
	Rows  []Run
}

// A Run is some consecutive rows of a result.
type Run struct {
	From  int // their index in the list before, or NewRows
	Count int
}

// NewRows marks a run that takes the next of the messages that were sent since the last result.
const NewRows = -1
