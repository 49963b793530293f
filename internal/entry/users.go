package entry

import (
	"maps"
	"slices"

	"github.com/tidegate/tidegate/internal/record"
)

// Revoke stores a revocation. It also forgets some that had expired by its time, which is enough to bound their number.
type Revoke struct {
	TokenID   string
	User      string
	Time      int64
	ExpiresAt int64
}

// Presence is a node's report of the users whose connections to it have changed. It also
// forgets some users of nodes that have not reported in time.
type Presence struct {
	Node        uint64 // random, and new after the node has been forgotten
	First       bool   // the node has not reported before
	Time, Until int64
	Alone       bool           // there is no other node, so any other is dead
	Connections map[string]int // by user
}

// Size implements [Entry].
func (r Revoke) Size() int64 { return smallSize + int64(len(r.TokenID)+len(r.User)) }

// Size implements [Entry].
func (p Presence) Size() int64 {
	size := int64(smallSize)
	for user := range p.Connections {
		size += int64(len(user)) + 20
	}
	return size
}

// AppendTo appends the stored form.
func (r Revoke) AppendTo(dst []byte) []byte {
	return record.AppendUints(record.AppendField(record.AppendField(dst, r.TokenID), r.User), uint64(r.Time), uint64(r.ExpiresAt))
}

// ReadRevoke undoes [Revoke.AppendTo].
func ReadRevoke(r *record.Reader) Revoke {
	return Revoke{TokenID: string(r.Field()), User: string(r.Field()), Time: r.Int(), ExpiresAt: r.Int()}
}

func appendPresence(dst []byte, p Presence) []byte {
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
