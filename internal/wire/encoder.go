package wire

import (
	"strconv"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
)

// A Framing is how a transport carries frames. Equal framings make equal bytes.
type Framing interface {
	// AppendFrame appends one frame. Its text is head followed by body; cursor is the cursor within it, if it has one.
	AppendFrame(dst, head, body, cursor []byte) []byte
}

// JSON returns the encoder of JSON frames for a transport.
func JSON(framing Framing) push.Encoder {
	return encoder{framing}
}

type encoder struct{ framing Framing }

func (encoder) AppendHeader(dst []byte, h push.Header) []byte {
	dst = strconv.AppendInt(append(dst, `{"op":"message","id":`...), h.ID, 10)
	return append(append(append(dst, `,"type":"`...), h.Type...), `",`...)
}

func (e encoder) AppendMessage(dst, header []byte, m *push.Encoded, withCursor bool) []byte {
	var cursor []byte
	if withCursor {
		cursor = m.Cursor()
	}
	head, body := m.Frame(header, withCursor)
	return e.framing.AppendFrame(dst, head, body, cursor)
}

func (e encoder) AppendDelivery(dst, header []byte, d *push.Delivery) []byte {
	head := strconv.AppendUint(append(header, `"attempt":`...), d.Attempt, 10)
	head = AppendReceipt(append(head, `,"receipt":"`...), d.Receipt)
	head = append(message.AppendID(append(head, `","message_id":"`...), d.Receipt.Epoch, d.Seq), `",`...)
	head, body := d.Frame(head, false)
	return e.framing.AppendFrame(dst, head, body, nil)
}

func (e encoder) AppendNotice(dst []byte, n push.Notice) []byte {
	const likelyBytes = 128 // of the cursor and the frame together
	scratch := make([]byte, 0, likelyBytes)
	var cursor []byte
	if n.Cursor != (message.Cursor{}) {
		cursor = n.Cursor.Append(scratch)
	}
	return e.framing.AppendFrame(dst, appendNotice(scratch[len(cursor):len(cursor)], &n, cursor), nil, cursor)
}

func (e encoder) AppendError(dst []byte, id int64, err error) []byte {
	return e.framing.AppendFrame(dst, Marshal(Fail(err, &id, nil)), nil, nil)
}

// appendNotice appends what [Marshal] would make of n, and the fields that it leaves out. None of its words needs escaping.
func appendNotice(dst []byte, n *push.Notice, cursor []byte) []byte {
	dst = strconv.AppendInt(append(append(append(dst, `{"op":"`...), n.Op...), `","id":`...), n.ID, 10)
	if n.Reason != "" {
		dst = append(append(append(dst, `,"reason":"`...), n.Reason...), '"')
	}
	if cursor != nil {
		dst = append(append(append(dst, `,"cursor":"`...), cursor...), '"')
	}
	if n.Full != nil {
		dst = strconv.AppendBool(append(dst, `,"full":`...), *n.Full)
	}
	if n.Summary != nil {
		dst = appendSummary(dst, n.Summary)
	}
	if n.Window != nil {
		dst = appendWindow(dst, n.Window)
	}
	if n.AckTimeoutMS != 0 {
		dst = strconv.AppendInt(append(dst, `,"ack_timeout_ms":`...), n.AckTimeoutMS, 10)
	}
	if n.Count != 0 {
		dst = strconv.AppendUint(append(dst, `,"count":`...), n.Count, 10)
	}
	if n.Dropped != 0 {
		dst = strconv.AppendUint(append(dst, `,"dropped":`...), n.Dropped, 10)
	}
	return append(dst, '}')
}
