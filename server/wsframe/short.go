package wsframe

import "encoding/binary"

// Buffered returns how many bytes have been read from the peer, and are yet to be decoded.
func (d *Decoder) Buffered() int {
	return d.buffered.Buffered()
}

// TakeShort offers take the next messages, for as long as each is buffered whole and is one frame of uncompressed text
// with a short header. The one that take refuses stays for [Decoder.Next]. The last message must have been read to its end.
//
// Such a frame leaves the library nothing to check or to remember, and to pass through it costs more than a small request does.
func (d *Decoder) TakeShort(take func(text []byte) bool) {
	const masked, headerBytes, maxBytes = 0x80, 6, 125
	var text [maxBytes + 3]byte
	frames, _ := d.buffered.Peek(d.buffered.Buffered())
	rest := frames
	for len(rest) >= headerBytes && rest[0] == Final|Text && rest[1]&masked != 0 {
		size := int(rest[1] &^ masked)
		if size > maxBytes || len(rest) < headerBytes+size {
			break
		}
		copy(text[:], rest[headerBytes:headerBytes+size])
		mask := binary.LittleEndian.Uint32(rest[2:])
		for i := 0; i < size; i += 4 {
			binary.LittleEndian.PutUint32(text[i:], binary.LittleEndian.Uint32(text[i:])^mask)
		}
		if !take(text[:size]) {
			break
		}
		rest = rest[headerBytes+size:]
	}
	_, _ = d.buffered.Discard(len(frames) - len(rest))
}
