package server

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
)

// A crash is the disk as a power loss would have left it, and what clients knew by then.
type crash struct {
	before string // the operation that never happened
	disk   *vfs.MemFS
	known  uint64 // the highest seq acknowledged or delivered
	cursor string // the subscriber's
}

// crashRecorder keeps a crash for every operation that changes the disk.
type crashRecorder struct {
	disk    *vfs.MemFS
	stopped atomic.Bool

	mu      sync.Mutex
	rng     *rand.Rand
	known   uint64
	cursor  string
	crashes []crash
}

func (r *crashRecorder) learn(seq uint64, cursor string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known = max(r.known, seq); cursor != "" {
		r.cursor = cursor
	}
}

func (r *crashRecorder) record(op errorfs.Op) error {
	if op.Kind.ReadOrWrite() == errorfs.OpIsRead || r.stopped.Load() {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	kept := vfs.CrashCloneCfg{UnsyncedDataPercent: []int{0, 0, 50, 100}[r.rng.IntN(4)], RNG: r.rng}
	r.crashes = append(r.crashes, crash{fmt.Sprint(op.Kind, " ", op.Path), r.disk.CrashClone(kept), r.known, r.cursor})
	return nil
}

// The scenario's batches each publish to two subjects, with keys. One subject has a count limit.
const scenarioBatches = 16

func scenarioBatch(i int) []obj {
	data := json.RawMessage(fmt.Sprintf(`[%d,"%s"]`, i, strings.Repeat("x", i%4*5000))) // some span several blocks of the log
	return []obj{
		{"subject": "/p/all", "data": data, "idempotency_key": fmt.Sprint(i)},
		{"subject": "/p/few", "data": data, "idempotency_key": fmt.Sprint(i)},
	}
}

func TestAcknowledgedPublishSurvivesPowerLossAtEveryWrite(t *testing.T) {
	for _, seed := range testkit.Seeds(1) {
		t.Logf("repeat with SEED=%d", seed)
		recorder := &crashRecorder{disk: vfs.NewCrashableMem(), rng: rand.New(rand.NewPCG(seed, 0))}
		rules := withRules(config.Rule{Match: "/p/few", MaxMessages: 2})
		n := startNodeOn(t, errorfs.Wrap(recorder.disk, errorfs.InjectorFunc(recorder.record)), rules)

		for i := range scenarioBatches {
			if i == scenarioBatches/2 {
				n.restart() // turns the log into tables
			}
			var reading sync.WaitGroup
			s := n.Dial()
			s.Subscribe("/p/all", nil)
			reading.Go(func() {
				defer s.Cut()
				if f, err := s.TryNext(context.Background()); err == nil {
					recorder.learn(f.Seq, f.Cursor)
				}
			})
			recorder.learn(n.Batch(scenarioBatch(i)...)[1].Seq, "")
			reading.Wait()
		}
		n.stop()
		recorder.stopped.Store(true)

		if len(recorder.crashes) < 2*scenarioBatches {
			t.Fatalf("only %d writes were seen", len(recorder.crashes))
		}
		t.Logf("%d crashes", len(recorder.crashes))
		for i, c := range recorder.crashes {
			if !t.Run(fmt.Sprint(i), func(t *testing.T) { checkCrash(t, c, startNodeOn(t, c.disk, rules)) }) {
				t.Fatalf("after a power loss before %s", c.before)
			}
		}
	}
}

func checkCrash(t *testing.T, c crash, n *node) {
	all, few := n.History("/p/all"), n.History("/p/few")
	kept := len(all)
	if uint64(2*kept) < c.known {
		t.Fatalf("seq %d was acknowledged or delivered, and only %d batches are left", c.known, kept)
	}
	for i, f := range all {
		if f.Seq != uint64(2*i+1) || string(f.Data) != string(scenarioBatch(i)[0]["data"].(json.RawMessage)) {
			t.Fatalf("message %d is %s", i, f)
		}
	}
	if len(few) != min(kept, 2) || kept > 0 && few[len(few)-1].Seq != uint64(2*kept) {
		t.Fatalf("half of a batch: %d messages of one subject, and %v of the other", kept, few)
	}
	var snapshots []uint64
	for _, f := range n.Snapshots("/p/*") {
		snapshots = append(snapshots, f.Seq)
	}
	if want := []uint64{uint64(2*kept - 1), uint64(2 * kept)}[:min(2*kept, 2)]; !slices.Equal(snapshots, want) {
		t.Fatalf("the snapshots have seqs %v, want %v", snapshots, want)
	}

	// The publisher retries the last batch that was kept, and the first that was not.
	for i := max(kept-1, 0); i <= kept; i++ {
		if r := n.Batch(scenarioBatch(i)...)[1]; r.Duplicate != (i < kept) || r.Seq != uint64(2*i+2) {
			t.Fatalf("with %d batches kept, a retry of batch %d got %+v", kept, i, r)
		}
	}
	if c.cursor != "" {
		if frames := n.visit("/p/all", obj{"cursor": c.cursor}); frames[1].Type != "recovered" {
			t.Fatalf("the subscriber could not resume: %q", testkit.Outline(frames[:2]...))
		}
	}
}

func TestStandardSnapshotIsSyncedWithoutAnyoneWaiting(t *testing.T) {
	disk := vfs.NewCrashableMem()
	n := startNodeOn(t, disk)
	n.Batch(obj{"subject": "/a", "data": 1, "qos": "standard"})

	testkit.Eventually(t, "a power loss keeps the snapshot", func() (kept bool) {
		store, err := history.Open(disk.CrashClone(vfs.CrashCloneCfg{}), "/data/store", slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		defer store.Close()
		return store.Snapshots(func(*message.Message) { kept = true }) == nil && kept
	})
}

// A syncGate holds up the syncs of the store's log.
type syncGate struct {
	sync.RWMutex
	waiting atomic.Int32
}

func (g *syncGate) disk() vfs.FS {
	return errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData && strings.HasSuffix(op.Path, ".log") {
			g.waiting.Add(1)
			defer g.waiting.Add(-1)
			g.RLock()
			defer g.RUnlock()
		}
		return nil
	}))
}

