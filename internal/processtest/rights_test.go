//go:build unix

package processtest

import (
	"net/http"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

func TestRightThatIsTakenBackIsGoneOnEveryNodeAndAfterAKill(t *testing.T) {
	for name, clustered := range map[string]bool{"one node": false, "cluster": true} {
		t.Run(name, func(t *testing.T) {
			backEnd := testkit.NewBackEnd(t)
			settings := rig.Settings{"auth.authorize_url": backEnd.URL, "auth.authorize_timeout": "30s"}
			var admin, stays, killed *node
			if clustered {
				admin, stays, killed = newCluster(t, settings).three()
			} else {
				admin = newRig(t, []rig.Settings{settings}).join()
				stays, killed = admin, admin
			}
			alice := token(t, "alice", nil)
			backEnd.Set(true, "alice subscribe /kept", "alice subscribe /first", "alice subscribe /second")
			s := stays.As(alice).Dial()
			s.Subscribe("/first", nil)
			s.Subscribe("/kept", obj{"id": 2})
			killed.As(alice).Dial().Subscribe("/second", nil)

			backEnd.Set(false, "alice subscribe /first")
			admin.OK(http.MethodPost, "/v1/admin/recheck", obj{"user": "alice"})
			admin.Publish("/first", 1)
			testkit.WantOutline(t, []testkit.Frame{s.Next()}, "error forbidden")
			admin.Publish("/kept", 2)
			testkit.WantOutline(t, []testkit.Frame{s.Next()}, "update /kept 2")

			killed.Kill()
			backEnd.Set(false, "alice subscribe /second")
			if clustered {
				admin.OK(http.MethodPost, "/v1/admin/recheck", obj{"subject": "/second"})
			}
			start(killed)
			s = killed.As(alice).Dial()
			s.Send(obj{"op": "subscribe", "id": 2, "subject": "/second"})
			testkit.WantOutline(t, []testkit.Frame{s.Next()}, "error forbidden")
			testkit.WantOutline(t, s.Subscribe("/kept", nil), "subscribed", "snapshot /kept 2", "synced full")
		})
	}
}
