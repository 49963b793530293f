package server

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestRequestIsAnsweredThroughTheInbox(t *testing.T) {
	n := startNode(t)
	alice := n.As(token(t, "alice", grant.Grant{Publish: subject.Set{"/ask"}}, time.Hour))
	waiting := alice.Dial()
	cursor := lastCursor(waiting.Subscribe("/$inbox/alice/**", nil))
	waiting.Cut()
	alice.Batch(obj{"subject": "/ask", "data": "?", "reply_to": "/$inbox/alice/7"})

	n.restart()
	alice.URL = n.URL
	for _, route := range []string{"/v1/history/ask", "/v1/snapshot/ask"} {
		if page := n.Get(route); !strings.Contains(page.Raw, `"reply_to":"/$inbox/alice/7","data":"?"`) {
			t.Fatalf("%s has %s", route, page)
		}
	}
	n.As(token(t, "bob", grant.Grant{Subscribe: subject.Set{"/ask"}}, time.Hour)).Batch(obj{"subject": "/$inbox/alice/7", "data": "!", "retained": true})

	testkit.WantOutline(t, alice.Dial().Subscribe("/$inbox/alice/**", obj{"cursor": cursor}), "subscribed", `recovered /$inbox/alice/7 "!"`, "synced full")
	if kept := n.Snapshots("/$inbox/**"); len(kept) != 0 {
		t.Errorf("an answer was retained: %v", kept)
	}
}

func TestInboxIsItsUsersAlone(t *testing.T) {
	wide := subject.Set{"/**", "/$inbox/**"}
	n := startNode(t, func(c *config.Config) { c.Auth.Anonymous = config.Anonymous{Subscribe: wide, Publish: wide[:1]} })
	for _, user := range []string{"bob", "*", "**", "alice/7", "ali", ""} {
		caller, want := n.As(""), http.StatusUnauthorized
		if user != "" {
			caller, want = n.As(token(t, user, grant.Grant{Subscribe: wide, Publish: wide}, time.Hour)), http.StatusForbidden
		}
		for _, pattern := range []string{"/$inbox/alice/**", "/$inbox/alice/7/1", "/$inbox/*/7", "/$inbox/**"} {
			if answer := caller.Do(http.MethodGet, "/v1/history"+pattern, nil); answer.Status != want {
				t.Errorf("%q reading %s: %d, want %d", user, pattern, answer.Status, want)
			}
		}
		for _, replyTo := range []string{"/$inbox/alice/7/1", "/elsewhere"} {
			if answer := caller.Do(http.MethodPost, "/v1/publish/ask?reply_to="+url.QueryEscape(replyTo), 1); answer.Status != want {
				t.Errorf("%q asking for an answer at %s: %d, want %d", user, replyTo, answer.Status, want)
			}
		}
		if answer := caller.Do(http.MethodDelete, "/v1/snapshot/$inbox/alice/7", nil); answer.Status != want {
			t.Errorf("%q deleting in an inbox: %d, want %d", user, answer.Status, want)
		}

		s := caller.Dial()
		s.Send(obj{"op": "connect"})
		if inbox := s.Expect("connected").Inbox; user != "" {
			s.Subscribe(inbox+"/**", nil)
			caller.Batch(obj{"subject": "/ask", "data": 1, "reply_to": inbox + "/1"})
		} else if answer := caller.Do(http.MethodPost, "/v1/publish/$inbox/alice/7", 1); inbox != "" || answer.Status != want {
			t.Errorf("an anonymous caller has the inbox %q, and its answer got %d", inbox, answer.Status)
		}
	}
}

func TestTokenMayAnswerOnlyARequestThatItCanReceive(t *testing.T) {
	n := startNode(t)
	n.Define("jobs", "/jobs/*", nil)
	as := func(user string, g grant.Grant) testkit.API { return n.As(token(t, user, g, time.Hour)) }
	as("alice", grant.Grant{Publish: subject.Set{"/**"}}).Batch(
		obj{"subject": "/ask/a", "data": 1, "reply_to": "/$inbox/alice/1", "qos": "standard", "retained": false},
		obj{"subject": "/jobs/a", "data": 2, "reply_to": "/$inbox/alice/2"},
	)
	reader := grant.Grant{Subscribe: subject.Set{"/ask/*"}}
	as("bob", reader).Batch(obj{"subject": "/$inbox/alice/1", "data": "which?", "reply_to": "/$inbox/bob/1"})

	for _, c := range []struct {
		name, user string
		grant      grant.Grant
		to         string
		want       int
	}{
		{"a reader of the subject", "bob", reader, "alice/1", http.StatusOK},
		{"a reader of just that subject", "bob", grant.Grant{Subscribe: subject.Set{"/ask/a"}}, "alice/1", http.StatusOK},
		{"a worker", "bob", grant.Grant{Consume: []string{"jobs"}}, "alice/2", http.StatusOK},
		{"the one who was asked back", "alice", grant.Grant{}, "bob/1", http.StatusOK},
		{"a publish grant for inboxes", "bob", grant.Grant{Publish: subject.Set{"/$inbox/**"}}, "alice/9", http.StatusOK},
		{"no grant", "eve", grant.Grant{}, "alice/1", http.StatusForbidden},
		{"a grant to publish anywhere else", "eve", grant.Grant{Publish: subject.Set{"/**"}}, "alice/1", http.StatusForbidden},
		{"a reader of other subjects", "eve", grant.Grant{Subscribe: subject.Set{"/ask", "/ask/ab", "/*/b"}}, "alice/1", http.StatusForbidden},
		{"a grant that opens no inbox", "eve", grant.Grant{Subscribe: subject.Set{"/$inbox/**"}}, "bob/1", http.StatusForbidden},
		{"another request", "bob", reader, "alice/2", http.StatusForbidden},
		{"a name below the reply_to", "bob", reader, "alice/1/x", http.StatusForbidden},
		{"one's own inbox, unasked", "bob", reader, "bob/2", http.StatusForbidden},
	} {
		caller := as(c.user, c.grant)
		if answer := caller.Do(http.MethodPost, "/v1/publish/$inbox/"+c.to, 1); answer.Status != c.want {
			t.Errorf("%s: %d %s, want %d", c.name, answer.Status, answer.Frame, c.want)
		}
		s := caller.Dial()
		s.Send(obj{"op": "publish", "ref": 1, "subject": "/$inbox/" + c.to, "data": 1})
		if got := s.Next(); (got.Op == "published") != (c.want == http.StatusOK) {
			t.Errorf("%s, on a WebSocket: %s", c.name, got)
		}
	}
}
