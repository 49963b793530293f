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
	digits      = 8
	dataTail    = `"}`
	tailAt      = DataBytes - len(dataTail)
	counterAt   = tailAt - digits
	publisherAt = counterAt - digits
)

var dataHead = head(DataBytes)

// head returns what stands before the stamp in data of the given size.
func head(size int) string {
	const before, after = `{"padding":"`, `","stamp":"`
	return before + strings.Repeat("x", size-len(before)-len(after)-2*digits-len(dataTail)) + after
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
		if s, ok := parseStamp((*[DataBytes]byte)(data)); ok {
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

// parseStamp is the inverse of appendData. It checks every byte of the data.
func parseStamp(data *[DataBytes]byte) (s Stamp, ok bool) {
	publisher, publisherOK := parseDigits(data[publisherAt:])
	counter, counterOK := parseDigits(data[counterAt:])
	ok = publisherOK && counterOK && string(data[:publisherAt]) == dataHead && string(data[tailAt:]) == dataTail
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
