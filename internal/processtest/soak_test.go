//go:build unix

package processtest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/model"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// levels are what must not keep growing, each with the growth that is only noise.
var levels = map[string]float64{"process_resident_memory_bytes": 32 << 20, "process_open_fds": 60, "go_goroutines": 60, "disk_bytes": 48 << 20}

func (n *node) stats() (stats map[string]float64) {
	n.t.Helper()
	must(n.t, json.Unmarshal([]byte(n.Get("/v1/admin/stats").Raw), &stats))
	return stats
}

// wantLevel compares the medians of two stretches of samples.
func wantLevel(t *testing.T, earlier, later []map[string]float64) {
	t.Helper()
	median := func(samples []map[string]float64, name string) float64 {
		var values []float64
		for _, sample := range samples {
			values = append(values, sample[name])
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	for name, noise := range levels {
		before, after := median(earlier, name), median(later, name)
		if t.Logf("%s: %.0f, then %.0f", name, before, after); after > 1.15*before+noise {
			t.Errorf("%s keeps growing", name)
		}
	}
}

func startLongRun(t *testing.T, settings rig.Settings) (*node, time.Duration) {
	length, err := time.ParseDuration(os.Getenv("SOAK"))
	if err != nil {
		t.Skip("make soak runs this")
	}
	n := newRig(t, nil).add(settings)
	start(n)
	return n, length
}

func TestSoakOfOneUseSubjects(t *testing.T) {
	n, _ := startLongRun(t, rig.Settings{"history.max_age": "1s", "limits.tail_bytes": "1MiB", "subjects": []obj{{"match": "/**", "snapshot_ttl": "1s"}}})
	var samples []map[string]float64
	for round := range 10 { // the first five fill the store's caches
		for batch := range 50 {
			messages := make([]obj, 1000)
			for i := range messages {
				messages[i] = obj{"subject": fmt.Sprint("/once/", round, "/", batch, "/", i), "data": strings.Repeat("x", 200)}
			}
			n.Batch(messages...)
		}
		eventually(t, "all is gone", func() bool { return n.stats()["history_bytes"] == 0 && len(n.Snapshots("/**")) == 0 })
		samples = append(samples, n.stats())
	}
	wantLevel(t, samples[4:7], samples[7:])
}

func TestSoakOfMixedLoad(t *testing.T) {
	n, length := startLongRun(t, rig.Settings{
		"presence": true, "heartbeat": "2s", "history.max_age": "30s", "history.idempotency_window": "20s",
		"subjects": []obj{{"match": "/once/**", "snapshot_ttl": "5s"}, {"match": "/counted/*", "max_messages": 10}},
	})
	n.Define("jobs", "/counted/*", obj{"ack_timeout_ms": 1000, "max_attempts": 1000, "backoff": obj{"max_ms": 50}})
	shift := model.StartShift(t, model.Job{Consumer: "jobs", Token: n.Token, URL: func(int) string { return n.API.URL }, Mishaps: 2}, 2, 1)

	ctx, cancel := context.WithTimeout(t.Context(), length)
	defer cancel()
	var visitors sync.WaitGroup
	var samples []map[string]float64
	jobs := 0
	for step, tick := 0, time.Tick(50*time.Millisecond); ctx.Err() == nil; step++ {
		<-tick
		var batch []obj
		for i := range 25 {
			batch = append(batch,
				obj{"subject": fmt.Sprint("/once/", step, "/", i), "data": step, "idempotency_key": "k"},
				obj{"subject": fmt.Sprint("/live/", i), "data": strings.Repeat("x", 500), "qos": "standard"},
				obj{"subject": fmt.Sprint("/late/", step, "/", i), "data": step, "expires_at": time.Now().Add(5 * time.Second).UnixMilli()},
			)
		}
		n.Batch(append(batch, obj{"subject": fmt.Sprint("/counted/", step%50), "data": step})...)
		jobs++
		visitor := n.As(token(t, fmt.Sprint("user", step), obj{"subscribe": []string{"/**"}}))
		visitors.Go(func() { visit(ctx, visitor, step) })
		if step%20 == 0 {
			samples = append(samples, n.stats())
			n.Define(fmt.Sprint("passing", step), "/once/**", nil)
			n.Do(http.MethodDelete, testkit.ConsumerPath(fmt.Sprint("passing", step-800)), nil) // outlasts history
		}
	}
	visitors.Wait()
	shift.Finish(t, n.API, testkit.Counts{Acked: jobs})
	quarter := len(samples) / 4
	t.Logf("%d visitors, %.0f messages, %.0f deliveries", jobs, n.stats()["published_total"], n.stats()["delivered_total"])
	wantLevel(t, samples[quarter:2*quarter], samples[3*quarter:])
}

// visit is a client that stays for some seconds: it reads, or it is stuck, and then it vanishes.
func visit(ctx context.Context, api testkit.API, number int) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(1+number%9)*time.Second)
	defer cancel()
	s, err := api.TryDial(ctx)
	if err != nil {
		return
	}
	defer s.Cut()
	request := []obj{{"subject": "/live/1", "conflate_ms": 100}, {"subject": "/counted/*", "last": 50}, {"subject": fmt.Sprint("/own/", number)}, {"subject": "/live/*"}}[number%4]
	request["op"], request["id"] = "subscribe", 1
	for err = s.TrySend(request); err == nil && number%4 != 3; {
		_, _, err = s.Read(ctx)
	}
	<-ctx.Done()
}
