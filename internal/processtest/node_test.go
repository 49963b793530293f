//go:build unix

package processtest

import (
	"fmt"
	"net/http"
	"os"
	"reflect"
	"regexp"
	"slices"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// A node is a process, and its API as an admin.
type node struct {
	*rig.Node
	testkit.API
	t *testing.T
}

// start starts the nodes at once, and waits until they are ready.
func start(nodes ...*node) {
	for _, n := range nodes {
		n.t.Helper()
		n.launch()
	}
	awaitReady(nodes...)
}

func awaitReady(nodes ...*node) {
	for _, n := range nodes {
		n.t.Helper()
		must(n.t, n.AwaitReady(patiently(n.t)))
	}
}

// launch starts the node and waits until it listens, ready or not.
func (n *node) launch() {
	n.t.Helper()
	must(n.t, n.Start())
	eventually(n.t, n.Name+" listens", func() bool {
		if !n.Running() {
			n.t.Fatalf("%s has ended", n.Name)
		}
		answer, err := n.Try(http.MethodGet, "/healthz", nil)
		return err == nil && answer.Status == http.StatusOK
	})
}

func (n *node) stop() {
	n.t.Helper()
	testkit.HTTP.CloseIdleConnections() // one that was never used would delay the stop
	must(n.t, n.Stop(patiently(n.t)))
}

func (n *node) wipe() {
	n.t.Helper()
	must(n.t, n.Wipe())
}

// command runs a tidegate command with the node's configuration. It must succeed.
func (n *node) command(args ...string) string {
	n.t.Helper()
	out, err := n.Run(patiently(n.t), args...)
	if err != nil {
		n.t.Fatalf("tidegate %q: %v\n%s", args, err, out)
	}
	return out
}

// copyData returns a plain copy of the data directory of a node that is stopped or paused.
func (n *node) copyData() string {
	n.t.Helper()
	dir := n.t.TempDir()
	must(n.t, os.CopyFS(dir, os.DirFS(n.DataDir())))
	return dir
}

func (n *node) restoreData(dir string) {
	n.t.Helper()
	n.wipe()
	must(n.t, os.CopyFS(n.DataDir(), os.DirFS(dir)))
}

func (n *node) logged(pattern string) bool {
	return regexp.MustCompile(pattern).MatchString(n.Log())
}

func (n *node) awaitLog(pattern string) {
	n.t.Helper()
	eventually(n.t, n.Name+" logs "+pattern, func() bool {
		running := n.Running()
		found := n.logged(pattern)
		if !found && !running {
			n.t.Fatalf("%s ended without logging %s", n.Name, pattern)
		}
		return found
	})
}

// cursor returns the cursor of a subscriber that is up to date.
func (n *node) cursor() string {
	n.t.Helper()
	return n.Get("/v1/snapshot/nothing").Cursor
}

// wantResume fails the test unless a subscribe to everything from the cursor gets just these frames.
func (n *node) wantResume(cursor string, want ...string) {
	n.t.Helper()
	n.cursor() // waits for what other nodes have acknowledged, which would otherwise come later, as updates
	s := n.Dial()
	defer s.Cut()
	testkit.WantOutline(n.t, s.Subscribe("/**", obj{"cursor": cursor}), slices.Concat([]string{"subscribed"}, want, []string{"synced full"})...)
}

// wantUnready fails the test unless the node is alive and turns every client away.
func (n *node) wantUnready() {
	n.t.Helper()
	n.Get("/healthz")
	for _, route := range [][2]string{
		{http.MethodGet, "/readyz"},
		{http.MethodPost, "/v1/publish/refused"},
		{http.MethodDelete, "/v1/snapshot/refused"},
		{http.MethodGet, "/v1/snapshot/refused"},
		{http.MethodGet, "/v1/history/refused"},
		{http.MethodGet, "/v1/sse/refused"},
		{http.MethodGet, "/v1/ws"},
	} {
		answer := n.Do(route[0], route[1], "1")
		if answer.Status != http.StatusServiceUnavailable || answer.Header.Get("Retry-After") == "" || answer.Error.Code != "unavailable" {
			n.t.Fatalf("%s on %s: status %d, headers %v: %s", route, n.Name, answer.Status, answer.Header, answer.Frame)
		}
	}
}

// wantEqual fails the test unless the nodes have the same cursor, history and snapshots. It returns the history.
func wantEqual(first *node, others ...*node) []testkit.Frame {
	t := first.t
	t.Helper()
	cursor, history, snapshots := first.cursor(), first.History("/**"), first.Snapshots("/**")
	for _, n := range others {
		if got := n.cursor(); got != cursor {
			t.Fatalf("%s is at %s, and %s at %s", n.Name, got, first.Name, cursor)
		}
		wantSameMessages(t, "the histories of "+n.Name+" and "+first.Name, n.History("/**"), history)
		wantSameMessages(t, "the snapshots of "+n.Name+" and "+first.Name, n.Snapshots("/**"), snapshots)
	}
	return history
}

func wantSameMessages(t *testing.T, what string, a, b []testkit.Frame) {
	t.Helper()
	for i := range min(len(a), len(b)) {
		if !reflect.DeepEqual(a[i], b[i]) {
			t.Fatalf("%s differ at %d:\n%s\n%s", what, i, describe(a[i]), describe(b[i]))
		}
	}
	if len(a) != len(b) {
		t.Fatalf("%s have %d and %d messages", what, len(a), len(b))
	}
}

func describe(f testkit.Frame) string {
	return fmt.Sprintf("%s seq %d time %d: %.100s", f.Subject, f.Seq, f.Time, f.Data)
}

// wantHistory fails the test unless the nodes are equal, and their history has just this data.
func wantHistory(want []string, first *node, others ...*node) {
	first.t.Helper()
	var got []string
	for _, f := range wantEqual(first, others...) {
		got = append(got, string(f.Data))
	}
	if !slices.Equal(got, want) {
		first.t.Fatalf("history is %.200q, want %q", got, want)
	}
}

// later makes a request beside the test. Its answer has status zero if there was none.
func (n *node) later(method, path string, body any) <-chan testkit.Answer {
	answers := make(chan testkit.Answer, 1)
	go func() {
		answer, _ := n.Try(method, path, body)
		answers <- answer
	}()
	return answers
}

// insist publishes with a key until the node accepts, as a client does during an outage.
func (n *node) insist(subject string, data int) {
	n.t.Helper()
	eventually(n.t, n.Name+" accepts a publish", func() bool {
		answer, err := n.Try(http.MethodPost, "/v1/publish"+subject, data, "Idempotency-Key", fmt.Sprint(data))
		return err == nil && answer.Status == http.StatusOK
	})
}
