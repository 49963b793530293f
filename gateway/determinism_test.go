package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

// A replica applies entries as a node of a cluster would, and can be restarted.
type replica struct {
	*Gateway
	disk     vfs.FS
	outcomes []string
}

const testEpoch = 7

func newReplica(cfg config.Config) *replica {
	r := &replica{Gateway: &Gateway{parts: &parts{config: &cfg}}, disk: vfs.NewMem()}
	r.open()
	must(0, r.store.BeginEpoch(testEpoch, message.Guaranteed, nil))
	return r
}

func (r *replica) open() {
	log := slog.New(slog.DiscardHandler)
	r.Gateway = must(Open(r.config, must(history.Open(r.disk, "store", log)), journal.Local(), log))
	stopped, stop := context.WithCancel(context.Background())
	stop()
	r.dispatcher.Run(stopped) // so that it sets no timers
}

func (r *replica) follow(entries ...entry.Entry) {
	for _, outcome := range must(r.apply(entries)) {
		r.outcomes = append(r.outcomes, fmt.Sprint(outcome.Results, outcome.Changed, outcome.Source, outcome.Err))
	}
}

// finish returns each outcome and each stored record.
func (r *replica) finish() []string {
	must(0, r.store.Close())
	db := must(pebble.Open("store", &pebble.Options{FS: r.disk, ReadOnly: true, Logger: silent{}}))
	defer db.Close()
	it := must(db.NewIter(nil))
	defer it.Close()
	lines := r.outcomes
	for it.First(); it.Valid(); it.Next() {
		lines = append(lines, fmt.Sprintf("%q %q", it.Key(), it.Value()))
	}
	return lines
}

type silent struct{ pebble.Logger }

func (silent) Infof(string, ...any) {}

// A generator makes up entries that mostly do something to the state that a replica has reached.
type generator struct {
	*rand.Rand
	replica *replica
	now     int64
}

func (g generator) name() subject.Subject { return subject.Subject(fmt.Sprint("/s/", g.IntN(6))) }

func (g generator) entry() entry.Entry {
	switch g.IntN(28) {
	case 0:
		return entry.Trim{Through: g.Uint64N(1 + g.replica.Seq())}
	case 1:
		return entry.TrimSubjects{Through: map[subject.Subject]uint64{g.name(): g.replica.Seq(), g.name(): g.replica.Seq() / 2}}
	case 2:
		return entry.ForgetKeys{Time: g.now, Limit: 1 + g.IntN(4)}
	case 3:
		return entry.ForgetSnapshots{Subjects: []subject.Subject{g.name(), g.name()}, ExpiredBy: g.now}
	case 4, 5, 6, 7, 8:
		return g.publish()
	case 11:
		return entry.Revoke{User: fmt.Sprint(g.IntN(9)), Time: g.now, ExpiresAt: g.now + 1 + g.Int64N(200)}
	case 12:
		return entry.Presence{
			Node: 1 + g.Uint64N(3), First: g.IntN(2) == 0, Time: g.now, Until: g.now + 100, Alone: g.IntN(9) == 0,
			Connections: map[string]int{fmt.Sprint(g.IntN(4)): g.IntN(3), fmt.Sprint(g.IntN(4)): g.IntN(3)},
		}
	case 13:
		return g.forCluster()
	case 9:
		return entry.Lease{Bridge: "b", Holder: 1 + g.Uint64N(2), Time: g.now, Until: g.now + g.Int64N(60), Alone: g.IntN(9) == 0}
	case 10:
		partition := string(g.name())
		e := entry.Ingest{Bridge: "b", Holder: 1 + g.Uint64N(2), Publish: g.publish(), Skipped: g.Uint64N(2)}
		if r := must(g.replica.store.SourceStates())["b"]; r != nil && g.IntN(5) > 0 {
			e.From = map[string]entry.Mark{partition: r.Marks[partition]}
		}
		e.To = map[string]entry.Mark{partition: {Stream: "s", Next: uint64(g.now), Term: -1}}
		e.Publish.Items[0].Message.Origin = g.Uint64()
		return e
	default:
		return g.forConsumer()
	}
}

