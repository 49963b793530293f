package users

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/session"
)

// What the description of a user has at most.
const (
	maxConnections   = 100
	maxEvents        = 100
	maxSubscriptions = 100 // of each connection
	maxPatterns      = 10  // of each subscription
	maxGrants        = 100 // of each kind
)

// syncPatience is how long a node waits to learn of the latest revocations. A cluster in trouble must still be able to answer.
const syncPatience = time.Second

type userQuestion struct {
	User     string `json:"user"`
	Erasures uint64 `json:"erasures"` // that the asking node has finished
}

var describeUser = operation[userQuestion, wire.User]{"user", describeHere}

// Describe returns all that the nodes know about a user. One whom they do not know has nothing.
func (d *Directory) Describe(ctx context.Context, host *session.Host, user string) wire.User {
	syncing, cancel := context.WithTimeout(ctx, syncPatience)
	defer cancel()
	_ = host.Gateway.Sync(syncing)

	s := describeUser.everywhere(ctx, d, host, userQuestion{user, host.Gateway.Erasures.Removed()})
	all := combine(s.parts)
	all.User, all.Unanswered = user, s.unanswered
	revocation := wire.Revocation(host.Gateway.Revocations.Find("", user))
	if revocation.ExpiresAt > clock.Millis() {
		all.Revoked, all.Revocation = true, &revocation
	}
	return all
}

// combine keeps the newest connections and events of all nodes.
func combine(parts []part[wire.User]) (all wire.User) {
	for _, p := range parts {
		all.ConnectionCount += p.answer.ConnectionCount
		for _, c := range p.answer.Connections {
			c.Place = p.place
			all.Connections = append(all.Connections, c)
		}
		for _, e := range p.answer.Events {
			e.Place = p.place
			all.Events = append(all.Events, e)
		}
	}
	slices.SortStableFunc(all.Connections, func(a, b wire.UserConnection) int { return cmp.Compare(b.Since, a.Since) })
	slices.SortStableFunc(all.Events, func(a, b wire.Event) int { return cmp.Compare(b.Time, a.Time) })

	var left room
	kept := 0
	for kept < min(len(all.Connections), maxConnections) && left.take(all.Connections[kept]) {
		kept++
	}
	all.Connections, all.ConnectionsCut = all.Connections[:kept], kept < all.ConnectionCount
	all.Events, all.EventsCut = first(all.Events, maxEvents)
	return all
}

func describeHere(host *session.Host, q userQuestion) (here wire.User) {
	var newest []admit.Found
	newest, here.ConnectionCount = host.Limits.Registry.OfUser(q.User, maxConnections)
	var left room
	for _, found := range newest {
		c := describeConnection(host, found)
		if !left.take(c) {
			break
		}
		here.Connections = append(here.Connections, c)
	}
	here.Events = host.Events.Of(q.User, host.Gateway.Erasures.Removed() >= q.Erasures)
	return here
}

// describeConnection keeps the subscriptions that lag most, if there are too many.
func describeConnection(host *session.Host, found admit.Found) wire.UserConnection {
	all := found.Client.(*session.Session).Channels.Standings()
	addBacklogs(host.Gateway.Consumers, all)
	if len(all) > maxSubscriptions {
		slices.SortStableFunc(all, func(a, b push.Standing) int { return cmp.Compare(b.Lag, a.Lag) })
	}
	c := wire.UserConnection{Connection: found.Connection, ExpiresAt: found.Caller.Expires.UnixMilli(), Grants: grantsOf(found.Caller), SubscriptionCount: len(all)}
	c.Subscriptions, c.SubscriptionsCut = first(all, maxSubscriptions)
	for i := range c.Subscriptions {
		s := &c.Subscriptions[i]
		s.Subjects, s.SubjectsCut = first(s.Subjects, maxPatterns)
	}
	return c
}

// addBacklogs gives those that read a consumer its backlog as their lag.
func addBacklogs(consumers *gateway.Consumers, all []push.Standing) {
	var readers []*push.Standing
	var names []string
	for i := range all {
		if all[i].Consumer != "" {
			readers, names = append(readers, &all[i]), append(names, all[i].Consumer)
		}
	}
	for i, counts := range consumers.Counts(names) {
		readers[i].Lag = counts.Pending - counts.Delayed
		if readers[i].QoS != nil { // MQTT has no count for one subscription
			readers[i].InFlight = counts.InFlight
		}
	}
}

func grantsOf(caller *grant.Caller) wire.Grants {
	g := wire.Grants{Metrics: caller.Grant.Metrics, Admin: caller.Grant.Admin, BackEnd: caller.Claims != nil}
	var cut [3]bool
	g.Subscribe, cut[0] = first(caller.Grant.Subscribe, maxGrants)
	g.Publish, cut[1] = first(caller.Grant.Publish, maxGrants)
	g.Consume, cut[2] = first(caller.Grant.Consume, maxGrants)
	g.Cut = slices.Contains(cut[:], true)
	return g
}

// first returns up to n items, and whether there were more.
func first[List ~[]Item, Item any](list List, n int) (_ List, cut bool) {
	return list[:min(len(list), n)], len(list) > n
}
