package gateway

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/testkit"
)

// travel passes an entry through its binary form.
func travel(t *testing.T, e entry.Entry) entry.Entry {
	r := record.Reader{Rest: entry.Append(nil, e)}
	if int64(len(r.Rest)) > e.Size() {
		t.Fatalf("%+v takes %d bytes, more than its size", e, len(r.Rest))
	}
	return must(entry.Read(&r))
}

// This is what lets any number of nodes follow one journal.
func TestStateDependsOnlyOnTheEntries(t *testing.T) {
	checkDeterminism(t, testkit.Seeds(5), generator.entryOrErasure)
}

func TestSessionsDependOnlyOnTheEntries(t *testing.T) {
	checkDeterminism(t, testkit.Seeds(3), generator.entryOrMQTT)
}

func checkDeterminism(t *testing.T, seeds []uint64, next func(generator) entry.Entry) {
	for _, seed := range seeds {
		first := newReplica(config.Default())
		g := generator{Rand: rand.New(rand.NewPCG(seed, 0)), replica: first}
		var entries []entry.Entry
		for g.now = 10; g.now < 1500; g.now++ {
			e := next(g)
			first.follow(e)
			entries = append(entries, travel(t, e))
		}

		other := config.Default()
		other.Subjects, other.Limits.TailBytes = config.Rules{{Match: "/**", MaxMessages: 1}}, 1
		second := newReplica(other)
		for len(entries) > 0 {
			size := min(1+g.IntN(50), len(entries))
			if i := slices.IndexFunc(entries[:size], func(e entry.Entry) bool { _, ok := e.(entry.Raise); return ok }); i >= 0 {
				size = i + 1 // the consumers are converted where this group ends
			}
			second.follow(entries[:size]...)
			entries = entries[size:]
			if g.IntN(4) == 0 {
				second.restart()
			}
		}

		got, want := second.finish(), first.finish()
		for i := range max(len(got), len(want)) {
			if i >= min(len(got), len(want)) || got[i] != want[i] {
				t.Fatalf("SEED=%d: at line %d, got %q, want %q", seed, i, got[i:min(i+1, len(got))], want[i:min(i+1, len(want))])
			}
		}
	}
}

// newMember returns a replica that keeps a digest.
func newMember() *replica {
	r := newReplica(config.Default())
	r.follow(entry.Raise{Level: member.Shared}, entry.Place("start"))
	return r
}

func TestNodesThatApplyTheSameHaveTheSameDigest(t *testing.T) {
	for _, seed := range testkit.Seeds(3) {
		first, second := newMember(), newMember()
		g := generator{Rand: rand.New(rand.NewPCG(seed, 2)), replica: first}
		for g.now = 10; g.now < 600; g.now++ {
			group := []entry.Entry{g.entry(), g.entryOrMQTT(), entry.Place(fmt.Sprint(g.now))}
			first.follow(group...)
			second.follow(travel(t, group[0]), travel(t, group[1]), group[2])
			if g.IntN(40) == 0 {
				second.restart()
			}
			if a, b := first.store.State().Digest, second.store.State().Digest; a != b || a == 0 {
				t.Fatalf("SEED=%d: after %+v the digests are %x and %x", seed, group, a, b)
			}
		}
		must(0, errors.Join(first.store.Close(), second.store.Close()))
	}
}

// In each pair, the two entries leave all counters equal.
func TestAnyDifferenceStaysInTheDigest(t *testing.T) {
	publish := func(data string, guaranteed bool) entry.Entry {
		return entry.Publish{Time: 1, Items: []entry.Item{{Message: message.Message{Subject: "/a", Data: []byte(data), Retained: !guaranteed}, Guaranteed: guaranteed}}}
	}
	for name, pair := range map[string][2]entry.Entry{
		"a message":    {publish("1", true), publish("2", true)},
		"a snapshot":   {publish("1", false), publish("2", false)},
		"a revocation": {entry.Revoke{User: "a"}, entry.Revoke{User: "b"}},
		"a lease":      {entry.Lease{Bridge: "b", Holder: 1}, entry.Lease{Bridge: "b", Holder: 2}},
	} {
		var digests []uint64
		for _, e := range pair {
			r := newMember()
			r.follow(e, entry.Place("1"))
			r.follow(publish("3", false), entry.Place("2"))
			digests = append(digests, r.store.State().Digest)
			must(0, r.store.Close())
		}
		if digests[0] == digests[1] {
			t.Errorf("a difference in %s left no trace", name)
		}
	}
}
