package message

import (
	"cmp"
	"slices"
)

// A Text is a subject's value as appends have left it. It is never changed, and shares its memory with the
// texts that it grew from, so a piece costs only its own length.
type Text struct {
	Open    []byte  // a JSON string without its closing quote
	From    string  // only if all its pieces are from the same user, so that nobody's words pass as another's
	Headers Headers // the latest that a piece had
}

// IsString reports whether m's data is a JSON string.
func (m *Message) IsString() bool {
	return !m.Binary && len(m.Data) > 0 && m.Data[0] == '"'
}

// Grow returns t with a message's string at its end. A nil t is no text. A text may be grown only once.
func (t *Text) Grow(piece *Message) *Text {
	open := piece.Data[:len(piece.Data)-len(`"`)]
	if t == nil {
		return &Text{Open: slices.Clone(open), From: piece.From, Headers: piece.Headers}
	}
	grown := &Text{Open: append(t.Open, open[len(`"`):]...), Headers: cmp.Or(piece.Headers, t.Headers)}
	if piece.From == t.From {
		grown.From = t.From
	}
	return grown
}

// TextOf returns a message's data as a text that can grow, or nil if that is no string.
func TextOf(m *Message) *Text {
	if !m.IsString() {
		return nil
	}
	return (*Text)(nil).Grow(m)
}

// Data returns a copy of t as a JSON string.
func (t *Text) Data() []byte {
	return slices.Concat(t.Open, []byte(`"`))
}

// Snapshot returns all but the data of the snapshot that t is, given its last piece.
func (t *Text) Snapshot(last *Message) Message {
	return Message{Subject: last.Subject, Seq: last.Seq, Time: last.Time, ExpiresAt: last.ExpiresAt, Retained: true, From: t.From, Headers: t.Headers}
}
