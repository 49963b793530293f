package server

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

func nested(depth int) string {
	return strings.Repeat("[", depth) + strings.Repeat("]", depth)
}

// payload returns a message's data as it stood on the wire, or its bytes as base64:….
func payload(f testkit.Frame) string {
	if f.DataBase64 != nil {
		return "base64:" + base64.StdEncoding.EncodeToString(f.DataBase64)
	}
	return string(f.Data)
}

func messagesIn(frames []testkit.Frame) (kept []testkit.Frame) {
	for _, f := range frames {
		if f.Op == "message" {
			kept = append(kept, f)
		}
	}
	return kept
}

func TestDataIsTheSameOnEveryPathAndAfterARestart(t *testing.T) {
	cases := []struct{ sent, want string }{ // want is empty where nothing may change
		{"{\r\n\t\"z\" : [ 1 ,\r\n 2 ],\r\n\t\"a\" : \" two  spaces \"\r\n}\r\n", `{"z":[1,2],"a":" two  spaces "}`},
		{`[9007199254740993, 1.10, -0, 1E+400, 0.1e-7]`, `[9007199254740993,1.10,-0,1E+400,0.1e-7]`},
		{`{"k": "\ud800", "k": "\uDC00 \u00e9\/\u0000"}`, `{"k":"\ud800","k":"\uDC00 \u00e9\/\u0000"}`},
		{sent: `{"a":1,"a":2,"\ud800":3}`},
		{sent: "\"😀 \u2028\u2029 <&> \ufffd\ufeff\""},
		{sent: `"\n\ndata: forged\r\nid: 0"`},
		{sent: `{"q":"a&b=c+d%20e%"}`},
		{sent: `0`}, {sent: `false`}, {sent: `null`}, {sent: `""`}, {sent: `{}`},
		{sent: nested(1000)},
		{sent: `["` + strings.Repeat(`\"[`, 2000) + `"` + strings.Repeat(",[]", 2000) + `]`},
		{sent: `"` + strings.Repeat("é", 40_000) + `"`},
	}
	n := startNode(t)
	start := n.head()
	live, events, publisher := n.Dial(), openEvents(n.API, "/v1/sse/**"), n.Dial()
	live.Subscribe("/**", nil)
	events.until("synced")

	var want []string
	next := func(data string) (subject string) {
		want = append(want, data)
		return fmt.Sprintf("/p/%03d", len(want))
	}
	publishFields := func(fields, data string) {
		n.OK(http.MethodPost, "/v1/publish", `{"subject":"`+next(data)+`",`+fields+`}`)
		publisher.Send(`{"op":"publish","ref":1,"subject":"` + next(data) + `",` + fields + `}`)
		publisher.Send(`{"op":"publish","ref":2,"messages":[{"subject":"` + next(data) + `",` + fields + `}]}`)
		publisher.Expect("published")
		publisher.Expect("published")
	}
	for _, c := range cases {
		if c.want == "" {
			c.want = c.sent
		}
		n.OK(http.MethodPost, "/v1/publish"+next(c.want), c.sent, "Content-Type", "application/x-www-form-urlencoded")
		publishFields(`"data":`+c.sent, c.want)
	}
	publishFields(`"data_base64":""`, "base64:")
	publishFields(`"data_base64":"AP/+"`, "base64:AP/+")
	publishFields(`"data_base64":"AA"`, "base64:AA==")

	check := func(path string, got []testkit.Frame) {
		t.Helper()
		if len(got) != len(want) {
			t.Fatalf("%s: got %d messages, want %d", path, len(got), len(want))
		}
		for i, f := range got {
			if payload(f) != want[i] {
				t.Errorf("%s: %s has %.100s, want %.100s", path, f.Subject, payload(f), want[i])
			}
		}
	}
	var updates, streamed []testkit.Frame
	for range want {
		updates, streamed = append(updates, live.Next()), append(streamed, events.next())
	}
	check("live", updates)
	check("live over SSE", streamed)
	live.Cut()
	publisher.Cut()

	checkStored := func(when string) {
		t.Helper()
		check("snapshot frames "+when, messagesIn(n.visit("/**", nil)))
		check("replay "+when, messagesIn(n.visit("/**", obj{"cursor": start})))
		check("replay over SSE "+when, messagesIn(openEvents(n.API, "/v1/sse/**?cursor="+start).until("synced")))
		check("snapshot route "+when, n.Snapshots("/**"))
		check("history route "+when, n.History("/**"))
	}
	checkStored("before the restart")
	n.restart()
	checkStored("after the restart")
}

