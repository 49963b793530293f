package fanout

import (
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

// A framer adds the frames of one subscription to a buffer. Only the drainer uses it.
type framer struct {
	id          int64
	told        uint64 // seq of the last cursor sent
	noSnapshots bool
	conflated   bool
	patched     bool // its updates may be patches
	lossy       bool // see [Hub.SubscribeLossy]
}

// emit adds a message frame. No reader can resume from a snapshot or a conflated update, so these have no cursor.
func (f *framer) emit(out *push.Buffer, t push.Type, m *push.Encoded) {
	bare := t == push.Snapshot || f.conflated && t == push.Update
	out.Message(push.Header{ID: f.id, Type: t}, m, !bare)
}

func (f *framer) notify(out *push.Buffer, n push.Notice) {
	n.ID = f.id
	if f.conflated {
		n.Cursor = message.Cursor{}
	}
	f.told = n.Cursor.Seq
	out.Notice(n)
}

// retract stands in for a snapshot that expired or was erased before it could be sent, so that the
// reader does not keep the value before it.
func (f *framer) retract(name subject.Subject, time int64, out *push.Buffer) {
	if !f.noSnapshots {
		f.emit(out, push.Snapshot, new(deletionOf(name, time)))
	}
}

func deletionOf(name subject.Subject, time int64) push.Encoded {
	return push.Encode(&message.Message{Subject: name, Time: time, Retained: true, Deleted: true}, message.Cursor{})
}
