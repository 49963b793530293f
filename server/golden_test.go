package server

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/coder/websocket"
	"github.com/golang-jwt/jwt/v5"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/golden"
)

// Each script talks to a new node, and all that it is sent must equal testdata/golden/NAME.txt.
// A script reads only where the protocol fixes the order, so a socket that publishes does not subscribe.
func TestWireBytesAreAsRecorded(t *testing.T) {
	for name, script := range map[string]func(*transcript){
		"publish": scriptPublish, "reads": scriptReads, "subscribe": scriptSubscribe, "resume": scriptResume,
		"sse": scriptSSE, "consumers": scriptConsumers, "dead-letters": scriptDeadLetters,
		"revocations": scriptRevocations, "errors": scriptErrors, "shutdown": scriptShutdown,
	} {
		t.Run(name, func(t *testing.T) {
			r := &transcript{node: startNodeOn(t, vfs.NewMem(), func(c *config.Config) {
				c.Heartbeat, c.Limits.MessageBytes = time.Hour, 1024
				c.AllowedOrigins = []string{"https://app.example"}
				c.Subjects = config.Rules{{Match: "/short/*", MaxMessages: 1}}
			})}
			script(r)
			golden.Check(t, name, mask(r.text.String()))
		})
	}
}

func scriptPublish(r *transcript) {
	r.http("POST /v1/publish/a", `{ "n": 1.10, "big": 12345678901234567890, "s": "<é\u00e9\n>" }`, "Content-Type", "application/json")
	r.http("POST /v1/publish/text", `{"looks":"like JSON"}`, "Content-Type", "text/plain")
	r.http("POST /v1/publish/latin", "caf\xe9", "Content-Type", "text/plain; charset=iso-8859-1")
	r.http("POST /v1/publish/utf16", "\xff\xfe[\x001\x00]\x00", "Content-Type", "application/json")
	r.http("POST /v1/publish/bytes", "\x00\xff\x10", "Content-Type", "application/octet-stream")
	r.http("POST /v1/publish/caf%C3%A9%20%22x%22", "plain <words> & more")
	r.http("POST /v1/publish/b?qos=standard", "2")
	r.http("POST /v1/publish/c?retained=false&expires_at=4102444800000", "3")
	for _, data := range []string{"4", "4", "5"} {
		r.http("POST /v1/publish/d", data, "Idempotency-Key", "k")
	}
	r.http("POST /v1/publish", `[{"subject":"e","data":null},{"subject":"/f","data_base64":"AQI","qos":"standard"},{"subject":"/d","data":4,"idempotency_key":"k"}]`)
	r.http("DELETE /v1/snapshot/e", "")

	s := r.socket("publisher", r.Token)
	s.ask(`{"op":"publish","ref":1,"subject":"/g","data":[1, 2],"reply_to":"/$inbox/root/1"}`, "published")
	s.ask(`{"op":"publish","ref":2,"subject":"/h","data":"x","qos":"standard"}`, "published")
	s.ask(`{"op":"publish","ref":3,"subject":"/d","data":4,"idempotency_key":"k"}`, "published")
	s.ask(`{"op":"publish","ref":-4,"messages":[{"subject":"/i","data":true},{"subject":"/j","data_base64":""}]}`, "published")
	s.ask(`{"op":"publish","subject":"/k","data":"not answered"}`, "")
	s.ask(`{"op":"publish","ref":5,"subject":"/l","data":{}}`, "published")
	r.http("GET /v1/history/**", "")
	r.http("GET /v1/snapshot/**", "")
}

func scriptReads(r *transcript) {
	r.http("GET /v1/snapshot/**", "")
	r.http("GET /v1/history/**", "")
	r.publish(`{"subject":"/a/1","data":1},{"subject":"/a/2","data":2},{"subject":"/a/1","data":3},{"subject":"/b","data":4},{"subject":"/a/3","data":5,"qos":"standard"}`)
	r.http("GET /v1/snapshot/a/1", "")
	r.http("GET /v1/snapshot/a/*?limit=2&page="+r.http("GET /v1/snapshot/a/*?limit=2", "").NextPage, "")
	cursor := r.http("GET /v1/history/a/*?limit=2", "").Cursor
	r.http("GET /v1/history/a/*?cursor="+cursor, "")
	r.http("GET /v1/history/**?last=2", "")
	r.http("GET /v1/history/b?since=1h", "")
	r.http("GET /v1/history/**?cursor=0123456789abcdef-1", "")
	r.publish(`{"subject":"/short/a","data":1},{"subject":"/short/a","data":2}`)
	r.http("GET /v1/history/**?cursor="+cursor, "")
	r.http("GET /healthz", "")
	r.http("GET /readyz", "")
	r.http("GET /v1/snapshot/b", "", "Origin", "https://app.example")
	r.http("OPTIONS /v1/publish/b", "", "Origin", "https://app.example", "Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization")
	r.http("POST /v1/admin/retention/resume", "")
}

