package mqtt

import (
	"bytes"
	"context"
	"fmt"

	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// An inflow turns the bytes that arrive into whole packets. Its memory grows with what has arrived, never with what a header claims.
type inflow struct {
	bytes   []byte      // what it has given out is never overwritten
	share   admit.Share // of the first packet, if that is large
	charged int
	sliced  bool // bytes is the end of a larger array
}

// A sizeLimit is the most that a packet may hold, and the setting that says so.
type sizeLimit struct {
	bytes   int
	setting string
}

func (f *inflow) add(arrived []byte) {
	size := len(f.bytes) + len(arrived)
	if size > cap(f.bytes) {
		f.bytes, f.sliced = append(make([]byte, 0, max(size, 2*len(f.bytes))), f.bytes...), false
	}
	f.bytes = append(f.bytes, arrived...)
}

// first returns the size of the first packet, or zero unless it is whole. A large one is charged to the share as it arrives.
func (f *inflow) first(limit sizeLimit) (size int, _ error) {
	first, length, headerBytes, err := packet.Header(f.bytes)
	size = headerBytes + length
	switch {
	case err != nil || headerBytes == 0:
		return 0, err
	case size > limit.bytes:
		return 0, &packet.Error{Reason: packet.PacketTooLarge, Text: fmt.Sprintf(
			"%v: it is %d bytes; the limit is %d (%s)", packet.TypeOf(first), size, limit.bytes, limit.setting)}
	case min(size, len(f.bytes)) > admit.FreeBytes:
		held := min(size, cap(f.bytes))
		if err := f.share.Take(max(held-f.charged, 0)); err != nil {
			return 0, err
		}
		f.charged = max(f.charged, held)
	}
	if size > len(f.bytes) {
		return 0, nil
	}
	return size, nil
}

// run returns the size of the first packet and of the small ones that can be served together with it.
func (f *inflow) run(limit sizeLimit) (size int, _ error) {
	const maxPackets = 256
	size, err := f.first(limit)
	if size == 0 || size > admit.FreeBytes || goesAlone(f.bytes[0]) {
		return size, err
	}
	for range maxPackets - 1 {
		first, length, headerBytes, _ := packet.Header(f.bytes[size:])
		next := headerBytes + length
		if headerBytes == 0 || next > min(len(f.bytes)-size, admit.FreeBytes, limit.bytes) || goesAlone(first) {
			break
		}
		size += next
	}
	return size, nil
}

// goesAlone reports whether a packet is one that may pass a request that has stalled, or that acks may pass.
func goesAlone(first byte) bool {
	return packet.TypeOf(first) == packet.PINGREQ || packet.TypeOf(first) == packet.SUBSCRIBE
}

// take removes the packets that first or run has found, in their payer's turn. The caller must release their share.
func (f *inflow) take(size int) (packets []byte, _ admit.Share, _ error) {
	if err := f.share.Complete(context.Background(), false); err != nil {
		return nil, admit.Share{}, err
	}
	f.share.Parsed()
	packets, share := f.bytes[:size:size], f.share
	*f = inflow{bytes: f.bytes[size:], sliced: true}
	return packets, share, nil
}

// trim lets go of the packets that have been taken, so that a connection which waits holds only what is still to be served.
func (f *inflow) trim() {
	switch {
	case len(f.bytes) == 0:
		f.bytes = nil
	case f.sliced:
		f.bytes = bytes.Clone(f.bytes)
	}
	f.sliced = false
}

func (f *inflow) drop() {
	f.share.Release()
	f.bytes, f.charged = nil, 0
}

// cutPacket returns the first of some whole packets, and the others.
func cutPacket(packets []byte) (first byte, body, rest []byte) {
	first, length, headerBytes, _ := packet.Header(packets)
	return first, packets[headerBytes : headerBytes+length], packets[headerBytes+length:]
}
