package cluster

import (
	"errors"
	"fmt"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/record"
)

// The first byte of every stream message is the version of its envelope.
const (
	plainEnvelope    = 1
	claimingEnvelope = 2 // from the shared feature level on
)

// An envelope is one stream message: the entries that were waiting on one node. Its sender
// repeats it until NATS confirms it, so the stream may hold it more than once, however late.
type envelope struct {
	sender  uint64 // new each time that a node joins
	counter uint64 // rises by one with each envelope of the sender
	base    uint64 // a seq that the stream had reached before the first copy was sent
	claim   claim  // zero in a plain envelope
	entries []entry.Entry
}

func (e *envelope) encode() []byte {
	size := int64(64 + len(e.claim.address))
	for _, each := range e.entries {
		size += each.Size()
	}
	data := record.AppendUints(make([]byte, 0, size), plainEnvelope, e.sender, e.counter, e.base)
	if e.claim != (claim{}) {
		data[0] = claimingEnvelope
		data = record.AppendUints(record.AppendField(data, e.claim.address), e.claim.seq, e.claim.digest)
	}
	for _, each := range e.entries {
		data = entry.Append(data, each)
	}
	return data
}

func decodeEnvelope(data []byte) (envelope, error) {
	r := record.Reader{Rest: data}
	version := r.Uint()
	if version != plainEnvelope && version != claimingEnvelope {
		return envelope{}, fmt.Errorf("it has the unknown version %d", version)
	}
	e := envelope{sender: r.Uint(), counter: r.Uint(), base: r.Uint()}
	if version == claimingEnvelope {
		e.claim = claim{address: string(r.Field()), seq: r.Uint(), digest: r.Uint()}
	}
	for r.More() {
		next, err := entry.Read(&r)
		if err != nil {
			return e, err
		}
		e.entries = append(e.entries, next)
	}
	if r.Damaged {
		return e, errors.New("it is cut short")
	}
	return e, nil
}
