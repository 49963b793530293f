package gateway

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

// A sessionTable is a replica whose node 1 has a lease. Each of its entries is a millisecond after the last.
type sessionTable struct {
	*replica
	now int64
}

func newSessionTable(t *testing.T) *sessionTable {
	r := &sessionTable{replica: newMember()}
	t.Cleanup(func() { must(0, r.store.Close()) })
	r.follow(leaseOf(1))
	return r
}

func (r *sessionTable) next(user, clientID string) entry.MQTTConnect {
	r.now++
	e := connectAt(r.now, 1, clientID)
	e.Payer.Name = user
	return e
}

func (r *sessionTable) withWill(user string, name subject.Subject, delay int64) entry.MQTTConnect {
	e := r.next(user, string(name))
	e.Will, e.WillDelay = publishAt(r.now, retainedItem(name, `"gone"`)), delay
	return e
}

// vanish is the end of a connection without a DISCONNECT.
func (r *sessionTable) vanish(e entry.MQTTConnect) entry.MQTTDisconnect {
	r.now++
	return entry.MQTTDisconnect{Time: r.now, Ends: []entry.MQTTEnd{{Owner: e.Owner, Will: true, Expiry: entry.SameExpiry}}}
}

func subjectsOf(commit *state.Commit) (names []subject.Subject) {
	for _, m := range commit.Messages {
		names = append(names, m.Subject)
	}
	return names
}

func TestEachEntryEndsABoundedNumberOfSessions(t *testing.T) {
	const sessions = 600
	r := newSessionTable(t)
	var connects []entry.Entry
	for i := range sessions {
		connects = append(connects, r.withWill("alice", subject.Subject(fmt.Sprint("/", i)), 10))
	}
	r.follow(connects...)
	wills := 0
	for _, e := range []entry.Entry{entry.Presence{Node: 2, First: true, Last: true, Time: 1 << 40, Until: 1 << 41}, entry.MQTTSweep{Time: 1 << 41}} {
		entries := 0
		for more := true; more; entries++ {
			commit := r.follow(e)
			more, wills = commit.Outcomes[0].Unfinished, wills+len(commit.Messages)
			r.restart()
		}
		if entries < sessions/256 || entries > sessions/64 {
			t.Errorf("it took %d entries of the kind %T", entries, e)
		}
	}
	if stats := r.MQTT.Stats(); wills != sessions || stats != (MQTTStats{}) || r.inspector.machine.LeasesDue() != message.Never {
		t.Errorf("%d wills were published, and %+v is left", wills, stats)
	}
}

func TestNoUserKeepsOthersFromASession(t *testing.T) {
	for name, limits := range map[string]entry.MQTTLimits{
		"count": {Sessions: 6, PayerSessions: 100, Bytes: 1 << 30},
		"bytes": {Sessions: 100, PayerSessions: 100, Bytes: 6 * 520},
	} {
		r := newSessionTable(t)
		connect := func(user, clientID string) (entry.MQTTConnect, *state.Commit) {
			e := r.next(user, clientID)
			e.Limits = limits
			return e, r.follow(e)
		}
		for i := range 6 {
			e, _ := connect("greedy", fmt.Sprint(i))
			if i == 4 {
				r.follow(r.vanish(e))
			}
		}
		var got []string
		for _, who := range [][2]string{{"a", "0"}, {"b", "0"}, {"greedy", "4"}, {"greedy", "5"}, {"b", "1"}} {
			_, commit := connect(who[0], who[1])
			result := "in"
			if err := commit.Outcomes[0].Err; err != nil {
				result = string(fault.Public(err).Code)
			}
			for _, ended := range commit.Detached {
				result += fmt.Sprint(" for ", ended.Key.ClientID, " ", fault.Public(ended.Cause).Code)
			}
			got = append(got, result)
		}
		want := []string{"in", "in for 0 overloaded", "storage_full", "in for 5 replaced", "in for 1 overloaded"}
		if stats := r.MQTT.Stats(); !slices.Equal(got, want) || stats.Sessions != 6 || stats.Evicted != 3 || stats.Refused != 1 {
			t.Errorf("by %s: got %q and %+v, want %q", name, got, stats, want)
		}
	}
}