func scriptSubscribe(r *transcript) {
	r.publish(`{"subject":"/a/1","data":1},{"subject":"/a/2","data":2},{"subject":"/a/1","data":3},{"subject":"/a/3","data":4,"qos":"standard"}`)
	s := r.socket("reader", "")
	s.ask(`{"op":"connect","token":"`+r.Token+`"}`, "connected")
	s.ask(`{"op":"refresh","token":"`+r.Token+`"}`, "refreshed")
	s.ask(`{"op":"ping"}`, "pong")
	s.ask(`{"op":"subscribe","id":1,"subject":"/a/*"}`, "synced")
	for _, fields := range []string{
		`"data":{"n":5}`, `"data":6,"qos":"standard"`, `"data_base64":"AP8=","retained":false`,
		`"data":7,"expires_at":4102444800000,"reply_to":"/$inbox/root/1"`,
	} {
		r.publish(`{"subject":"/a/1",` + fields + `}`)
		s.until("message")
	}
	r.http("DELETE /v1/snapshot/a/2", "")
	s.until("message")
	s.ask(`{"op":"unsubscribe","id":1}`, "unsubscribed")

	for _, options := range []string{
		`"subject":"/a/*","last":3`, `"subject":"/a/*","last":2,"snapshot":"none"`, `"subject":"/a/*","snapshot":"none"`,
		`"subjects":["/a/1","/a/3","/*/3"],"priority":"high"`, `"subject":"/a/3","conflate_ms":1`,
	} {
		s.ask(`{"op":"subscribe","id":9007199254740991,`+options+`}`, "synced")
		s.ask(`{"op":"unsubscribe","id":9007199254740991}`, "unsubscribed")
	}
	s.ask(`{"op":"subscribe","id":2,"subject":"/conflated","conflate_ms":1}`, "synced")
	r.publish(`{"subject":"/conflated","data":1}`)
	s.until("message")
	s.ask(`{"op":"subscribe","id":3,"subject":"/$inbox/root/*"}`, "synced")
	r.publish(`{"subject":"/$inbox/root/1","data":"an answer"}`)
	s.until("message")
}

func scriptResume(r *transcript) {
	r.publish(`{"subject":"/a/1","data":1}`)
	cursor := r.http("GET /v1/history/**", "").Cursor
	r.publish(`{"subject":"/a/1","data":2},{"subject":"/a/2","data":3,"qos":"standard"},{"subject":"/a/3","data":4,"retained":false},{"subject":"/a/4","data":5}`)
	r.http("DELETE /v1/snapshot/a/4", "")
	r.publish(`{"subject":"/short/a","data":1},{"subject":"/short/a","data":2}`)
	for _, name := range []string{"before a restart", "after a restart"} {
		s := r.socket(name, r.Token)
		s.ask(`{"op":"subscribe","id":1,"subject":"/a/*","cursor":"`+cursor+`"}`, "synced")
		s.ask(`{"op":"subscribe","id":2,"subject":"/a/*","cursor":"`+cursor+`","snapshot":"none"}`, "synced")
		s.ask(`{"op":"subscribe","id":3,"subject":"/short/*","cursor":"`+cursor+`"}`, "synced")
		s.ask(`{"op":"subscribe","id":4,"subject":"/a/1","cursor":"0123456789abcdef-1"}`, "synced")
		s.Cut()
		r.restart()
	}
}

func scriptSSE(r *transcript) {
	r.publish(`{"subject":"/a/1","data":"one\ntwo"},{"subject":"/a/2","data":2,"qos":"standard"}`)
	cursor := r.http("GET /v1/history/**", "").Cursor
	live := r.stream(r.API, "/v1/sse/a/*")
	live.until("synced")
	for _, fields := range []string{`"data":3`, `"data_base64":"AP8=","qos":"standard"`} {
		r.publish(`{"subject":"/a/1",` + fields + `}`)
		live.until("message")
	}
	r.stream(r.API, "/v1/sse/a/*", "Last-Event-ID", cursor).until("synced")
	r.stream(r.API, "/v1/sse/a/*?last=1&snapshot=none", "Origin", "https://app.example").until("synced")
	r.stream(r.API, "/v1/sse/a/2?cursor=0123456789abcdef-1").until("synced")
	r.http("GET /v1/sse/a?lost=1", "")
	r.httpAs("", "GET /v1/sse/a", "", "Accept", "text/event-stream")
}

