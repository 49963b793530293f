package gateway

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/snapshot"
)

// A slowReader keeps a view of /** as a client does, and takes frames only when it is told to.
type slowReader struct {
	*fanout.Subscription
	out       push.Buffer
	cursor    *message.Cursor
	view      map[string]string
	mentioned map[string]bool
	kept      []uint64 // the seqs that it got on /kept
}

type frameLines struct{}

func (frameLines) AppendFrame(dst, head, body, _ []byte) []byte {
	return append(append(append(dst, head...), body...), '\n')
}

func (*slowReader) Wake() {}

func newSlowReader(hub *fanout.Hub, room int) *slowReader {
	r := &slowReader{out: push.Buffer{Limit: room, Encoder: wire.JSON(frameLines{})}, view: map[string]string{}}
	r.reconnect(hub)
	return r
}

func (r *slowReader) reconnect(hub *fanout.Hub) {
	if r.Subscription != nil {
		r.Close()
	}
	r.mentioned = map[string]bool{}
	r.Subscription = must(hub.Subscribe(1, push.Subscribe{Patterns: subject.Set{"/**"}, Cursor: r.cursor}, r, &r.out))
	r.take()
}

// read returns the frames of one turn.
func (r *slowReader) read() (frames []testkit.Frame, more bool) {
	status := r.Drain(&r.out)
	if status == push.NeedsFetch {
		must(0, r.Fetch(&r.out))
	}
	return r.take(), status != push.Idle
}

func (r *slowReader) take() (frames []testkit.Frame) {
	for line := range strings.Lines(string(r.out.Bytes)) {
		f := must(testkit.ParseFrame([]byte(line)))
		frames = append(frames, f)
		if f.Cursor != "" {
			r.cursor = new(message.ParseCursor(f.Cursor))
		}
		switch {
		case f.Op == "behind":
			clear(r.mentioned)
		case f.Full:
			maps.DeleteFunc(r.view, func(name, _ string) bool { return !r.mentioned[name] })
		case f.Subject == "/kept":
			r.kept = append(r.kept, f.Seq)
		case f.Deleted:
			delete(r.view, f.Subject)
		case f.Op == "message" && f.Retained == nil:
			r.view[f.Subject], r.mentioned[f.Subject] = string(f.Data), true
		}
	}
	r.out.Bytes = r.out.Bytes[:0]
	return frames
}

// finish reads all that is owed, and returns an error unless the reader then has what the hub has.
func (r *slowReader) finish(hub *fanout.Hub, kept []uint64, check func([]testkit.Frame) error) error {
	for more := true; more; {
		var frames []testkit.Frame
		frames, more = r.read()
		if err := check(frames); err != nil {
			return err
		}
	}
	want := map[string]string{}
	hub.WalkSnapshots(subject.Set{"/**"}, "", func(v *snapshot.Version) bool {
		want[string(v.Subject)] = string(v.Document())
		return true
	})
	if !maps.Equal(r.view, want) || !slices.Equal(r.kept, kept) {
		return fmt.Errorf("a reader has %d values %.300v and the messages %v, and should have %.300v and %v", len(r.view), fmt.Sprint(r.view), r.kept, fmt.Sprint(want), kept)
	}
	return nil
}

func replicaWithTail(bytes config.Bytes) *replica {
	cfg := config.Default()
	cfg.Limits.TailBytes = bytes
	r := newReplica(cfg)
	r.follow(entry.Raise{Level: member.Shared})
	return r
}

func (r *replica) publishKept() uint64 {
	return r.follow(entry.Publish{Items: []entry.Item{{Message: message.Message{Subject: "/kept", Data: []byte("0")}, Guaranteed: true}}}).State.Head
}