func TestRoomIsMadeFromWhoeverHasMostOfWhatIsShort(t *testing.T) {
	type held struct {
		user          string
		count, filler int // sessions, and the bytes of each one's will
		absent        bool
	}
	for name, c := range map[string]struct {
		table   []held
		byCount bool
		loser   string // empty if the asker is refused
	}{
		"a greedy user's connected session before the asker's absent one": {table: []held{{"greedy", 20, 0, false}, {"asker", 1, 0, true}}, loser: "greedy"},
		"even if it is the only one":                                      {table: []held{{"greedy", 1, 9000, false}, {"asker", 1, 0, true}}, loser: "greedy"},
		"the asker's own among equals":                                    {table: []held{{"equal", 3, 0, false}, {"asker", 2, 0, true}}, loser: "asker"},
		"one huge session":                                                {table: []held{{"greedy", 1, 70_000, false}}, loser: "greedy"},
		"no device for a newcomer":                                        {table: []held{{"a", 1, 3000, false}, {"b", 1, 3000, false}}},
		"many small sessions before a large one":                          {table: []held{{"greedy", 20, 0, false}, {"large", 1, 70_000, true}}, byCount: true, loser: "greedy"},
		"an equal's absent session for a newcomer":                        {table: []held{{"a", 1, 0, true}}, byCount: true, loser: "a"},
		"no large session where the count is too low":                     {table: []held{{"large", 1, 70_000, false}}, byCount: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newSessionTable(t)
			var all []entry.MQTTConnect
			for _, h := range c.table {
				for i := range h.count {
					e := r.next(h.user, fmt.Sprint(i))
					if h.filler > 0 {
						e.Will, e.WillDelay = publishAt(r.now, retainedItem("/will", strings.Repeat("1", h.filler))), 1000
					}
					all = append(all, e)
					r.follow(e)
					if h.absent {
						r.follow(r.vanish(e))
					}
				}
			}
			asking := r.next("asker", "x")
			if c.byCount {
				asking.Limits.Sessions = 1
			} else {
				asking.Limits.Bytes = 1
			}
			err := r.follow(asking).Outcomes[0].Err
			var losers []string
			for _, e := range all {
				if !r.follow(r.next(e.Payer.Name, e.ClientID)).Outcomes[0].Attached.Present {
					losers = append(losers, e.Payer.Name)
				}
			}
			loser := strings.Join(losers, " and ")
			if loser != c.loser || (err != nil) != (c.loser == "") {
				t.Errorf("%q lost a session, and the asker got %v; want %q", loser, err, c.loser)
			}
		})
	}
}

func TestUserAtItsLimitLosesItsLongestAbsentSession(t *testing.T) {
	r := newSessionTable(t)
	connect := func(clientID string) (entry.MQTTConnect, entry.Outcome) {
		e := r.next("alice", clientID)
		e.Limits.PayerSessions = 2
		return e, r.follow(e).Outcomes[0]
	}
	first, _ := connect("first")
	second, _ := connect("second")
	if _, outcome := connect("third"); outcome.Err == nil || !strings.Contains(outcome.Err.Error(), "mqtt.user_sessions") {
		t.Errorf("a third connection got %+v", outcome)
	}
	r.follow(r.vanish(second), r.vanish(first))
	r.restart()
	connect("third")
	if _, outcome := connect("first"); outcome.Err != nil || !outcome.Attached.Present {
		t.Errorf("the session that left last got %+v", outcome)
	}
}

func TestRevokedUserLosesItsSessionsAndWills(t *testing.T) {
	r := newSessionTable(t)
	absent, connected, leaving, other := r.withWill("alice", "/absent", 50), r.withWill("alice", "/connected", 0), r.withWill("alice", "/leaving", 0), r.withWill("bob", "/other", 50)
	r.follow(absent, connected, leaving, other, r.vanish(absent), r.vanish(other), entry.Revoke{User: "alice", Time: r.now, ExpiresAt: r.now + 10})
	r.restart()

	late, renewed := r.next("alice", "late"), r.next("alice", "/absent")
	renewed.Issued = r.now
	commit := r.follow(late, renewed, r.vanish(leaving), entry.MQTTSweep{Time: 1000})
	if fault.Public(commit.Outcomes[0].Err).Code != fault.TokenExpired || commit.Outcomes[1].Attached.Present {
		t.Errorf("the old token got %+v, and the new one %+v", commit.Outcomes[0], commit.Outcomes[1].Attached)
	}
	if got := subjectsOf(commit); !slices.Equal(got, []subject.Subject{"/other"}) || len(commit.Detached) != 1 || r.MQTT.Stats().Sessions != 2 {
		t.Errorf("it published %q, detached %+v and left %+v", got, commit.Detached, r.MQTT.Stats())
	}
}