func (g generator) forCluster() entry.Entry {
	switch g.IntN(8) {
	case 0:
		return entry.Raise{Level: member.Shared, Table: g.replica.hub.State().Members}
	case 1:
		return entry.ResumeRetention{}
	case 2, 3:
		return entry.ForgetRequests{Requests: must(g.replica.store.Requests(entry.Request{}, 2))}
	default:
		return entry.Enrol{Records: []member.Member{{
			Node: fmt.Sprint(g.IntN(3)), Level: member.Shared, Time: g.now, Policy: fmt.Sprint(g.IntN(2)), Removed: g.IntN(4) == 0,
		}}}
	}
}

func (g generator) publish() entry.Publish {
	e := entry.Publish{Time: g.now - g.Int64N(3), MaxKeys: 12}
	for range 1 + g.IntN(4) {
		item := entry.Item{
			Message:    message.Message{Subject: g.name(), Data: fmt.Append(nil, g.now), Retained: g.IntN(4) > 0},
			Guaranteed: g.IntN(4) > 0, MaxMessages: g.Uint64N(8),
		}
		switch g.IntN(7) {
		case 0:
			item.Message = message.Message{Subject: g.name(), Retained: true, Deleted: true}
			item.IfSnapshotBefore = g.now - g.Int64N(4)
		case 1, 2:
			item.Key = &entry.Key{ID: entry.Digest{byte(g.IntN(20))}, Content: entry.Digest{byte(g.IntN(8) / 7)}, TTL: g.Int64N(40)}
		case 3:
			item.Message.ExpiresAt = g.now + g.Int64N(60) - 2
		case 4:
			item.Message.ReplyTo = "/$inbox/a" + g.name()
		}
		e.Items = append(e.Items, item)
	}
	return e
}

