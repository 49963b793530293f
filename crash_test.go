//go:build unix

package main

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestKillsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server, _ := serve(t, dir, "")
	sub := start(t, dir, "tidegate sub '/count/*'")
	sub.await(&sub.stderr, "synced")
	counters := make([]*counter, 3)
	for i := range counters {
		name := fmt.Sprint("/count/", i)
		counters[i] = &counter{process: start(t, dir, "tidegate pub "+name), subject: name}
	}

	for round := range 6 {
		shown := sub.stdout.lines()
		for _, c := range counters {
			c.goal = c.stdout.lines() + 30
		}
		until(t, "progress", func() bool {
			done := round%2 == 1 || sub.stdout.lines() > shown // some kills find the subscriber away
			for _, c := range counters {
				done = c.feed() && done
			}
			return done
		})
		server.signal(syscall.SIGKILL)
		server.wait()
		server, _ = serve(t, dir, "")
	}

	total := 0
	for _, c := range counters {
		c.stdin.Close()
		c.succeed()
		total += c.sent
	}
	until(t, "the subscriber", func() bool { return sub.stdout.lines() >= total && strings.HasSuffix(sub.stderr.String(), "updates\n") })
	sub.signal(syscall.SIGTERM)
	sub.succeed()

	history := records(t, run(t, dir, "tidegate history '/count/*'"))
	if len(history) != total {
		t.Fatalf("%d messages were published, and history has %d", total, len(history))
	}
	for _, c := range counters {
		answers := records(t, c.stdout.String())
		if len(answers) != c.sent {
			t.Fatalf("%s: %d answers to %d lines", c.subject, len(answers), c.sent)
		}
		for n, answer := range answers {
			if kept := history[answer.Seq-1]; kept.Subject != c.subject || kept.Data != n || n > 0 && answer.Seq <= answers[n-1].Seq {
				t.Fatalf("%s: message %d was acknowledged as seq %d, where history has %+v", c.subject, n, answer.Seq, kept)
			}
		}
	}
	// A message that was delivered, lost and published again would differ in its time.
	if shown := records(t, sub.stdout.String()); !slices.Equal(shown, history) || strings.Contains(sub.stderr.String(), "resync") {
		t.Errorf("the subscriber showed\n%v\nand history has\n%v", shown, history)
	}
}

// A counter has a pub command publish 0, 1, 2 and so on.
type counter struct {
	*process
	subject string
	sent    int
	goal    int
}

// feed keeps a few lines unanswered, for a kill to catch, and reports whether the goal is reached.
func (c *counter) feed() bool {
	answered := c.stdout.lines()
	for ; c.sent < answered+5; c.sent++ {
		if _, err := fmt.Fprintln(c.stdin, c.sent); err != nil {
			c.t.Fatal(err)
		}
	}
	return answered >= c.goal
}
