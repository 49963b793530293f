package entry

import (
	"maps"
	"slices"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// Presence renews a node's lease, and reports the changes in what its connections hold under it.
// It also takes away some of what is held under the leases that have run out. Applying it twice does no harm.
// Its outcome's Changed is how many of Ended, from the first on, have no value left.
type Presence struct {
	Node        uint64 // names the lease; random, and new after the node has been forgotten
	First       bool   // the node has not reported before
	Time, Until int64
	Alone       bool           // there is no other node, so any other is dead
	Connections map[string]int // by user

	// These need the shared level.
	Last     bool                       // the node gives the lease up
	Lenient  bool                       // it ends no lease for running out, since the journal may have kept that from being renewed
	Watchers map[subject.Subject]uint64 // subscriptions, by the subject that shows their number
	Ended    []uint64                   // connections that have owned values; see [message.Owner]
}

// Size implements [Entry].
func (p Presence) Size() int64 {
	size := smallSize + 10*int64(len(p.Ended))
	for user := range p.Connections {
		size += int64(len(user)) + 20
	}
	for name := range p.Watchers {
		size += int64(len(name)) + 20
	}
	return size
}

func (p Presence) needsShared() bool {
	return p.Last || p.Lenient || len(p.Watchers) > 0 || len(p.Ended) > 0
}

// appendPresence begins with the kind, which is the first level's if that will do.
func appendPresence(dst []byte, p Presence) []byte {
	if !p.needsShared() {
		return appendUsers(record.AppendUints(dst, kindPresence), p)
	}
	dst = appendUsers(record.AppendUints(dst, kindSharedPresence), p)
	dst = record.AppendUints(dst, record.Flags(p.Last, p.Lenient), uint64(len(p.Ended)))
	return appendSeqs(record.AppendUints(dst, p.Ended...), p.Watchers)
}

func appendUsers(dst []byte, p Presence) []byte {
	dst = record.AppendUints(dst, p.Node, uint64(p.Time), uint64(p.Until), record.Flags(p.First, p.Alone), uint64(len(p.Connections)))
	for _, user := range slices.Sorted(maps.Keys(p.Connections)) {
		dst = record.AppendUints(record.AppendField(dst, user), uint64(p.Connections[user]))
	}
	return dst
}

func readPresence(r *record.Reader) Presence {
	p := Presence{Node: r.Uint(), Time: r.Int(), Until: r.Int(), Connections: map[string]int{}}
	r.Flags(&p.First, &p.Alone)
	for range r.Count() {
		user := string(r.Field())
		p.Connections[user] = int(r.Int())
	}
	return p
}

func readSharedPresence(r *record.Reader) Presence {
	p := readPresence(r)
	r.Flags(&p.Last, &p.Lenient)
	p.Ended, p.Watchers = record.List(r, r.Uint), readSeqs[subject.Subject](r)
	return p
}

func appendOwner(dst []byte, o *message.Owner) []byte {
	return record.AppendUints(dst, o.Node, o.Connection, uint64(o.Since), uint64(o.MaxValues))
}

func readOwner(r *record.Reader) *message.Owner {
	return &message.Owner{Node: r.Uint(), Connection: r.Uint(), Since: r.Int(), MaxValues: int(r.Int())}
}