// hold closes the gate, runs publish, and returns when a sync is waiting.
func (g *syncGate) hold(t *testing.T, publish func()) (release func()) {
	g.Lock()
	release = sync.OnceFunc(g.Unlock)
	t.Cleanup(release)
	publish()
	testkit.Eventually(t, "the publish reaches the disk", func() bool { return g.waiting.Load() > 0 })
	return release
}

func TestNobodySeesAPublishBeforeItIsSynced(t *testing.T) {
	for name, options := range map[string]obj{
		"guaranteed":          {},
		"with a key":          {"idempotency_key": "k"},
		"standard with a key": {"idempotency_key": "k", "qos": "standard"},
	} {
		t.Run(name, func(t *testing.T) { checkUnseenUntilSynced(t, options) })
	}
}

func checkUnseenUntilSynced(t *testing.T, options obj) {
	var gate syncGate
	n := startNodeOn(t, gate.disk())
	cursor := n.head()
	subscriber, publisher := n.Dial(), n.Dial()
	subscriber.Subscribe("/a", nil)

	publish := obj{"op": "publish", "ref": 1, "subject": "/a", "data": 1}
	maps.Copy(publish, options)
	release := gate.hold(t, func() { publisher.Send(publish) })
	publisher.Send(publish)
	if history, snapshots := n.History("/a"), n.Snapshots("/a"); len(history)+len(snapshots) > 0 || n.head() != cursor {
		t.Errorf("before the sync: history %v, snapshots %v", history, snapshots)
	}
	testkit.WantOutline(t, n.visit("/a", obj{"cursor": cursor}), "subscribed", "synced full")
	testkit.WantOutline(t, n.visit("/a", obj{"last": 1}), "subscribed", "synced full")
	for _, s := range []*testkit.Socket{subscriber, publisher} {
		s.Send(obj{"op": "ping"})
		s.Expect("pong")
	}

	release()
	testkit.WantOutline(t, []testkit.Frame{subscriber.Next()}, "update /a 1")
	if first, again := publisher.Expect("published"), publisher.Expect("published"); first.Duplicate || again.Duplicate != (len(options) > 0) {
		t.Errorf("answers: %s, %s", first, again)
	}
}
