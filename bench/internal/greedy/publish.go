package greedy

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"

	"github.com/tidegate/tidegate/bench/internal/client"
)

const (
	largestBatch = 10_000  // messages
	largeBytes   = 500_000 // of data, of which a batch holds eight
)

// These publish as fast as they can, with every fourth connection a WebSocket.
var (
	Batches = publishing("send guaranteed batches of 10,000 messages", 128, largestBatch, 128, "guaranteed")
	History = publishing("publish guaranteed messages of 500 kB", 8, 8, largeBytes, "guaranteed")
	Tail    = publishing("publish standard messages of 500 kB", 8, 8, largeBytes, "standard")
)

func publishing(summary string, connections, messages, dataBytes int, qos string) Case {
	return Case{Summary: summary, Connections: connections, prepare: func(_ context.Context, g *Greedy) (act, error) {
		list := batch(messages, dataBytes, qos, func(i int) string { return fmt.Sprint("/t/greedy/", i) })
		frame := fmt.Appendf(nil, `{"op":"publish","ref":1,"messages":%s}`, list)
		const taken = "message published"
		return func(ctx context.Context, number int) error {
			if number%4 == 3 {
				return g.flood(ctx, func(int) []byte { return frame }, func(f client.Frame) {
					if f.Op() == "published" {
						g.Outcomes.Add(taken, messages)
					}
				})
			}
			err := g.user.Publish(ctx, list)
			if err == nil {
				g.Outcomes.Add(taken, messages)
			}
			return err
		}, nil
	}}
}

// batch returns an array of messages whose data does not compress.
func batch(messages, dataBytes int, qos string, subject func(int) string) []byte {
	list, noise := []byte("["), make([]byte, dataBytes*3/4)
	for i := range messages {
		rand.Read(noise)
		list = fmt.Appendf(list, `{"subject":"%s","qos":"%s","data":"%s"},`, subject(i), qos, base64.StdEncoding.EncodeToString(noise))
	}
	return append(bytes.TrimSuffix(list, []byte(",")), ']')
}