func TestDataThatWouldBreakAReaderIsRefused(t *testing.T) {
	n := startNode(t)
	s := n.Dial()
	for _, c := range []struct{ data, says string }{
		{"\"a\xffb\"", "UTF-8"},
		{"\"\xed\xa0\x80\"", "UTF-8"},
		{"\"a\nb\"", "line 1"},
		{nested(1001), "1000 levels"},
		{nested(9998), "1000 levels"}, // a parser takes this alone, but not inside an answer
		{nested(20_000), "depth"},
	} {
		message := `"subject":"/a","data":` + c.data
		wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/a", c.data, "Content-Type", "application/json"), 400, "bad_request", c.says)
		wantRefusal(t, n.Do(http.MethodPost, "/v1/publish", "{"+message+"}"), 400, "bad_request", c.says)
		s.Send(`{"op":"publish","ref":1,` + message + "}")
		wantFailure(t, s.Next(), "bad_request", c.says)
	}
	n.wantNothingStored()
}

func TestOddSubjectsAgreeOnEveryRoute(t *testing.T) {
	n := startNode(t)
	for _, name := range []string{
		"/with space/ and+plus", "/100%/%2F/%zz", "/a#b/c?d=e&f", "/me@example.com/a|b;c:d", "/é/e\u0301/日本/😀",
		`/"quoted"/back\slash/<&>`, "/a/$b/...", "/line\u2028break",
		"/" + strings.Repeat("x", 511), strings.Repeat("/s", 32),
	} {
		whole := url.PathEscape(name)
		bySegment := strings.ReplaceAll(whole, "%2F", "/")
		for _, path := range []string{whole, bySegment, bySegment[1:]} {
			got := []testkit.Frame{n.OK(http.MethodPost, "/v1/publish/"+path, "1")}
			got = append(got, n.Get("/v1/snapshot/"+path).Messages...)
			got = append(got, n.Get("/v1/history/"+path+"?last=1").Messages...)
			got = append(got, messagesIn(openEvents(n.API, "/v1/sse/"+path).until("synced"))...)
			got = append(got, messagesIn(n.visit(name, nil))...)
			got = append(got, n.Batch(obj{"subject": name[1:], "data": 2})...)
			got = append(got, n.OK(http.MethodDelete, "/v1/snapshot/"+path, nil))
			for i, f := range got {
				if f.Subject != name || len(got) != 7 {
					t.Fatalf("path %s: answer %d of %d is %s, want 7 with the subject %q", path, i, len(got), f, name)
				}
			}
		}
	}
}

