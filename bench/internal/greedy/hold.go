package greedy

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"

	"github.com/tidegate/tidegate/bench/internal/client"
)

// Uploads sends most of a body or a frame, and then waits. After a refusal it tries a smaller one, to take up what room is left.
var Uploads = Case{Summary: "begin uploads of 4 MiB and never finish them", Connections: 500, prepare: func(_ context.Context, g *Greedy) (act, error) {
	const declared, sizes = 4 << 20, 12
	body := append([]byte(`{"subject":"/t/greedy/upload","data":"`), bytes.Repeat([]byte("x"), declared)...)
	tries := make([]int, g.connections) // each connection has its own
	return func(ctx context.Context, number int) error {
		start := body[:(declared-1)>>(tries[number]%sizes)]
		tries[number]++
		g.Outcomes.Add("upload begun", 1)
		if number%4 == 3 {
			return g.beginFrame(ctx, start)
		}
		head := fmt.Sprintf("POST /v1/publish HTTP/1.1\r\nContent-Length: %d\r\n", declared)
		return g.request(ctx, head, start)
	}, nil
}}

// Unread asks for full pages of history and of snapshots, and reads only their status.
var Unread = Case{Summary: "ask for answers of 4 MiB and never read them", Connections: 500, prepare: func(ctx context.Context, g *Greedy) (act, error) {
	const batches, messages = 4, 1000
	for b := range batches {
		list := batch(messages, 2<<10, "guaranteed", func(i int) string { return fmt.Sprintf("/t/greedy/%d/%d", b, i) })
		if err := g.store(ctx, list); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context, number int) error {
		route := "history"
		if number%4 == 3 {
			route = "snapshot"
		}
		return g.request(ctx, "GET /v1/"+route+"/t/greedy/**?limit=10000 HTTP/1.1\r\n", nil)
	}, nil
}}

// SilentSockets opens WebSockets that never give a token, and opens each again when the server closes it.
func SilentSockets(sockets int) Case {
	return Case{Summary: "stay silent without a token", Connections: sockets, prepare: func(_ context.Context, g *Greedy) (act, error) {
		// More at once would overflow the kernel's queue of new connections, which the server cannot share out.
		opening := make(chan struct{}, 128)
		return func(ctx context.Context, _ int) error {
			opening <- struct{}{}
			s, err := g.user.Open(ctx, 0)
			<-opening
			if err != nil {
				return err
			}
			defer s.Close()
			g.Outcomes.Add("socket opened", 1)
			_, err = s.Await("error")
			return err
		}, nil
	}}
}

// request sends a request with a body that may be unfinished. Unless it is refused, it holds the connection until ctx ends.
func (g *Greedy) request(ctx context.Context, head string, body []byte) error {
	conn, err := g.user.Dial(ctx)
	if err != nil {
		return err
	}
	var sender sync.WaitGroup
	defer sender.Wait()
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = conn.SetReadBuffer(4 << 10) // Fails only if already closed.

	sender.Go(func() {
		parts := net.Buffers{fmt.Appendf(nil, "%sHost: %s\r\nAuthorization: Bearer %s\r\n\r\n", head, g.user.Addr, g.user.Token), body}
		_, _ = parts.WriteTo(conn) // The answer says why it failed.
	})
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // closing the body would read it
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		return client.RefusalOf(resp)
	}
	g.Outcomes.Add("answer left unread", 1)
	<-ctx.Done()
	return nil
}

// beginFrame sends the start of a frame, and waits to be refused.
func (g *Greedy) beginFrame(ctx context.Context, start []byte) error {
	s, err := g.user.Connect(ctx, 0)
	if err != nil {
		return err
	}
	var sender sync.WaitGroup
	defer sender.Wait()
	defer s.Close()
	sender.Go(func() { _ = s.Begin(start) }) // What there is to read says why it failed.
	_, err = s.Await("error")
	return err
}