// Each message's data is the time of its publish, so a frame shows whether it is from before an erasure.
func TestNoReaderIsSentWhatIsErasedAndEachLearnsThatItIsGone(t *testing.T) {
	for _, seed := range testkit.Seeds(3) {
		r := replicaWithTail(2 << 10 << (3 * (seed % 3)))
		g := generator{Rand: rand.New(rand.NewPCG(seed, 4)), replica: r}
		var kept []uint64
		var asked []entry.Erase
		check := func(frames []testkit.Frame) error {
			for _, f := range frames {
				published, _ := strconv.ParseInt(string(f.Data), 10, 64)
				erases := func(e entry.Erase) bool { return published < e.Time && e.Patterns.Match(subject.Subject(f.Subject)) }
				if f.Op == "resync" || f.Data != nil && slices.ContainsFunc(asked[:r.store.State().Erasures.Removed], erases) {
					return fmt.Errorf("a reader got %s", f)
				}
			}
			return nil
		}
		readers := []*slowReader{newSlowReader(r.hub, 1), newSlowReader(r.hub, 1), newSlowReader(r.hub, 400), newSlowReader(r.hub, 400)}
		for g.now = 10; g.now < 2000; g.now++ {
			reader, all := readers[g.IntN(len(readers))], r.store.State().Erasures
			var err error
			switch n := g.IntN(100); {
			case n < 3:
				asked = append(asked, entry.Erase{Time: g.now, Patterns: subject.Set{subject.Pattern(g.name())}})
				r.follow(asked[len(asked)-1])
			case n < 25 && all.Removed < all.Asked:
				r.follow(entry.EraseStep{Time: g.now, Effort: 1 << 10, Through: all.Asked})
			case n < 30:
				kept = append(kept, r.publishKept())
			case n < 55:
				m := message.Message{Subject: g.name(), Data: fmt.Append(nil, g.now), Retained: g.IntN(8) > 0}
				if g.IntN(5) == 0 {
					m.Data, m.Retained, m.Deleted = nil, true, true
				}
				r.follow(entry.Publish{Time: g.now, Items: []entry.Item{{Message: m, Guaranteed: m.Deleted || g.IntN(3) > 0}}})
			case n < 56:
				reader.reconnect(r.hub)
			case n < 59:
				err = reader.finish(r.hub, kept, check)
			default:
				frames, _ := reader.read()
				err = check(frames)
			}
			if err != nil {
				t.Fatalf("SEED=%d: at %d, %v", seed, g.now, err)
			}
		}
		must(0, r.store.Close())
	}
}

func TestReaderThatIsBehindLearnsOfMoreErasedValuesThanAreRemembered(t *testing.T) {
	r := replicaWithTail(16 << 10)
	defer r.store.Close()
	var items []entry.Item
	for i := range 10_000 {
		items = append(items, entry.Item{Message: message.Message{Subject: subject.Subject(fmt.Sprint("/s/", i)), Data: []byte("1"), Retained: true}})
	}
	r.follow(entry.Publish{Items: items})
	noResync := func(frames []testkit.Frame) error {
		if slices.ContainsFunc(frames, func(f testkit.Frame) bool { return f.Op == "resync" }) {
			return fmt.Errorf("a reader got %v", frames)
		}
		return nil
	}
	reader := newSlowReader(r.hub, 64<<10)
	must(0, reader.finish(r.hub, nil, noResync))

	kept := []uint64{r.publishKept()}
	r.follow(entry.Erase{Patterns: subject.Set{"/s/*"}})
	must(0, r.finishErasures())
	if err := reader.finish(r.hub, kept, noResync); err != nil {
		t.Error(err)
	}
}

func TestErasureThatAStopInterruptsIsFinishedBeforeANodeServes(t *testing.T) {
	r := replicaWithTail(1 << 20)
	defer r.store.Close()
	publish := func(data string) {
		m := message.Message{Subject: "/a", Data: []byte(data), Retained: true, Append: true}
		r.follow(entry.Publish{Items: []entry.Item{{Message: m, Guaranteed: true, MaxText: 100}}})
	}
	publish(`"before"`)
	r.follow(entry.Erase{Patterns: subject.Set{"/a"}})
	publish(`"after"`)

	g := must(OpenAlone(r.config, r.store, r.log))
	text, _ := g.hub.Snapshot("/a").Data()
	if all := g.hub.State().Erasures; all.Removed != 1 || string(text) != `"after"` || r.store.HasOther("/a", 2) {
		t.Errorf("the erasures are at %+v, and the text is %s", all, text)
	}
}
