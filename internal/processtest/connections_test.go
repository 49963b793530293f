//go:build unix

package processtest

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/admin"
)

func TestAnyNodeShowsAndClosesTheConnectionsOfAll(t *testing.T) {
	const name = "a/b 100% <i>"
	x, y, z := newCluster(t, patient).three()
	user := token(t, name, obj{"subscribe": []string{"/a"}})
	var sockets []*testkit.Socket
	for _, n := range []*node{x, y, z, z} {
		s := n.As(user).Dial()
		s.Subscribe("/a", nil)
		sockets = append(sockets, s)
	}
	y.As(user).Do(http.MethodGet, "/v1/snapshot/private", nil)

	eventually(t, "one node shows what all have", func() bool {
		u := admin.User(x.API, name)
		return len(u.Connections) == 4 && u.Connections[0].Subscriptions[0].Subjects[0] == "/a" && u.Connections[0].Node != u.Connections[3].Node &&
			len(u.Events) == 1 && u.Events[0].Subjects[0] == "/private" && len(u.Unanswered) == 0
	})
	eventually(t, "pages from different nodes have each connection once", func() bool {
		var names []string
		for i, page := 0, new(""); page != nil && i < 9; i++ {
			got := admin.ClusterConnections([]*node{x, y, z}[i%3].API, "limit=1&page="+*page)
			for _, c := range got.Connections {
				names = append(names, c.Connection)
			}
			page = got.NextPage
		}
		return len(names) == 4 && len(slices.Compact(slices.Sorted(slices.Values(names)))) == 4
	})
	own := y.Get("/v1/admin/connections").Raw
	if strings.Count(own, `"transport"`) != 1 || strings.Contains(own, "unanswered") {
		t.Errorf("without a scope the list is %s", own)
	}

	x.Erase("/private")
	if events := admin.User(x.API, name).Events; len(events) != 0 {
		t.Errorf("the erasure has left %+v", events)
	}
	ofY := strings.Split(own, `"`)[5]
	eventually(t, "a peer closes it", func() bool {
		return !strings.Contains(x.Do(http.MethodDelete, "/v1/admin/connections/"+ofY, nil).Raw, "which did not")
	})
	wantClosed := func(sockets ...*testkit.Socket) {
		for _, s := range sockets {
			if code, _ := s.Closed(); code != 1012 {
				t.Errorf("closed with %d", code)
			}
		}
	}
	wantClosed(sockets[1])
	eventually(t, "all nodes close the others", func() bool {
		return strings.Contains(x.Do(http.MethodDelete, "/v1/admin/connections?user="+url.QueryEscape(name), nil).Raw, `"unanswered":[]`)
	})
	wantClosed(sockets[0], sockets[2], sockets[3])

	z.Kill()
	eventually(t, "the dead node is named", func() bool {
		missing := admin.User(x.API, name).Unanswered
		return len(missing) == 1 && strings.HasSuffix(missing[0].Address, fmt.Sprint(":", testkit.Must(url.Parse(z.API.URL)).Port()))
	})
}
