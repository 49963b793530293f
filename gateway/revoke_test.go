package gateway

import (
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/entry"
)

func TestRevocationStaysListedWhileItIsRenewed(t *testing.T) {
	g := openGateway(vfs.NewMem(), config.Default())
	defer g.store.Close()
	renewals := slices.Repeat([]entry.Entry{entry.Revoke{User: "alice", Time: 1, ExpiresAt: math.MaxInt64}}, 5000)
	must(g.apply(renewals[:1]))

	var applying sync.WaitGroup
	defer applying.Wait()
	done := make(chan struct{}, 1)
	applying.Go(func() {
		must(g.apply(renewals))
		done <- struct{}{}
	})
	for len(done) == 0 {
		if listed := must(g.Revocations(t.Context())); len(listed) != 1 {
			t.Fatalf("the list is %+v", listed)
		}
	}
}