func TestErasureReachesTheWillsFromBeforeIt(t *testing.T) {
	r := newSessionTable(t)
	early, stored, kept := r.withWill("alice", "/secret/early", 0), r.withWill("alice", "/secret/stored", 0), r.withWill("alice", "/kept", 0)
	stored.ClientID = "device"
	r.follow(early, stored, kept, entry.Erase{Time: r.now, Patterns: subject.Set{"/secret/*"}})
	later := r.withWill("alice", "/secret/later", 0)
	if commit := r.follow(later, r.vanish(early)); len(commit.Messages) > 0 {
		t.Errorf("a condemned will was published: %q", subjectsOf(commit))
	}
	for r.store.State().Erasures.Removed == 0 {
		r.follow(entry.EraseStep{Time: r.now, Effort: 1, Through: 1})
		r.restart()
	}
	r.outcomes = nil
	if records := strings.Join(r.finish(), "\n"); strings.Contains(records, "secret/stored") {
		t.Errorf("the store still has the will:\n%s", records)
	}
	r.open()
	if got := subjectsOf(r.follow(r.vanish(stored), r.vanish(kept), r.vanish(later))); !slices.Equal(got, []subject.Subject{"/kept", "/secret/later"}) {
		t.Errorf("the wills were %q", got)
	}
}

func TestWillExpiresFromWhenItIsPublished(t *testing.T) {
	r := newSessionTable(t)
	e := r.withWill("alice", "/will", 500)
	e.Will.Items[0].Message.ExpiresAt = e.Time + 100
	commit := r.follow(e, r.vanish(e), entry.MQTTSweep{Time: 1000})
	if len(commit.Messages) != 1 || commit.Messages[0].ExpiresAt != 1100 {
		t.Errorf("got %+v", commit.Messages)
	}
}

func TestFullConsumerDoesNotLoseAWill(t *testing.T) {
	r := newSessionTable(t)
	e := r.withWill("alice", "/will", 0)
	full := consume.Settings{Name: "full", Subject: "/will", MaxBytes: 1, WhenFull: consume.Refuse}
	commit := r.follow(entry.Define{Settings: full}, e, e.Will, r.vanish(e))
	if commit.Outcomes[2].Err == nil || len(commit.Messages) != 1 {
		t.Errorf("a plain publish got %v, and %d messages were published", commit.Outcomes[2].Err, len(commit.Messages))
	}
}

func TestWhatASessionHoldsIsBounded(t *testing.T) {
	r := newSessionTable(t)
	link := r.follow(r.next("alice", "a")).Outcomes[0].Attached.Link
	r.follow(subscribeAt(r.now, link, "a", "b"))
	for setting, lower := range map[string]func(*entry.MQTTChange){
		"limits.subscriptions": func(e *entry.MQTTChange) { e.MaxSubscriptions = 1 },
		"limits.patterns":      func(e *entry.MQTTChange) { e.MaxPatterns = 1 },
		"mqtt.session_bytes":   func(e *entry.MQTTChange) { e.Limits.Bytes = 1 },
	} {
		more, same := subscribeAt(r.now, link, "c"), subscribeAt(r.now, link, "a")
		same.Add[0].ID = uint32(len(setting))
		lower(&more)
		lower(&same)
		outcomes := r.follow(more, same).Outcomes
		if outcomes[0].Err == nil || !strings.Contains(outcomes[0].Err.Error(), setting) || outcomes[1].Err != nil {
			t.Errorf("past %s, a new subscription got %v and a replaced one %v", setting, outcomes[0].Err, outcomes[1].Err)
		}
	}

	var scattered []entry.Entry
	for i := range uint16(40) {
		scattered = append(scattered, entry.MQTTPublish{Link: link, ID: 1 + 64*i, MaxBytes: 1, Publish: publishAt(r.now, retainedItem("/a", "1"))})
	}
	if published := len(r.follow(scattered...).Messages); published != 32 {
		t.Errorf("a full table took %d scattered packet ids", published)
	}
}

