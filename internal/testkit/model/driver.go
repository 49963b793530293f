package model

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

// An attempt is a batch and the answer that it got.
type attempt struct {
	batch  []testkit.JSON
	answer testkit.Frame
}

// A repeat is a keyed batch that was sent again.
type repeat struct {
	first, again testkit.Frame
}

// A refusal is a request that had to fail with the given code.
type refusal struct {
	what, want string
	answer     testkit.Frame
}

// A listing is all of history and all snapshots at one moment.
type listing struct {
	at                 int
	history, snapshots []testkit.Frame
	lostPower          bool
}

func (r *run) step() {
	n := r.rng.IntN(100)
	switch {
	case n < 42:
		r.publish(1+r.rng.IntN(5), 100)
	case n < 50:
		r.publish(60, 8000)
	case n < 56:
		r.delete()
	case n < 61:
		r.repeat()
	case n < 66:
		r.trespass()
	case n < 72 && len(r.subscribers) < 12 || len(r.subscribers) == 0:
		r.addSubscriber()
	case n < 84:
		pick(r.rng, r.subscribers).cut()
	case n < 97:
		s := pick(r.rng, r.subscribers)
		s.stall(!s.stalled())
	default:
		r.restart()
	}
}

func (r *run) restart() {
	for _, s := range r.subscribers {
		if s.stalled() {
			s.cut() // or a graceful stop spends its whole grace on it
		}
	}
	r.list(r.busy.restart(r.target, r.rng))
}

// draft makes a message with a new value.
func (r *run) draft(maxPadding int) (testkit.JSON, event) {
	r.ledger.lastValue++
	e := event{subject: pick(r.rng, subjects), value: r.ledger.lastValue, retained: r.rng.IntN(8) > 0}
	data, _ := json.Marshal(payload{Value: e.value, Padding: strings.Repeat("x", r.rng.IntN(maxPadding))})
	e.size = len(e.subject) + len(data) + 32
	qos := pick(r.rng, []string{"guaranteed", "guaranteed", "standard"})
	draft := testkit.JSON{"subject": e.subject, "data": json.RawMessage(data), "qos": qos, "retained": e.retained}
	if qos == "guaranteed" && !consumerPatterns["busy"].Match(e.subject) && r.rng.IntN(4) == 0 { // a delay changes the order
		draft["delay_ms"] = r.rng.IntN(2000)
	}
	return draft, e
}

func (r *run) publish(count, maxPadding int) {
	keyed := r.rng.IntN(3) == 0
	batch, events := make([]testkit.JSON, count), make([]event, count)
	for i := range batch {
		batch[i], events[i] = r.draft(maxPadding)
		if keyed {
			batch[i]["idempotency_key"] = fmt.Sprint(events[i].value)
		}
	}
	r.begun.Add(int64(count))
	answer := r.send(r.root, batch)
	if len(answer.Results) != count {
		r.t.Fatalf("a valid batch got %s", answer)
	}
	for i, e := range events {
		e.seq = answer.Results[i].Seq
		if (e.seq == 0) != (batch[i]["qos"] == "standard") {
			r.t.Fatalf("%v got the result %+v", batch[i]["qos"], answer.Results[i])
		}
		r.ledger.add(e)
	}
	if keyed {
		r.keyed = append(r.keyed, attempt{batch, answer})
	}
	r.settle()
}

func (r *run) settle() {
	r.target.Settle()
	r.settled.Store(int64(len(r.ledger.events)))
}

// send publishes over HTTP, a WebSocket or gRPC, and returns the results or the error.
func (r *run) send(token string, batch []testkit.JSON) testkit.Frame {
	if r.rng.IntN(2) == 0 {
		return r.ask(token, testkit.JSON{"op": "publish", "ref": 1, "messages": batch})
	}
	return r.request(token, http.MethodPost, "/v1/publish", batch)
}

func (r *run) request(token, method, path string, body any) testkit.Frame {
	answer := r.api(token).Do(method, path, body)
	if answer.Error != nil {
		return *answer.Error
	}
	return answer.Frame
}

func (r *run) ask(token string, frame testkit.JSON) testkit.Frame {
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	defer cancel()
	link, err := r.api(token).TryLink(ctx, r.rng.IntN(2) == 0)
	if err != nil {
		r.t.Fatal(err)
	}
	defer link.Cut()
	answer := testkit.Frame{Op: "ping"}
	for err = link.TrySend(frame); err == nil && answer.Op == "ping"; {
		answer, err = link.TryNext(ctx)
	}
	if err != nil {
		r.t.Fatalf("%.200s: %v", frame, err)
	}
	return answer
}

func (r *run) delete() {
	s := pick(r.rng, subjects)
	r.begun.Add(1)
	r.ledger.add(event{subject: s, seq: r.api(r.root).Delete(string(s)), retained: true, size: len(s) + 32})
	r.settle()
}

// repeat sends a keyed batch again: as it was, or behind a new message and with other content.
func (r *run) repeat() {
	if len(r.keyed) == 0 {
		return
	}
	first := pick(r.rng, r.keyed)
	if r.rng.IntN(2) == 0 {
		r.repeats = append(r.repeats, repeat{first.answer, r.send(r.root, first.batch)})
		return
	}
	fresh, _ := r.draft(100)
	changed := maps.Clone(pick(r.rng, first.batch))
	changed["data"] = fresh["data"]
	r.refusals = append(r.refusals, refusal{"a key with other content", "idempotency_conflict", r.send(r.root, []testkit.JSON{fresh, changed})})
}

