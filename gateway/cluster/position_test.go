package cluster

import (
	"reflect"
	"testing"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

var sample = envelope{sender: 1 << 63, counter: 2, base: 3, claim: claim{"host:1", 2, 1 << 63}, entries: []entry.Entry{
	entry.Barrier{},
	entry.Publish{Time: 4, MaxKeys: 5, Items: []entry.Item{
		{Message: message.Message{Subject: "/a", ReplyTo: "/b", Data: []byte{0}, Binary: true}, Guaranteed: true, MaxMessages: 6,
			Key: &entry.Key{ID: entry.Digest{7}, Content: entry.Digest{15: 8}, TTL: 9}},
		{Message: message.Message{Subject: "/c", Data: []byte{}, Retained: true, Deleted: true}, IfSnapshotBefore: 10},
	}},
	entry.Trim{Through: 11},
	entry.TrimSubjects{Through: map[subject.Subject]uint64{"/a": 12, "/b": 13}},
	entry.ForgetKeys{Time: 14, Limit: 15},
}}

func TestEveryEntryTravelsUnchanged(t *testing.T) {
	if got, err := decodeEnvelope(sample.encode()); err != nil || !reflect.DeepEqual(got, sample) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, e := range sample.entries {
		if size := len(entry.Append(nil, e)); int64(size) > e.Size() {
			t.Errorf("%T takes %d bytes and claims %d", e, size, e.Size())
		}
	}
}

func TestUnknownVersionsAreNeverSkipped(t *testing.T) {
	for name, data := range map[string][]byte{
		"envelope": {claimingEnvelope + 1, 1, 1, 0},
		"entry":    {plainEnvelope, 1, 1, 0, 99},
		"flag":     {plainEnvelope, 1, 1, 0, 2, 0, 0, 1, 4, 0, 0, 0, 0, 2, '/', 'a', 0},
		"cut":      sample.encode()[:58],
		"empty":    nil,
	} {
		if e, err := decodeEnvelope(data); err == nil {
			t.Errorf("%s: read as %+v", name, e)
		}
	}
}

func FuzzEnvelope(f *testing.F) {
	f.Add(sample.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := decodeEnvelope(data)
		if err != nil {
			return
		}
		if again, err := decodeEnvelope(e.encode()); err != nil || !reflect.DeepEqual(again, e) {
			t.Errorf("%+v came back as %+v, %v", e, again, err)
		}
	})
}

func TestCopyOfAnEnvelopeIsIgnoredHoweverLate(t *testing.T) {
	for _, between := range []uint64{0, 1, memory - 2, memory - 1, memory, memory + 1} {
		var p streamPosition
		first := envelope{sender: 1, counter: 1}
		if !p.advance(&first, 0) {
			t.Fatal("the first copy was ignored")
		}
		for counter := range between {
			if !p.advance(&envelope{sender: 2, counter: counter + 1, base: p.seq}, 0) {
				t.Fatal("another sender was ignored")
			}
		}

		restarted, err := decodePosition(p.encode())
		if err != nil || restarted.advance(&first, 0) {
			t.Errorf("a copy %d messages later took effect (%v)", between, err)
		}
		if between >= memory && len(restarted.senders) != 1 {
			t.Errorf("after %d messages, %d senders are remembered", between, len(restarted.senders))
		}
	}
}
