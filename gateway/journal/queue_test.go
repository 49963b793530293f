package journal

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
)

// A job is an entry that is only its payer, its kind and its size. No payer is the server.
type job struct {
	payer  string
	urgent bool
	size   int64
	number int
}

func (j job) Size() int64 { return j.size }

func (j job) appendTo(ctx context.Context, q *Queue) error {
	e := entry.Entry(j)
	if j.urgent {
		e = entry.Urgent{Entry: e}
	}
	if j.payer != "" {
		e = entry.Charged{Entry: e, Payer: fair.Payer{Kind: fair.User, Name: j.payer}}
	}
	return q.Append(ctx, e, func(entry.Outcome) {})
}

func add(t *testing.T, q *Queue, times int, j job) {
	t.Helper()
	for range times {
		if err := j.appendTo(t.Context(), q); err != nil {
			t.Fatal(err)
		}
	}
}

// take answers the next group, and returns it.
func take(q *Queue) (jobs []job) {
	g := q.Take()
	for _, e := range g.Entries() {
		jobs = append(jobs, e.(job))
	}
	g.Answer(make([]entry.Outcome, len(jobs)))
	return jobs
}

func bytesOf(jobs []job, payer string) (bytes int64) {
	for _, j := range jobs {
		if j.payer == payer {
			bytes += j.size
		}
	}
	return bytes
}

func TestSmallEntryGoesNextAndSharesItsGroupWithLittle(t *testing.T) {
	floods := map[string]struct {
		times int
		job   job
	}{
		"large batches": {2, job{payer: "greedy", size: 4 << 20}},
		"small ones":    {20_000, job{payer: "greedy", size: 300}},
		"verdicts":      {20_000, job{payer: "greedy", size: 128, urgent: true}},
	}
	for name, flood := range floods {
		for _, small := range []job{{payer: "other", size: 400}, {size: 128}, {payer: "greedy", size: 400, urgent: true}} {
			if small.payer == flood.job.payer && flood.job.urgent {
				continue
			}
			q := NewQueue()
			add(t, q, flood.times, flood.job)
			take(q)
			add(t, q, 1, small)
			group := take(q)
			if !slices.Contains(group, small) || bytesOf(group, "greedy") > sharedCost {
				t.Errorf("beside %s, %+v: the next group has it: %t, and %d bytes of the flood", name, small, slices.Contains(group, small), bytesOf(group, "greedy"))
			}
		}
	}
}

func TestBusyPayersAreServedAlikeWhateverTheSizeOfTheirEntries(t *testing.T) {
	q := NewQueue()
	sizes := map[string]int64{"large": 3 << 20, "middling": 200 << 10, "small": 4 << 10}
	served := map[string]int64{}
	for range 2000 {
		for payer, size := range sizes {
			held := q.Held()[fair.Payer{Kind: fair.User, Name: payer}]
			add(t, q, int((laneBytes-held)/size), job{payer: payer, size: size})
		}
		for _, j := range take(q) {
			served[j.payer] += j.size + entryCost
		}
	}
	for payer := range sizes {
		if ratio := float64(served[payer]) / float64(served["small"]); ratio < 0.9 || ratio > 1.1 {
			t.Errorf("served: %v", served)
		}
	}
}

func TestSteadySmallEntriesDoNotStarveALargeOne(t *testing.T) {
	q, large := NewQueue(), job{payer: "bulk", size: 4 << 20}
	add(t, q, 1, large)
	for range 2 {
		add(t, q, 1, job{payer: "other", size: 400})
		add(t, q, 1, job{size: 128})
		if slices.Contains(take(q), large) {
			return
		}
	}
	t.Error("the large entry is still waiting")
}

func TestOnlyAnUrgentEntryPassesAnotherOfItsPayer(t *testing.T) {
	for seed := range uint64(20) {
		random, q := rand.New(rand.NewPCG(seed, 0)), NewQueue()
		var taken []job
		const jobs = 2000
		for n := range jobs {
			add(t, q, 1, job{payer: []string{"", "a", "b"}[random.IntN(3)], urgent: random.IntN(2) == 0, size: 1 << random.IntN(19), number: n})
			for n%20 == 0 && random.IntN(2) == 0 || q.held >= laneBytes {
				taken = append(taken, take(q)...)
			}
		}
		for q.Waiting() {
			taken = append(taken, take(q)...)
		}
		newest := map[job]int{} // by payer and kind
		for _, j := range taken {
			if j.number < newest[job{payer: j.payer}] || j.urgent && j.number < newest[job{payer: j.payer, urgent: true}] {
				t.Fatalf("seed %d: %+v was passed", seed, j)
			}
			newest[job{payer: j.payer, urgent: j.urgent}] = j.number
		}
		if len(taken) != jobs || len(q.lanes) != 0 || q.held != 0 {
			t.Fatalf("seed %d: %d were taken, and %d lanes with %d bytes are left", seed, len(taken), len(q.lanes), q.held)
		}
	}
}

func TestFullQueueHoldsBackOnlyThoseWhoFillIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue()
		for i := range 2 * queueBytes / laneBytes {
			add(t, q, 1, job{payer: fmt.Sprint(i), size: laneBytes})
		}
		add(t, q, 10, job{payer: "other", size: 400})
		add(t, q, 10, job{payer: "0", size: 128, urgent: true})

		ctx, cancel := context.WithCancel(t.Context())
		results := make(chan error, 2)
		go func() { results <- job{payer: "0", size: 400}.appendTo(t.Context(), q) }()
		go func() { results <- job{payer: "new", size: laneBytes}.appendTo(ctx, q) }()
		if synctest.Wait(); len(results) > 0 {
			t.Fatalf("an entry did not wait: %v", <-results)
		}
		cancel()
		if err := <-results; !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
		for q.Waiting() {
			take(q)
		}
		if err := <-results; err != nil {
			t.Fatal(err)
		}
	})
}

func TestReadersShareABarrierButNotOneThatIsUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, passed := NewQueue(), make(chan error, 1001)
		for range 1000 {
			go func() { passed <- q.Barrier(t.Context()) }()
		}
		synctest.Wait()
		first := q.Take()
		go func() { passed <- q.Barrier(t.Context()) }()
		synctest.Wait()
		if n := len(first.Entries()); n != 1 {
			t.Fatalf("the group has %d entries", n)
		}
		first.Answer(make([]entry.Outcome, 1))
		if synctest.Wait(); len(passed) != 1000 {
			t.Errorf("%d have passed, want 1000", len(passed))
		}
		q.Abandon()
	})
}

func TestImpatientEntryIsRefusedWhileItsLaneStaysFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue()
		add(t, q, 1, job{payer: "greedy", size: laneBytes})
		e := entry.Charged{Entry: job{size: 400}, Payer: fair.Payer{Kind: fair.User, Name: "greedy"}, Impatient: true}
		if err := q.Append(t.Context(), e, nil); !errors.Is(err, fair.ErrBacklog) {
			t.Errorf("got %v", err)
		}
	})
}
