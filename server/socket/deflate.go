package socket

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/flate"

	"github.com/tidegate/tidegate/server/wsframe"
)

// syncMarker ends a flushed stream. A message goes without it, and its receiver puts it back (RFC 7692, section 7.2).
const syncMarker = "\x00\x00\xff\xff"

// minDeflated is the size below which frames are not worth trying.
const minDeflated = 128

// A packer is the [session.Packer] of the connections that have permessage-deflate.
// It joins text frames with newlines and deflates them as one message, unless that saves nothing.
type packer struct{ recent packCache }

func (p *packer) PackCheaply(dst, frames []byte) ([]byte, bool) {
	if len(frames) < minDeflated {
		return append(dst, frames...), true
	}
	return p.recent.get(dst, frames)
}

func (p *packer) Pack(dst, frames []byte) []byte {
	d := deflaters.Get().(*deflater)
	defer deflaters.Put(d)
	packed := d.pack(frames)
	if len(packed) >= len(frames) {
		packed = frames
	}
	p.recent.put(frames, packed)
	return append(dst, packed...)
}

// A deflater is a compressor and its buffers, which are too large for each connection to have its own.
type deflater struct {
	writer   *flate.Writer
	deflated bytes.Buffer
	frame    []byte
}

var deflaters = sync.Pool{New: func() any {
	// On rows of JSON, the higher levels save at most a sixth more, and take up to four times as long.
	writer, _ := flate.NewWriter(nil, flate.BestSpeed) // only an unknown level is an error
	return &deflater{writer: writer}
}}

var newline = []byte{'\n'}

// pack returns one compressed frame with the texts of frames. It is valid until the next call.
func (d *deflater) pack(frames []byte) []byte {
	d.deflated.Reset() // writes to it cannot fail
	d.writer.Reset(&d.deflated)
	for len(frames) > 0 {
		var text []byte
		text, frames = cutFrame(frames)
		_, _ = d.writer.Write(text)
		if len(frames) > 0 {
			_, _ = d.writer.Write(newline)
		}
	}
	_ = d.writer.Flush()

	payload := d.deflated.Bytes()[:d.deflated.Len()-len(syncMarker)]
	d.frame = append(wsframe.AppendHeader(d.frame[:0], wsframe.Final|wsframe.Compressed|wsframe.Text, len(payload)), payload...)
	return d.frame
}
