package cluster

import "testing"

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
