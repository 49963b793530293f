package push

import (
	"github.com/tidegate/tidegate/internal/message"
)

// EncodeText is [Encode] for the whole of a text, given its last piece. It does not copy the text.
func EncodeText(t *message.Text, last *message.Message, in message.Cursor) Encoded {
	e := Encode(new(t.Snapshot(last)), in)
	e.text = t
	return e
}

// Grown reports whether e is the whole of a text that came in pieces.
func (e *Encoded) Grown() bool {
	return e.text != nil
}

// Text returns the data as a text that can grow, or nil if it is no string. A stub must not be asked.
func (e *Encoded) Text() *message.Text {
	if e.Grown() {
		return e.text
	}
	envelope := e.Envelope()
	return message.TextOf(&message.Message{Data: e.Document(), From: envelope.From, Headers: envelope.Headers})
}
