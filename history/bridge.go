package history

import (
	"strings"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/record"
)

// bridgeKey with no partition is that of the bridge itself, and sorts before its marks.
func bridgeKey(bridge, partition string) []byte {
	return []byte(string(tableBridges) + bridge + "\x00" + partition)
}

// SetSourceState stores the state of a bridge's source, without its marks.
func (b *recordBatch) SetSourceState(bridge string, r *entry.SourceState) {
	b.set(bridgeKey(bridge, ""), r.AppendTo(b.scratch[:0]))
}

// SetMark stores how far a bridge has read a partition, whose name is not empty.
func (b *recordBatch) SetMark(bridge, partition string, m entry.Mark) {
	b.durable = true
	b.set(bridgeKey(bridge, partition), m.AppendTo(b.scratch[:0]))
}

// SourceStates returns the state of every source that has ever been read, by bridge.
func (s recordReader) SourceStates() (map[string]*entry.SourceState, error) {
	states := map[string]*entry.SourceState{}
	return states, s.table(tableBridges, func(key []byte, r *record.Reader) {
		bridge, partition, _ := strings.Cut(string(key), "\x00")
		switch {
		case partition == "":
			states[bridge] = entry.ReadSourceState(r)
		case states[bridge] == nil:
			r.Damaged = true
		default:
			states[bridge].Marks[partition] = entry.ReadMark(r)
		}
	})
}
