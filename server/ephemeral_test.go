package server

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

// setEphemeral publishes an ephemeral value, and returns the answer.
func setEphemeral(s *testkit.Socket, name string, data any, options ...obj) testkit.Frame {
	frame := obj{"op": "publish", "ref": 1, "subject": name, "data": data, "ephemeral": true}
	for _, more := range options {
		maps.Copy(frame, more)
	}
	s.Send(frame)
	return s.Next()
}

// wantUpdates checks the next frames of a subscriber, each given as its subject and data.
func wantUpdates(t *testing.T, s *testkit.Socket, want ...string) {
	t.Helper()
	for _, line := range want {
		testkit.WantOutline(t, []testkit.Frame{s.Next()}, "update "+line)
	}
}

// subjectsAndData describes the messages of a page.
func subjectsAndData(messages []testkit.Frame) (lines []string) {
	for _, m := range messages {
		lines = append(lines, m.Subject+" "+cmp.Or(string(m.Data), "deleted"))
	}
	return lines
}

func wantValues(t *testing.T, messages []testkit.Frame, want ...string) {
	t.Helper()
	if got := subjectsAndData(messages); !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

// cutAndWait cuts a socket, and returns once the server has deleted what that owned.
func (n *node) cutAndWait(s *testkit.Socket) {
	n.t.Helper()
	setEphemeral(s, "/~last", 1) // which sorts after the others
	s.Cut()
	testkit.Eventually(n.t, "the connection's values are deleted", func() bool { return len(n.Snapshots("/~last")) == 0 })
}

func TestEphemeralValueGoesHoweverItsConnectionEnds(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, vfs.NewMem())
	watcher := n.Dial()
	watcher.Subscribe("/members/*", nil)
	for user, end := range map[string]func(*testkit.Socket){
		"close":  func(s *testkit.Socket) { _ = s.Close(websocket.StatusNormalClosure, "") },
		"cut":    (*testkit.Socket).Cut,
		"switch": func(s *testkit.Socket) { s.Send(obj{"op": "connect", "token": n.Token}) },
		"revoke": func(s *testkit.Socket) {
			n.OK(http.MethodPost, "/v1/admin/revocations", obj{"user": "revoke"})
			s.Closed()
		},
		"expire": func(s *testkit.Socket) {
			s.Send(obj{"op": "refresh", "token": token(t, "expire", grant.Grant{}, 2*time.Second)})
			s.Closed()
		},
	} {
		s := n.user(user).Dial()
		setEphemeral(s, "/members/"+user, 1)
		setEphemeral(s, "/members/~", 2, obj{"qos": "standard"})
		end(s)
		wantUpdates(t, watcher, "/members/"+user+" 1", "/members/~ 2", "/members/"+user+" deleted", "/members/~ deleted")
	}

	setEphemeral(n.Dial(), "/members/a", 1)
	n.config.Heartbeat = 100 * time.Millisecond
	n.restart()
	wantValues(t, n.Snapshots("/members/*"))
	silent := n.Dial()
	silent.Send(obj{"op": "publish", "subject": "/silent", "data": 1, "ephemeral": true})
	testkit.Eventually(t, "a silent connection's value has come and gone", func() bool { return len(n.History("/silent")) == 2 })
}

func TestEphemeralValuesAreNotServedAfterACrash(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, vfs.NewCrashableMem())
	s := n.Dial()
	var batch []obj
	for i := range 600 {
		batch = append(batch, obj{"subject": fmt.Sprint("/many/", i), "data": i, "ephemeral": true, "qos": "standard"})
	}
	s.Send(obj{"op": "publish", "ref": 1, "messages": batch})
	s.Expect("published")
	setEphemeral(s, "/replaced", 1)
	setEphemeral(s, "/a", 1)
	cursor := n.head()
	n.Publish("/replaced", 2)

	n.disk = n.disk.(*vfs.MemFS).CrashClone(vfs.CrashCloneCfg{})
	s.Cut()
	n.restart()
	wantValues(t, n.Snapshots("/**"), "/replaced 2")
	testkit.WantOutline(t, n.visit("/a", obj{"cursor": cursor}), "subscribed", "recovered /a deleted", "synced full")
}

func TestEphemeralPublishThatWaitsWhenItsConnectionEndsIsDeletedToo(t *testing.T) {
	t.Parallel()
	var gate syncGate
	n := startNodeOn(t, gate.disk())
	watcher, s, other := n.Dial(), n.user("alice").Dial(), n.Dial()
	setEphemeral(s, "/first", 1)
	watcher.Subscribe("/late", nil)
	release := gate.hold(t, func() { other.Send(obj{"op": "publish", "subject": "/other", "data": 1}) })
	s.Send(obj{"op": "publish", "subject": "/late", "data": 1, "ephemeral": true})
	_ = s.Close(websocket.StatusNormalClosure, "")
	time.Sleep(300 * time.Millisecond) // in which a report that came too early would get ahead of the publish
	release()
	wantUpdates(t, watcher, "/late 1", "/late deleted")
}

