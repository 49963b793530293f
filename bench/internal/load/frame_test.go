package load

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
)

// serverFrame returns a text frame as a server sends it.
func serverFrame(payload []byte) []byte {
	if n := len(payload); n > 65535 {
		return append(binary.BigEndian.AppendUint64([]byte{0x81, 127}, uint64(n)), payload...)
	} else if n > 125 {
		return append([]byte{0x81, 126, byte(n >> 8), byte(n)}, payload...)
	}
	return append([]byte{0x81, byte(len(payload))}, payload...)
}

func TestFrameIsParsedOnlyWhenWhole(t *testing.T) {
	for _, length := range []int{0, 1, 125, 126, 256, 65535, 65536} {
		want := bytes.Repeat([]byte("a"), length)
		frame := serverFrame(want)
		for cut := range frame {
			if _, _, size, err := parseFrame(frame[:cut]); size != 0 || err != nil {
				t.Fatalf("length %d cut at %d: size %d, error %v; want neither", length, cut, size, err)
			}
		}
		op, got, size, err := parseFrame(slices.Concat(frame, frame))
		if err != nil || op != opText || size != len(frame) || !bytes.Equal(got, want) {
			t.Errorf("length %d: opcode %d, %d of %d bytes, error %v", length, op, len(got), size, err)
		}
	}
}

func TestUnsupportedFramesAreRefused(t *testing.T) {
	for name, header := range map[string][]byte{
		"first fragment": {0x01, 0},
		"last fragment":  {0x80, 0},
		"reserved bit":   {0xa1, 0},
		"masked":         {0x81, 0x80},
		"16 MiB":         {0x81, 127, 0, 0, 0, 0, 1, 0, 0, 0},
	} {
		if _, _, _, err := parseFrame(header); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}
