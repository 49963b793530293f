//go:build unix

package processtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
	"github.com/tidegate/tidegate/server/auth"
)

// outvoteClock makes the machine's clock the wrong one, which a test cannot set. It plays
// three peers of n whose clocks show the time that it returns.
func (c *cluster) outvoteClock(n *node, ahead time.Duration) func() time.Time {
	now := func() time.Time { return time.Now().Add(-ahead) }
	conn := c.jetStream().Conn()
	for range 3 {
		_, err := conn.Subscribe(c.name+".clock", func(m *nats.Msg) { _ = m.Respond(strconv.AppendInt(nil, now().UnixMilli(), 10)) })
		must(c.t, err)
	}
	settings := config.Default().Auth
	settings.Secret = secret
	keys := testkit.Must(json.Marshal(testkit.Must(auth.New(settings, "")).Fingerprints()))
	var announcing sync.WaitGroup
	c.t.Cleanup(announcing.Wait)
	announcing.Go(func() {
		for ; c.t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
			for i := range 3 {
				_ = conn.Publish(c.name+".nodes", fmt.Appendf(nil, `{"node":"p%d","address":"p%d:1","state":"joining","level":2,"keys":%s}`, i, i, keys))
			}
		}
	})
	start(n)
	n.awaitLog("this machine's clock is wrong")
	return now
}

func TestNodeWithAWrongClockGoesByTheClusters(t *testing.T) {
	t.Parallel()
	const year = 365 * 24 * time.Hour
	for name, ahead := range map[string]time.Duration{"fast": year, "slow": -year} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, rig.Settings{"subjects": []obj{briefRule}})
			n := c.add()
			now := c.outvoteClock(n, ahead)
			inAnHour := now().Add(time.Hour)
			tokenFor := func(user string) string {
				claims := jwt.MapClaims{"sub": user, "iat": now().Unix() - 5, "exp": inAnHour.Unix(), "permissions": obj{"admin": true}}
				signed, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret))
				must(t, err)
				return signed
			}
			n.Token = tokenFor("root")

			n.Define("c", "/a", nil)
			keyed := obj{"subject": "/a", "data": 1, "idempotency_key": "k", "expires_at": inAnHour.UnixMilli()}
			n.Batch(keyed)
			n.OK(http.MethodPost, "/v1/admin/revocations", obj{"user": "gone", "expires_at": inAnHour.UnixMilli()})
			n.OK(http.MethodPost, "/v1/admin/revocations", obj{"user": "other"})
			n.awaitSweeps()

			if kept := n.History("/a"); len(kept) != 1 || now().Sub(time.UnixMilli(kept[0].Time)).Abs() > patience || !n.Batch(keyed)[0].Duplicate {
				t.Errorf("history is %v, or the key is gone", kept)
			}
			testkit.WantOutline(t, n.Dial().Subscribe("/a", nil), "subscribed", "snapshot /a 1", "synced full")
			if got := n.Worker("c", nil).Next(); got.Subject != "/a" {
				t.Errorf("a worker got %s", got)
			}
			if answer := n.As(tokenFor("gone")).Do(http.MethodGet, "/v1/snapshot/a", nil); answer.Status != http.StatusUnauthorized {
				t.Errorf("a revoked token got %d", answer.Status)
			}
			if shown := time.Duration(n.memberAt(n).ClockAheadMS) * time.Millisecond; (shown - ahead).Abs() > patience {
				t.Errorf("the node says that its clock is %s ahead", shown)
			}
		})
	}
}
