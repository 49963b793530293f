package gateway

import (
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/member"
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
		if listed := must(g.Revocations.List(t.Context())); len(listed) != 1 {
			t.Fatalf("the list is %+v", listed)
		}
	}
}

func TestRevocationWithTheYearOfRelease1NeverLapses(t *testing.T) {
	const year = 366 * 24 * 60 * 60 * 1000
	r := newReplica(config.Default())
	r.follow(entry.Revoke{User: "default", Time: 1, ExpiresAt: 1 + year}, entry.Revoke{User: "chosen", Time: 1, ExpiresAt: 5000})
	r.follow(entry.Raise{Level: member.Shared})
	must(0, r.store.Close())
	r.open()
	defer r.store.Close()
	if r.Revocations.Revoked(&grant.Caller{User: "default"}) == nil || r.Revocations.Revoked(&grant.Caller{User: "chosen"}) != nil {
		t.Errorf("the revocations are %+v", must(r.Revocations.List(t.Context())))
	}
}
