//go:build unix

package processtest

import (
	"net/http"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

func TestRevocationHoldsOnEveryNodeAndOnANewOne(t *testing.T) {
	c := newCluster(t)
	x, y, z := c.three()
	alice := token(t, "alice", obj{"subscribe": []string{"/a"}})
	sockets := []*testkit.Socket{y.As(alice).Dial(), z.As(alice).Dial()}
	for _, s := range sockets {
		s.Subscribe("/a", nil)
	}
	x.OK(http.MethodPost, "/v1/admin/revocations", obj{"user": "alice"})
	for _, s := range sockets {
		if code, _ := s.Closed(); code != 4001 {
			t.Errorf("closed with %d", code)
		}
	}
	if answer := c.join().As(alice).Do(http.MethodGet, "/v1/snapshot/a", nil); answer.Status != http.StatusUnauthorized {
		t.Errorf("a new node answered %s", answer.Frame)
	}
}

func TestNodeThatSawATokenBeforeItsDateRevokesItForTheOthers(t *testing.T) {
	x, y, z := newCluster(t).three()
	issued := time.Now().Add(4 * time.Second).Unix()
	claims := jwt.MapClaims{"sub": "alice", "iat": issued, "exp": issued + 3600, "permissions": obj{"admin": true}}
	alice, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret))
	must(t, err)
	y.As(alice).Get("/v1/snapshot/a")
	x.OK(http.MethodPost, "/v1/admin/revocations", obj{"user": "alice"})
	testkit.Eventually(t, "its date has passed", func() bool { return time.Now().Unix() >= issued })
	testkit.Eventually(t, "a node that never saw it refuses it", func() bool {
		return z.As(alice).Do(http.MethodGet, "/v1/snapshot/a", nil).Status == http.StatusUnauthorized
	})
}

func TestPresenceAddsUpOverNodesAndOutlivesNone(t *testing.T) {
	x, y, z := newCluster(t, rig.Settings{"presence": true}).three()
	watcher := x.Dial()
	watcher.Subscribe("/$presence/van", nil)
	want := func(line string) {
		t.Helper()
		testkit.WantOutline(t, []testkit.Frame{watcher.Next()}, "update /$presence/van "+line)
	}
	van := token(t, "van", obj{})
	y.As(van).Dial()
	want(`{"user":"van","connections":1}`)
	onZ := z.As(van).Dial()
	want(`{"user":"van","connections":2}`)
	onZ.Cut()
	want(`{"user":"van","connections":1}`)
	y.Kill()
	want("deleted")
}

func TestNodesWithoutUsersStillForgetThoseOfADeadOne(t *testing.T) {
	x, y, _ := newCluster(t, rig.Settings{"presence": true}).three()
	y.As(token(t, "van", obj{})).Dial()
	eventually(t, "the van is present", func() bool { return len(x.Snapshots("/$presence/*")) == 1 })
	y.Kill()
	eventually(t, "the van is gone", func() bool { return len(x.Snapshots("/$presence/*")) == 0 })
}