func TestBadSubjectsAreRefusedWithTheReason(t *testing.T) {
	n := startNode(t)
	s := n.Dial()
	for name, says := range map[string]string{
		"": "empty", "/a/": "trailing slash", "/a//b": "empty segment", "/a/../b": `".."`, "/./a": `"."`,
		"/a\nb": "control", "/a\x00": "control", "/a\u0085": "control", "/**/a": "*",
		"/" + strings.Repeat("x", 512): "512", strings.Repeat("/s", 33): "32",
	} {
		for _, route := range []string{"POST /v1/publish/", "DELETE /v1/snapshot/", "GET /v1/snapshot/", "GET /v1/history/", "GET /v1/sse/"} {
			method, path, _ := strings.Cut(route, " ")
			wantRefusal(t, n.Do(method, path+url.PathEscape(name), "1"), 400, "bad_subject", says)
		}
		s.Send(obj{"op": "publish", "subject": name, "data": 1})
		wantFailure(t, s.Next(), "bad_subject", says)
		s.Send(obj{"op": "subscribe", "id": 1, "subject": name})
		wantFailure(t, s.Next(), "bad_subject", says)
	}
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/a%FF", "1"), 400, "bad_subject", "UTF-8")
	wantRefusal(t, n.Do(http.MethodDelete, "/v1/snapshot/a/*", nil), 400, "bad_subject", "one subject")
	n.wantNothingStored()
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestBodyBecomesDataByItsContentType(t *testing.T) {
	const json, form = "application/json", "application/x-www-form-urlencoded"
	n := startNode(t)
	for _, c := range []struct{ contentType, encoding, body, want string }{
		{json, "", ` {"a": 1} `, `{"a":1}`},
		{"Application/GEO+JSON; charset=UTF-8", "", `[1]`, `[1]`},
		{"", "", "12.50\n", `12.50`},
		{"", "", `12 monkeys`, `"12 monkeys"`},
		{"", "", `"unclosed`, `"\"unclosed"`},
		{form, "", `a=1&b=%20+`, `"a=1&b=%20+"`},
		{"text/plain", "", `{"a": 1}`, `"{\"a\": 1}"`},
		{"text/csv", "", "a,<b>\r\n\x00", `"a,<b>\r\n\u0000"`},
		{"application/octet-stream", "", "\xff\xfe\x00", "base64://4A"},
		{"application/xml; charset=nonsense", "", "<a/>", "base64:PGEvPg=="},

		{json, "", "\ufeff[1]", `[1]`},
		{form, "", inUTF16(binary.LittleEndian, "\ufeff[\"😀\"]\r\n"), `["😀"]`},
		{"text/plain; charset=latin1", "", inUTF16(binary.BigEndian, "\ufeffé"), `"é"`},
		{json + "; charset=utf-16be", "", inUTF16(binary.BigEndian, `"é"`), `"é"`},
		{json + `; charset="ISO-8859-1"`, "", "\"caf\xe9\"", `"café"`},
		{"text/plain; charset=shift_jis", "", "\x93\xfa\x96\x7b", `"日本"`},

		{json, "gzip", gzipped("\ufeff[1,") + gzipped(" 2]"), `[1,2]`},
		{"image/png", "GZIP", gzipped("\x00"), "base64:AA=="},
		{json, "identity", `1`, `1`},
	} {
		n.OK(http.MethodPost, "/v1/publish/a", c.body, "Content-Type", c.contentType, "Content-Encoding", c.encoding)
		if got := payload(n.Snapshots("/a")[0]); got != c.want {
			t.Errorf("%q as %q became %s, want %s", c.body, c.contentType, got, c.want)
		}
	}

	lines := "\ufeff" + `{"subject":"/b","data":"é"}` + "\r\n"
	n.OK(http.MethodPost, "/v1/publish", gzipped(inUTF16(binary.LittleEndian, lines)), "Content-Type", "application/x-ndjson", "Content-Encoding", "gzip")
	if got := payload(n.Snapshots("/b")[0]); got != `"é"` {
		t.Errorf("a batch in gzipped UTF-16 gave %s", got)
	}
}

func TestBadBodiesAreRefused(t *testing.T) {
	const json = "application/json"
	n := startNode(t, withSizes(config.KiB, 8*config.KiB))
	packed := gzipped("[1]")
	for _, c := range []struct{ contentType, encoding, body, says string }{
		{json, "", "{\n \"é\": 1,\n \"b\": x}", "line 3, column 7"},
		{json, "", `hello`, "line 1, column 1"},
		{json, "", `1 2`, "more follows"},
		{json, "", " \n", "ends too early"},
		{"", "", ` {a: 1}`, "invalid JSON"},
		{"application/x-www-form-urlencoded", "", `[1,`, "ends too early"},
		{"", "", "", "empty"},
		{"image/png", "", "", "empty"},
		{"text/plain", "", "\ufeff", "empty"},
		{"text/plain", "gzip", gzipped(""), "empty"},
		{"text/plain; charset", "", "a", "Content-Type"},

		{"", "", "caf\xe9", "application/octet-stream"},
		{"text/plain; charset=us-ascii", "", "caf\xe9", "us-ascii"},
		{"text/plain; charset=shift_jis", "", "\x93", "shift_jis"},
		{"text/plain; charset=klingon", "", "a", "klingon"},
		{"text/plain", "", "\xff\xfe\x00\xd8a\x00", "surrogate"},
		{"text/plain", "", "\xff\xfea", "half a character"},

		{json, "gzip", `[1, "this is not packed"]`, "not gzip"},
		{json, "gzip", packed[:len(packed)-4], "could not be read"},
		{json, "gzip", packed[:len(packed)-8] + "badcheck", "checksum"},
		{json, "br", `1`, "use gzip"},
	} {
		answer := n.Do(http.MethodPost, "/v1/publish/a", c.body, "Content-Type", c.contentType, "Content-Encoding", c.encoding)
		wantRefusal(t, answer, 400, "bad_request", c.says)
	}

	// A batch is text whatever its type, so it has another way to carry bytes.
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish", "\xe9", "Content-Type", "application/octet-stream"), 400, "bad_request", "data_base64")
	for _, path := range []string{"/v1/publish/a", "/v1/publish"} {
		bomb := gzipped(`{"subject":"/a","data":1}` + strings.Repeat(" ", 1<<20))
		wantRefusal(t, n.Do(http.MethodPost, path, bomb, "Content-Encoding", "gzip"), 413, "too_large", "limits.batch_bytes")
	}
	n.wantNothingStored()
}
