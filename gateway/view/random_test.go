package view

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	journal "github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/testkit"
)

// An order is a row as the naive evaluation has it.
type order struct {
	subject, text   string
	total, tier     int
	time, expiresAt int64
}

// A question is a query, and the same in Go.
type question struct {
	where   string
	orderBy []string
	matches func(*order) bool
	compare func(a, b *order) int
}

func (q *question) compareRows(a, b *order) int {
	if byTerms := q.compare(a, b); byTerms != 0 {
		return byTerms
	}
	return cmp.Compare(a.subject, b.subject)
}

var questions = []question{
	{`{}`, nil, func(*order) bool { return true }, func(_, _ *order) int { return 0 }},
	{`{}`, []string{"-$time"}, func(*order) bool { return true }, func(a, b *order) int { return cmp.Compare(b.time, a.time) }},
	{`{"tier":{"$ne":0}}`, []string{"$time"}, func(o *order) bool { return o.tier != 0 }, func(a, b *order) int { return cmp.Compare(a.time, b.time) }},
	{`{"total":{"$gte":10}}`, []string{"-total"}, func(o *order) bool { return o.total >= 10 }, func(a, b *order) int { return b.total - a.total }},
	{
		`{"tier":{"$in":[1,2]},"total":{"$lt":5}}`, []string{"tier", "total"},
		func(o *order) bool { return (o.tier == 1 || o.tier == 2) && o.total < 5 },
		func(a, b *order) int { return cmp.Or(a.tier-b.tier, a.total-b.total) },
	},
}

// A moment is the rows after a commit or a tick of the clock.
type moment struct {
	orders  []*order // by number
	answers map[int][]*order
}

func (m *moment) answer(number int) []*order {
	if _, known := m.answers[number]; !known {
		q := questions[number]
		rows := slices.DeleteFunc(slices.Clone(m.orders), func(o *order) bool { return o == nil || !q.matches(o) })
		slices.SortFunc(rows, q.compareRows)
		m.answers[number] = rows
	}
	return m.answers[number]
}

// A shop changes its orders at random, and remembers every moment.
type shop struct {
	*node
	random  *rand.Rand
	orders  []*order
	moments []*moment
}

const tick = 10 * time.Millisecond

func (s *shop) remember() {
	for i, o := range s.orders {
		if o != nil && message.Expired(o.expiresAt, time.Now().UnixMilli()) {
			s.orders[i] = nil
		}
	}
	s.moments = append(s.moments, &moment{slices.Clone(s.orders), map[int][]*order{}})
}

func (s *shop) change(count int) {
	items, now, deleting := make([]journal.Item, count), time.Now().UnixMilli(), []int{10, 10, 10, 2}[s.random.IntN(4)]
	for i := range items {
		number, o := s.random.IntN(len(s.orders)), &order{total: s.random.IntN(100), tier: s.random.IntN(5), time: now}
		o.text = fmt.Sprintf(`{"total":%d,"note":"long enough to be worth a patch","tier":%d}`, o.total, o.tier)
		it := value(number, o.text)
		it.Guaranteed, o.subject = count < 100 && s.random.IntN(2) == 0, string(it.Message.Subject)
		switch {
		case s.random.IntN(deleting) == 0:
			it.Message.Deleted, it.Message.Data, o = true, nil, nil
		case s.random.IntN(10) == 0:
			o.expiresAt = now + tick.Milliseconds()*(1+s.random.Int64N(20))
			it.Message.ExpiresAt = o.expiresAt
		}
		items[i], s.orders[number] = it, o
	}
	s.publish(items...)
	s.remember()
}

func (s *shop) pass(ticks int) {
	for range ticks {
		pass(tick)
		s.remember()
	}
}

// A watcher fails the test at a result that was never the answer to its question, or that is older than the one before.
type watcher struct {
	*client
	question, offset, limit int
	moment                  int
}

