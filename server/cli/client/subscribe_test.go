package client

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/internal/subject"
)

// play acts out the server's side of one connection, and then cuts it. A line is
// "< frame" to expect, "> frame" to send, or "silence" until the client leaves.
func play(t *testing.T, script string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.CloseNow() //nolint:errcheck // the cut is the point
		for line := range strings.Lines(strings.TrimSpace(script)) {
			switch verb, frame, _ := strings.Cut(strings.TrimSpace(line), " "); verb {
			case ">":
				_ = conn.Write(t.Context(), websocket.MessageText, []byte(frame))
			case "<", "silence":
				if _, got, _ := conn.Read(t.Context()); string(got) != frame {
					t.Errorf("the client sent %s; want %s", got, frame)
				}
			}
		}
	}
}

const (
	hello = `
		< {"op":"connect"}
		> {"op":"connected"}`
	farewell = `
		> {"op":"error","id":1,"code":"forbidden","message":"the end"}`
)

// transcript subscribes until the farewell, and returns what was shown and what was remarked.
func transcript(t *testing.T, c *Client, last int) (shown, notices []string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	c.Notify = func(status string) { notices = append(notices, status) }
	err := c.Subscribe(ctx, Subscription{Patterns: []subject.Pattern{"/*"}, Last: last}, func(m Message) error {
		shown = append(shown, fmt.Sprintf("%s %s", m.Subject, m.Data))
		return nil
	})
	if err.Error() != "the end" {
		t.Errorf("ended with %v", err)
	}
	return shown, notices
}

func TestCatchingUpShowsOnlyWhatIsNew(t *testing.T) {
	shown, notices := transcript(t, clientOf(t, play(t, hello+`
		< {"op":"subscribe","id":1,"subjects":["/*"],"last":5}
		> {"op":"subscribed","id":1,"cursor":"c2"}
		> {"op":"message","id":1,"type":"snapshot","subject":"/a","seq":1,"data":"a1"}
		> {"op":"message","id":1,"type":"snapshot","subject":"/b","time":1,"data":"b1"}
		> {"op":"message","id":1,"type":"snapshot","subject":"/c","time":1,"data":"c1"}
		> {"op":"synced","id":1,"cursor":"c2","full":true}
		> {"op":"message","id":1,"type":"update","cursor":"c3","subject":"/a","seq":3,"data":"a2"}
		> {"op":"message","id":1,"type":"update","cursor":"c4","subject":"/a","seq":4,"retained":false,"data":"passing"}
		> {"op":"message","id":1,"type":"update","subject":"/a","time":2,"data":"lost in the crash"}
		> {"op":"new to this client"}
		> {"op":"progress","id":1,"cursor":"c5"}
	`), play(t, hello+`
		< {"op":"subscribe","id":1,"subjects":["/*"],"cursor":"c5"}
		> {"op":"subscribed","id":1,"cursor":"c5"}
		> {"op":"message","id":1,"type":"snapshot","subject":"/a","seq":3,"data":"a2"}
		> {"op":"message","id":1,"type":"snapshot","subject":"/b","time":1,"data":"b1"}
		> {"op":"message","id":1,"type":"snapshot","subject":"/c","time":2,"data":"c2"}
		> {"op":"synced","id":1,"cursor":"c5","full":true}
		> {"op":"behind","id":1}
		> {"op":"synced","id":1,"cursor":"c5","full":false}
		> {"op":"error","code":"unavailable","message":"restarting","retry":true}
	`), play(t, hello+`
		< {"op":"subscribe","id":1,"subjects":["/*"],"cursor":"c5"}
		> {"op":"subscribed","id":1}
		> {"op":"resync","id":1,"reason":"unknown_cursor","cursor":"d3"}
		> {"op":"message","id":1,"type":"snapshot","subject":"/a","seq":3,"data":"another epoch"}
		> {"op":"message","id":1,"type":"snapshot","subject":"/c","time":2,"data":"c2"}
		> {"op":"synced","id":1,"cursor":"d3","full":true}`+farewell,
	)), 5)

	want := []string{`/a "a1"`, `/b "b1"`, `/c "c1"`, `/a "a2"`, `/a "passing"`, `/a "lost in the crash"`, `/c "c2"`, `/a "another epoch"`}
	if !slices.Equal(shown, want) {
		t.Errorf("shown %q\nwant  %q", shown, want)
	}
	want = []string{"synced", "lost the connection", "synced", "behind", "synced", "restarting", "resync (unknown_cursor)", "/b no longer", "synced"}
	if !slices.EqualFunc(notices, want, strings.HasPrefix) {
		t.Errorf("notices %q\nwant    %q", notices, want)
	}
}

