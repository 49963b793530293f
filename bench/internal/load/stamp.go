package load

import (
	"encoding/binary"
	"fmt"
	"strings"
)

// DataBytes is the size of a message's data, unless a [Batch] says otherwise.
const DataBytes = 128

// The data is {"padding":"xx…x","stamp":"0000000300000042"}: the stamp's two
// numbers stand at a fixed place, where they can be read without decoding JSON.
const (
	digits    = 8
	dataStart = `{"padding":"`
	dataTail  = `"}`
	stampSize = 2*digits + len(dataTail)
)

var dataHead = head(DataBytes)

// head returns what stands before the stamp in data of the given size.
func head(size int) string {
	const after = `","stamp":"`
	return dataStart + strings.Repeat("x", size-len(dataStart)-len(after)-stampSize) + after
}

// A Stamp identifies a message. Each publisher counts from zero.
type Stamp struct {
	Publisher int
	Counter   int
}

// Data returns the data of the message, for a client of another protocol.
func (s Stamp) Data() []byte {
	return s.appendData(nil)
}

// ParseData is the inverse of [Stamp.Data].
func ParseData(data []byte) (Stamp, error) {
	if len(data) == DataBytes {
		if s, ok := parseStamp(data, dataHead); ok {
			return s, nil
		}
	}
	return Stamp{}, fmt.Errorf("the data %#q is not as published", data)
}

func (s Stamp) appendData(b []byte) []byte {
	return s.appendAfter(b, dataHead)
}

func (s Stamp) appendAfter(b []byte, head string) []byte {
	return fmt.Appendf(b, "%s%0*d%0*d%s", head, digits, s.Publisher, digits, s.Counter, dataTail)
}

// parseStamp is the inverse of appendAfter, for a text that ends with the data. It checks every byte of that.
func parseStamp(text []byte, head string) (s Stamp, ok bool) {
	at := len(text) - stampSize
	if at < len(head) {
		return s, false
	}
	stamp := (*[stampSize]byte)(text[at:])
	publisher, publisherOK := parseDigits(stamp[:])
	counter, counterOK := parseDigits(stamp[digits:])
	ok = publisherOK && counterOK && string(text[at-len(head):at]) == head && string(stamp[2*digits:]) == dataTail
	return Stamp{publisher, counter}, ok
}

// parseDigits reads eight decimal digits as one word, and joins them into
// pairs, then fours, then the number. A loop would be the generator's largest cost.
func parseDigits(b []byte) (n int, ok bool) {
	const each = 0x01010101_01010101
	w := binary.BigEndian.Uint64(b) ^ '0'*each
	ok = (w|(w+6*each))&(0xf0*each) == 0 // no byte is above 9
	w = (w>>8*10 + w) & 0x00ff00ff_00ff00ff
	w = (w>>16*100 + w) & 0x0000ffff_0000ffff
	return int(uint32(w>>32*10000 + w)), ok
}
