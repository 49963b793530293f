package model

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

// FleetSettings are those that the [Target] of [Fleet] must have, by key.
var FleetSettings = testkit.JSON{
	"subjects": []testkit.JSON{{"match": "/fleet/all/stop", "priority": "high"}},
	"consumer_templates": []testkit.JSON{{
		"name": "van-{sub}", "subjects": []string{"/fleet/van/{sub}/**", "/fleet/all/**"}, "max_age": "1h",
		"ordered": true, "exclusive": true, "by_priority": true, "max_in_flight": 3, "backoff": testkit.JSON{"initial_ms": 1, "max_ms": 5},
	}},
}

// A command is one that has been published.
type command struct {
	seq        uint64
	subject    subject.Subject
	supersedes subject.Pattern // or nothing
	to         []*van
}

// A van is a device on a bad link. The last of a fleet never connects.
type van struct {
	name, token string
	joined      chan struct{} // closed once it has made its queue

	got       []uint64 // seqs, as they came
	confirmed map[uint64]bool
}

// Fleet sends commands, some of which supersede others, to vans that lose their links while nodes restart.
// No van may get a command after one that cancelled it, and every node's reports must say what the vans saw.
func Fleet(t *testing.T, target Target, seed uint64) {
	const rounds, perRound = 6, 40
	t.Logf("repeat with SEED=%d", seed)
	rng := rand.New(rand.NewPCG(seed, 0))
	admin := func() testkit.API {
		return testkit.API{T: t, URL: target.URL(rng.IntN(1 << 20)), Token: target.AdminToken()}
	}

	var vans []*van
	for i := range 5 {
		name := fmt.Sprint("van-", i)
		vans = append(vans, &van{name: name, token: target.WorkerToken(fmt.Sprint(i), name), joined: make(chan struct{}), confirmed: map[uint64]bool{}})
	}
	online, absent := vans[:len(vans)-1], vans[len(vans)-1]
	admin().OK(http.MethodPut, testkit.ConsumerPath(absent.name), nil)
	park := driveAll(target, online, rng)
	defer func() { park() }()
	for _, v := range online {
		<-v.joined
	}

	var commands []command
	for range rounds {
		for range perRound {
			commands = append(commands, sendCommand(admin(), vans, rng))
		}
		if target.Restart(rng, func() { park() }) {
			park = driveAll(target, online, rng)
		}
	}
	for _, v := range online {
		testkit.Eventually(t, v.name+" has no more commands", func() bool {
			counts := admin().Counts(v.name)
			return counts.Pending+counts.InFlight == 0
		})
	}
	park()

	for _, v := range online {
		checkNoStaleCommand(t, v, commands)
	}
	for _, c := range commands {
		checkReport(t, admin().Report(c.seq, ""), c, commands, absent)
	}
}

func sendCommand(api testkit.API, vans []*van, rng *rand.Rand) command {
	one := rng.IntN(len(vans))
	own := subject.Subject(fmt.Sprintf("/fleet/van/%d/drive", one))
	c := pick(rng, []command{
		{subject: own, to: vans[one : one+1]}, {subject: own, to: vans[one : one+1]}, {subject: "/fleet/all/lights", to: vans},
		{subject: own, to: vans[one : one+1], supersedes: subject.Pattern(own)},
		{subject: "/fleet/all/stop", to: vans, supersedes: "/fleet/van/*/drive"},
	})
	draft := testkit.JSON{"subject": c.subject, "data": 0}
	if c.supersedes != "" {
		draft["supersedes"] = []subject.Pattern{c.supersedes}
	}
	c.seq = api.Batch(draft)[0].Seq
	return c
}

// driveAll has the vans connect again and again, until park is called.
func driveAll(target Target, vans []*van, rng *rand.Rand) (park func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, v := range vans {
		luck := rand.New(rand.NewPCG(rng.Uint64(), 0))
		running.Go(func() {
			for ctx.Err() == nil {
				v.drive(ctx, target.URL(luck.IntN(1<<20)), luck)
				time.Sleep(time.Duration(luck.IntN(30)) * time.Millisecond)
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// drive lasts for one connection.
func (v *van) drive(ctx context.Context, url string, luck *rand.Rand) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	link, err := testkit.API{URL: url, Token: v.token}.TryLink(ctx, luck.IntN(2) == 0)
	if err != nil {
		return
	}
	defer link.Cut()
	for err = link.TrySend(testkit.JSON{"op": "consume", "id": 1, "consumer": v.name}); err == nil; {
		var f testkit.Frame
		switch f, err = link.TryNext(ctx); f.Op {
		case "subscribed":
			select {
			case <-v.joined:
			default:
				close(v.joined)
			}
		case "ok":
			v.confirmed[uint64(f.Ref)] = true
		case "message":
			if v.got = append(v.got, f.Seq); luck.IntN(6) == 0 {
				return
			}
			err = link.TrySend(testkit.Verdict("ack", f, testkit.JSON{"ref": f.Seq, "reply": v.name}))
		}
	}
}

func (c command) cancels(other command) bool {
	return c.supersedes != "" && other.seq < c.seq && c.supersedes.Match(other.subject)
}

func checkNoStaleCommand(t *testing.T, v *van, commands []command) {
	var seen []command
	for _, seq := range v.got {
		c := commands[slices.IndexFunc(commands, func(c command) bool { return c.seq == seq })]
		if i := slices.IndexFunc(seen, func(earlier command) bool { return earlier.cancels(c) }); i >= 0 || !slices.Contains(c.to, v) {
			t.Fatalf("%s got %+v, which is not for it or was cancelled; it got %v", v.name, c, v.got)
		}
		seen = append(seen, c)
	}
}

func checkReport(t *testing.T, report testkit.Report, c command, commands []command, absent *van) {
	cancelled := slices.ContainsFunc(commands, func(later command) bool { return later.cancels(c) })
	if len(report.Deliveries) != len(c.to) {
		t.Fatalf("the report of %+v is %q", c, report.Lines())
	}
	for i, v := range c.to {
		var right bool
		switch row := report.Deliveries[i]; row.State {
		case "acked":
			right = slices.Contains(v.got, c.seq) && string(row.Reply) == `"`+v.name+`"` && row.Attempts > 0
		case "cancelled":
			right = cancelled && !v.confirmed[c.seq]
		case "pending":
			right = !cancelled && v == absent
		}
		if !right || report.Deliveries[i].Consumer != v.name {
			t.Fatalf("the report of %+v is %q; cancelled: %v; %s got %v", c, report.Lines(), cancelled, v.name, v.got)
		}
	}
}
