package fanout

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

// A timeline publishes messages whose data is their number, and remembers them.
type timeline struct {
	*node
	t        *testing.T
	messages []message.Message // by number, from 1
	numbers  []int             // by seq, from 1
}

func newTimeline(t *testing.T, tailBytes config.Bytes, delivery message.QoS) *timeline {
	cfg := config.Default()
	cfg.Limits.TailBytes, cfg.Delivery = tailBytes, delivery
	n := newNode(cfg)
	t.Cleanup(func() { _ = n.store.Close() })
	return &timeline{node: n, t: t, messages: make([]message.Message, 1), numbers: make([]int, 1)}
}

func (l *timeline) add(items ...entry.Item) {
	for i := range items {
		it, number := &items[i], len(l.messages)
		it.Message.Retained = true
		it.Guaranteed = (it.Guaranteed || it.Message.Deleted) && l.config.Delivery == message.Guaranteed
		if !it.Message.Deleted {
			it.Message.Data = []byte(strconv.Itoa(number))
		}
		if it.Guaranteed {
			l.numbers = append(l.numbers, number)
		}
		l.messages = append(l.messages, it.Message)
	}
	l.apply(entry.Publish{Time: time.Now().UnixMilli(), Items: items})
}

func on(name subject.Subject, qos message.QoS) entry.Item {
	return entry.Item{Message: message.Message{Subject: name}, Guaranteed: qos == message.Guaranteed}
}

// shows reports whether a reader may have seen, for a subject, the message with this number.
// Zero is none, as after a deletion or an expiry.
func (l *timeline) shows(number, seen int) bool {
	m := l.messages[number]
	return seen == number || seen == 0 && (m.Deleted || message.Expired(m.ExpiresAt, time.Now().UnixMilli()))
}

// A follower takes one frame or so at a time, and fails the test at one that breaks a promise.
type follower struct {
	*reader
	l    *timeline
	want push.Subscribe

	view      map[subject.Subject]int // zero for none
	reached   map[subject.Subject]int // the lowest number that explains what it has seen
	mentioned map[subject.Subject]bool
	restating bool   // between a resync and its synced
	seq       uint64 // of its cursor
	began     int    // the last number before its catch-up
	synced    int
}

func (l *timeline) follow(want push.Subscribe) *follower {
	f := &follower{reader: subscribe(l.node, want), l: l, want: want, view: map[subject.Subject]int{}, reached: map[subject.Subject]int{}}
	f.out.Limit = 1
	f.read()
	return f
}

func (f *follower) step() push.Status {
	status := f.Drain(&f.out)
	if status == push.NeedsFetch {
		testkit.Must(0, f.Fetch(&f.out))
	}
	f.read()
	return status
}

// finish reads all that is owed, and checks that it ends on the latest values.
func (f *follower) finish() {
	for range 3 { // a conflated reader rests between rounds
		for f.step() != push.Idle {
			continue
		}
		time.Sleep(f.want.Conflate)
		synctest.Wait()
	}
	f.checkCurrent(len(f.l.messages) - 1)
}

func (f *follower) read() {
	for line := range strings.Lines(string(f.out.Bytes)) {
		frame := testkit.Must(testkit.ParseFrame([]byte(line)))
		f.checkNoGap(frame)
		switch frame.Op {
		case "subscribed", "behind", "resync":
			f.mentioned, f.restating = map[subject.Subject]bool{}, frame.Op == "resync" && !f.want.NoSnapshots
			if frame.Op == "subscribed" {
				f.began = len(f.l.messages) - 1
			}
		case "message":
			f.see(frame)
		case "synced":
			for name, seen := range f.view {
				if frame.Full && !f.mentioned[name] && seen != 0 {
					f.seeNone(name)
				}
			}
			f.checkCurrent(max(f.began, f.l.numbers[f.seq]))
			f.restating = false
			f.synced++
		}
	}
	f.out.Bytes = f.out.Bytes[:0]
}

func (f *follower) see(frame testkit.Frame) {
	name := subject.Subject(frame.Subject)
	f.mentioned[name] = true
	number, _ := strconv.Atoi(string(frame.Data))
	if frame.Deleted && frame.Seq == 0 {
		f.seeNone(name)
		return
	}
	if frame.Deleted {
		number = f.l.numbers[frame.Seq]
	}
	// A deletion that was only inferred may still come as a message.
	again := number == f.reached[name] && (f.restating || frame.Deleted && f.view[name] < 0)
	if number <= f.reached[name] && !again {
		f.l.t.Fatalf("%+v got %s after number %d", f.want, frame, f.reached[name])
	}
	f.reached[name], f.view[name] = number, number
	if frame.Deleted {
		f.view[name] = 0
	}
}

