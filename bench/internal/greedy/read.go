package greedy

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/tidegate/tidegate/bench/internal/client"
)

// Scans subscribes with `last` or an old cursor, and again as soon as it has caught up. No two patterns are the same, so no cache helps.
var Scans = Case{Summary: "subscribe to wildcards that match one of 150,000 subjects", Connections: 400, prepare: func(ctx context.Context, g *Greedy) (act, error) {
	const subjects = 150_000
	page, err := g.user.Get(ctx, "/v1/snapshot/t/greedy/**")
	for first := 0; first < subjects && err == nil; first += largestBatch {
		err = g.store(ctx, batch(largestBatch, 128, "guaranteed", func(i int) string { return fmt.Sprintf("/t/greedy/%d/%[1]d", first+i) }))
	}
	starts := []string{`"last":10000`, fmt.Sprintf(`"cursor":"%s"`, client.Frame(page).Text("cursor"))}
	return func(ctx context.Context, number int) error {
		s, err := g.user.Connect(ctx, 0)
		if err != nil {
			return err
		}
		defer s.Close()
		for err == nil {
			err = s.Sendf(`{"op":"subscribe","id":1,"subject":"/t/greedy/*/%d",%s}`, rand.N(subjects), starts[number%len(starts)])
			if err == nil {
				_, err = s.Await("synced")
			}
			if err == nil {
				g.Outcomes.Add("caught up", 1)
				err = s.Sendf(`{"op":"unsubscribe","id":1}`)
			}
		}
		return err
	}, err
}}

// Cursors subscribes and unsubscribes without waiting for the answers.
var Cursors = Case{Summary: "subscribe with made-up cursors", Connections: 3000, prepare: func(_ context.Context, g *Greedy) (act, error) {
	next := func(n int) []byte {
		if n%2 == 1 {
			return []byte(`{"op":"unsubscribe","id":1}`)
		}
		return fmt.Appendf(nil, `{"op":"subscribe","id":1,"subject":"/t/greedy/**","cursor":"%016x-%d"}`, rand.Uint64(), n)
	}
	return func(ctx context.Context, _ int) error {
		return g.flood(ctx, next, func(f client.Frame) {
			if f.Op() == "subscribed" {
				g.Outcomes.Add("subscribed", 1)
			}
		})
	}, nil
}}

// Reads asks for small answers, one after another.
var Reads = Case{Summary: "read one snapshot again and again", Connections: 3000, prepare: func(ctx context.Context, g *Greedy) (act, error) {
	return func(ctx context.Context, _ int) error {
		_, err := g.user.Get(ctx, "/v1/snapshot/t/greedy/one")
		if err == nil {
			g.Outcomes.Add("read", 1)
		}
		return err
	}, g.store(ctx, []byte(`{"subject":"/t/greedy/one","data":1}`))
}}
