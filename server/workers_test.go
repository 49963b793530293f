package server

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
)

func TestConsumerShowsItsWorkers(t *testing.T) {
	n := startNode(t)
	n.Define("busy", "/jobs", nil)
	n.Define("idle", "/jobs", nil)
	n.Define("van", "/commands", obj{"exclusive": true})
	first := n.Worker("busy", nil)
	n.Worker("busy", nil)
	replaced := n.Worker("van", nil)
	n.Worker("van", nil)
	replaced.Expect("error")

	if got := n.ListedWorkers(); !slices.Equal(got, []int{2, 0, 1}) {
		t.Errorf("the list shows %v", got)
	}
	if got := n.Define("busy", "/jobs", nil).Raw; !strings.Contains(got, `"workers":2`) {
		t.Errorf("the PUT got %s", got)
	}
	first.Cut()
	testkit.Eventually(t, "one worker is left", func() bool { return n.Workers("busy") == 1 })
}

func TestRequestForWorkersTakesTheNamesThatFit(t *testing.T) {
	for limit, want := range map[int]struct {
		request string
		n       int
	}{0: {"ab", 1}, 4: {"ab", 1}, 5: {"ab\ncd", 2}, 100: {"ab\ncd\ne", 3}} {
		if request, n := packNames([]string{"ab", "cd", "e"}, limit); string(request) != want.request || n != want.n {
			t.Errorf("%d bytes took %d names, as %q", limit, n, request)
		}
	}
}
