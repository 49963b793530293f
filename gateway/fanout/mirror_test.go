package fanout

import (
	"bytes"
	"fmt"
	"maps"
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

// A ledger publishes rows that differ in a few digits, each at a time of its own, and remembers them.
type ledger struct {
	*node
	t      *testing.T
	texts  map[int64]string // by time
	latest map[string]message.Message
}

func newLedger(t *testing.T, tailBytes config.Bytes) *ledger {
	cfg := config.Default()
	cfg.Limits.TailBytes = tailBytes
	l := &ledger{node: newNode(cfg), t: t, texts: map[int64]string{}, latest: map[string]message.Message{}}
	t.Cleanup(func() { _ = l.store.Close() })
	return l
}

func (l *ledger) write(m message.Message, guaranteed bool) {
	time.Sleep(time.Millisecond)
	synctest.Wait()
	n, now := len(l.texts), time.Now().UnixMilli()
	if m.Retained = true; !m.Deleted {
		m.Data = fmt.Appendf(nil, `{"count":%d,"name":"the same in évery row","rest":%d,"big":12345678901234567890}`, n, n%7)
	}
	l.texts[now], l.latest[string(m.Subject)] = string(m.Data), m
	l.apply(entry.Publish{Time: now, Items: []entry.Item{{Message: m, Guaranteed: guaranteed}}})
}

// A mirror keeps the rows of a ledger as a client does, from patches and with have.
type mirror struct {
	*reader
	l    *ledger
	want push.Subscribe

	rows      map[string]testkit.Frame
	mentioned map[string]bool
	since     int64 // the latest time that it had when it was last live
	live      bool

	patches, wholes, reloads int
}

func (l *ledger) mirror(conflate time.Duration) *mirror {
	m := &mirror{l: l, rows: map[string]testkit.Frame{}, want: push.Subscribe{Patterns: subject.Set{"/**"}, Delta: true, Conflate: conflate}}
	m.open(nil)
	return m
}

func (m *mirror) open(have *push.Have) {
	if m.reader != nil {
		m.Close()
	}
	m.want.Have, m.live = have, false
	m.reader = subscribe(m.l.node, m.want)
	m.out.Limit = 1
}

func (m *mirror) step() push.Status {
	status := m.Drain(&m.out)
	if status == push.NeedsFetch {
		testkit.Must(0, m.Fetch(&m.out))
	}
	text := string(m.out.Bytes)
	m.out.Bytes = m.out.Bytes[:0]
	m.expire(time.Now().UnixMilli())
	for line := range strings.Lines(text) {
		switch frame := testkit.Must(testkit.ParseFrame([]byte(line))); frame.Op {
		case "subscribed", "behind", "resync":
			m.mentioned, m.live = map[string]bool{}, false
		case "message":
			m.see(frame)
		case "synced":
			m.check(frame)
		}
	}
	return status
}

func (m *mirror) expire(now int64) {
	maps.DeleteFunc(m.rows, func(_ string, row testkit.Frame) bool { return message.Expired(row.ExpiresAt, now) })
}

func (m *mirror) see(frame testkit.Frame) {
	m.mentioned[frame.Subject] = true
	if m.live {
		m.since = max(m.since, frame.Time)
	}
	base, held := m.rows[frame.Subject]
	switch {
	case frame.Deleted:
		delete(m.rows, frame.Subject)
		return
	case frame.Patch == nil:
		m.wholes++
	case !held:
		m.l.t.Fatalf("a patch has no base: %s", frame)
	default:
		m.patches++
		frame.Data = testkit.ApplyPatch(base.Data, frame.Patch)
	}
	if want := m.l.texts[frame.Time]; string(frame.Data) != want {
		m.l.t.Fatalf("%s gives %s, want %s", frame, frame.Data, want)
	}
	m.rows[frame.Subject] = frame
}

// check goes live, or asks again for what differs.
func (m *mirror) check(synced testkit.Frame) {
	const buckets = 8
	maps.DeleteFunc(m.rows, func(name string, _ testkit.Frame) bool { return synced.Full && !m.mentioned[name] })
	var digest uint64
	var sums [buckets]uint32
	for _, row := range m.rows {
		digest ^= row.Fingerprint()
		sums[row.Fingerprint()>>32%buckets] ^= uint32(row.Fingerprint())
	}
	switch have := m.want.Have; {
	case have == nil || synced.Full || synced.Digest == fmt.Sprintf("%016x", digest):
		m.live, m.want.Have = true, nil
		for _, row := range m.rows {
			m.since = max(m.since, row.Time)
		}
	case have.Buckets == 0:
		m.open(&push.Have{Since: m.since, Buckets: buckets})
	case synced.Sums != "":
		differ := []int{}
		for i, sum := range sums {
			if uint64(sum) != testkit.Must(strconv.ParseUint(synced.Sums[8*i:][:8], 16, 32)) {
				differ = append(differ, i)
			}
		}
		maps.DeleteFunc(m.rows, func(_ string, row testkit.Frame) bool {
			return slices.Contains(differ, int(row.Fingerprint()>>32%buckets))
		})
		m.open(&push.Have{Since: m.since, Buckets: buckets, Resend: differ})
	default:
		m.reloads++
		m.open(nil)
	}
}

// settle reads all that is owed, and checks that it ends on the latest values.
func (m *mirror) settle() {
	for range 3 {
		for m.step() != push.Idle {
			continue
		}
		time.Sleep(m.want.Conflate)
		synctest.Wait()
	}
	m.step()
	for name, want := range m.l.latest {
		if message.Expired(want.ExpiresAt, time.Now().UnixMilli()) {
			want.Data = nil
		}
		if got := m.rows[name].Data; !bytes.Equal(got, want.Data) {
			m.l.t.Fatalf("%s is %s, want %s", name, got, want.Data)
		}
	}
}

func TestPatchesGiveThePublishedTextWhateverHappens(t *testing.T) {
	for _, seed := range testkit.Seeds(9) {
		t.Logf("repeat with SEED=%d", seed)
		synctest.Test(t, func(t *testing.T) { mirrorAtRandom(t, seed) })
	}
}

func mirrorAtRandom(t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	l := newLedger(t, []config.Bytes{2 * config.KiB, 8 * config.KiB, config.MiB}[seed%3])
	var mirrors []*mirror
	for _, ms := range []time.Duration{0, 0, 4, 4, 4, 16, 16} {
		mirrors = append(mirrors, l.mirror(ms*time.Millisecond))
	}
	for range 1500 {
		switch n, m := random.IntN(100), mirrors[random.IntN(len(mirrors))]; {
		case n < 30:
			row := message.Message{Subject: subject.Subject(fmt.Sprint("/row/", random.IntN(6))), Deleted: random.IntN(10) == 0}
			if !row.Deleted && random.IntN(6) == 0 {
				row.ExpiresAt = time.Now().UnixMilli() + 2 + random.Int64N(10)
			}
			l.write(row, random.IntN(2) == 0)
		case n < 33 && m.want.Conflate > 0:
			m.open(&push.Have{Since: m.since + random.Int64N(2)*1000}) // a clock may have gone back
		case n < 35:
			m.settle()
		default:
			for range random.IntN(8) {
				m.step()
			}
		}
	}
	patches := 0
	for _, m := range mirrors {
		m.settle()
		patches += m.patches
	}
	if patches < 50 {
		t.Errorf("only %d updates came as patches", patches)
	}
}

func TestReturningReaderIsSentOnlyWhatItLacks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLedger(t, config.MiB)
		for i := range 80 {
			l.write(message.Message{Subject: subject.Subject(fmt.Sprint("/row/", i))}, i%2 == 0)
		}
		m := l.mirror(time.Millisecond)
		m.settle()
		wantSent := func(when string, least, most int) {
			m.wholes = 0
			m.open(&push.Have{Since: m.since})
			m.settle()
			if m.wholes < least || m.wholes > most || m.reloads > 0 {
				t.Errorf("%s: sent %d rows with %d reloads, want %d to %d and none", when, m.wholes, m.reloads, least, most)
			}
		}
		wantSent("nothing changed", 0, 0)
		l.write(message.Message{Subject: "/row/1"}, false)
		l.write(message.Message{Subject: "/row/2", Deleted: true}, true)
		wantSent("a change and a deletion", 1, 1)
		delete(m.rows, "/row/3")
		wantSent("an old row is missing", 1, 20)
	})
}

func TestReadersOfPatchesFallIntoTheSameRounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLedger(t, config.MiB)
		var readers []*reader
		var rounds [2][]string
		for n := range 200 {
			l.write(message.Message{Subject: subject.Subject(fmt.Sprint("/row/", n%50))}, false)
			if n == 0 || n == 7 {
				readers = append(readers, subscribe(l.node, push.Subscribe{Patterns: subject.Set{"/**"}, Delta: true, Conflate: 16 * time.Millisecond}))
			}
			for i, r := range readers {
				if frames := r.drainAll(); len(frames) > 0 && n > 50 {
					rounds[i] = append(rounds[i], fmt.Sprint(frames))
				}
			}
		}
		if len(rounds[0]) < 8 || len(rounds[0]) > 10 || !slices.Equal(rounds[0], rounds[1]) {
			t.Errorf("in 150 ms the readers had %d and %d rounds, want the same 9 or so", len(rounds[0]), len(rounds[1]))
		}
	})
}
