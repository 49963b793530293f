package greedy

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"

	"github.com/tidegate/tidegate/bench/internal/client"
)

// These work for a consumer, and send answers without waiting for their confirmation.
var (
	Nacks = answering("nack their latest delivery again and again", func(receipt string) []byte {
		return fmt.Appendf(nil, `{"op":"nack","id":1,"ref":1,"receipt":"%s","error":"%s"}`, receipt, strings.Repeat("x", 512))
	})
	// A real receipt with one character changed is often well formed, and names another consumer or delivery.
	Receipts = answering("ack made-up receipts", func(receipt string) []byte {
		const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
		forged := []byte(receipt)
		forged[rand.N(len(forged))] = alphabet[rand.N(len(alphabet))]
		return fmt.Appendf(nil, `{"op":"ack","id":1,"ref":1,"receipt":"%s"}`, forged)
	})
)

func answering(summary string, answer func(receipt string) []byte) Case {
	return Case{Summary: summary, Connections: 1000, UsesConsumer: true, prepare: func(ctx context.Context, g *Greedy) (act, error) {
		if err := g.store(ctx, batch(largestBatch, 128, "guaranteed", func(i int) string { return fmt.Sprint("/t/greedy/jobs/", i) })); err != nil {
			return nil, err
		}
		first, err := g.firstReceipt(ctx)
		return func(ctx context.Context, _ int) error {
			var latest atomic.Pointer[string]
			latest.Store(&first)
			next := func(n int) []byte {
				if n == 0 {
					return []byte(consumeRequest)
				}
				return answer(*latest.Load())
			}
			return g.flood(ctx, next, func(f client.Frame) {
				switch f.Op() {
				case "message":
					latest.Store(new(f.Text("receipt")))
				case "ok":
					g.Outcomes.Add("answer confirmed", 1)
				}
			})
		}, err
	}}
}

const consumeRequest = `{"op":"consume","id":1,"consumer":"` + Consumer + `","max_in_flight":5}`

func (g *Greedy) firstReceipt(ctx context.Context) (string, error) {
	s, err := g.user.Connect(ctx, 0)
	if err != nil {
		return "", err
	}
	defer s.Close()
	if err := s.Send([]byte(consumeRequest)); err != nil {
		return "", err
	}
	delivery, err := s.Await("message")
	return delivery.Text("receipt"), err
}