// watch replaces one watcher by another, which half of the time joins the window of a third.
func (s *shop) watch(before, other *watcher) *watcher {
	w := &watcher{question: s.random.IntN(len(questions)), moment: len(s.moments) - 1}
	w.offset, w.limit = []int{0, 0, 7, s.random.IntN(len(s.orders))}[s.random.IntN(4)], []int{0, 1, 20, 20}[s.random.IntN(4)]
	if w.question == len(questions)-1 {
		w.limit = push.NoLimit
	}
	if other != nil && s.random.IntN(2) == 0 {
		w.question, w.offset, w.limit = other.question, other.offset, other.limit
	}
	var held []testkit.Frame
	if before != nil {
		before.Close()
		held = before.Rows
	}
	w.client = s.open(windowOf(questions[w.question].where, w.offset, w.limit, questions[w.question].orderBy...), held...)
	w.out.Limit = 1 + s.random.IntN(2000)
	w.onResult = func() {
		for !w.shows(s.moments[w.moment]) {
			w.moment++
			if w.moment == len(s.moments) {
				s.t.Fatalf("question %d at %d never had the answer %v of %d", w.question, w.offset, w.Rows, w.Total)
			}
		}
	}
	return w
}

func (w *watcher) shows(m *moment) bool {
	all := m.answer(w.question)
	rows := all[min(w.offset, len(all)):]
	if w.limit != push.NoLimit {
		rows = rows[:min(w.limit, len(rows))]
	}
	return w.Total == len(all) && slices.EqualFunc(w.Rows, rows, func(f testkit.Frame, o *order) bool {
		return f.Subject == o.subject && string(f.Data) == o.text && f.Time == o.time
	})
}

// checkPages reads the answer to a question page by page.
func (s *shop) checkPages(number int) {
	q, want := questions[number], s.moments[len(s.moments)-1].answer(number)
	window := windowOf(q.where, 0, 0, q.orderBy...)
	asked := PageQuery{Patterns: window.Patterns, Where: window.Where, Order: window.Window.Order, Offset: 3, Limit: 700}
	var got []Row
	for more := true; more; {
		page := testkit.Must(s.Page(s.t.Context(), window.Payer, asked))
		if page.Total != len(want) {
			s.t.Fatalf("a page of question %d has a total of %d, want %d", number, page.Total, len(want))
		}
		if got, more = append(got, page.Rows...), page.More; more {
			asked.Offset, asked.After = 0, got[len(got)-1].Key
		}
	}
	if !slices.EqualFunc(got, want[min(3, len(want)):], func(r Row, o *order) bool { return string(r.Subject) == o.subject }) {
		s.t.Fatalf("the pages of question %d have %d rows of %d, or another order", number, len(got), len(want))
	}
}

func TestRandomUseOfWindowsAgreesWithANaiveEvaluation(t *testing.T) {
	for _, seed := range testkit.Seeds(6) {
		t.Logf("repeat with SEED=%d", seed)
		synctest.Test(t, func(t *testing.T) { watchAtRandom(t, seed) })
	}
}

func watchAtRandom(t *testing.T, seed uint64) {
	random, rows := rand.New(rand.NewPCG(seed, 0)), []int{30, 3000, 6000}[seed%3]
	s := &shop{node: newNode(t, []int64{16 << 10, 8 << 20}[seed%2], 1<<30), random: random, orders: make([]*order, rows)}
	s.change(2 * rows)
	watchers := make([]*watcher, 8)
	for i := range watchers {
		watchers[i] = s.watch(nil, nil)
	}
	for range 150 {
		switch n, i := random.IntN(100), random.IntN(len(watchers)); {
		case n < 30:
			s.change(1 + random.IntN(20))
		case n < 36:
			s.change(rows / 3)
		case n < 44:
			watchers[i] = s.watch(watchers[i], watchers[random.IntN(len(watchers))])
		case n < 46:
			s.checkPages(random.IntN(len(questions)))
		default:
			s.pass(1)
		}
		for i, w := range watchers {
			for turns := []int{100, 100, 1, random.IntN(30) / 29}[i%4]; turns > 0 && w.read(); turns-- {
				continue
			}
		}
	}
	s.pass(30)
	for _, w := range watchers {
		if w.readAll(); !w.shows(s.moments[len(s.moments)-1]) {
			t.Fatalf("question %d at %d has settled on %v of %d", w.question, w.offset, w.Rows, w.Total)
		}
	}
}
