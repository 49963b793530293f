package gateway

import (
	"fmt"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
)

// This is the first feature level, at which each consumer has copies of its own.
func TestNoGroupCopiesWithoutBoundAndLaterOnesFinishTheJob(t *testing.T) {
	const consumers, messages, size = 40, 2, 512 << 10
	publish := func(keep uint64, size int) entry.Entry {
		m := message.Message{Subject: "/a", Data: make([]byte, size), ExpiresAt: 1000}
		return entry.Publish{Time: 1, Items: []entry.Item{{Message: m, Guaranteed: true, MaxMessages: keep}}}
	}
	var claims []entry.Entry
	for id := range uint64(consumers) {
		claims = append(claims, entry.Claim{Consumer: id + 1, Time: 2000})
	}
	for name, group := range map[string][]entry.Entry{
		"floor":   {entry.Trim{Through: messages}},
		"subject": {entry.TrimSubjects{Through: map[subject.Subject]uint64{"/a": messages}}},
		"count":   {publish(1, 1)},
		"expiry":  claims,
	} {
		r := newReplica(config.Default())
		for i := range consumers {
			r.follow(entry.Define{Settings: must(wire.ParseSettings(fmt.Sprint(i), []byte(`{"subject":"/a"}`)))})
		}
		for range messages {
			r.follow(publish(0, size))
		}
		for round, before := 0, int64(0); before < consumers*messages*size; round++ {
			r.follow(group...)
			_, sum := r.Consumers.Totals()
			if grown := sum.Bytes - before; grown < size || grown > 18<<20 {
				t.Fatalf("%s: round %d copied %d bytes", name, round, grown)
			}
			before = sum.Bytes
			if round == 0 { // so that it meets a message that only some have copied
				r.follow(entry.Claim{Consumer: 1, Time: 2, Workers: []entry.Worker{{ID: 1, Limit: messages}}}, entry.Leave{Consumer: 1, Time: 2})
			}
		}
		for id, c := range r.consumers().All() {
			r.drain(id)
			if left := c.Counts(); left.Bytes != 0 || left.Dropped != 0 {
				t.Errorf("%s: consumer %d ends with %+v", name, id, left)
			}
		}
		must(0, r.store.Close())
	}
}
