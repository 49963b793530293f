package presence

import (
	"fmt"
	"testing"
	"time"
)

func TestOnlyTheFirstWatcherIsReportedAtOnce(t *testing.T) {
	w, start := newWatchers(), time.Now()
	for _, step := range []struct {
		ms, change int
		want       string
	}{
		{0, 1, "map[/a:1]"},
		{100, -1, "map[]"}, // a view scrolls
		{200, 1, "map[]"},
		{2000, 1, "map[]"},
		{2500, 1, "map[]"},
		{3000, 1, "map[/a:4]"},
		{3100, -3, "map[]"},
		{4100, -1, "map[]"}, // the last one scrolls just as the count is due
		{4101, 1, "map[]"},
		{5100, 0, "map[/a:1]"},
		{6000, -1, "map[]"},
		{7000, 0, "map[/a:0]"},
	} {
		now := start.Add(time.Duration(step.ms) * time.Millisecond)
		if step.change != 0 {
			w.add("/a", step.change, now)
		}
		if got := fmt.Sprint(w.take(now)); got != step.want {
			t.Fatalf("at %d ms got %s, want %s", step.ms, got, step.want)
		}
	}
	if w.any() {
		t.Error("a count of zero is still kept")
	}
}