// trespass asks for something just outside a grant.
func (r *run) trespass() {
	token := r.target.Token("narrow", "/a/*")
	inside, _ := r.draft(100)
	outside, _ := r.draft(100)
	inside["subject"], outside["subject"] = "/a/1", "/a/3/x"
	pattern := pick(r.rng, []string{"/a/**", "/**", "/*/1", "/b/1"})

	for _, route := range []string{"snapshot", "history", "sse"} {
		r.refusals = append(r.refusals, refusal{route + " " + pattern, "forbidden", r.request(token, http.MethodGet, "/v1/"+route+pattern, nil)})
	}
	r.refusals = append(r.refusals,
		refusal{"publish", "forbidden", r.send(token, []testkit.JSON{inside, outside})},
		refusal{"delete", "forbidden", r.request(token, http.MethodDelete, "/v1/snapshot/b/1", nil)},
		refusal{"subscribe " + pattern, "forbidden", r.ask(token, testkit.JSON{"op": "subscribe", "id": 1, "subjects": []string{"/a/1", pattern}})},
	)
}

// list records what the server holds. After a power loss, the snapshots that it finds become the ledger's.
func (r *run) list(lostPower bool) {
	api := r.api(r.root)
	l := listing{at: len(r.ledger.events), history: api.History("/**"), snapshots: api.Snapshots("/**"), lostPower: lostPower}
	r.listings = append(r.listings, l)
	if lostPower {
		found := viewOf(l.snapshots)
		for _, s := range subjects {
			r.ledger.add(event{subject: s, value: found[s], retained: true})
		}
		r.begun.Store(int64(len(r.ledger.events)))
		r.settle()
	}
}

// overtakeCatchUps turns the tail over while new subscribers are stalled in their first catch-up.
func (r *run) overtakeCatchUps() {
	r.publish(60, 16000)
	r.publish(60, 16000) // more history than a socket holds
	for _, patterns := range selections[:2] {
		s := &subscriber{patterns: patterns, last: 200, isStalled: true}
		r.startSubscriber(s)
		testkit.Eventually(r.t, "a new subscriber has its first frame", s.hasFrame)
	}
	r.publish(5, 100)
	r.delete()
	r.publish(30, 8000)
	if !r.awaitSubscribers() {
		r.t.Error("some subscribers that were overtaken never caught up")
	}
}

// A frozenReader is what became of a subscriber that read nothing during a flood.
type frozenReader struct {
	published   int  // bytes, while it was frozen
	othersKept  bool // the other subscribers received all of them meanwhile
	held        int  // bytes that had been queued for it
	toldBehind  bool
	readFailure error
}

func (r *run) freezeOneAndFlood() {
	frozen := r.api(r.root).Dial()
	frozen.Subscribe("/**", testkit.JSON{"snapshot": "none"})
	start := len(r.ledger.events)
	for range 12 {
		r.publish(60, 8000)
	}
	for _, e := range r.ledger.events[start:] {
		r.frozen.published += e.size
	}
	r.frozen.othersKept = r.awaitSubscribers()

	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	defer cancel()
	for r.frozen.readFailure == nil && !r.frozen.toldBehind {
		var f testkit.Frame
		f, r.frozen.readFailure = frozen.TryNext(ctx)
		r.frozen.held, r.frozen.toldBehind = r.frozen.held+len(f.Raw), f.Op == "behind"
	}
}

func (r *run) finish() {
	for _, p := range tenants {
		testkit.Eventually(r.t, "a tenant is within its budget", func() bool {
			bytes := 0
			for _, f := range r.api(r.root).History(string(p)) {
				bytes += r.ledger.bySeq[f.Seq-1].size
			}
			return bytes <= BudgetBytes
		})
	}
	r.list(false)
	if !r.awaitSubscribers() {
		r.t.Error("some subscribers never caught up")
	}
}

// awaitSubscribers publishes a last message to every subject, lets all subscribers read,
// and reports whether they came to hold those messages.
func (r *run) awaitSubscribers() bool {
	for _, s := range subjects {
		r.ledger.lastValue++
		e := event{subject: s, value: r.ledger.lastValue, retained: true}
		data := fmt.Sprintf(`{"value":%d}`, e.value)
		r.begun.Add(1)
		e.seq, e.size = r.request(r.root, http.MethodPost, "/v1/publish/"+url.PathEscape(string(s)), data).Seq, len(s)+len(data)+32
		r.ledger.add(e)
	}
	r.settle()
	last := r.ledger.events[len(r.ledger.events)-len(subjects):]

	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	defer cancel()
	for _, s := range r.subscribers {
		s.stall(false)
	}
	return !slices.ContainsFunc(r.subscribers, func(s *subscriber) bool { return !s.await(ctx, last) })
}

func viewOf(snapshots []testkit.Frame) map[subject.Subject]int {
	view := map[subject.Subject]int{}
	for _, f := range snapshots {
		view[subject.Subject(f.Subject)] = valueOf(f)
	}
	return view
}
