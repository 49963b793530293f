package server

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

func piece(name, text string) obj {
	return obj{"subject": name, "data": text, "append": true}
}

func TestSubscribersGetThePieceAndNewcomersTheWholeText(t *testing.T) {
	t.Parallel()
	n := startNode(t, withRules(config.Rule{Match: "/answer", MaxMessages: 2, Retained: new(false)}))
	live, windowed := n.Dial(), n.Dial()
	live.Subscribe("/answer", nil)
	windowed.Send(obj{"op": "subscribe", "id": 1, "subject": "/answer", "limit": 1, "order_by": []string{"x"}})

	n.Batch(obj{"subject": "/answer", "data": "Hel", "append": true, "headers": obj{"model": "m"}}, piece("/answer", ""), piece("/answer", "lo"))
	n.OK(http.MethodPost, "/v1/publish/answer?append=true", " \"you\"\n", "Content-Type", "text/plain")
	const whole = `"Hello \"you\"\n"`
	for _, want := range []string{`"Hel"`, `""`, `"lo"`, `" \"you\"\n"`} {
		if got := live.Next(); !got.Append || string(got.Data) != want {
			t.Fatalf("got %s, want the piece %s", got, want)
		}
	}
	for window := new(testkit.Window); window.Total == 0 || string(window.Rows[0].Data) != whole; {
		window.Next(windowed.Next)
	}

	for range 2 {
		got := messagesIn(n.visit("/answer", obj{"last": 9}))
		testkit.WantOutline(t, got, `historical /answer "lo"`, `historical /answer " \"you\"\n"`, "snapshot /answer "+whole)
		if last := got[2]; !got[1].Append || last.Append || last.Seq != 4 || last.Headers["model"] != "m" || string(n.Snapshots("/answer")[0].Data) != whole {
			t.Errorf("got %s", got)
		}
		n.restart()
	}
}

func TestTextBeginsAnewAfterAValueADeletionOrItsExpiry(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	want := func(text string) {
		t.Helper()
		if got := n.Snapshots("/t")[0]; string(got.Data) != `"`+text+`"` {
			t.Fatalf("got %s, want %q", got, text)
		}
	}
	long := strings.Repeat("x", 3000)
	n.Batch(piece("/t", long), piece("/t", "a"), obj{"subject": "/t", "data": "b"}, piece("/t", "c"))
	want("bc")
	n.Batch(piece("/t", long), piece("/t", "a"), deletion("/t"), piece("/t", "d"))
	want("d")
	time.Sleep(time.Until(n.expiring(piece("/t", long))))
	testkit.Eventually(t, "the text expires", func() bool { return len(n.Snapshots("/t")) == 0 })
	keyed := piece("/t", long)
	keyed["idempotency_key"] = "k"
	n.Batch(keyed, keyed)
	n.Batch(keyed)
	n.restart()
	want(long)
}

func TestAppendThatCannotBeHonouredIsRefused(t *testing.T) {
	t.Parallel()
	n := startNode(t, func(c *config.Config) { c.Limits.MessageBytes = 4 * config.KiB })
	n.Publish("/number", 1)
	n.Batch(obj{"subject": "/t", "data": "a", "idempotency_key": "k"})
	kilobyte := piece("/t", strings.Repeat("x", 1000))
	for _, c := range []struct {
		body       any
		status     int
		code, says string
	}{
		{obj{"subject": "/t", "data": 1, "append": true}, 400, "bad_request", "a JSON string"},
		{obj{"subject": "/t", "data_base64": "", "append": true}, 400, "bad_request", "a JSON string"},
		{obj{"subject": "/t", "data": "b", "append": true, "retained": false}, 400, "bad_request", "retained"},
		{obj{"subject": "/t", "deleted": true, "append": true}, 400, "bad_request", "append"},
		{piece("/$inbox/root/1", "b"), 400, "bad_request", "inbox"},
		{obj{"subject": "/t", "data": "a", "append": true, "idempotency_key": "k"}, 409, "idempotency_conflict", "other content"},
		{[]obj{piece("/t", "b"), piece("/number", "b")}, 409, "conflict", "no string"},
		{[]obj{{"subject": "/t", "data": nil}, piece("/t", "b")}, 409, "conflict", "no string"},
		{[]obj{kilobyte, kilobyte, kilobyte, kilobyte}, 413, "too_large", "limits.message_bytes"},
	} {
		wantRefusal(t, n.Do(http.MethodPost, "/v1/publish", c.body), c.status, c.code, c.says)
	}
	testkit.WantOutline(t, messagesIn(n.visit("/t", nil)), `snapshot /t "a"`)

	for size := 2048; size > 0; size /= 2 {
		n.Do(http.MethodPost, "/v1/publish", piece("/t", strings.Repeat("x", size)))
	}
	if got := len(messagesIn(n.visit("/t", nil))[0].Raw); got > 4096 || got < 3700 {
		t.Errorf("the longest text makes a frame of %d bytes", got)
	}
}