func TestMissingHeartbeatsEndAConnection(t *testing.T) {
	c := clientOf(t, play(t, `
		< {"op":"connect"}
		> {"op":"connected","heartbeat_ms":100}
		< {"op":"subscribe","id":1,"subjects":["/*"]}
		silence
	`), status(http.StatusBadGateway), play(t, `< {"op":"connect"}`+farewell))
	if _, notices := transcript(t, c, 0); len(notices) != 2 || !strings.Contains(notices[0], "fallen silent") {
		t.Errorf("notices %q", notices)
	}
}

func TestMintedTokensAreRenewed(t *testing.T) {
	c := clientOf(t, play(t, `
		< {"op":"connect","token":"t1"}
		> {"op":"connected","expires_in_ms":1}
		< {"op":"subscribe","id":1,"subjects":["/*"]}
		< {"op":"refresh","token":"t2"}
		> {"op":"refreshed","expires_in_ms":3600000}
		> {"op":"error","code":"token_expired","message":"expired"}
	`), play(t, `< {"op":"connect","token":"t3"}`+farewell))
	at, _ := c.Locate()
	minted := 0
	c.Locate = func() (Endpoint, error) {
		minted++
		return Endpoint{URL: at.URL, Token: fmt.Sprint("t", minted), Minted: true}, nil
	}
	transcript(t, c, 0)
}

func TestWindowShowsOnlyWholeResultsThatDiffer(t *testing.T) {
	const begin = hello + `
		< {"op":"subscribe","id":1,"subjects":["/*"],"offset":0}
		> {"op":"subscribed","id":1}`
	c := clientOf(t, play(t, begin+`
		> {"op":"message","id":1,"type":"snapshot","subject":"/a","data":1}
		> {"op":"window","id":1,"total":1,"rows":[1]}
		> {"op":"message","id":1,"type":"update","subject":"/b","data":2}
		> {"op":"window","id":1,"total":2,"rows":[1,[0,1]]}
		> {"op":"message","id":1,"type":"update","subject":"/cut/off","data":3}
	`), play(t, begin+`
		> {"op":"message","id":1,"type":"snapshot","subject":"/b","data":2}
		> {"op":"message","id":1,"type":"snapshot","subject":"/a","data":1}
		> {"op":"window","id":1,"total":2,"rows":[2]}
		> {"op":"window","id":1,"total":1,"rows":[[1,1]]}
		> {"op":"window","id":1,"total":1,"rows":[[1,1]]}
	`))
	c.Notify = func(string) {}
	var shown []string
	err := c.Watch(t.Context(), Subscription{Patterns: []subject.Pattern{"/*"}, Query: Query{Offset: new(0)}}, func(r Rows) error {
		for _, m := range r.Messages {
			shown = append(shown, m.Subject)
		}
		shown = append(shown, r.Span().String())
		return nil
	})
	if want := []string{"/a", "1 row", "/b", "/a", "2 rows", "/a", "1 row"}; !slices.Equal(shown, want) || !strings.Contains(err.Error(), "has not sent") {
		t.Errorf("shown %q, and ended with %v", shown, err)
	}
}