func (f *follower) seeNone(name subject.Subject) {
	for number := max(1, f.reached[name]); number < len(f.l.messages); number++ {
		if f.l.messages[number].Subject == name && f.l.shows(number, 0) {
			f.reached[name], f.view[name] = number, -1
			return
		}
	}
	f.l.t.Fatalf("%+v was told that %s is gone, after number %d", f.want, name, f.reached[name])
}

func (f *follower) checkNoGap(frame testkit.Frame) {
	if frame.Cursor == "" {
		return
	}
	from, next := f.seq, message.ParseCursor(frame.Cursor).Seq
	f.seq = next
	if frame.Op == "subscribed" || frame.Op == "resync" || f.want.Last > 0 && f.synced == 0 {
		return
	}
	if frame.Op == "message" {
		next--
	}
	if next < from {
		f.l.t.Fatalf("%+v got %s after seq %d", f.want, frame, from)
	}
	for _, number := range f.l.numbers[from+1 : next+1] {
		if m := f.l.messages[number]; f.Patterns().Match(m.Subject) && m.ExpiresAt == 0 {
			f.l.t.Fatalf("%+v went from seq %d to %s without number %d", f.want, from, frame, number)
		}
	}
}

// checkCurrent fails the test if the view of any subject is older than a number.
func (f *follower) checkCurrent(through int) {
	current := map[subject.Subject]bool{}
	for number, m := range f.l.messages {
		shown := number > 0 && f.l.shows(number, max(0, f.view[m.Subject]))
		if was, known := current[m.Subject]; number <= through {
			current[m.Subject] = shown || f.l.shows(number, 0) && f.view[m.Subject] > 0 && f.l.shows(f.view[m.Subject], 0)
		} else if known {
			current[m.Subject] = was || shown
		}
	}
	for name, ok := range current {
		if !ok && name != "" && f.Patterns().Match(name) && !f.want.NoSnapshots {
			f.l.t.Fatalf("%+v has number %d for %s, which is not current at number %d", f.want, f.view[name], name, through)
		}
	}
}

func TestReaderThatFallsBehindInACatchUpGetsEachMessageOnce(t *testing.T) {
	l := newTimeline(t, 1, message.Guaranteed)
	l.add(on("/a", message.Guaranteed), on("/mixed", message.Guaranteed), on("/standard", message.Standard))
	r := subscribe(l.node, push.Subscribe{Patterns: subject.Set{"/*"}})
	l.add(on("/a", message.Guaranteed), on("/a", message.Guaranteed))
	l.add(on("/mixed", message.Guaranteed), on("/mixed", message.Standard), on("/standard", message.Standard))

	testkit.WantOutline(t, r.drainAll(), "subscribed", "snapshot /standard 8",
		"recovered /a 4", "recovered /a 5", "recovered /mixed 6", "snapshot /mixed 7", "synced full", "behind", "synced")
}

func TestMessageThatIsTrimmedAfterItsReplayDoesNotComeAgain(t *testing.T) {
	l := newTimeline(t, config.MiB, message.Guaranteed)
	limited := on("/a", message.Guaranteed)
	limited.MaxMessages = 1
	l.add(limited)
	r := subscribe(l.node, push.Subscribe{Patterns: subject.Set{"/a"}, Last: 5})
	l.add(limited)
	testkit.WantOutline(t, r.drainAll(), "subscribed", "historical /a 1", "synced full", "update /a 2")
}

func TestReaderThatMissedMoreDeletionsThanAreKeptStartsOver(t *testing.T) {
	l := newTimeline(t, 1, message.Standard)
	l.add(on("/s/gone", message.Standard), on("/s/stays", message.Standard))
	r := subscribe(l.node, push.Subscribe{Patterns: subject.Set{"/s/*"}})
	r.drainAll()
	l.add(append([]entry.Item{deletion("/s/gone")}, otherDeletions()...)...)
	testkit.WantOutline(t, r.drainAll(), "behind", "resync no_history", "snapshot /s/stays 2", "synced full")
}

func TestForgottenDeletionDoesNotOvertakeTheMessagesBeforeIt(t *testing.T) {
	l := newTimeline(t, 1, message.Guaranteed)
	l.add(on("/s/a", message.Guaranteed))
	r := subscribe(l.node, push.Subscribe{Patterns: subject.Set{"/s/*"}})
	l.add(append([]entry.Item{on("/s/a", message.Guaranteed), deletion("/s/a")}, otherDeletions()...)...)
	testkit.WantOutline(t, r.drainAll(), "subscribed", "recovered /s/a 2", "recovered /s/a deleted", "synced full", "behind", "synced")
}

