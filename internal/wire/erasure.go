package wire

import (
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
)

// An ErasureState is how far an erasure has come.
type ErasureState string

// The states, in their order.
const (
	ErasureRemoving  ErasureState = "removing"  // some of it may still be served
	ErasureRewriting ErasureState = "rewriting" // some node still has it in its files
	ErasureExpiring  ErasureState = "expiring"  // only the cluster's stream still has it
	ErasureDone      ErasureState = "done"
)

// An Erasure answers the admin routes for erasing.
type Erasure struct {
	ID        string       `json:"id"`
	State     ErasureState `json:"state"`
	Time      int64        `json:"time"`
	Messages  uint64       `json:"messages"` // taken out of history
	Snapshots uint64       `json:"snapshots"`

	// These are absent on a single node.
	Nodes    []ErasureNode `json:"nodes,omitzero"`
	InStream *bool         `json:"in_stream,omitzero"`
}

// An ErasureNode is a member of the cluster, whether or not it runs.
type ErasureNode struct {
	Address   string `json:"address"`
	Rewritten bool   `json:"rewritten"`
}

// ParseErase reads a request to erase.
func ParseErase(text []byte) (patterns subject.Set, err error) {
	const example = `{"subjects":["/users/alice/**"]}`
	err = setters[subject.Set]{"subjects": addPatterns}.applyObject(&patterns, text, example)
	if err == nil && len(patterns) == 0 {
		err = fault.Errorf(fault.BadRequest, `the erasure names nothing; give "subjects", as in %s`, example)
	}
	return patterns, err
}
