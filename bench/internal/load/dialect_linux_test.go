package load

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

func TestEveryDialectNoticesAFault(t *testing.T) {
	of := Batch{Subject: "/rooms", Subjects: 3, Bytes: 200}
	for dialect, wrap := range map[Dialect]func(data []byte) []byte{
		Tidegate{}: func(data []byte) []byte { return fmt.Appendf(nil, `{"op":"message","data":%s}`, data) },
		NATS{}:     func(data []byte) []byte { return fmt.Appendf(nil, "MSG /rooms/1 1 200\r\n%s\r\n", data) },
		MQTT{}:     func(data []byte) []byte { return appendMQTTPublish(nil, []byte("/rooms/1"), data, false) },
		Centrifuge{}: func(data []byte) []byte {
			const push, publication, field = 4, 4, 4
			return protowire.AppendBytes(nil, appendBytesField(nil, push, appendBytesField(nil, publication, appendBytesField(nil, field, data))))
		},
	} {
		for fault, counters := range map[string][]int{"": {1, 4, 7}, "missing": {1, 7}, "repeated": {1, 4, 4}, "another subject": {1, 5}} {
			s := newSubscriber(dialect, of, 1)
			var err error
			for _, counter := range counters {
				err = cmp.Or(err, s.handle(wrap(Stamp{0, counter}.appendAfter(nil, of.head())), time.Time{}))
			}
			if checkFault(t, err, fault); fault == "" && s.received.Load() != 3 {
				t.Errorf("%T: got %d messages, want 3", dialect, s.received.Load())
			}
		}
	}
}

func TestStreamsMayEndAnywhere(t *testing.T) {
	first, second := Stamp{0, 0}.Data(), Stamp{0, 1}.Data()
	subscribed := appendMQTT([]byte(mqttAccepted), mqttSuback, []byte(mqttID), []byte{0})
	for dialect, stream := range map[Dialect][]byte{
		NATS{}: fmt.Appendf(nil, "INFO {}\r\nPONG\r\nMSG /t 1 128\r\n%s\r\nMSG /t 1 128\r\n%s\r\n", first, second),
		MQTT{}: appendMQTTPublish(appendMQTTPublish(subscribed, []byte("/t"), first, false), []byte("/t"), second, false),
	} {
		for size := 1; size <= len(stream); size++ {
			s := newSubscriber(dialect, Batch{}, 0)
			for frame := range slices.Chunk(stream, size) {
				if err := s.handle(slices.Clone(frame), time.Time{}); err != nil {
					t.Fatalf("%T in parts of %d bytes: %v", dialect, size, err)
				}
			}
			if s.unsynced != 0 || s.received.Load() != 2 {
				t.Fatalf("%T in parts of %d bytes: %d messages, %d subscriptions not synced", dialect, size, s.received.Load(), s.unsynced)
			}
		}
	}
}

func TestShareCountsOneSubjectsMessages(t *testing.T) {
	of, sent := Batch{Subjects: 5}, []int{0, 3, 5, 12}
	for number := range of.Subjects {
		want := make([]int, len(sent))
		for publisher, n := range sent {
			for counter := range n {
				if of.SubjectNumber(Stamp{publisher, counter}) == number {
					want[publisher]++
				}
			}
		}
		if got := of.share(sent, number); !slices.Equal(got, want) {
			t.Errorf("subject %d: got %v, want %v", number, got, want)
		}
	}
}
