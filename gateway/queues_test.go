package gateway

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
)

// withConsumers returns a replica at the newest level whose n consumers, with the ids from 1, have the same settings.
func withConsumers(t *testing.T, n int, settings string) *replica {
	r := newReplica(config.Default())
	t.Cleanup(func() { must(0, r.store.Close()) })
	entries := []entry.Entry{entry.Raise{Level: member.Newest}}
	for i := range n {
		entries = append(entries, entry.Define{Settings: must(wire.ParseSettings(fmt.Sprint(i), []byte(settings)))})
	}
	r.follow(entries...)
	return r
}

// jobs returns a publish at time 1 of n messages that are like m.
func jobs(n int, m message.Message) entry.Publish {
	m.Subject, m.Data = subject.Subject("/a"), []byte("1")
	return entry.Publish{Time: 1, Items: slices.Repeat([]entry.Item{{Message: m, Guaranteed: true}}, n)}
}

func claim(now int64, limit int) entry.Claim {
	return entry.Claim{Consumer: 1, Time: now, Workers: []entry.Worker{{ID: 1, Limit: limit}}}
}

func answer(now int64, verdict consume.Verdict, receipt consume.Receipt) entry.Settle {
	return entry.Settle{Time: now, Answer: consume.Answer{Verdict: verdict, Receipt: receipt}}
}

func TestPublishTrimAndExpiryTouchNoAbsentConsumer(t *testing.T) {
	const consumers, messages = 2000, 1000
	for _, settings := range []string{`{"subject":"/a"}`, `{"subject":"/a","ordered":true}`, `{"subject":"/a","max_age":"1h"}`} {
		r := withConsumers(t, consumers, settings)
		records := func() int64 {
			s := r.consumers().Summary()
			return (s.RecordBytes - s.Reports.Bytes) / consumer.RecordBytes
		}
		before := records()
		batch := jobs(messages, message.Message{})
		for i := range batch.Items {
			batch.Items[i].MaxMessages = 10
		}
		expiring := jobs(1, message.Message{ExpiresAt: 5})
		commit := r.follow(batch, expiring, entry.Tidy{Time: 10})
		if kept := commit.State.Kept; kept != messages-10 {
			t.Errorf("%s: max_messages has trimmed %d", settings, kept)
		}
		trimmed := r.follow(entry.Trim{Through: r.Seq()})
		if changed := len(commit.Consumers.Consumers) + len(trimmed.Consumers.Consumers); changed > 0 {
			t.Errorf("%s: %d consumers have changed", settings, changed)
		}
		if state := trimmed.State; state.Bytes != 0 || state.KeptBytes != (messages+1)*expiring.Items[0].Message.Size() {
			t.Errorf("%s: the store has %d bytes of history and %d for consumers", settings, state.Bytes, state.KeptBytes)
		}

		r.follow(entry.Claim{Consumer: 1, Time: 10})
		if got := r.consumers().Find(1).Counts(); got.Pending != messages || got.DeadLetters != 1 {
			t.Errorf("%s: the first consumer has %+v", settings, got)
		}
		if more := records() - before; more != messages+2 {
			t.Errorf("%s: there are %d more records", settings, more)
		}
	}
}

func TestBacklogAndDelayedMessagesAreNotLoaded(t *testing.T) {
	const messages = 20_000
	r := withConsumers(t, 30, `{"subject":"/a","ordered":true}`)
	r.follow(jobs(messages, message.Message{}), jobs(messages, message.Message{DeliverAt: 1 << 40}))
	for r.follow(claim(2, 10)); r.consumers().Find(1).Serves(1); { // it opens all that wait for the first
		r.follow(claim(2, 10))
	}
	r.outcomes = nil
	r.restart()

	before := testkit.LiveHeap()
	table := must(consumer.Load(r.store))
	if grown := testkit.LiveHeap() - before; grown > messages*8 {
		t.Errorf("the consumers take %d bytes", grown)
	}
	if got := table.Find(1).Counts(); got.Pending != 2*messages-1 || got.Delayed != messages {
		t.Errorf("the first has %+v", got)
	}
}

func TestWorkerThatTakesOneJobAtATimeRunsEachOnce(t *testing.T) {
	const total, jobMS = 100, 3000 // a tenth of the timeout
	r := withConsumers(t, 1, `{"subject":"/a"}`)
	r.follow(jobs(total, message.Message{}))
	var socket []consumer.Delivery
	runs := 0
	for now := int64(2); ; now += jobMS {
		if socket = append(socket, r.follow(claim(now, consumer.NoLimit)).Consumers.Deliveries...); len(socket) == 0 {
			break
		}
		r.follow(claim(now+jobMS-1, 0), answer(now+jobMS, consume.Ack, socket[0].Receipt))
		socket, runs = socket[1:], runs+1
	}
	if got := r.consumers().Find(1).Counts(); runs != total || got.Acked != total {
		t.Errorf("%d runs, and %+v", runs, got)
	}
}

func TestTimeoutInCompanyBlamesNoneAndTheyComeAgainAlone(t *testing.T) {
	r := withConsumers(t, 1, `{"subject":"/a","max_attempts":1,"ack_timeout_ms":10,"backoff":{"initial_ms":0}}`)
	r.follow(jobs(3, message.Message{}), claim(2, 8))
	for i := range int64(3) {
		dealt := r.follow(claim(20+20*i, 8)).Consumers.Deliveries
		if got := r.consumers().Find(1).Counts(); len(dealt) != 1 || got.DeadLetters != uint64(i) {
			t.Fatalf("round %d deals %d, with %+v", i, len(dealt), got)
		}
	}
}

