package wsframe

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

// masked returns a frame as a client sends it.
func masked(first byte, payload string) []byte {
	mask := []byte{1, 2, 3, 0xf4}
	frame := AppendHeader(nil, first, len(payload))
	frame[1] |= 0x80
	frame = append(frame, mask...)
	for i := range len(payload) {
		frame = append(frame, payload[i]^mask[i%4])
	}
	return frame
}

type reading struct {
	data, pong string
	status     uint16
}

func readInPieces(frames []byte, piece int) (r reading) {
	var s Stream
	var all []byte
	for arrived := range slices.Chunk(bytes.Clone(frames), piece) {
		var data []byte
		data, r.status = s.Unframe(arrived)
		all = append(all, data...)
		if r.status != 0 {
			break
		}
	}
	r.data, r.pong = string(all), string(s.TakePong())
	return r
}

var long, longer = strings.Repeat("x", 126), strings.Repeat("y", 1<<16)

var streams = map[string]struct {
	frames [][]byte
	want   reading
}{
	"every length": {
		[][]byte{masked(Final|Binary, ""), masked(Final|Binary, "a"), masked(Final|Binary, long), masked(Final|Binary, longer)},
		reading{data: "a" + long + longer},
	},
	"control frames among fragments": {
		[][]byte{masked(Binary, "a"), masked(Final|Ping, ""), masked(Continuation, "b"), masked(Final|Ping, "p"), masked(Final|Pong, "q"), masked(Final, "c")},
		reading{data: "abc", pong: "\x8a\x01p"},
	},
	"close":                {[][]byte{masked(Final|Binary, "a"), masked(Final|Close, ""), masked(Final|Binary, "b")}, reading{data: "a", status: NormalClosure}},
	"text":                 {[][]byte{masked(Final|Text, "a")}, reading{status: UnsupportedData}},
	"no mask":              {[][]byte{{Final | Binary, 1, 'a'}}, reading{status: ProtocolError}},
	"reserved bit":         {[][]byte{masked(Final|Compressed|Binary, "a")}, reading{status: ProtocolError}},
	"reserved operation":   {[][]byte{masked(Final|3, "a")}, reading{status: ProtocolError}},
	"stray continuation":   {[][]byte{masked(Final, "a")}, reading{status: ProtocolError}},
	"message in a message": {[][]byte{masked(Binary, "a"), masked(Final|Binary, "b")}, reading{data: "a", status: ProtocolError}},
	"long ping":            {[][]byte{masked(Final|Ping, long)}, reading{status: ProtocolError}},
	"fragmented ping":      {[][]byte{masked(Ping, "a")}, reading{status: ProtocolError}},
}

func TestStreamReadsFramesInAnyPieces(t *testing.T) {
	for name, c := range streams {
		for _, piece := range []int{1, 3, 1 << 20} {
			if got := readInPieces(slices.Concat(c.frames...), piece); got != c.want {
				t.Errorf("%s, in pieces of %d: got %.20q, %q and %d", name, piece, got.data, got.pong, got.status)
			}
		}
	}
}

func FuzzStream(f *testing.F) {
	for _, c := range streams {
		frames := slices.Concat(c.frames...)
		f.Add(frames[:min(len(frames), 300)], uint8(2))
	}
	f.Fuzz(func(t *testing.T, frames []byte, piece uint8) {
		if whole, pieces := readInPieces(frames, len(frames)+1), readInPieces(frames, int(piece)+1); whole != pieces {
			t.Errorf("whole it reads as %+v, and in pieces as %+v", whole, pieces)
		}
	})
}
