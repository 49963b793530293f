package load

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/coder/websocket"
)

// Steps of a script that are not text frames.
const (
	stepPing   = "ping and wait for the pong"
	stepHangUp = "hang up"
)

// scripted returns a server that answers "subscribe" with "synced" and the
// steps, and "unsubscribe" with "unsubscribed". On any error it hangs up.
func scripted(steps ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ws, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = ws.CloseNow() }()
		ctx := r.Context()
		if _, _, err := ws.Read(ctx); err != nil {
			return
		}
		unsubscribe := make(chan error, 1)
		go func() {
			_, _, err := ws.Read(ctx) // Also receives the pongs.
			unsubscribe <- err
		}()
		for _, step := range append([]string{`{"op":"synced","id":1}`}, steps...) {
			if step == stepPing {
				err = ws.Ping(ctx)
			} else if step != stepHangUp {
				err = ws.Write(ctx, websocket.MessageText, []byte(step))
			}
			if err != nil || step == stepHangUp {
				return
			}
		}
		if <-unsubscribe == nil {
			_ = ws.Write(ctx, websocket.MessageText, []byte(`{"op":"unsubscribed","id":1}`))
		}
	}
}

func TestCrowdFailsOnEveryFault(t *testing.T) {
	first, second, third := message(Stamp{0, 0}), message(Stamp{0, 1}), message(Stamp{0, 2})
	for _, tt := range []struct {
		name  string
		steps []string
		fault string
	}{
		{"none", []string{first, second}, ""},
		{"none, with a ping", []string{first, stepPing, second}, ""},
		{"gap", []string{first, third}, "missing"},
		{"repeat after the last", []string{first, second, second}, "repeated"},
		{"one too many", []string{first, second, third}, "got 3 messages"},
		{"behind", []string{first, `{"op":"behind","id":1}`, second}, "behind"},
		{"hang-up after the last", []string{first, second, stepHangUp}, "subscriber 0"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			server := httptest.NewServer(scripted(tt.steps...))
			defer server.Close()

			crowd, err := Join(ctx, Audience{Server: At(server.Listener.Addr().String()), Subscribers: 1, Of: Batch{Subject: "/t"}, Publishers: 1})
			if err == nil {
				defer crowd.Close()
				if err = crowd.Await(ctx, 2); err == nil {
					err = crowd.Leave(ctx, []int{2})
				}
			}
			checkFault(t, err, tt.fault)
		})
	}
}
