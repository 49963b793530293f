package cluster

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/record"
)

// A streamPosition is how far a store has followed a stream. It is a function of the stream alone,
// so all nodes that stand at one seq have the same.
type streamPosition struct {
	created  int64  // when the stream was made, in nanoseconds
	seq      uint64 // of the last stream message applied
	checksum uint32 // of that message
	senders  []sender
}

type sender struct {
	id, counter uint64
	seq         uint64 // of its last envelope
}

// memory is for how many stream messages a sender is remembered. An envelope whose base lies
// further back is void, so no copy can outlive the memory of the first.
const memory = 100_000

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 {
	return crc32.Checksum(data, castagnoli)
}

// advance moves past the next stream message, and reports whether its entries take effect.
func (p *streamPosition) advance(e *envelope, sum uint32) (fresh bool) {
	p.seq++
	p.checksum = sum
	p.senders = slices.DeleteFunc(p.senders, func(s sender) bool { return s.seq+memory < p.seq })

	i := slices.IndexFunc(p.senders, func(s sender) bool { return s.id == e.sender })
	switch {
	case e.base+memory < p.seq, i >= 0 && e.counter <= p.senders[i].counter:
		return false
	case i < 0:
		p.senders = append(p.senders, sender{e.sender, e.counter, p.seq})
	default:
		p.senders[i] = sender{e.sender, e.counter, p.seq}
	}
	return true
}

func (p *streamPosition) encode() entry.Place {
	data := record.AppendUints(nil, uint64(p.created), p.seq, uint64(p.checksum))
	for _, s := range p.senders {
		data = record.AppendUints(data, s.id, s.counter, s.seq)
	}
	return data
}

func decodePosition(data []byte) (streamPosition, error) {
	r := record.Reader{Rest: data}
	p := streamPosition{created: r.Int(), seq: r.Uint(), checksum: uint32(r.Uint())}
	for r.More() {
		p.senders = append(p.senders, sender{r.Uint(), r.Uint(), r.Uint()})
	}
	if r.Damaged {
		return p, refuse("the store's place in the stream is damaged; move the data directory away to have the node take a checkpoint")
	}
	return p, nil
}

const resetAdvice = "run `tidegate cluster reset` on the node with the highest seq"

// continuedBy returns an error unless s is still the stream that p is a position in. errGap
// means that it is, but no longer has the next message.
func (p *streamPosition) continuedBy(s stream) error {
	switch {
	case s.Created.UnixNano() != p.created:
		return errors.New("the stream was deleted and re-created, or restored, so its seqs mean something else; " + resetAdvice)
	case s.State.LastSeq < p.seq:
		return fmt.Errorf("this node has applied %d stream messages and the stream ends at %d; if that lasts, NATS has lost data: %s", p.seq, s.State.LastSeq, resetAdvice)
	case s.State.FirstSeq > p.seq+1:
		return fmt.Errorf("%w: this node needs message %d and the stream starts at %d", errGap, p.seq+1, s.State.FirstSeq)
	}
	return nil
}

var errGap = errors.New("there is a gap in the stream")
