// Package push is what passes between a listener and the subscriptions and workers that it
// drains: messages, notices, and the buffer that has its encoder turn them into frames.
package push

import "slices"

// An Encoder gives frames their bytes. Encoders must be comparable, and equal ones must make
// equal bytes, since the readers that have them share frames.
type Encoder interface {
	// AppendHeader appends the part of a message's frame that depends only on h.
	AppendHeader(dst []byte, h Header) []byte
	// AppendMessage appends a whole frame, given what AppendHeader made for it, or nothing if its reader does not want m.
	// It may use the spare capacity of header.
	AppendMessage(dst, header []byte, m *Encoded, withCursor bool) []byte
	// AppendDelivery is AppendMessage for a worker.
	AppendDelivery(dst, header []byte, d *Delivery) []byte
	AppendNotice(dst []byte, n Notice) []byte
	// AppendError appends the frame that ends the subscription or worker with the given id.
	AppendError(dst []byte, id int64, err error) []byte
}

// A Header says to whom and why a message is sent.
type Header struct {
	ID   int64 // of the subscription or worker
	Type Type
}

// A Buffer gathers frames for one write.
type Buffer struct {
	Bytes    []byte
	Limit    int // writers stop at the first frame that reaches it
	Encoder  Encoder
	Messages uint64 // counts the message frames, until its owner takes the count
	Failure  error  // that of the last Fail, until its owner takes it

	// The header of the last message, which the next one usually shares.
	last   Header
	header []byte
}

// Use changes the encoder of a buffer that serves one connection after another.
func (b *Buffer) Use(e Encoder) {
	if e != b.Encoder {
		b.Encoder, b.last = e, Header{}
	}
}

// Room returns how many bytes are still wanted. It is zero or less when the buffer is full.
func (b *Buffer) Room() int {
	return b.Limit - len(b.Bytes)
}

// Message adds a message for a subscription. One that the encoder leaves out is not counted.
func (b *Buffer) Message(h Header, m *Encoded, withCursor bool) {
	before, header := len(b.Bytes), b.begin(h)
	if m.Unpacked() {
		header = slices.Grow(header, 2*firstFieldsBytes+len(m.Subject))
		b.header = header
	}
	b.Bytes = b.Encoder.AppendMessage(b.Bytes, header, m, withCursor)
	if len(b.Bytes) == before {
		b.Messages--
	}
}

// Delivery adds a message for a worker.
func (b *Buffer) Delivery(id int64, d *Delivery) {
	const deliveryBytes = 160 // what its attempt, receipt and id are likely to take
	b.header = slices.Grow(b.begin(Header{ID: id, Type: Consumed}), deliveryBytes)
	b.Bytes = b.Encoder.AppendDelivery(b.Bytes, b.header, d)
}

func (b *Buffer) begin(h Header) (header []byte) {
	b.Messages++
	if h != b.last {
		b.last, b.header = h, b.Encoder.AppendHeader(b.header[:0], h)
	}
	return b.header
}

// Notice adds a frame about a subscription.
func (b *Buffer) Notice(n Notice) {
	b.Bytes = b.Encoder.AppendNotice(b.Bytes, n)
}

// Fail adds the frame that ends a subscription or a worker.
func (b *Buffer) Fail(id int64, err error) {
	b.Bytes, b.Failure = b.Encoder.AppendError(b.Bytes, id, err), err
}