func TestOldConnectionsEndLeavesNewerValuesAlone(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, vfs.NewMem())
	old, next := n.Dial(), n.Dial()
	for _, name := range []string{"/v/again", "/v/appended", "/v/kept", "/v/passed", "/v/recreated"} {
		setEphemeral(old, name, "old")
	}
	setEphemeral(next, "/v/again", 2)
	n.Delete("/v/recreated")
	n.Batch(obj{"subject": "/v/appended", "data": "er", "append": true}, obj{"subject": "/v/kept", "data": 3, "qos": "standard"},
		obj{"subject": "/v/passed", "data": 4, "retained": false}, obj{"subject": "/v/recreated", "data": 5})
	n.cutAndWait(old)
	kept := []string{`/v/appended "older"`, "/v/kept 3", "/v/recreated 5"}
	wantValues(t, n.Snapshots("/v/*"), append([]string{"/v/again 2"}, kept...)...)
	n.cutAndWait(next)
	wantValues(t, n.Snapshots("/v/*"), kept...)
}

func TestRepeatFromANewConnectionOwnsTheValue(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, vfs.NewMem())
	once := obj{"idempotency_key": "k", "if_seq": 0}
	repeat := func(s *testkit.Socket, name string, wantDuplicate bool) {
		t.Helper()
		if f := setEphemeral(s, name, 1, once); f.Op != "published" || f.Duplicate != wantDuplicate {
			t.Fatalf("a publish to %s got %s", name, f)
		}
	}
	old := n.Dial()
	for _, name := range []string{"/v/after", "/v/before", "/v/deleted"} {
		repeat(old, name, false)
	}
	n.Delete("/v/deleted")
	time.Sleep(2 * time.Millisecond) // so that the two differ in age
	next := n.Dial()
	repeat(next, "/v/before", true)
	repeat(old, "/v/before", true) // as if its attempt had been held up
	n.cutAndWait(old)
	repeat(next, "/v/after", false)
	repeat(next, "/v/deleted", true)
	wantValues(t, n.Snapshots("/v/*"), "/v/after 1", "/v/before 1")
	testkit.WantOutline(t, []testkit.Frame{setEphemeral(next, "/v/after", 1, once, obj{"ephemeral": false})}, "error idempotency_conflict")
	n.cutAndWait(next)
	wantValues(t, n.Snapshots("/v/*"))
}

func TestConsumersGetTheEndOfTheValuesThatTheyGot(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, vfs.NewMem(), withRules(config.Rule{Match: "/v/counted", MaxMessages: 1, Retained: new(false)}))
	n.Define("c", "/v/*", nil)
	s := n.Dial()
	setEphemeral(s, "/v/counted", 1)
	setEphemeral(s, "/v/counted", 2, obj{"qos": "standard"})
	setEphemeral(s, "/v/cursor", 1, obj{"qos": "standard"})
	n.cutAndWait(s)
	if got := n.Counts("c"); got != (testkit.Counts{Pending: 2}) {
		t.Errorf("the consumer has %+v", got)
	}
	wantValues(t, n.History("/v/*"), "/v/counted deleted", "/v/cursor deleted")
}

func TestConnectionCanGiveUpOnlyItsOwnValue(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, vfs.NewMem())
	n.Define("c", "/v", nil)
	older, newer, deleted := n.Dial(), n.Dial(), obj{"deleted": true}
	keyed := obj{"idempotency_key": "k", "qos": "standard"}
	setEphemeral(older, "/v", 1, obj{"qos": "standard"})
	setEphemeral(newer, "/v", 2, keyed)
	wantFailure(t, setEphemeral(older, "/v", nil, deleted), "conflict", "does not own")
	wantValues(t, n.Snapshots("/v"), "/v 2")

	setEphemeral(newer, "/v", nil, deleted)
	wantValues(t, n.Snapshots("/v"))
	wantFailure(t, setEphemeral(newer, "/v", nil, deleted), "conflict", "does not own")
	if setEphemeral(newer, "/v", 2, keyed).Duplicate || n.Counts("c").Pending != 0 {
		t.Error("the deletion has left the value's key, or has become a job")
	}
}

func TestEphemeralPublishIsRefusedWhereItCannotWork(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, vfs.NewMem(), func(c *config.Config) { c.Limits.EphemeralValues = 2 })
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish", obj{"subject": "/a", "data": 1, "ephemeral": true}), 400, "bad_request", "WebSocket")
	s := n.Dial()
	want := func(f testkit.Frame, text string) {
		t.Helper()
		if !strings.Contains(f.Raw, text) {
			t.Errorf("got %s, want %s", f, text)
		}
	}
	want(setEphemeral(s, "/a", 1, obj{"retained": false}), "bad_request")
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/a?deleted=true&ephemeral=true", nil), 400, "bad_request", "WebSocket")
	want(setEphemeral(s, "/a", 1, obj{"delay_ms": 5}), "cannot be delayed")
	want(setEphemeral(s, "/$inbox/root/1", 1), "bad_request")
	want(setEphemeral(n.As(token(t, "reader", grant.Grant{Subscribe: subject.Set{"/a"}}, time.Hour)).Dial(), "/a", 1), "forbidden")
	for _, name := range []string{"/a", "/b", "/a"} {
		want(setEphemeral(s, name, 1), "published")
	}
	want(setEphemeral(s, "/c", 1), "limits.ephemeral_values")
	n.Delete("/b")
	want(setEphemeral(s, "/c", 1), "published")
}
