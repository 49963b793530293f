package gateway

import (
	"fmt"
	"math/rand/v2"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A generator makes up entries that mostly do something to the state that a replica has reached.
type generator struct {
	*rand.Rand
	replica *replica
	now     int64
}

func (g generator) name() subject.Subject { return subject.Subject(fmt.Sprint("/s/", g.IntN(6))) }

// entry returns one that the replica's feature level allows.
func (g generator) entry() entry.Entry {
	for {
		if e := g.any(); entry.LevelOf(e) <= max(member.First, g.replica.store.State().Level) {
			return e
		}
	}
}

func (g generator) any() entry.Entry {
	switch g.IntN(32) {
	case 16:
		return []entry.Entry{
			entry.ForgetReports{Before: g.now - 400, MaxBytes: 20_000 << g.IntN(8)},
			entry.ForgetSuperseded{Through: map[subject.Pattern]uint64{"/none": g.replica.Seq()}},
		}[g.IntN(2)]
	case 17:
		e := entry.TrimMessages{MaxBytes: g.Int64N(2000)}
		for seq := g.Uint64N(1 + g.replica.Seq()); seq <= g.replica.Seq(); seq += 1 + g.Uint64N(4) {
			e.Seqs = append(e.Seqs, seq)
		}
		return e
	case 18:
		return entry.FoldMarks{Folds: []entry.Fold{{Match: "/s/*", Except: subject.Set{"/s/0"}, Subjects: []subject.Subject{g.name(), g.name()}}}}
	case 14, 15:
		return entry.Tidy{Time: g.now}
	case 0:
		return entry.Trim{Through: g.Uint64N(1 + g.replica.Seq())}
	case 1:
		return entry.TrimSubjects{Through: map[subject.Subject]uint64{g.name(): g.replica.Seq(), g.name(): g.replica.Seq() / 2}}
	case 2:
		return entry.ForgetKeys{Time: g.now, Limit: 1 + g.IntN(4)}
	case 3:
		return entry.ForgetSnapshots{Subjects: []subject.Subject{g.name(), g.name()}, ExpiredBy: g.now}
	case 4, 5, 6, 7, 8:
		return g.publish()
	case 11:
		return entry.Revoke{User: fmt.Sprint(g.IntN(9)), Time: g.now, ExpiresAt: g.now + 1 + g.Int64N(200)}
	case 12:
		return g.presence()
	case 13:
		return g.forCluster()
	case 9:
		return entry.Lease{Bridge: "b", Holder: 1 + g.Uint64N(2), Time: g.now, Until: g.now + g.Int64N(60), Alone: g.IntN(9) == 0}
	case 10:
		partition := string(g.name())
		e := entry.Ingest{Bridge: "b", Holder: 1 + g.Uint64N(2), Publish: g.publish(), Skipped: g.Uint64N(2)}
		if r := must(g.replica.store.SourceStates())["b"]; r != nil && g.IntN(5) > 0 {
			e.From = map[string]entry.Mark{partition: r.Marks[partition]}
		}
		e.To = map[string]entry.Mark{partition: {Stream: "s", Next: uint64(g.now), Term: -1}}
		e.Publish.Items[0].Message.Origin = g.Uint64()
		return e
	default:
		return g.forConsumer()
	}
}

func (g generator) presence() entry.Presence {
	e := entry.Presence{
		Node: 1 + g.Uint64N(3), First: g.IntN(2) == 0, Time: g.now, Until: g.now + 100, Alone: g.IntN(9) == 0,
		Connections: map[string]int{fmt.Sprint(g.IntN(4)): g.IntN(3), fmt.Sprint(g.IntN(4)): g.IntN(3)},
	}
	if g.IntN(2) == 0 {
		e.Last, e.Lenient, e.Ended = g.IntN(9) == 0, g.IntN(4) == 0, []uint64{g.Uint64N(3)}
		e.Watchers = map[subject.Subject]uint64{"/$watchers" + g.name(): g.Uint64N(3), "/$watchers" + g.name(): g.Uint64N(3)}
	}
	return e
}

func (g generator) forCluster() entry.Entry {
	switch g.IntN(8) {
	case 0:
		return entry.Raise{Level: member.Shared, Table: g.replica.hub.State().Members}
	case 1:
		return entry.ResumeRetention{}
	case 2, 3:
		return entry.ForgetRequests{Requests: must(g.replica.store.Requests(entry.Request{}, 2))}
	default:
		return entry.Enrol{Records: []member.Member{{
			Node: fmt.Sprint(g.IntN(3)), Level: member.Shared, Time: g.now, Policy: fmt.Sprint(g.IntN(2)), Removed: g.IntN(4) == 0,
		}}}
	}
}

func (g generator) publish() entry.Publish {
	e := entry.Publish{Time: g.now - g.Int64N(3), MaxKeys: 12}
	owner := &message.Owner{Node: 1 + g.Uint64N(3), Connection: g.Uint64N(3), Since: g.Int64N(3), MaxValues: 2}
	for range 1 + g.IntN(4) {
		item := entry.Item{
			Message:    message.Message{Subject: g.name(), Data: fmt.Append(nil, g.now), Retained: g.IntN(4) > 0},
			Guaranteed: g.IntN(4) > 0, MaxMessages: g.Uint64N(8),
		}
		switch g.IntN(7) {
		case 0:
			item.Message = message.Message{Subject: g.name(), Retained: true, Deleted: true}
			item.IfSnapshotBefore = g.now - g.Int64N(4)
		case 1, 2:
			item.Key = &entry.Key{ID: entry.Digest{byte(g.IntN(20))}, Content: entry.Digest{byte(g.IntN(8) / 7)}, TTL: g.Int64N(40)}
		case 3:
			item.Message.ExpiresAt = g.now + g.Int64N(60) - 2
		case 4:
			item.Message.ReplyTo = "/$inbox/a" + g.name()
		}
		if g.replica.store.State().Level >= member.Shared {
			item.Message.Rank = message.Rank(g.IntN(3) - 1)
			item.Message.Publisher = g.Uint64N(4)
			item.Message.Grant = subject.Shape(item.Message.Publisher)
			g.addTextOrCondition(&item)
			if !item.Message.Append && g.IntN(4) == 0 {
				item.Message.MQTT = message.MQTTFields{Native: true, QoS: uint8(g.IntN(3)), Retain: g.IntN(2) == 0, Client: g.Uint64N(2)}.Pack()
			}
			if item.Message.Retained && !item.Message.Append && g.IntN(5) == 0 {
				item.Owner = owner
			}
			if item.Guaranteed && item.IfSnapshotBefore == 0 && g.IntN(12) == 0 {
				item.Supersedes = subject.NewSet(subject.Pattern(g.name()), []subject.Pattern{"/none", "/s/1", "/*/2", "/s/*"}[g.IntN(4)])
			}
			if item.Guaranteed && item.IfSnapshotBefore == 0 && g.IntN(6) == 0 {
				item.Message.DeliverAt = g.now + g.Int64N(80) - 2
			}
		}
		e.Items = append(e.Items, item)
	}
	return e
}

func (g generator) addTextOrCondition(item *entry.Item) {
	m := &item.Message
	if m.Retained && !m.Deleted && m.Subject < "/s/3" {
		m.Data, m.Append = fmt.Appendf(nil, `"%*d"`, g.IntN(600), g.now), g.IntN(6) > 0
		m.From, m.Headers = fmt.Sprint(g.IntN(9)/8), []message.Headers{"", `{"a":"b"}`}[g.IntN(2)]
	}
	if m.Append {
		item.MaxText = 1500
	}
	if !m.Deleted && g.IntN(12) == 0 {
		current, _ := g.replica.hub.Stamp(m.Subject)
		item.IfSeq = &current.Seq
	}
}

func (g generator) settings(which int) consume.Settings {
	s := consume.Settings{
		Name: fmt.Sprint("c", which), Subject: []subject.Pattern{"/**", "/s/*", "/s/1"}[which%3], Start: []string{"new", "oldest"}[g.IntN(2)],
		AckTimeoutMS: 1 + g.Int64N(80), MaxAttempts: 1 + g.Uint64N(4), Backoff: consume.Backoff{InitialMS: g.Int64N(10), MaxMS: 30},
		MaxInFlight: 1 + g.IntN(12), Ordered: g.IntN(2) == 0, Exclusive: g.IntN(5) == 0, MaxBytes: 4000 << g.IntN(10), WhenFull: consume.Refuse,
		Sink: consume.Sink{Webhook: consume.Webhook{URL: []string{"", "", "https://a.example"}[g.IntN(3)]}},
	}
	if g.IntN(3) == 0 {
		s.Subject, s.Subjects = "", subject.Set{subject.Pattern(g.name()), "/s/1", "/s/*"}[:1+g.IntN(3)]
	}
	if g.IntN(3) == 0 {
		s.WhenFull, s.MaxBytes = consume.Drop, 500<<g.IntN(4)
	}
	if g.IntN(4) == 0 {
		s.MaxAge = 50 << g.IntN(3)
	}
	s.ByPriority = g.IntN(3) == 0
	return s
}

func (g generator) forConsumer() entry.Entry {
	which := g.IntN(4)
	name := fmt.Sprint("c", which)
	id, settings := g.replica.directory.Find(name)
	if id == 0 || g.IntN(25) == 0 {
		return entry.Define{Settings: g.settings(which), If: entry.Condition(g.IntN(3) * g.IntN(2))}
	}
	worker := func() uint64 { return 1 + g.Uint64N(3) }
	switch n := g.IntN(200); {
	case n == 0:
		return entry.Remove{Name: name}
	case n < 3:
		return entry.Hold{Consumer: id, URL: settings.Webhook.URL, Hold: consume.Hold{Until: g.Int64N(2) * g.now}}
	case n < 8:
		return entry.Join{Consumer: id, Time: g.now, Worker: worker()}
	case n < 16:
		return entry.Leave{Consumer: id, Time: g.now, Worker: worker() - 1}
	case n < 26:
		e := entry.DeadLetterAction{Consumer: id, Time: g.now, Redrive: g.IntN(3) > 0, Before: g.Uint64N(40) * g.Uint64N(2)}
		for range 30 {
			e.Seqs = append(e.Seqs, g.Uint64N(1+g.replica.Seq()))
		}
		return e
	case n < 90:
		return entry.Claim{Consumer: id, Time: g.now, Workers: []entry.Worker{{ID: worker(), Limit: 3}, {ID: 4, Limit: []int{9, consumer.NoLimit}[g.IntN(2)]}}[:g.IntN(3)]}
	}

	if held := g.replica.inFlight(id); len(held) > 1 && g.replica.store.State().Level >= member.Shared && g.IntN(5) == 0 {
		return entry.Acks{Time: g.now, Receipts: []consume.Receipt{held[g.IntN(len(held))], held[g.IntN(len(held))]}}
	}
	e := entry.Settle{Time: g.now, Answer: consume.Answer{Verdict: consume.Verdict(1 + g.IntN(8)%5), Error: fmt.Sprint(g.now)}}
	e.Receipt = consume.Receipt{Consumer: id, Epoch: testEpoch, Seq: g.Uint64N(1 + g.replica.Seq())}
	if held := g.replica.inFlight(id); len(held) > 0 && g.IntN(9) > 0 {
		e.Receipt = held[g.IntN(len(held))]
		e.Receipt.Number -= g.Uint64N(6) / 5
	}
	e.DelayMS = g.Int64N(2) * g.Int64N(50)
	if e.Verdict == consume.Ack && g.IntN(4) == 0 {
		e.Reply = fmt.Append(nil, g.now)
	}
	if e.Verdict == consume.Ack && g.IntN(2) == 0 {
		e.Publish = g.publish()
	}
	return e
}
