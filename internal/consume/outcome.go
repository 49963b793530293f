package consume

// An Outcome is what has become of a message at one consumer. It is stored as it is sent.
type Outcome string

// The outcomes.
const (
	Pending   Outcome = "pending" // none yet, whether or not a worker has it
	Acked     Outcome = "acked"
	Cancelled Outcome = "cancelled" // a later message superseded it
	Dead      Outcome = "dead"
	Dropped   Outcome = "dropped"
)
