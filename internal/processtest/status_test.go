//go:build unix

package processtest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
)

type member struct {
	Node, Address, State string
	Connections          int
	Seq, Lag             uint64
	Self                 bool
	Level                int
	Differs              []string
	ClockAheadMS         int64 `json:"clock_ahead_ms"`
}

// memberAt returns what n says of another node, or of itself.
func (n *node) memberAt(other *node) member {
	n.t.Helper()
	var answer struct{ Nodes []member }
	must(n.t, json.Unmarshal([]byte(n.Get("/v1/admin/nodes").Raw), &answer))
	i := slices.IndexFunc(answer.Nodes, func(m member) bool { return strings.HasSuffix(m.Address, other.port()) })
	if i < 0 {
		return member{}
	}
	return answer.Nodes[i]
}

// port returns the end of the node's address, such as ":8081".
func (n *node) port() string {
	return strings.TrimPrefix(n.API.URL, "http://127.0.0.1")
}

func TestAdminSeesTheNodes(t *testing.T) {
	c := newCluster(t)
	x, y, z := c.join(), c.join(), c.join(impatient)
	y.Dial()
	s := y.Dial()
	s.Send(obj{"op": "connect", "token": y.Token})
	name := s.Expect("connected")
	x.Publish("/a", 1)

	eventually(t, "a peer's connections and seq are known", func() bool {
		m := x.memberAt(y)
		return m.State == "ready" && m.Connections == 2 && m.Seq == 1 && m.Lag == 0 && !m.Self && strings.Contains(name.Raw, `"node":"`+m.Node+`"`)
	})
	if m := x.memberAt(x); !m.Self || m.State != "ready" || m.Connections != 0 || m.Seq != 1 {
		t.Errorf("a node says of itself %+v", m)
	}
	out := x.command("cluster", "status")
	for _, n := range []*node{x, y, z} {
		if !strings.Contains(out, n.port()) {
			t.Errorf("the status lacks %s:\n%s", n.port(), out)
		}
	}
	for token, want := range map[string]int{"": http.StatusUnauthorized, token(t, "reader", obj{"subscribe": []string{"/**"}}): http.StatusForbidden} {
		if answer := x.As(token).Do(http.MethodGet, "/v1/admin/nodes", nil); answer.Status != want {
			t.Errorf("without the admin grant: status %d, want %d: %s", answer.Status, want, answer.Frame)
		}
	}

	z.cursor()
	z.CutOff()
	x.Publish("/a", 2)
	eventually(t, "the others miss the node that is cut off", func() bool { return x.memberAt(z).State == "unreachable" })
	eventually(t, "it says itself that it is joining", func() bool { return z.memberAt(z).State == "joining" })
	z.wantUnready()
	z.Heal()
	eventually(t, "it is back", func() bool {
		m := x.memberAt(z)
		return m.State == "ready" && m.Seq == 2 && m.Lag == 0
	})
}
