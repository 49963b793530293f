package server

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func withFleet(c *config.Config) {
	c.Subjects = config.Rules{{Match: "/fleet/all/stop", Priority: message.High}}
	c.Templates = config.Templates{{
		Name: "dev-{sub}", Subjects: []subject.Pattern{"/fleet/van/{sub}/**", "/fleet/all/**"},
		MaxAge: "7d", Ordered: new(true), Exclusive: true, ByPriority: true,
	}}
}

// device connects as a van that may consume only its own queue.
func (n *node) device(user string) *testkit.Socket {
	n.t.Helper()
	name := "dev-" + grant.Segment(user)
	return n.As(token(n.t, user, grant.Grant{Consume: []string{name}}, time.Hour)).Worker(name, nil)
}

func TestTemplateMakesAQueueOnlyForItsOwnUser(t *testing.T) {
	n := startNode(t, withFleet)
	for _, c := range []struct{ user, granted, code string }{{"7", "dev-8", "not_found"}, {"8", "other", "forbidden"}} {
		s := n.As(token(t, c.user, grant.Grant{Consume: []string{c.granted}}, time.Hour)).Dial()
		s.Send(obj{"op": "consume", "id": 1, "consumer": "dev-8"})
		if f := s.Next(); f.Code != c.code {
			t.Errorf("%+v got %s", c, f)
		}
	}

	vans := []*testkit.Socket{n.device("7"), n.device("*"), n.device("**"), n.device("7/x"), n.device("../all")}
	n.Batch(obj{"subject": "/fleet/van/7/x/drive", "data": 1}, obj{"subject": "/fleet/all/drive", "data": 2})
	consumed(t, vans[0], 1, 1)
	for _, van := range vans {
		consumed(t, van, 2, 1)
	}
}

func TestBackEndMakesAQueueAheadAndAChangeOfTheTemplateReachesIt(t *testing.T) {
	n := startNode(t, withFleet)
	shown := n.OK(http.MethodPut, "/v1/consumers/dev-7", nil).Raw
	settings, _, _ := strings.Cut(shown, `,"pending"`)
	n.OK(http.MethodPut, "/v1/consumers/dev-7", settings+"}")
	wantRefusal(t, n.Do(http.MethodPut, "/v1/consumers/dev-7", obj{"template": "dev-{sub}", "subject": "/a"}), 400, "bad_request", "stop following")
	wantRefusal(t, n.Do(http.MethodPut, "/v1/consumers/van-7", obj{"template": "dev-{sub}"}), 400, "bad_request", "consumer_templates")
	wantRefusal(t, n.Do(http.MethodPut, "/v1/consumers/dev-$x", nil), 400, "bad_request", "subject")
	n.Define("dev-1", "/own", nil)
	n.Publish("/fleet/van/7/drive", 1)

	n.config.Templates[0].Subjects, n.config.Templates[0].MaxAttempts = []subject.Pattern{"/new/{sub}"}, "9"
	n.restart()
	n.Publish("/new/7", 2)
	if shown := n.Get("/v1/consumers/dev-7").Raw; !strings.Contains(shown, `"max_attempts":9`) {
		t.Errorf("after the change it is %s", shown)
	}
	van := n.device("7")
	consumed(t, van, 1, 1)
	consumed(t, van, 2, 1)
	if own := n.Get("/v1/consumers/dev-1").Raw; !strings.Contains(own, `"subject":"/own"`) {
		t.Errorf("a consumer with its own settings is now %s", own)
	}
}

func TestAbsentDeviceFailsNoPublishAndIsToldWhatItMissed(t *testing.T) {
	n := startNode(t, withFleet, func(c *config.Config) { c.Templates[0].MaxBytes = config.KiB })
	n.OK(http.MethodPut, "/v1/consumers/dev-7", nil)
	n.Batch(counting("/fleet/all/drive", 100)...)
	n.device("7").Expect("dropped")
}
