package server

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
)

func withSizes(message, batch config.Bytes) func(*config.Config) {
	return func(c *config.Config) { c.Limits.MessageBytes, c.Limits.BatchBytes = message, batch }
}

// wantResults compares results with lines such as "/a guaranteed 1" and "/a standard duplicate".
func wantResults(t *testing.T, results []testkit.Frame, want ...string) {
	t.Helper()
	got := make([]string, len(results))
	for i, r := range results {
		got[i] = r.Subject + " " + r.QoS
		if r.Seq != 0 {
			got[i] += fmt.Sprint(" ", r.Seq)
		}
		if r.Duplicate {
			got[i] += " duplicate"
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("results:\n got %q\nwant %q", got, want)
	}
}

func wantIndex(t *testing.T, e *testkit.Frame, index int) {
	t.Helper()
	if e == nil || e.Index == nil || *e.Index != index {
		t.Errorf("got %#v, want an error with the index %d", e, index)
	}
}

func TestPublishAnswersHaveTheirDocumentedForm(t *testing.T) {
	const a, b = `{"subject":"/a","data":1}`, `{"subject":"b","data":2,"qos":"standard","retained":null}`
	resultA := func(seq int) string {
		return fmt.Sprintf(`"subject":"/a","qos":"guaranteed","seq":%d,"duplicate":false`, seq)
	}
	both := func(seq int) string {
		return `"results":[{` + resultA(seq) + `},{"subject":"/b","qos":"standard","duplicate":false}]`
	}
	n := startNode(t)
	for _, c := range []struct{ path, body, want string }{
		{"/v1/publish/a", "1", resultA(1)},
		{"/v1/publish", a, `"results":[{` + resultA(2) + `}]`},
		{"/v1/publish", "[" + a + ",\n" + b + "]\n", both(3)},
		{"/v1/publish", a + "\r\n\r\n" + b, both(4)},
	} {
		if got := n.OK(http.MethodPost, c.path, c.body).Raw; got != "{"+c.want+"}\n" {
			t.Errorf("%q: got %s, want {%s}", c.body, got, c.want)
		}
	}

	s := n.Dial()
	s.Send(`{"op":"publish","subject":"/a","data":"no ref, no answer"}`)
	for _, c := range []struct{ fields, want string }{
		{`"subject":"/a","data":1`, resultA(6)},
		{`"messages":[` + a + "," + b + "]", both(7)},
		{`"subject":"/a","data":1,"messages":null,"id":null`, resultA(8)},
	} {
		s.Send(`{"op":"publish","ref":0,` + c.fields + "}")
		if got := s.Next().Raw; got != `{"op":"published","ref":0,`+c.want+"}" {
			t.Errorf("%s: got %s, want %s", c.fields, got, c.want)
		}
	}
}

func TestOneBadMessageFailsItsBatchAndIsNamed(t *testing.T) {
	const good = `{"subject":"/good","data":1,"idempotency_key":"k"}`
	n := startNode(t, withSizes(config.KiB, 8*config.KiB))
	s := n.Dial()
	for _, c := range []struct {
		bad        string
		status     int
		code, says string
	}{
		{`{"subject":"/a"}`, 400, "bad_request", "no data"},
		{`{"data":1}`, 400, "bad_subject", "empty"},
		{`{"subject":"/a","data":1,"data_base64":""}`, 400, "bad_request", "both"},
		{`{"subject":"/a","data_base64":"a-_b"}`, 400, "bad_request", "standard alphabet"},
		{`{"subject":"/a","data":1,"data":2}`, 400, "bad_request", "twice"},
		{`{"subject":"/a","date":1}`, 400, "bad_request", `nearest is "data"`},
		{`{"subject":"/a","data":1,"expires_at":1}`, 400, "expired", "later time"},
		{`{"subject":"/\ud800","data":1}`, 400, "bad_request", "surrogate"},
		{`{"subject":7,"data":1}`, 400, "bad_request", "a string"},
		{`7`, 400, "bad_request", "JSON object"},
		{`{"subject":"/$sys/a","data":1}`, 403, "forbidden", "belongs to the server"},
		{`{"subject":"/good","data":2,"idempotency_key":"k"}`, 409, "idempotency_conflict", "new key"},
		{`{"subject":"/a","data":"` + strings.Repeat("x", 1024) + `"}`, 413, "too_large", "limits.message_bytes"},
	} {
		list := "[" + good + "," + c.bad + "," + good + "]"
		for _, body := range []string{list, good + "\n" + c.bad + "\n" + good} {
			answer := n.Do(http.MethodPost, "/v1/publish", body)
			wantRefusal(t, answer, c.status, c.code, c.says)
			wantIndex(t, answer.Error, 1)
		}
		s.Send(`{"op":"publish","messages":` + list + "}")
		failure := s.Next()
		wantFailure(t, failure, c.code, c.says)
		wantIndex(t, &failure, 1)
	}

	torn := n.Do(http.MethodPost, "/v1/publish", good+"\n"+good+"\n"+`{"subject":"/a","da`)
	wantRefusal(t, torn, 400, "bad_request", "line 3")
	wantIndex(t, torn.Error, 2)
	for body, says := range map[string]string{"[]": "empty", "\n": "empty", "[" + good: "ends too early", "[" + good + "][]": "more follows"} {
		wantRefusal(t, n.Do(http.MethodPost, "/v1/publish", body), 400, "bad_request", says)
	}
	n.wantNothingStored()
	wantResults(t, n.OK(http.MethodPost, "/v1/publish", good).Results, "/good guaranteed 1") // no seq and no key was used up
}

func TestSubjectRulesGiveDefaultsThatAPublisherMayOverride(t *testing.T) {
	n := startNode(t, withRules(
		config.Rule{Match: "/fast/exact"},
		config.Rule{Match: "/fast/*", QoS: message.Standard},
		config.Rule{Match: "/event/*", Retained: new(false)},
	))
	s := n.Dial()
	s.Subscribe("/**", nil)
	for _, c := range []struct {
		subject, query, qos string
		retained            bool
	}{
		{"/plain/a", "", "guaranteed", true},
		{"/plain/b", "?qos=standard&retained=false", "standard", false},
		{"/fast/a", "", "standard", true},
		{"/fast/b", "?qos=guaranteed", "guaranteed", true},
		{"/fast/exact", "", "guaranteed", true},
		{"/event/a", "", "guaranteed", false},
		{"/event/b", "?retained=true", "guaranteed", true},
	} {
		result, update := n.OK(http.MethodPost, "/v1/publish"+c.subject+c.query, "1"), s.Next()
		guaranteed := c.qos == "guaranteed"
		if result.QoS != c.qos || update.QoS != c.qos || update.Seq != result.Seq ||
			(update.Cursor != "") != guaranteed || (update.Retained == nil) != c.retained {
			t.Errorf("%+v: got %s and %s", c, result, update)
		}
		if snapshots, history := n.Snapshots(c.subject), n.History(c.subject); (len(snapshots) == 1) != c.retained || (len(history) == 1) != guaranteed {
			t.Errorf("%+v: %d snapshots and %d messages in history", c, len(snapshots), len(history))
		}
	}
}

func TestLargestMessageFitsItsLimitInEveryFrame(t *testing.T) {
	const limit, envelope = 2048, 384
	n := startNode(t, withSizes(limit, 8*config.KiB))
	for _, c := range []struct {
		subject, field string
		room           int // for the text between the quotes
		step           int
	}{
		{"/a", "data", limit - envelope - len(`/a""`), 1},
		{"/" + strings.Repeat(`"\`, 255), "data", limit - envelope - 1021 - len(`""`), 1},
		{"/abc", "data_base64", limit - envelope - len("/abc"), 4},
	} {
		sized := func(size int) obj {
			return obj{"subject": c.subject, c.field: strings.Repeat("A", size), "retained": false}
		}
		wantRefusal(t, n.Do(http.MethodPost, "/v1/publish", sized(c.room+c.step)), 413, "too_large", "2048")
		n.Batch(sized(c.room))
		frame := n.visit(c.subject, obj{"id": -(1<<53 - 1), "last": 1})[1]
		if len(frame.Raw) > limit || frame.Type != "historical" {
			t.Errorf("a frame of %d bytes: %s", len(frame.Raw), frame)
		}
	}
}

func TestRequestsAreTakenUpToTheirLimits(t *testing.T) {
	const limit, slack = 512 << 10, 1 << 10
	n := startNode(t, withSizes(limit, limit))
	padded := func(text string, size int) string { return text + strings.Repeat(" ", size-len(text)) }

	const one = `{"subject":"/a","data":1}`
	n.OK(http.MethodPost, "/v1/publish", padded(one, limit))
	n.OK(http.MethodPost, "/v1/publish", gzipped(padded(one, limit)), "Content-Encoding", "gzip")
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish", gzipped(padded(one, limit+1)), "Content-Encoding", "gzip"), 413, "too_large", "limits.batch_bytes")
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish", strings.Repeat(one, 10_001)), 413, "too_large", "10000 messages")

	const frame = `{"op":"publish","ref":7,"subject":"/a","data":1}`
	s := n.Dial()
	s.Send(padded(frame, limit+slack+1))
	failure := s.Next()
	if wantFailure(t, failure, "too_large", "limits.batch_bytes"); failure.Ref != 7 {
		t.Errorf("got %s, want the ref 7", failure)
	}
	s.Send(padded(frame, limit+slack))
	wantResults(t, []testkit.Frame{s.Expect("published")}, "/a guaranteed 3")
}

func TestBatchWhoseAnswerWouldCutItsClientOffIsRefused(t *testing.T) {
	n := startNode(t)
	s := n.Dial()
	s.SetReadLimit(1 << 20)
	batch := slices.Repeat([]obj{{"subject": strings.Repeat("x", 500), "data": 1}}, 2000)
	s.Send(obj{"op": "publish", "ref": 1, "messages": batch})
	wantFailure(t, s.Next(), "too_large", "split")
	n.wantNothingStored()

	s.Send(obj{"op": "publish", "ref": 2, "messages": batch[:1700]})
	s.Expect("published")
}

func TestPipelinedPublishesKeepTheirOrder(t *testing.T) {
	const count = 1000
	n := startNode(t)
	reader, publisher := n.Dial(), n.Dial()
	reader.Subscribe("/a/*", nil)
	for i := range count {
		publisher.Send(obj{"op": "publish", "ref": i, "subject": "/a/" + strconv.Itoa(i%7), "data": i, "qos": []string{"guaranteed", "standard"}[i%3%2]})
	}
	for i := range count {
		answer, update := publisher.Expect("published"), reader.Next()
		if answer.Ref != int64(i) || number(t, update) != i || update.Seq != answer.Seq {
			t.Fatalf("publish %d: got %s and %s", i, answer, update)
		}
	}
}
