package entry

import (
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// Erase condemns all that has been published to some subjects so far. The outcome has the number of the erasure.
type Erase struct {
	Time     int64
	Patterns subject.Set
}

// EraseStep does a bounded part of a round of erasures. If none is under way, it begins one for those through a number.
type EraseStep struct {
	Time         int64
	Effort       int // about how many records it reads
	Through      uint64
	Position     uint64 // in a cluster's stream, past the entries that asked for those erasures
	RequestSteps uint64 // how many steps the proposer's open requests fill
}

// Rewritten says that a node's files hold nothing of the erasures through a number.
type Rewritten struct {
	Node    string // empty on a single node
	Through uint64
}

// Size implements [Entry].
func (e Erase) Size() int64 { return smallSize + int64(len(record.AppendPatterns(nil, e.Patterns))) }

// Size implements [Entry]. A step weighs more than its bytes, so that a group has few of them.
func (EraseStep) Size() int64 { return 8 << 10 }

// Size implements [Entry].
func (r Rewritten) Size() int64 { return smallSize + int64(len(r.Node)) }
