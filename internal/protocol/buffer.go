package protocol

import "strconv"

// A Framing is how a transport carries frames. Equal framings make equal bytes.
type Framing interface {
	// AppendFrame appends one frame. Its text is head followed by body; cursor is the cursor within it, if it has one.
	AppendFrame(dst, head, body, cursor []byte) []byte
}

// A Buffer gathers frames for one write.
type Buffer struct {
	Bytes    []byte
	Limit    int // writers stop at the first frame that reaches it
	Framing  Framing
	Messages uint64 // counts the message frames, until its owner takes the count

	// The start of the last message frame, which the next one usually shares.
	head     []byte
	headID   int64
	headType Type

	notice, cursor []byte // scratch space
}

// Room returns how many bytes are still wanted. It is zero or less when the buffer is full.
func (b *Buffer) Room() int {
	return b.Limit - len(b.Bytes)
}

// Message adds a message frame, with the message's cursor if it has one.
func (b *Buffer) Message(id int64, t Type, m *Encoded) {
	b.Bytes = b.Framing.AppendFrame(b.Bytes, b.messageHead(id, t), m.json, m.cursor())
}

// BareMessage adds a message frame without a cursor.
func (b *Buffer) BareMessage(id int64, t Type, m *Encoded) {
	b.Bytes = b.Framing.AppendFrame(b.Bytes, b.messageHead(id, t), m.json[m.fields:], nil)
}

func (b *Buffer) messageHead(id int64, t Type) []byte {
	b.Messages++
	if id != b.headID || t != b.headType {
		head := strconv.AppendInt(append(b.head[:0], `{"op":"message","id":`...), id, 10)
		b.head = append(append(append(head, `,"type":"`...), t...), `",`...)
		b.headID, b.headType = id, t
	}
	return b.head
}

// Notice adds a frame about a subscription.
func (b *Buffer) Notice(n Notice) {
	var cursor []byte
	if n.Cursor != (Cursor{}) {
		b.cursor = n.Cursor.appendTo(b.cursor[:0])
		cursor = b.cursor
	}
	b.notice = n.appendJSON(b.notice[:0], cursor)
	b.Bytes = b.Framing.AppendFrame(b.Bytes, b.notice, nil, cursor)
}

// Frame adds any other frame.
func (b *Buffer) Frame(frame any) {
	b.Bytes = b.Framing.AppendFrame(b.Bytes, Marshal(frame), nil, nil)
}