func scriptConsumers(r *transcript) {
	r.publish(`{"subject":"/jobs/1","data":1}`)
	r.http("PUT /v1/consumers/c", `{"subject":"/jobs/*","start":"oldest","backoff":{"initial_ms":0,"max_ms":0}}`)
	r.http("PUT /v1/consumers/d", `{"subject":"/other","ordered":true,"exclusive":true,"priority":"low","max_attempts":2,"max_in_flight":3,"max_bytes":4096,"ack_timeout_ms":60000}`)
	r.http("PUT /v1/consumers/c", `{"subject":"/else"}`)
	r.http("GET /v1/consumers?page="+r.http("GET /v1/consumers?limit=1", "").NextPage, "")

	worker, other := r.socket("worker", r.Token), r.socket("other", r.Token)
	first := worker.ask(`{"op":"consume","id":1,"consumer":"c","max_in_flight":1}`, "message")
	r.http("GET /v1/consumers/c", "")
	worker.ask(settlement("extend", first, `,"ref":1`), "ok")
	second := worker.ask(settlement("nack", first, `,"error":"not yet"`), "message")
	worker.ask(settlement("ack", second, `,"ref":2,"publish":[{"subject":"/done","data":1}]`), "ok")
	worker.ask(settlement("ack", second, `,"ref":3`), "ok")
	worker.ask(`{"op":"ack","id":1,"ref":4,"receipt":"?"}`, "error")
	r.http("DELETE /v1/snapshot/jobs/1", "")
	worker.ask(settlement("ack", worker.until("message"), `,"ref":5`), "ok")
	worker.ask(`{"op":"pause","id":1}`, "paused")
	worker.ask(`{"op":"unsubscribe","id":1}`, "unsubscribed")
	r.http("GET /v1/consumers/c", "")

	worker.ask(`{"op":"consume","id":2,"consumer":"d"}`, "subscribed")
	other.ask(`{"op":"consume","id":1,"consumer":"d"}`, "subscribed")
	worker.until("error")
	r.http("DELETE /v1/consumers/d", "")
	other.until("error")
	other.ask(`{"op":"consume","id":1,"consumer":"d"}`, "error")
	r.http("GET /v1/consumers/d", "")
}

func scriptDeadLetters(r *transcript) {
	const letters = "/v1/consumers/c/dead-letters"
	r.http("PUT /v1/consumers/c", `{"subject":"/a","max_attempts":1}`)
	r.http("GET "+letters, "")
	worker := r.socket("worker", r.Token)
	worker.ask(`{"op":"consume","id":1,"consumer":"c"}`, "subscribed")
	for _, op := range []string{"reject", "nack"} {
		r.publish(`{"subject":"/a","data":"` + op + `"}`)
		worker.ask(settlement(op, worker.until("message"), `,"ref":1,"error":"no such <account>"`), "ok")
	}
	r.http("GET "+letters+"?page="+r.http("GET "+letters+"?limit=1", "").NextPage, "")
	r.http("GET /v1/consumers/c", "")
	r.http("POST "+letters+"/redrive", `{"seqs":[2]}`)
	worker.until("message")
	r.http("DELETE "+letters, "")
	r.http("GET /v1/consumers/c", "")
}

func scriptRevocations(r *transcript) {
	alice := tokenWith(r.t, jwt.MapClaims{"sub": "alice", "jti": "a1", "iat": 1700000000})
	bob := tokenWith(r.t, jwt.MapClaims{"sub": "bob", "jti": "b1", "iat": 1700000000})
	s := r.socket("alice", alice)
	s.ask(`{"op":"subscribe","id":1,"subject":"/a"}`, "synced")
	events := r.stream(r.As(bob), "/v1/sse/a")
	events.until("synced")
	r.http("GET /v1/admin/connections", "")
	r.http("POST /v1/admin/revocations", `{"token_id":"a1","expires_at":4102444800000}`)
	s.closed()
	r.http("POST /v1/admin/revocations", `{"user":"bob"}`)
	events.closed()
	r.http("POST /v1/admin/revocations", `{}`)
	r.http("GET /v1/admin/revocations", "")
	r.httpAs(alice, "GET /v1/snapshot/a", "")
	s = r.socket("bob", "")
	s.ask(`{"op":"connect","token":"`+bob+`"}`, "")
	s.closed()

	s = r.socket("carol", tokenWith(r.t, jwt.MapClaims{"sub": "carol"}))
	s.ask(`{"op":"connect"}`, "connected")
	r.http("DELETE /v1/admin/connections/"+r.connections("user=carol")[0].Connection, "")
	s.closed()
}

