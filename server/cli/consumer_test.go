//go:build unix

package cli_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tidegate/tidegate/internal/testkit"
)

// admin returns the server at $URL, for the token in the file admin.jwt.
func admin(ts *testscript.TestScript) testkit.API {
	return testkit.API{URL: ts.Getenv("URL"), Token: strings.TrimSpace(ts.ReadFile("admin.jwt"))}
}

// define N creates the consumers c0001 to cN, many at a time so that they share their syncs.
func define(ts *testscript.TestScript, _ bool, args []string) {
	const callers = 16
	n, err := strconv.Atoi(args[0])
	ts.Check(err)
	api, errs := admin(ts), make([]error, n)
	var wg sync.WaitGroup
	for first := range callers {
		wg.Go(func() {
			for i := first; i < n; i += callers {
				_, errs[i] = api.Try(http.MethodPut, fmt.Sprintf("/v1/consumers/c%04d", i+1), `{"subject":"/idle"}`)
			}
		})
	}
	wg.Wait()
	for _, err := range errs {
		ts.Check(err)
	}
}

// reject NAME N makes dead letters of a consumer's next N messages.
func reject(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.Atoi(args[1])
	ts.Check(err)
	settle(ts, args[0], n, "reject", "error", "no such card")
}

// ack NAME REPLY acknowledges a consumer's next message, with a reply in JSON.
func ack(ts *testscript.TestScript, _ bool, args []string) {
	settle(ts, args[0], 1, "ack", "reply", json.RawMessage(args[1]))
}

// settle answers a consumer's next messages with a verdict that has one more field.
func settle(ts *testscript.TestScript, consumer string, left int, verdict, field string, value any) {
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	defer cancel()
	socket, err := admin(ts).TryDial(ctx)
	ts.Check(err)
	defer socket.Cut()
	ts.Check(socket.TrySend(testkit.JSON{"op": "consume", "id": 1, "consumer": consumer}))
	for left > 0 {
		f, err := socket.TryNext(ctx)
		ts.Check(err)
		switch f.Op {
		case "message":
			ts.Check(socket.TrySend(testkit.Verdict(verdict, f, testkit.JSON{"ref": f.Seq, field: value})))
		case "ok":
			left--
		case "error":
			ts.Fatalf("%s", f)
		}
	}
}

// mirror starts, at $MIRROR, a server that answers a PUT with its body and hangs up on anything else.
func mirror(ts *testscript.TestScript, _ bool, _ []string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPut {
			panic(http.ErrAbortHandler)
		}
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}))
	ts.Defer(server.Close)
	ts.Setenv("MIRROR", server.URL)
}
