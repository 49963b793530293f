package server

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/auth"
)

func TestTokenWithinItsLimitFitsAConnectFrame(t *testing.T) {
	for patterns, tweak := range map[int]func(*config.Config){
		250: func(c *config.Config) { c.Auth.TokenBytes = 128 * config.KiB },
		50:  func(c *config.Config) { c.Limits.BatchBytes, c.Limits.InboundBytes = config.KiB, 2*config.KiB },
	} {
		n := startNode(t, tweak)
		var wide grant.Grant
		for i := range patterns {
			wide.Subscribe = append(wide.Subscribe, subject.Pattern(fmt.Sprintf("/%0100d/%0100d", i, i)))
		}
		long, err := auth.Sign(n.config.Auth, []byte(testSecret), "alice", wide, time.Hour)
		if err != nil {
			t.Fatal(err)
		}
		s := testkit.API{T: t, URL: n.URL}.Dial()
		s.Send(obj{"op": "connect", "token": long})
		s.Expect("connected")
	}
}
