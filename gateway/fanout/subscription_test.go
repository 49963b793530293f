package fanout

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
)

// A reader drains a subscription by hand, so that a test decides what happens in between.
type reader struct {
	*Subscription
	out push.Buffer
}

// lines is a framing that puts each frame on a line, after itself.
type lines string

func (l lines) AppendFrame(dst, head, body, _ []byte) []byte {
	return append(append(append(append(dst, l...), head...), body...), '\n')
}

func subscribe(n *node, want push.Subscribe) *reader {
	r := &reader{out: push.Buffer{Limit: 1 << 20, Encoder: wire.JSON(lines(""))}}
	r.Subscription = testkit.Must(n.Subscribe(1, want, noWaker{}, &r.out))
	return r
}

func (r *reader) drainAll() (frames []testkit.Frame) {
	for status := push.Ready; status != push.Idle; {
		status = r.Drain(&r.out)
		if status == push.NeedsFetch {
			testkit.Must(0, r.Fetch(&r.out))
		}
	}
	for line := range strings.Lines(string(r.out.Bytes)) {
		frames = append(frames, testkit.Must(testkit.ParseFrame([]byte(line))))
	}
	r.out.Bytes = nil
	return frames
}

func publish(n *node, names ...subject.Subject) {
	e := entry.Publish{Time: 1}
	for _, name := range names {
		e.Items = append(e.Items, entry.Item{Message: message.Message{Subject: name, Data: []byte("1")}, Guaranteed: true})
	}
	n.apply(e)
}

func TestProgressStopsShortOfWhatIsStillOwed(t *testing.T) {
	n := newNode(config.Default())
	defer n.store.Close()
	r := subscribe(n, push.Subscribe{Patterns: subject.Set{"/a"}})
	r.drainAll()

	publish(n, "/other", "/a", "/other")
	r.Heartbeat()
	frames := r.drainAll()
	testkit.WantOutline(t, frames, "progress", "update /a 1")
	if seq := message.ParseCursor(frames[0].Cursor).Seq; seq != 1 {
		t.Errorf("progress reported seq %d ahead of the message with seq 2", seq)
	}
}

func TestReplayForManyPatternsIsNotMatchedUnderTheLock(t *testing.T) {
	n := newNode(config.Default())
	defer n.store.Close()
	cursor := n.head()
	var patterns subject.Set
	for i := range 1000 {
		patterns = append(patterns, subject.Pattern(fmt.Sprintf("/s/%d/*", i)))
		publish(n, "/other")
	}
	publish(n, "/s/7/x")

	for range 3 { // the last finds a page that was kept
		r := subscribe(n, push.Subscribe{Patterns: subject.NewSet(patterns...), Cursor: &cursor})
		if status := r.Drain(&r.out); status != push.NeedsFetch {
			t.Errorf("a million comparisons were made in Drain, which says %d", status)
		}
		testkit.WantOutline(t, r.drainAll(), "subscribed", "recovered /s/7/x 1", "synced full")
	}
}