func (g generator) forConsumer() entry.Entry {
	which := g.IntN(3)
	name := fmt.Sprint("c", which)
	id, _ := g.replica.dispatcher.Find(name)
	c := g.replica.machine.Consumers()[id]
	if c == nil || g.IntN(25) == 0 {
		return entry.Define{Settings: consume.Settings{
			Name: name, Subject: []subject.Pattern{"/**", "/s/*", "/s/1"}[which], Start: []string{"new", "oldest"}[g.IntN(2)],
			AckTimeoutMS: 1 + g.Int64N(80), MaxAttempts: 1 + g.Uint64N(4), Backoff: consume.Backoff{InitialMS: g.Int64N(10), MaxMS: 30},
			MaxInFlight: 1 + g.IntN(12), Ordered: g.IntN(2) == 0, Exclusive: g.IntN(5) == 0, MaxBytes: 500 << g.IntN(10),
			Sink: consume.Sink{Webhook: consume.Webhook{URL: []string{"", "", "https://a.example"}[g.IntN(3)]}},
		}}
	}
	worker := func() uint64 { return 1 + g.Uint64N(3) }
	switch n := g.IntN(200); {
	case n == 0:
		return entry.Remove{Name: name}
	case n < 3:
		return entry.Hold{Consumer: c.ID, URL: c.Settings.Webhook.URL, Hold: consume.Hold{Until: g.Int64N(2) * g.now}}
	case n < 8:
		return entry.Join{Consumer: c.ID, Time: g.now, Worker: worker()}
	case n < 16:
		return entry.Leave{Consumer: c.ID, Time: g.now, Worker: worker() - 1}
	case n < 26:
		e := entry.DeadLetterAction{Consumer: c.ID, Time: g.now, Redrive: g.IntN(3) > 0, Before: c.Deaths * g.Uint64N(2)}
		for range 30 {
			e.Seqs = append(e.Seqs, g.Uint64N(1+g.replica.Seq()))
		}
		return e
	case n < 90:
		return entry.Claim{Consumer: c.ID, Time: g.now, Workers: []entry.Worker{{ID: worker(), Limit: 3}, {ID: 4, Limit: 9}}[:g.IntN(3)]}
	}

	e := entry.Settle{Time: g.now, Answer: consume.Answer{Verdict: consume.Verdict(1 + g.IntN(8)%5), Error: fmt.Sprint(g.now)}}
	for range 200 { // mostly a delivery in flight
		e.Receipt = consume.Receipt{Consumer: c.ID, Epoch: testEpoch, Seq: g.Uint64N(1 + g.replica.Seq())}
		if m := c.Open(e.Receipt.Seq); m != nil && m.Worker != 0 {
			e.Receipt.Number = m.Receipt - g.Uint64N(6)/5
			break
		}
	}
	if e.Verdict == consume.Ack && g.IntN(2) == 0 {
		e.Publish = g.publish()
	}
	return e
}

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
	for _, seed := range testkit.Seeds(5) {
		first := newReplica(config.Default())
		g := generator{Rand: rand.New(rand.NewPCG(seed, 0)), replica: first}
		var entries []entry.Entry
		for g.now = 10; g.now < 1500; g.now++ {
			e := g.entry()
			first.follow(e)
			entries = append(entries, travel(t, e))
		}

		other := config.Default()
		other.Subjects, other.Limits.TailBytes = config.Rules{{Match: "/**", MaxMessages: 1}}, 1
		second := newReplica(other)
		for len(entries) > 0 {
			size := min(1+g.IntN(50), len(entries))
			second.follow(entries[:size]...)
			entries = entries[size:]
			if g.IntN(4) == 0 {
				must(0, second.store.Close())
				second.open()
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
			group := []entry.Entry{g.entry(), g.entry(), entry.Place(fmt.Sprint(g.now))}
			first.follow(group...)
			second.follow(travel(t, group[0]), travel(t, group[1]), group[2])
			if g.IntN(40) == 0 {
				must(0, second.store.Close())
				second.open()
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

// Whatever has happened to a consumer, all that it counts can be had, and then nothing is left of it.
func TestConsumerCanAlwaysBeDrained(t *testing.T) {
	for _, seed := range testkit.Seeds(5) {
		r := newReplica(config.Default())
		g := generator{Rand: rand.New(rand.NewPCG(seed, 1)), replica: r}
		for g.now = 10; g.now < 1000; g.now++ {
			r.follow(g.entry())
		}
		for id, c := range r.machine.Consumers() {
			before := c.Counts()
			purged := drain(r, id)
			after := r.machine.Consumers()[id].Counts()
			total := func(c consume.Counts) uint64 { return c.Pending + c.InFlight + c.DeadLetters + c.Acked + c.Dropped }
			if total(after)+purged != total(before) || after.DeadLetters != 0 || after.Bytes != 0 {
				t.Errorf("SEED=%d: consumer %d had %+v, and was drained to %+v", seed, id, before, after)
			}
		}
		records := slices.DeleteFunc(r.finish(), func(line string) bool { return line[:2] != `"c` })
		if len(records) != 2*len(r.machine.Consumers()) {
			t.Errorf("SEED=%d: more than settings and progress is left: %q", seed, records)
		}
	}
}

// drain acknowledges each message that it can get, and purges the dead letters.
func drain(r *replica, id uint64) (purged uint64) {
	c := r.machine.Consumers()[id]
	all := make([]uint64, r.Seq())
	for i := range all {
		all[i] = uint64(i + 1)
	}
	for now := int64(10_000); c.Counts().Pending+c.Counts().InFlight > 0; now += 1000 {
		entries := []entry.Entry{entry.Join{Consumer: id, Time: now, Worker: 1}}
		for _, seq := range all {
			if m := c.Open(seq); m != nil && m.Worker != 0 {
				entries = append(entries, entry.Settle{Answer: consume.Answer{Verdict: consume.Ack, Receipt: consume.Receipt{Consumer: id, Epoch: m.Epoch, Seq: seq}}})
			}
		}
		r.follow(append(entries, entry.Claim{Consumer: id, Time: now, Workers: []entry.Worker{{ID: 1, Limit: 99}}})...)
	}
	return uint64(must(r.apply([]entry.Entry{entry.DeadLetterAction{Consumer: id, Seqs: all}}))[0].Changed)
}
