package load

import (
	"slices"
	"syscall"
	"testing"
	"time"
)

func newSubscriber(dialect Dialect, of Batch, number int) *subscriber {
	return &subscriber{
		socket: new(socket), audience: &Audience{Server: Server{Dialect: dialect}, Of: of}, head: of.head(), number: number,
		tally: make(tally, 1), unsynced: 1, synced: make(chan struct{}),
	}
}

func messageFrames(n int) []byte {
	var stream []byte
	for i := range n {
		stream = append(stream, serverFrame([]byte(message(Stamp{0, i})))...)
	}
	return stream
}

func TestFramesMayBeSplitAnywhere(t *testing.T) {
	var pipe [2]int
	if err := syscall.Pipe2(pipe[:], syscall.O_NONBLOCK); err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(pipe[0])
	defer syscall.Close(pipe[1])

	const messages = 3
	stream := messageFrames(messages)
	for size := 1; size <= len(stream); size++ {
		s := newSubscriber(Tidegate{}, Batch{}, 0)
		for chunk := range slices.Chunk(stream, size) {
			if _, err := syscall.Write(pipe[1], chunk); err != nil {
				t.Fatal(err)
			}
			if err := s.drain(pipe[0], s.handle); err != nil {
				t.Fatalf("reads of %d bytes: %v", size, err)
			}
		}
		if got := s.received.Load(); got != messages {
			t.Fatalf("reads of %d bytes: got %d messages, want %d", size, got, messages)
		}
	}
}

// BenchmarkDelivery is the generator's cost for a message, without the kernel's.
func BenchmarkDelivery(b *testing.B) {
	const messages = 100
	stream := messageFrames(messages)
	s := newSubscriber(Tidegate{}, Batch{}, 0)
	b.ReportAllocs()
	for b.Loop() {
		clear(s.tally)
		if _, err := s.dispatch(stream, time.Time{}, s.handle); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*messages), "ns/message")
}
