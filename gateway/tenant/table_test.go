package tenant

import (
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
)

var start = time.UnixMilli(1_000_000)

func openStore(t testing.TB) *history.Store {
	store := testkit.Must(history.Open(vfs.NewMem(), "store", slog.New(slog.DiscardHandler)))
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func newTable(t testing.TB, limits policy.Budget) *Table {
	limits.Pattern, limits.Segment = "/t/*/**", 2
	return NewTable(openStore(t), policy.Budgets{limits})
}

// change appends messages, makes some trims, and returns the commit.
func change(store *history.Store, rng *rand.Rand, messages int) *state.Commit {
	b, commit := store.Begin(), new(state.Commit)
	name := func() subject.Subject {
		return subject.Subject(fmt.Sprintf("/%c/%d/%d", "tto"[rng.IntN(3)], rng.IntN(3), rng.IntN(1+rng.IntN(4))))
	}
	for range messages {
		m := message.Message{Subject: name(), Data: make([]byte, rng.IntN(9)), Publisher: rng.Uint64N(3)}
		b.Append(&m, 0, 0)
		commit.Messages = append(commit.Messages, state.Message{Message: m})
	}
	head := b.State().Head
	var seqs []uint64
	for seq := rng.Uint64N(50); seq < head; seq += 1 + rng.Uint64N(50) {
		seqs = append(seqs, seq)
	}
	b.TrimMessages(seqs, 0)
	b.TrimSubject(name(), rng.Uint64N(head/8))
	b.Trim(b.State().Floor + 20)
	commit.Removed = b.Removed
	testkit.Must(b.Commit())
	return commit
}

func TestCountAgreesWithTheStoreThoughThatChangesMeanwhile(t *testing.T) {
	store, rng := openStore(t), rand.New(rand.NewPCG(1, 0))
	change(store, rng, 5*countStep)
	budgets := policy.Budgets{{Pattern: "/t/*/**", Segment: 2, MaxBytes: 1}}
	table, steps := NewTable(store, budgets), 0
	for ; !table.Counted(); steps++ {
		table.Show(change(store, rng, 100), start)
		testkit.Must(0, table.Count())
	}
	table.Show(change(store, rng, 100), start)

	bytes, publishers, seqs := map[ID]int64{}, map[uint64]int64{}, map[ID][]uint64{}
	for after, head := uint64(0), store.State().Head; after < head; {
		after = testkit.Must(store.Scan(after, head, func(m *message.Message) bool {
			if id := Of(budgets, m.Subject); id != (ID{}) {
				bytes[id] += m.Size()
				publishers[m.Publisher] += m.Size()
				seqs[id] = append(seqs[id], m.Seq)
			}
			return true
		}))
	}
	if steps < 3 || len(table.tenants) != 3 || !maps.Equal(table.publishers, publishers) {
		t.Errorf("in %d steps it found %d tenants and the publishers %v, want %v", steps, len(table.tenants), table.publishers, publishers)
	}
	for id, want := range bytes {
		if within, excess := table.Bytes(id); within+excess != want {
			t.Errorf("%v has %d bytes, want %d", id, within+excess, want)
		}
		for _, limit := range []int{1, 500} {
			var oldest []uint64
			for _, p := range testkit.Must(table.Oldest([]ID{id}, limit))[0] {
				oldest = append(oldest, p.Seq)
			}
			if len(oldest) == 0 || !slices.Equal(oldest, seqs[id][:min(limit, len(oldest))]) {
				t.Errorf("the oldest of %v are %v, want %v", id, oldest, seqs[id][:limit])
			}
		}
	}
}

func items(names ...subject.Subject) (all []entry.Item) {
	for _, name := range names {
		all = append(all, entry.Item{Message: message.Message{Subject: name, Retained: true}})
	}
	return all
}

func show(table *Table, messages ...message.Message) {
	commit := new(state.Commit)
	for _, m := range messages {
		commit.Messages = append(commit.Messages, state.Message{Message: m})
	}
	table.Show(commit, start)
}

func wantAnswer(t *testing.T, err error, want string) {
	t.Helper()
	got := "ok"
	if err != nil {
		got = fmt.Sprint(fault.Public(err).Code, " ", err)
	}
	if !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRateIsEachTenantsOwn(t *testing.T) {
	table := newTable(t, policy.Budget{PublishRate: 10})
	admit := func(ms time.Duration, n int, names ...subject.Subject) error {
		return table.Admit(slices.Repeat(items(names...), n), start.Add(ms*time.Millisecond))
	}
	wantAnswer(t, admit(0, 9, "/t/a/x"), "ok")
	wantAnswer(t, admit(0, 2, "/t/b/x", "/t/a/y"), `rate_limited message at index 1: the tenant "a" may publish 10 messages a second (budgets[0].publish_rate)`)
	wantAnswer(t, admit(0, 1, "/t/a/x"), "ok")
	wantAnswer(t, admit(0, 10, "/t/b/x", "/other", "/other"), "ok") // the refused batch cost it nothing
	if wait := fault.Public(admit(93, 1, "/t/a/x")).RetryAfter(); wait != 7*time.Millisecond {
		t.Errorf("it is told to wait %s", wait)
	}
	wantAnswer(t, admit(100, 1, "/t/a/x"), "ok")

	wantAnswer(t, admit(2000, 1000, "/t/a/x"), "ok") // a large batch is made up for afterwards
	table.Tidy(start.Add(90 * time.Second))
	wantAnswer(t, admit(90_000, 1, "/t/a/x"), "rate_limited")
	if tenants, refused := table.Totals(); tenants != 1 || refused != (Refusals{Rate: 3}) {
		t.Errorf("%d tenants, refusals %+v", tenants, refused)
	}
}

func TestSubjectsAreBoundedWhilePublishesAreUnderWay(t *testing.T) {
	table := newTable(t, policy.Budget{MaxSubjects: 3})
	table.RestoreSnapshot("/t/a/1")
	wantAnswer(t, table.Admit(items("/t/a/1", "/t/a/2", "/t/a/3", "/t/a/4"), start), `storage_full message at index 3: the tenant "a" may have 3 subjects`)
	wantAnswer(t, table.Admit(items("/t/a/2", "/t/a/3", "/t/a/2", "/t/b/1"), start), "ok")
	wantAnswer(t, table.Admit(items("/t/a/4"), start), "storage_full")
	wantAnswer(t, table.Admit([]entry.Item{{Message: message.Message{Subject: "/t/a/leaves-nothing"}}}, start), "ok")

	show(table, message.Message{Subject: "/t/a/2", Retained: true}) // and the publish to the third has failed
	table.Tidy(start.Add(time.Minute))
	wantAnswer(t, table.Admit(items("/t/a/4"), start), "ok")
	wantAnswer(t, table.Admit(items("/t/a/5"), start), "storage_full")
	show(table, message.Message{Subject: "/t/a/1", Retained: true, Deleted: true})
	wantAnswer(t, table.Admit(items("/t/a/5"), start), "ok")
}

func TestPagesListEachTenantOnceHeaviestFirst(t *testing.T) {
	const tenants = 50
	table := newTable(t, policy.Budget{})
	for i := range tenants {
		show(table, message.Message{Subject: subject.Subject(fmt.Sprintf("/t/é%02d/x", i)), Seq: uint64(1 + i), Data: make([]byte, (tenants-1-i)/3)})
	}
	var listed []wire.Tenant
	for query := "limit=4"; ; {
		page := table.List(testkit.Must(wire.ParseTenantQuery(query)), time.Hour, start.Add(15*time.Second))
		if listed = append(listed, page.Tenants...); page.NextPage == nil {
			break
		}
		query = "limit=4&page=" + *page.NextPage
	}
	for i, got := range listed {
		if len(listed) != tenants || got.Tenant != fmt.Sprintf("é%02d", i) || got.BytesPerSecond != float64((got.Bytes+10)/20) {
			t.Fatalf("number %d of %d is %+v", i, len(listed), got)
		}
	}
}