func scriptErrors(r *transcript) {
	narrow := token(r.t, "alice", grant.Grant{Subscribe: subject.Set{"/a"}}, time.Hour)
	r.httpAs("", "POST /v1/publish/a", "1")
	r.httpAs("nonsense", "GET /v1/snapshot/a", "")
	r.httpAs(narrow, "POST /v1/publish/a", "1")
	r.httpAs(narrow, "GET /v1/history/**", "")
	r.httpAs(narrow, "GET /v1/consumers", "")
	r.http("GET /v1/snapshot/a", "", "Origin", "https://elsewhere.example")
	r.http("GET /v1/nothing", "")
	r.http("PUT /v1/publish/a", "1")
	r.http("GET /v1/ws", "")
	r.http("GET /v1/history/a?limt=1", "")
	r.http("POST /v1/publish/a", "")
	r.http("POST /v1/publish/a", `{"a":`)
	r.http("POST /v1/publish/a", "words", "Content-Type", "application/json")
	r.http("POST /v1/publish/a", "\xff", "Content-Type", "text/plain")
	r.http("POST /v1/publish/a", "\xff")
	r.http("POST /v1/publish/a/*", "1")
	r.http("POST /v1/publish/$sys/a", "1")
	r.http("POST /v1/publish/a?expires_at=1500000000000", "1")
	r.http("POST /v1/publish/a", strings.Repeat("x", 1025))
	r.http("POST /v1/publish", `[{"subject":"/a","data":1},{"subject":"/a"}]`)
	r.http("PUT /v1/consumers/c", `{"subject":"/a","max_attempts":0}`)

	s := r.socket("alice", narrow)
	s.ask(`{"op":"subscribe","id":1,"subject":"/a"}`, "synced")
	for _, frame := range []string{
		`nonsense`, `{"op":"dance"}`, `{"op":"subscribe","id":1,"subject":"/a"}`, `{"op":"subscribe","id":2,"subject":"/b"}`,
		`{"op":"subscribe","id":2,"subject":"/a/**/b"}`, `{"op":"subscribe","id":2,"subject":"/a","last":-1}`,
		`{"op":"subscribe","id":2,"subjet":"/a"}`, `{"op":"publish","ref":1,"subject":"/a","data":1}`, `{"op":"publish","ref":2,"data":`,
		`{"op":"consume","id":2,"consumer":"c"}`,
	} {
		s.ask(frame, "error")
	}
	s.ask(`{"op":"refresh","token":"`+r.Token+`"}`, "")
	s.closed()

	s = r.socket("stranger", "")
	s.ask(`{"op":"connect","token":"nonsense"}`, "")
	s.closed()
	s = r.socket("binary", r.Token)
	if err := s.Write(r.t.Context(), websocket.MessageBinary, []byte{1}); err != nil {
		r.t.Fatal(err)
	}
	s.closed()
}

func scriptShutdown(r *transcript) {
	s := r.socket("reader", r.Token)
	s.ask(`{"op":"subscribe","id":1,"subject":"/a"}`, "synced")
	events := r.stream(r.API, "/v1/sse/a")
	events.until("synced")
	go r.stop() // the test's cleanup waits for it
	s.closed()
	events.closed()
}

func settlement(op string, consumed testkit.Frame, more string) string {
	return fmt.Sprintf(`{"op":%q,"id":%d,"receipt":%q%s}`, op, consumed.ID, consumed.Receipt, more)
}

// A transcript is a node, and a record of what a script has sent to it (>) and got from it (<).
type transcript struct {
	*node
	text strings.Builder
}

func (r *transcript) printf(format string, args ...any) {
	fmt.Fprintf(&r.text, format, args...)
}

// http makes a request such as "GET /path" as an admin. Headers are names and values in turn.
func (r *transcript) http(request, body string, headers ...string) testkit.Frame {
	return r.httpAs(r.Token, request, body, headers...)
}

func (r *transcript) httpAs(token, request, body string, headers ...string) testkit.Frame {
	method, path, _ := strings.Cut(request, " ")
	answer := r.As(token).Do(method, path, body, headers...)
	r.printf("> %s %q %#.200q\n< %d\n", request, headers, body, answer.Status)
	if strings.Contains(answer.Raw, `"oldest_age_ms"`) {
		answer.Header.Del("Content-Length") // that varies in length, and so does a mark
	}
	r.headers(answer.Header)
	r.printf("%s\n\n", answer.Raw)
	return answer.Frame
}

