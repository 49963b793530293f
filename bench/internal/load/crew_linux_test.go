package load

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/coder/websocket"
)

// A request is any frame from a client.
type request struct {
	Op, Receipt string
	ID, Ref     int
	Publish     []struct{ Data json.RawMessage }
}

// answering starts a server that sends the frames that answer returns for each request.
func answering(t *testing.T, answer func(request) []string) (_ context.Context, addr string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ws, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = ws.CloseNow() }()
		for {
			var req request
			if _, text, err := ws.Read(r.Context()); err != nil || json.Unmarshal(text, &req) != nil {
				return
			}
			for _, frame := range answer(req) {
				_ = ws.Write(r.Context(), websocket.MessageText, []byte(frame)) // The next read fails too.
			}
		}
	}))
	t.Cleanup(server.Close)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	t.Cleanup(cancel)
	return ctx, server.Listener.Addr().String()
}

func TestCrewAcknowledgesEachMessageOnce(t *testing.T) {
	const output = "/out"
	receipt := func(i int) string { return `"r\` + strconv.Itoa(i) }
	for _, tt := range []struct {
		name      string
		output    string
		counters  []int
		duplicate bool
		fault     string
	}{
		{"plain acks", "", []int{1, 0}, false, ""},
		{"acks that publish", output, []int{1, 0}, false, ""},
		{"an ack taken for a repeat", output, []int{0, 1}, true, "taken for a repeat"},
		{"a second delivery", "", []int{0, 1, 0}, false, "repeated"},
		{"a gap", "", []int{0, 2}, false, "missing"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			acks := 0
			ctx, addr := answering(t, func(r request) (frames []string) {
				switch r.Op {
				case "consume":
					frames = append(frames, `{"op":"subscribed","id":1}`)
					for i, counter := range tt.counters {
						frames = append(frames, fmt.Sprintf(`{"op":"message","id":1,"type":"consumed","receipt":%q,"data":%s}`,
							receipt(i), Stamp{0, counter}.Data()))
					}
				case "ack":
					outputOK := len(r.Publish) == 1 && string(r.Publish[0].Data) == string(Stamp{0, acks}.Data())
					if r.Receipt != receipt(acks) || outputOK != (tt.output != "") {
						return []string{`{"op":"error","message":"a wrong ack"}`}
					}
					if acks++; r.Ref != 0 {
						frames = append(frames, fmt.Sprintf(`{"op":"ok","ref":%d,"duplicate":%t}`, r.Ref, tt.duplicate))
					}
				case "unsubscribe":
					frames = append(frames, `{"op":"unsubscribed","id":1}`)
				}
				return frames
			})
			crew, err := Hire(ctx, addr, Job{Consumer: "c", Workers: 1, Output: tt.output})
			if err == nil {
				defer crew.Close()
				if err = crew.Await(ctx, 2); err == nil {
					err = crew.Leave(ctx, []int{2})
				}
			}
			checkFault(t, err, tt.fault)
		})
	}
}
