package mqtt

import (
	"bytes"
	"slices"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// flowInPieces returns the packets that an inflow finds, and fails if it holds more than it has been sent or keeps a share.
func flowInPieces(t *testing.T, sent []byte, piece int) (found []byte, broken bool) {
	limits := admit.NewLimits(config.NewLive(config.Default()), nil, new(fair.Meter))
	var f inflow
	var taken [][]byte
	for arrived := range slices.Chunk(sent, piece) {
		f.add(arrived)
		for !broken {
			if f.charged == 0 {
				f.share = limits.Share(fair.Payer{Kind: fair.User, Name: "a"}, nil)
			}
			size, err := f.run(sizeLimit{bytes: 1 << 20})
			broken = err != nil
			if size == 0 {
				break
			}
			packets, share, _ := f.take(size)
			share.Release()
			taken = append(taken, packets)
		}
		f.trim()
		if cap(f.bytes) > 2*len(f.bytes)+16 || !broken && len(f.bytes) > admit.FreeBytes && f.charged < len(f.bytes) {
			t.Fatalf("%d bytes have arrived, %d are held and %d charged", len(f.bytes), cap(f.bytes), f.charged)
		}
	}
	f.drop()
	for _, caller := range limits.Callers(1, nil, nil) {
		if caller.InboundBytes != 0 {
			t.Errorf("%d bytes are still charged", caller.InboundBytes)
		}
	}
	return slices.Concat(taken...), broken
}

func FuzzInflow(f *testing.F) {
	small, large := (&packet.Publish{Topic: "a"}).Append(nil, packet.V5), (&packet.Publish{Topic: "a", Payload: make([]byte, 20<<10)}).Append(nil, packet.V5)
	f.Add(slices.Concat(small, []byte{0xc0, 0}, bytes.Repeat(small, 300), large, small), uint16(700))
	f.Add(slices.Concat(small, []byte{0x30, 0xff, 0xff, 0x3f}, large), uint16(0))
	f.Add(slices.Concat(small, []byte{0x30, 0xff, 0xff, 0xff, 0x7f}), uint16(2))
	f.Fuzz(func(t *testing.T, sent []byte, piece uint16) {
		whole, wholeBroken := flowInPieces(t, sent, len(sent)+1)
		pieces, broken := flowInPieces(t, sent, int(piece)+1)
		if !bytes.Equal(whole, pieces) || !bytes.HasPrefix(sent, whole) || broken != wholeBroken {
			t.Errorf("whole it has %d bytes of packets (broken: %v), and in pieces %d (%v)", len(whole), wholeBroken, len(pieces), broken)
		}
	})
}