func (r *transcript) headers(header http.Header) {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if name != "Date" {
			r.printf("< %s: %s\n", name, strings.Join(header[name], " | "))
		}
	}
}

// publish sends the messages of a batch, and leaves the answer out of the record.
func (r *transcript) publish(messages string) {
	r.printf("> publish %s\n", messages)
	r.OK(http.MethodPost, "/v1/publish", "["+messages+"]")
}

type recordedSocket struct {
	*testkit.Socket
	r    *transcript
	name string
}

func (r *transcript) socket(name, token string) recordedSocket {
	return recordedSocket{r.As(token).Dial(), r, name}
}

// ask sends a frame and, unless op is empty, reads until a frame has that op.
func (s recordedSocket) ask(frame, op string) testkit.Frame {
	s.r.printf("%s > %s\n", s.name, frame)
	s.Send(frame)
	if op == "" {
		return testkit.Frame{}
	}
	return s.until(op)
}

func (s recordedSocket) until(op string) testkit.Frame {
	frames := s.Until(op)
	s.record(frames)
	return frames[len(frames)-1]
}

func (s recordedSocket) closed() {
	code, frames := s.Closed()
	s.record(frames)
	s.r.printf("%s < close %d\n", s.name, code)
}

func (s recordedSocket) record(frames []testkit.Frame) {
	for _, f := range frames {
		s.r.printf("%s < %s\n", s.name, f.Raw)
	}
}

type recordedStream struct {
	*eventSource
	r *transcript
}

func (r *transcript) stream(api testkit.API, path string, headers ...string) recordedStream {
	events := openEvents(api, path, headers...)
	r.printf("> GET %s %q\n< 200\n", path, headers)
	r.headers(events.header)
	return recordedStream{events, r}
}

// until reads to the end of the first event with the given op.
func (s recordedStream) until(op string) {
	for text := ""; !strings.Contains(text, `"op":"`+op+`"`) || !strings.HasSuffix(text, "\n\n"); {
		line, err := s.lines.ReadString('\n')
		if err != nil {
			s.t.Fatalf("%v after %q", err, text)
		}
		text += line
		s.r.printf("%s", line)
	}
}

func (s recordedStream) closed() {
	rest, err := io.ReadAll(s.lines)
	s.r.printf("%s< end of the stream, with error %v\n", rest, err)
}

var (
	epochs   = regexp.MustCompile(`\b[0-9a-f]{16}-`)
	marks    = regexp.MustCompile(`"mark":"[0-9a-f]+-`)
	receipts = regexp.MustCompile(`"receipt":"[\w-]+"`)
	masks    = map[*regexp.Regexp]string{
		regexp.MustCompile(`"(time|since)":\d{13}\b`):             `"$1":TIME`,
		regexp.MustCompile(`"(expires_in|oldest_age)_ms":\d+`):    `"${1}_ms":DURATION`,
		regexp.MustCompile(`time is \d{13}`):                      `time is TIME`,
		regexp.MustCompile(`"node":"\w{8}"`):                      `"node":"NODE"`,
		regexp.MustCompile(`("connection":"|connections/)\w{8}-`): `${1}RANDOM-`,
		regexp.MustCompile(`"token":"eyJ[\w-]+\.[\w-]+\.[\w-]+"`): `"token":"TOKEN"`,
	}
)

// mask replaces what is random or a time. Epochs are numbered, and a receipt keeps all but its epoch.
func mask(text string) string {
	text = marks.ReplaceAllString(text, `"mark":"EPOCH-`)
	var seen []string
	text = epochs.ReplaceAllStringFunc(text, func(epoch string) string {
		if !slices.Contains(seen, epoch) {
			seen = append(seen, epoch)
		}
		return fmt.Sprintf("EPOCH%d-", 1+slices.Index(seen, epoch))
	})
	text = receipts.ReplaceAllStringFunc(text, func(field string) string {
		receipt, _ := base64.RawURLEncoding.DecodeString(strings.Split(field, `"`)[3])
		_, epochBytes := binary.Uvarint(receipt[1:])
		return fmt.Sprintf(`"receipt":"%x EPOCH %x"`, receipt[:1], receipt[1+epochBytes:])
	})
	for pattern, replacement := range masks {
		text = pattern.ReplaceAllString(text, replacement)
	}
	return text
}