func TestBackoffDoublesUpToItsBoundWithJitter(t *testing.T) {
	r := withConsumers(t, 1, `{"subject":"/a","max_attempts":100}`)
	r.follow(jobs(1, message.Message{}))
	c, waits := r.consumers().Find(1), map[int64]bool{}
	for now, full, attempt := int64(2), int64(1000), 1; attempt < 100; attempt++ {
		r.follow(answer(now, consume.Nack, r.follow(claim(now, 1)).Consumers.Deliveries[0].Receipt))
		wait := c.Due() - now
		if early := r.follow(claim(c.Due()-1, 1)).Consumers.Deliveries; wait < full*3/4 || wait > full || len(early) > 0 {
			t.Fatalf("after attempt %d it waits %d ms, want three quarters of %d or more; %d came early", attempt, wait, full, len(early))
		}
		now, full, waits[wait] = c.Due(), min(2*full, 60_000), true
	}
	if len(waits) < 80 {
		t.Errorf("the waits were %v", waits)
	}
}

// Each of these is too large for one entry.
func TestLargeChangesAreMadeInSteps(t *testing.T) {
	const messages = 10_000
	r := withConsumers(t, 0, "")
	r.follow(jobs(messages, message.Message{}))
	define := func(settings string) entry.Entry {
		return entry.Define{Settings: must(wire.ParseSettings("c", []byte(settings)))}
	}
	for _, step := range []struct {
		change  entry.Entry
		pending uint64
	}{
		{define(`{"subject":"/a","start":"oldest"}`), messages},
		{jobs(messages, message.Message{DeliverAt: 2}), 2 * messages},
		{define(`{"subjects":["/b"]}`), 2 * messages},
		{define(`{"subjects":["/b"],"ordered":true}`), 2 * messages},
		{entry.Remove{Name: "c"}, 0},
	} {
		r.follow(step.change)
		steps := 0
		for ; r.consumers().Summary().Due != 0; steps++ {
			if r.follow(entry.Tidy{Time: 2}); steps == 3 {
				r.restart()
			}
		}
		if _, sum := r.Consumers.Totals(); steps < 4 || sum.Pending != step.pending {
			t.Errorf("after %T and %d steps: %+v", step.change, steps, sum)
		}
	}
	if state := r.follow(entry.Trim{Through: r.Seq()}).State; state.Kept+state.Pinned > 0 {
		t.Errorf("%d messages are kept, and %d pinned", state.Kept, state.Pinned)
	}
}

func TestFullConsumersTakeWhatSupersedesTheirMessagesUpToAReserve(t *testing.T) {
	r := withConsumers(t, 3, `{"subject":"/a","max_bytes":1024}`)
	taken := func(supersedes ...subject.Pattern) (n int) {
		publish := jobs(1, message.Message{})
		publish.Items[0].Supersedes = supersedes
		for n < 1000 && r.follow(publish).Outcomes[0].Err == nil {
			n++
		}
		return n
	}
	cost := int(queue.Cost(jobs(1, message.Message{}).Items[0].Message.Size()))
	plain := taken()
	if n := taken("/b"); n != 0 {
		t.Errorf("they took %d messages that cancel none of theirs", n)
	}
	if n, want := taken("/*"), (1024+64<<10)/cost-plain; n != want {
		t.Errorf("they took %d messages that supersede, want %d", n, want)
	}
	if dealt := r.follow(claim(2, 10)).Consumers.Deliveries; len(dealt) != 1 || dealt[0].Receipt.Seq != r.Seq() {
		t.Errorf("the worker got %+v, want only the last message", dealt)
	}
}

func TestReadersAreToldOnlyOfMessagesThatComeOrAreDropped(t *testing.T) {
	const settings = `{"subject":"/a","max_age":"1s"}`
	r := withConsumers(t, 2, settings)
	for _, step := range []struct {
		entry entry.Entry
		want  []queue.Change
	}{
		{entry.Define{Settings: must(wire.ParseSettings("third", []byte(settings)))}, nil},
		{jobs(1, message.Message{}), []queue.Change{{Queue: 1}}},
		{entry.Tidy{Time: 2}, nil},
		{entry.Tidy{Time: 2000}, []queue.Change{{Queue: 1, Dropped: true}}},
	} {
		if got := r.follow(step.entry).Consumers.Queues; !slices.Equal(got, step.want) {
			t.Errorf("%T: got %v, want %v", step.entry, got, step.want)
		}
	}
}

func TestConsumersThatClaimInOneBatchGetEachTheirOwnMessages(t *testing.T) {
	r := withConsumers(t, 4, `{"subject":"/a"}`)
	r.follow(jobs(3, message.Message{}), claim(2, 1))
	var claims []entry.Entry
	for i, limit := range []int{2, 1, 1, 3} {
		claims = append(claims, entry.Claim{Consumer: uint64(i + 1), Time: 2, Workers: []entry.Worker{{ID: 1, Limit: limit}}})
	}
	var got []string
	for _, d := range r.follow(claims...).Consumers.Deliveries {
		got = append(got, fmt.Sprint(d.Receipt.Consumer, d.Receipt.Seq, d.Message.Seq))
	}
	if want := []string{"1 2 2", "2 1 1", "3 1 1", "4 1 1", "4 2 2", "4 3 3"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
