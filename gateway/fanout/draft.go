package fanout

import (
	"encoding/binary"
	"sync"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/record"
)

var drafts = sync.Pool{New: func() any { return new(push.Buffer) }}

// newDraft returns an empty buffer, whose frames will all fit out.
func newDraft(out *push.Buffer) *push.Buffer {
	draft := drafts.Get().(*push.Buffer)
	draft.Use(drafter{out.Encoder})
	draft.Bytes, draft.Limit, draft.Messages = draft.Bytes[:0], out.Room(), 0
	return draft
}

// A drafted is a frame in a draft, with what a filter needs to know of it.
type drafted struct {
	kind   draftedKind
	cursor []byte // if the frame has one
	data   []byte // empty for bytes, which have no fields
	frame  []byte
}

type draftedKind uint64

const (
	noticeKind draftedKind = iota
	deletionKind
	dataKind
)

// frameLengthBytes is fixed, so that a frame can be made in place before its length is known.
const frameLengthBytes = 4

// appendTo appends d, with the frame that appendFrame makes.
func (d drafted) appendTo(dst []byte, appendFrame func([]byte) []byte) []byte {
	dst = record.AppendField(record.AppendField(record.AppendUints(dst, uint64(d.kind)), d.cursor), d.data)
	start := len(dst) + frameLengthBytes
	dst = appendFrame(binary.LittleEndian.AppendUint32(dst, 0))
	binary.LittleEndian.PutUint32(dst[start-frameLengthBytes:], uint32(len(dst)-start))
	return dst
}

func readDrafted(r *record.Reader) drafted {
	d := drafted{kind: draftedKind(r.Uint()), cursor: r.Field(), data: r.Field()}
	d.frame = r.Bytes(uint64(binary.LittleEndian.Uint32(r.Bytes(frameLengthBytes))))
	return d
}

// A drafter is the [push.Encoder] of drafts, around that of a transport. It knows
// no filter, so subscriptions with different ones share their drafts through the caches.
type drafter struct {
	push.Encoder
}

func (e drafter) AppendMessage(dst, header []byte, m *push.Encoded, withCursor bool) []byte {
	d := drafted{kind: dataKind, data: m.Document()}
	if m.Deleted {
		d.kind = deletionKind
	}
	if withCursor {
		d.cursor = m.Cursor()
	}
	return d.appendTo(dst, func(dst []byte) []byte { return e.Encoder.AppendMessage(dst, header, m, withCursor) })
}

func (e drafter) AppendNotice(dst []byte, n push.Notice) []byte {
	d := drafted{kind: noticeKind}
	if n.Cursor != (message.Cursor{}) {
		d.cursor = n.Cursor.Append(nil)
	}
	return d.appendTo(dst, func(dst []byte) []byte { return e.Encoder.AppendNotice(dst, n) })
}

func (e drafter) AppendError(dst []byte, id int64, err error) []byte {
	return drafted{kind: noticeKind}.appendTo(dst, func(dst []byte) []byte { return e.Encoder.AppendError(dst, id, err) })
}
