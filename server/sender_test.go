package server

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func (n *node) writer(user string) testkit.API {
	return n.As(token(n.t, user, grant.Grant{Publish: subject.Set{"/**"}}, testkit.Patience))
}

func TestMessagesNameTheirSenderWhereARuleSaysSo(t *testing.T) {
	t.Parallel()
	n := startNode(t, withRules(
		config.Rule{Match: "/chat/short", MaxMessages: 5},
		config.Rule{Match: "/chat/poll", Sender: new(false)},
		config.Rule{Match: "/chat/**", Sender: new(true)},
	))
	const user = `ann ","data":"é`
	for name, want := range map[string]string{"/chat/short": user, "/chat/poll": "", "/chat/a": user, "/other": ""} {
		s := n.Dial()
		s.Subscribe(name, nil)
		n.writer(user).Publish(name, obj{"from": "bob"})
		live := s.Next()
		for _, f := range slices.Concat([]testkit.Frame{live}, n.Snapshots(name), n.History(name)) {
			if f.From != want || cutData(live) != `{"from":"bob"}` {
				t.Errorf("%s is from %q, want %q", live, f.From, want)
			}
		}
	}

	n.writer("bob").Delete("/chat/a")
	n.restart()
	if kept := n.History("/chat/a"); kept[0].From != user || kept[1].From != "bob" || n.Snapshots("/chat/short")[0].From != user {
		t.Errorf("after a restart, history has %s", kept)
	}
}

func TestSenderCannotBeForged(t *testing.T) {
	t.Parallel()
	n := startNode(t, withRules(config.Rule{Match: "/**", Sender: new(true)}))
	eve := n.writer("eve")
	wantRefusal(t, eve.Do(http.MethodPost, "/v1/publish", obj{"subject": "/a", "data": 1, "from": "ann"}), http.StatusBadRequest, "bad_request", `only the server sets "from"`)
	wantRefusal(t, n.writer(strings.Repeat("e", 1025)).Do(http.MethodPost, "/v1/publish/a", "1"), http.StatusForbidden, "forbidden", "1024 bytes")

	eve.Batch(obj{"subject": "/a", "data": 1, "headers": obj{"from": "ann"}})
	if got := n.Snapshots("/a")[0]; got.From != "eve" {
		t.Errorf("got %s", got)
	}

	for _, c := range []struct{ user, want string }{{"ann", "ann"}, {"ann", "ann"}, {"eve", ""}, {"ann", ""}} {
		n.writer(c.user).Batch(piece("/text", "word"))
		if got := n.Snapshots("/text")[0]; got.From != c.want {
			t.Errorf("after a piece from %s, the text is %s", c.user, got)
		}
	}
}
