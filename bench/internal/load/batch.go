package load

import (
	"cmp"
	"strconv"
)

// A Batch describes the messages of one request.
type Batch struct {
	Insist bool // a request that is refused as overloaded is sent again at once

	Size     int // with 1, or 0, the request goes to the route for a single message
	Subject  string
	Subjects int  // if not zero, the messages are spread over Subject/0 and so on
	Nested   bool // or rather over Subject/A/B/C, of which B is the last two digits of the number
	Apart    int  // how many subjects lie between those at which two publishers begin, if not 1237
	QoS      string
	Keys     bool   // whether each message of a larger batch has an idempotency key
	Options  string // more members for each message of a larger batch, each after a comma
	Bytes    int    // of data, if not DataBytes
}

// SubjectNumber returns the number of a message's subject, if they are spread.
func (b *Batch) SubjectNumber(s Stamp) int {
	const stride = 1237 // a prime
	return (s.Publisher*cmp.Or(b.Apart, stride) + s.Counter) % max(1, b.Subjects)
}

// Name returns the subject with the given number.
func (b *Batch) Name(number int) string {
	return string(b.appendSubject(nil, number))
}

func (b *Batch) appendSubject(dst []byte, number int) []byte {
	if dst = append(dst, b.Subject...); b.Subjects == 0 {
		return dst
	}
	if b.Nested {
		dst = strconv.AppendInt(append(dst, '/'), int64(number/1000), 10)
		dst = strconv.AppendInt(append(dst, '/'), int64(number%100), 10)
		number = number / 100 % 10
	}
	return strconv.AppendInt(append(dst, '/'), int64(number), 10)
}

func (b *Batch) head() string {
	return head(cmp.Or(b.Bytes, DataBytes))
}

// share returns how many of the messages that each publisher sent went to one subject.
func (b *Batch) share(sent []int, number int) []int {
	subjects, share := max(1, b.Subjects), make([]int, len(sent))
	for publisher, n := range sent {
		first := (number - b.SubjectNumber(Stamp{Publisher: publisher}) + subjects) % subjects
		share[publisher] = (n - first + subjects - 1) / subjects
	}
	return share
}
