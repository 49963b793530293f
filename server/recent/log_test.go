package recent

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
)

var errNo = fault.Errorf(fault.Forbidden, "no")

func clientOf(user string) Client {
	return Client{Caller: &grant.Caller{User: user}}
}

func at(subjects ...string) Attempt {
	return Attempt{Action: Publish, Subjects: subjects}
}

func TestFloodPushesOutOnlyItsUsersOwnEventsOfThatSort(t *testing.T) {
	var l Log
	l.Refused(clientOf("bob"), at("/b"), errNo)
	l.Disconnected(clientOf("alice"), errNo)
	long := strings.Repeat("x", 400)
	for i := range 2 * maxBytes / (2 * len(long)) {
		l.Refused(clientOf("alice"), at(fmt.Sprint("/", long, i)), errNo)
	}
	if bob, alice := len(l.Of("bob", true)), len(l.Of("alice", true)); bob != 1 || alice != eventsPerUser+1 {
		t.Errorf("bob has %d events, and alice %d", bob, alice)
	}
}

func TestManyUsersStayWithinTheLimitAndKeepTheNewest(t *testing.T) {
	const users = 2 * maxBytes / 4096
	var l Log
	name := func(i int) string { return fmt.Sprintf("%04096d", i) }
	l.Disconnected(clientOf("alice"), errNo)
	for i := range users {
		l.Disconnected(clientOf(name(i)), fault.Errorf(Closed, "bye"))
	}
	if h := &l.departures; len(h.byUser) > users/2 || len(h.byUser) != h.all.Len() {
		t.Errorf("%d users have %d events", len(h.byUser), h.all.Len())
	}
	if got := fmt.Sprint(len(l.Of(name(0), true)), len(l.Of(name(users-1), true)), len(l.Of("alice", true))); got != "0 1 1" {
		t.Errorf("the first, the last and alice have %s", got)
	}
}

func TestRepeatsAreCountedAndOldEventsGo(t *testing.T) {
	var h history
	add := func(now int64, name, reason string) {
		h.add(newEvent(wire.Refusal, clientOf("a"), at(name), fault.Errorf(fault.RateLimited, "%s", reason)), now)
	}
	add(1, "/1", "retry in 5 ms")
	add(2, "/2", "retry in 5 ms")
	add(3, "/1", "retry in 71 ms")
	add(4, "/1", "another reason")
	if own := h.byUser["a"]; len(own) != 3 || fmt.Sprint(own[1].Count, own[1].FirstTime, own[1].Time, own[1].Reason) != "2 1 3retry in 71 ms" {
		t.Errorf("there are %d, of which the second is %+v", len(own), own[1].Event)
	}
	h.expire(4 + maxAge.Milliseconds())
	if h.all.Len() != 1 {
		t.Errorf("%d are left after a day", h.all.Len())
	}
	h.expire(5 + maxAge.Milliseconds())
	if h.bytes != 0 || len(h.byUser) != 0 {
		t.Errorf("%d bytes of %d users are left", h.bytes, len(h.byUser))
	}
}

func TestErasureFindsSubjectsHoweverTheyAreWritten(t *testing.T) {
	long := "/users/alice/" + strings.Repeat("x", 100)
	for _, c := range []struct {
		given, reason string
		erased        subject.Pattern
		stays         bool
	}{
		{given: "/users/alice/a", erased: "/users/alice/**"},
		{given: "users/alice/a", erased: "/users/*/a"},
		{given: "/users/alice//a", erased: "/users/alice/**"},
		{given: "/users/alice/" + strings.Repeat("x", 600), erased: "/users/alice/**"},
		{given: "/\xff", erased: "/**"},
		{given: "/other", reason: `the 5" "reply_to"`, erased: "/users/**", stays: true},
		{given: "/other", reason: `"reply_to" is "/users/alice/a"`, erased: "/users/alice/a"},
		{reason: fmt.Sprintf("not %.80q", long), erased: subject.Pattern(long)},
		{given: "/users/bob/a", reason: `not "/users/bob/a"`, erased: "/users/alice/**", stays: true},
		{reason: `get a new "iat"`, erased: "/**", stays: true},
	} {
		var l Log
		l.Refused(clientOf("u"), at(strings.Fields(c.given)...), fault.Errorf(fault.Forbidden, "%s", c.reason))
		l.Erase(subject.Set{c.erased})
		if stays := len(l.Of("u", true)) == 1; stays != c.stays {
			t.Errorf("%+v: it stays: %v", c, stays)
		}
	}
}

func TestEventsWithSubjectsCanBeLeftOutOrRemoved(t *testing.T) {
	var l Log
	l.Refused(clientOf("u"), at("/$inbox/u/1", "/b", "/c", "/d", "/e"), errNo)
	if e := l.Of("u", true)[0]; !slices.Equal(e.Subjects, []string{"/$inbox/u/1", "/b", "/c", "/d"}) || !e.SubjectsCut {
		t.Errorf("the event is %+v", e)
	}
	l.Disconnected(clientOf("u"), errNo)
	without := l.Of("u", false)
	l.EraseAll()
	for _, events := range [][]wire.Event{without, l.Of("u", true)} {
		if len(events) != 1 || events[0].Kind != wire.Disconnection {
			t.Errorf("the events are %+v", events)
		}
	}
}

func TestReasonKeepsNothingOfAMalformedRequest(t *testing.T) {
	const given = `the token's "ttl_ms" is "\"eyJh.secret\"", with 'x' and ` + "`\\ud800`; it's wrong"
	const want = `the token's "ttl_ms" is "…", with "…" and "…"; it's wrong`
	if got := newEvent(wire.Refusal, clientOf("u"), at(), fault.Errorf(fault.BadRequest, "%s", given)).Reason; got != want {
		t.Errorf("the reason is %s", got)
	}
}

func TestEventKeepsNoTokenWhereverItIsSent(t *testing.T) {
	jwt := func(header string, claims int) string {
		encode := base64.RawURLEncoding.EncodeToString
		return encode([]byte(header)) + "." + encode(fmt.Appendf(nil, `{"sub":"%0*d"}`, claims, 0)) + "." + strings.Repeat("s", 43)
	}
	const header = `{"alg":"HS256","typ":"JWT"}`
	for given, want := range map[string]string{
		jwt(header, 5):                     "[token]",
		jwt(header, 2000):                  "[token]",
		jwt(header, 5)[:30]:                "[token]",
		jwt("{\n \"alg\": \"HS256\"}", 5):  "[token]",
		"a/token_" + jwt(header, 5) + "/b": "a/token_[token]/b",
		"keyJournalOfTheWholeYear/news.eu": "keyJournalOfTheWholeYear/news.eu",
	} {
		c := Client{Caller: &grant.Caller{User: "u", TokenID: given}, ClientID: given}
		e := newEvent(wire.Refusal, c, Attempt{Subjects: []string{given}, Consumer: given}, fault.Errorf(fault.Forbidden, "not %q", "/"+given))
		got := []string{e.Subjects[0], e.Reason, e.Consumer, e.ClientID, e.TokenID, fmt.Sprint(e.names)}
		if !slices.Equal(got, []string{"/" + want, `not "/` + want + `"`, want, want, want, "[/" + want + " /" + want + "]"}) {
			t.Errorf("%.60s gave %q", given, got)
		}
	}
}