// Whichever records are lost, the store opens, takes any entry, and has nothing left once all sessions have expired.
func TestSessionsOfARepairedStoreEndWithoutATrace(t *testing.T) {
	ofSession := regexp.MustCompile(`^"w[A-Z]|^"w\\x01.*mqtt/`)
	for _, seed := range testkit.Seeds(1) {
		r := newMember()
		g := generator{Rand: rand.New(rand.NewPCG(seed, 6)), replica: r}
		for g.now = 10; g.now < 500; g.now++ {
			r.follow(g.entryOrMQTT())
			if g.now%150 == 0 {
				r.restart()
			}
		}
		must(0, r.store.Close())

		testkit.EachHarm(t, "store", testkit.Files(t, r.disk, "store"), seed, func(t *testing.T, disk vfs.FS, name string, harm testkit.Harm) {
			if !strings.HasSuffix(name, ".sst") || harm != testkit.Remove {
				return
			}
			must(history.Repair{FS: disk, Dir: "store", Log: slog.New(slog.DiscardHandler), Mend: state.MendConsumers, AcceptLoss: true}.Run())
			repaired := &replica{Gateway: &Gateway{parts: r.parts}, disk: disk, attachments: slices.Clone(r.attachments)}
			repaired.open()
			for g.replica, g.now = repaired, 500; g.now < 540; g.now++ {
				repaired.follow(g.entryOrMQTT())
			}
			repaired.follow(entry.Presence{Node: 9, First: true, Last: true, Alone: true, Time: 1000, Until: 2000}, entry.MQTTSweep{Time: 5000})
			for repaired.consumers().Summary().Due == queue.AtOnce {
				repaired.follow(entry.Tidy{Time: 5000})
			}
			repaired.outcomes = nil
			if left := slices.DeleteFunc(repaired.finish(), func(line string) bool { return !ofSession.MatchString(line) }); len(left) > 0 {
				t.Errorf("these are left: %q", left)
			}
		})
	}
}

func TestSessionThatHasLostASubscriptionIsNotResumed(t *testing.T) {
	r := newSessionTable(t)
	for _, clientID := range []string{"harmed", "whole"} {
		link := r.follow(r.next("alice", clientID)).Outcomes[0].Attached.Link
		r.follow(subscribeAt(r.now, link, "a", "b"))
	}
	b := r.store.Begin()
	b.Remove(history.Address{Kind: history.MQTTSubscription, Owner: r.attachments[0].link.Session, Name: "a"})
	must(b.Commit())
	must(0, state.MendConsumers(r.store))
	r.restart()
	outcomes := r.follow(r.next("alice", "harmed"), r.next("alice", "whole")).Outcomes
	if harmed, whole := outcomes[0].Attached, outcomes[1].Attached; harmed.Present || !whole.Present || len(whole.Subscriptions) != 2 {
		t.Errorf("got %+v and %+v", harmed, whole)
	}
}

// sessionEntries follow those of the leases.
func sessionEntries() []entry.Entry {
	first, second := connectAt(30_001, 4, "device"), connectAt(30_006, 4, "device")
	first.Will, first.WillDelay, first.TokenID = publishAt(30_001, retainedItem("/will", "1")), 5, "token"
	link := entry.MQTTLink{Session: 1, Connection: 1}
	return []entry.Entry{
		entry.Presence{Node: 4, First: true, Time: 30_000, Until: 40_000},
		first,
		subscribeAt(30_002, link, "a/#"),
		entry.MQTTPublish{Link: link, ID: 65, Publish: publishAt(30_003, retainedItem("/once", "1"))},
		entry.MQTTRelease{Link: link, ID: 65},
		entry.MQTTDisconnect{Time: 30_004, Ends: []entry.MQTTEnd{{Owner: first.Owner, Will: true, Expiry: 100}}},
		entry.Revoke{TokenID: "token", Time: 30_005, ExpiresAt: 30_006},
		second,
		entry.Revoke{User: "alice", Time: 30_007, ExpiresAt: 30_008},
		entry.MQTTSweep{Time: 30_008},
	}
}
