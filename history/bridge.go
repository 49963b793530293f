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

// SetReading stores the state of a bridge's source, without its marks.
func (b *recordBatch) SetReading(bridge string, r *entry.Reading) {
	b.set(bridgeKey(bridge, ""), r.AppendTo(b.scratch[:0]))
}

// SetMark stores how far a bridge has read a partition, whose name is not empty.
func (b *recordBatch) SetMark(bridge, partition string, m entry.Mark) {
	b.durable = true
	b.set(bridgeKey(bridge, partition), m.AppendTo(b.scratch[:0]))
}

// Readings returns the state of every source that has ever been read, by bridge.
func (s recordReader) Readings() (map[string]*entry.Reading, error) {
	readings := map[string]*entry.Reading{}
	return readings, s.table(tableBridges, func(key []byte, r *record.Reader) {
		bridge, partition, _ := strings.Cut(string(key), "\x00")
		switch {
		case partition == "":
			readings[bridge] = entry.ReadReading(r)
		case readings[bridge] == nil:
			r.Damaged = true
		default:
			readings[bridge].Marks[partition] = entry.ReadMark(r)
		}
	})
}
