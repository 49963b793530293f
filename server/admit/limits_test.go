package admit

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/wire"
)

type client struct {
	Registration
	dismissed error
}

func (c *client) Dismiss(_ uint16, cause error) { c.dismissed = cause }
func (*client) Describe(*wire.Connection)       {}

type anyUsers struct{}

func (anyUsers) Revoked(*grant.Caller) error { return nil }
func (anyUsers) Present(string, int)         {}

func limitsWith(change func(*config.Limits)) *Limits {
	settings := config.Default().Limits
	change(&settings)
	return NewLimits(config.NewLive(config.Config{Limits: settings}), anyUsers{}, new(fair.Meter))
}

func user(name string) *grant.Caller {
	return &grant.Caller{User: name}
}

func silent(address string) *grant.Caller {
	return new(grant.Caller).From(netip.MustParseAddr(address))
}

func dismissed(clients []*client) (indexes []int) {
	for i, c := range clients {
		if c.dismissed != nil {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// crowd connects until it is refused.
func crowd(l *Limits, caller *grant.Caller) (clients []*client, refusal error) {
	for {
		c := new(client)
		if err := l.Registry.Add(&c.Registration, c, caller); err != nil {
			return clients, err
		}
		clients = append(clients, c)
	}
}

func TestUsersWhoWantAllConnectionsEndUpWithHalfEach(t *testing.T) {
	l := limitsWith(func(l *config.Limits) { l.Connections = 100 })
	first, _ := crowd(l, user("first"))
	second, err := crowd(l, user("second"))
	if len(first) != 100 || len(second) != 50 || len(dismissed(first[:50])) != 50 || len(dismissed(first[50:])) != 0 {
		t.Errorf("the first had %d and lost %v; the second has %d", len(first), dismissed(first), len(second))
	}
	if !strings.Contains(err.Error(), "limits.connections") {
		t.Errorf("got %v", err)
	}
}

func TestFullNodeOfOrdinaryUsersPushesNoneOut(t *testing.T) {
	l := limitsWith(func(l *config.Limits) { l.Connections, l.UserConnections = 500, 5 })
	var all []*client
	for i := range 101 {
		clients, _ := crowd(l, user(string(rune('a'+i))))
		all = append(all, clients...)
	}
	if len(all) != 500 || dismissed(all) != nil {
		t.Errorf("%d got in, and %v were pushed out", len(all), dismissed(all))
	}
}

func TestOnlyATokenTakesAConnectionFromAUser(t *testing.T) {
	l := limitsWith(func(l *config.Limits) { l.Connections = 100 })
	greedy, _ := crowd(l, user("greedy"))
	newcomers, _ := crowd(l, silent("192.0.2.1"))
	if len(newcomers) != trialPlaces || dismissed(greedy) != nil {
		t.Fatalf("%d got in without a token, and pushed out %v", len(newcomers), dismissed(greedy))
	}
	if err := l.Registry.SetCaller(&newcomers[0].Registration, user("other")); err != nil || len(dismissed(greedy)) != 1 {
		t.Errorf("got %v, and %v were pushed out", err, dismissed(greedy))
	}
}

func TestSilentSocketsLockNobodyOut(t *testing.T) {
	for _, change := range []func(*config.Limits){
		func(l *config.Limits) { l.UnauthenticatedConnections = 100 },
		func(l *config.Limits) { l.Connections = 100 },
	} {
		synctest.Test(t, func(t *testing.T) {
			l := limitsWith(change)
			silents, _ := crowd(l, silent("192.0.2.1"))
			elsewhere, neighbour := new(client), new(client)
			if err := l.Registry.Add(&elsewhere.Registration, elsewhere, silent("192.0.2.2")); err != nil {
				t.Errorf("from another address: %v", err)
			}
			time.Sleep(tokenPatience * time.Millisecond)
			if err := l.Registry.Add(&neighbour.Registration, neighbour, silent("192.0.2.1")); err != nil {
				t.Errorf("from the same address: %v", err)
			}
			if got := dismissed(silents); len(silents) != 100 || len(got) != 2 || got[1] != 1 || elsewhere.dismissed != nil {
				t.Errorf("of %d, %v were pushed out", len(silents), got)
			}
		})
	}
}

// uploads begins some of a mebibyte each, until one is refused.
func uploads(l *Limits, name string) (readers []*client, shares []*Share) {
	for {
		c := new(client)
		share := l.Share(user(name).Payer(), c)
		if share.Take(1<<20) != nil {
			return readers, shares
		}
		readers, shares = append(readers, c), append(shares, &share)
	}
}

func TestUnfinishedUploadsAreTakenBackForAnotherPayer(t *testing.T) {
	l := limitsWith(func(l *config.Limits) { l.InboundBytes = 16 * config.MiB })
	greedy, shares := uploads(l, "greedy")
	other, _ := uploads(l, "other")
	if len(greedy) != 16 || len(other) != 8 || len(dismissed(greedy[:8])) != 8 || dismissed(greedy[8:]) != nil {
		t.Fatalf("the first had %d and lost %v; the second has %d", len(greedy), dismissed(greedy), len(other))
	}
	if err := shares[0].Complete(t.Context(), false); !errors.Is(err, ErrInboundFull) {
		t.Errorf("one that was taken back went on: %v", err)
	}
	for _, share := range shares {
		share.Release()
	}
	if held := l.inbound.byPayer(); len(held) != 1 {
		t.Errorf("held: %v", held)
	}
}

func TestCompleteRequestsKeepTheirRoomAndStillLetAnotherPayerIn(t *testing.T) {
	l := limitsWith(func(l *config.Limits) { l.InboundBytes = 16 * config.MiB })
	greedy, shares := uploads(l, "greedy")
	for _, share := range shares {
		if err := share.Complete(t.Context(), false); err != nil {
			t.Fatal(err)
		}
		share.Parsed()
	}
	second, _ := uploads(l, "second")
	third, _ := uploads(l, "third")
	if len(second) != 4 || len(dismissed(second)) != 2 || len(third) != 2 || dismissed(greedy) != nil {
		t.Errorf("the first lost %v, the second %v of %d, and the third has %d", dismissed(greedy), dismissed(second), len(second), len(third))
	}
}

func TestHeaviestPayerLosesAStuckWriteEvenIfAnotherHasWaitedLonger(t *testing.T) {
	l := limitsWith(func(l *config.Limits) { l.OutboundBytes = 10 * config.KiB })
	slow, greedy := new(client), make([]*client, 12)
	l.Outbound.Hold(slow, user("slow").Payer(), 1<<10)
	for i := range greedy {
		greedy[i] = new(client)
		l.Outbound.Hold(greedy[i], user("greedy").Payer(), 1<<10)
	}
	if slow.dismissed != nil || len(dismissed(greedy[:3])) != 3 || dismissed(greedy[3:]) != nil {
		t.Errorf("the slow one got %v, and the greedy one lost %v", slow.dismissed, dismissed(greedy))
	}
}

func TestLongRequestWaitsOnlyForItsOwnPayerAndNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limitsWith(func(*config.Limits) {})
		begin := func(name string, long bool) error {
			share := l.Share(user(name).Payer(), nil)
			return share.CompleteSoon(t.Context(), long)
		}
		var err error
		for err == nil {
			err = begin("greedy", true)
		}
		if !errors.Is(err, fair.ErrBacklog) {
			t.Errorf("got %v", err)
		}
		if err := errors.Join(begin("other", true), begin("greedy", false)); err != nil {
			t.Error(err)
		}
	})
}