func deletion(name subject.Subject) entry.Item {
	return entry.Item{Message: message.Message{Subject: name, Deleted: true}}
}

// otherDeletions returns enough of them to make the snapshots forget all earlier ones.
func otherDeletions() (items []entry.Item) {
	for i := range 5000 {
		items = append(items, deletion(subject.Subject(fmt.Sprintf("/other/%0500d", i))))
	}
	return items
}

// Each subject changes, and leaves the tail, between any two pages.
func TestReaderThatIsAlwaysBehindStillGetsEverySubject(t *testing.T) {
	for name, c := range map[string]struct {
		qos      message.QoS
		keep     uint64
		conflate time.Duration
	}{
		"standard":  {qos: message.Standard},
		"conflated": {qos: message.Guaranteed, conflate: time.Millisecond},
		"trimmed":   {qos: message.Guaranteed, keep: 1},
	} {
		t.Run(name, func(t *testing.T) {
			l := newTimeline(t, 1, message.Guaranteed)
			changeAll := func() {
				for i := range 5 {
					item := on(subject.Subject(fmt.Sprint("/", i)), c.qos)
					item.MaxMessages = c.keep
					l.add(item)
				}
			}
			changeAll()
			f := l.follow(push.Subscribe{Patterns: subject.Set{"/*"}, Conflate: c.conflate})
			for range 50 {
				changeAll()
				f.step()
			}
			if f.synced == 0 || len(f.view) != 5 {
				t.Errorf("it was synced %d times, and has %v", f.synced, f.view)
			}
		})
	}
}

func TestSubjectNeverRepeatsOrGoesBackwards(t *testing.T) {
	for _, seed := range testkit.Seeds(12) {
		t.Logf("repeat with SEED=%d", seed)
		synctest.Test(t, func(t *testing.T) { followAtRandom(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func followAtRandom(t *testing.T, random *rand.Rand) {
	delivery := []message.QoS{message.Guaranteed, message.Guaranteed, message.Guaranteed, message.Standard}[random.IntN(4)]
	l := newTimeline(t, []config.Bytes{1, 2 * config.KiB, 8 * config.KiB}[random.IntN(3)], delivery)
	names := []subject.Subject{"/a/1", "/a/2", "/a/3", "/a/4", "/a/5", "/b/1", "/b/2", "/limited"}
	sets := []subject.Set{{"/**"}, {"/a/*"}, {"/a/1", "/b/*"}, {"/a/2", "/a/5"}}

	var followers []*follower
	for range 600 {
		switch n, now := random.IntN(100), time.Now().UnixMilli(); {
		case n < 25:
			items := make([]entry.Item, 1+random.IntN(4))
			for i := range items {
				it := on(names[random.IntN(len(names))], []message.QoS{message.Guaranteed, message.Standard}[random.IntN(2)])
				it.Message.Deleted = random.IntN(8) == 0
				if !it.Message.Deleted && random.IntN(8) == 0 {
					it.Message.ExpiresAt = now + 1 + random.Int64N(50)
				}
				if it.Message.Subject == "/limited" {
					it.MaxMessages = 2
				}
				items[i] = it
			}
			l.add(items...)
		case n < 26: // as retention does, which forgets an expired snapshot that hides a value only when history has none
			l.apply(entry.Trim{Through: l.State().Head}, entry.ForgetSnapshots{Subjects: names, ExpiredBy: now})
		case n < 29:
			l.ReleaseSnapshots(names, now)
			hiding := func(name subject.Subject) bool { v := l.snapshots.Get(name); return v != nil && v.Hides() }
			l.apply(entry.ForgetSnapshots{Subjects: slices.DeleteFunc(slices.Clone(names), hiding), ExpiredBy: now})
		case n < 36:
			want := push.Subscribe{Patterns: sets[random.IntN(len(sets))], NoSnapshots: random.IntN(5) == 0}
			switch random.IntN(4) {
			case 0:
				want.Cursor = new(l.head())
				want.Cursor.Seq -= min(want.Cursor.Seq, random.Uint64N(10))
			case 1:
				want.Last = 1 + random.IntN(10)
			case 2:
				want.Conflate = 10 * time.Millisecond
			}
			followers = append(followers, l.follow(want))
			if len(followers) > 12 {
				followers[0].finish()
				followers[0].Close()
				followers = slices.Delete(followers, 0, 1)
			}
		case n < 45:
			time.Sleep(5 * time.Millisecond)
			synctest.Wait()
		default:
			for i, f := range followers {
				for range random.IntN(2 + i%4) {
					f.step()
				}
			}
		}
	}
	for _, f := range followers {
		f.finish()
		f.Close()
	}
}
