package mqttsession

import (
	"iter"
	"strings"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Room is the most that a will can add to the subjects. Apply cannot refuse a will,
// so each node counts that as used for as long as the will is pending.
type Room struct {
	Subject   subject.Subject // empty if the will leaves nothing behind
	Bytes     int64           // the sizes of its snapshots' messages
	Snapshots uint8           // its latest value, and its retained message
	InHistory bool
}

// RoomOf returns the room of a will, in memory of its own.
func RoomOf(will *entry.Publish) (r Room) {
	if len(will.Items) == 0 {
		return r
	}
	m := &will.Items[0].Message
	r.InHistory = will.Items[0].Guaranteed
	if m.Retained && !m.Deleted {
		r.Snapshots++
		r.Bytes += m.Size()
	}
	if m.SetsRetained() {
		r.Snapshots++
		r.Bytes += new(m.RetainedCopy()).Size()
	}
	if r.InHistory || r.Snapshots > 0 {
		r.Subject = subject.Subject(strings.Clone(string(m.Subject)))
	}
	return r
}

// A RoomChange is a will that has become pending, with By at 1, or has ceased to be, with -1.
type RoomChange struct {
	Room
	By int
}

// TakeRoomChanges returns, in order, those since the last call. The first call gives the wills that were loaded.
func (t *Table) TakeRoomChanges() (changes []RoomChange) {
	changes, t.roomChanges = t.roomChanges, nil
	return changes
}

// WillSubjects yields the subject of each pending will that has a room.
func (t *Table) WillSubjects() iter.Seq[subject.Subject] {
	return func(yield func(subject.Subject) bool) {
		for _, s := range t.byID {
			if s.will != nil && s.will.room.Subject != "" && !yield(s.will.room.Subject) {
				return
			}
		}
	}
}
