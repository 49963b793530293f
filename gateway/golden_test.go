package gateway

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit/golden"
)

// For each entry, the record has its binary form (>), its outcome (=), and the keys and values
// that left the store (-) or entered it (+). So it gives the whole store after every entry.
func TestEntriesAndStoredBytesAreAsRecorded(t *testing.T) {
	var text strings.Builder
	var before []string
	r := newReplica(config.Default())
	for i, e := range slices.Concat(messageEntries(), consumerEntries(), bridgeAndUserEntries(), memberEntries(), sharingEntries(), leaseEntries(), sessionEntries(), queueEntries(), ackEntries()) {
		fmt.Fprintf(&text, "> %q\n", entry.Append(nil, e))
		r.follow(travel(t, e), entry.Place(fmt.Sprint(i)))
		fmt.Fprintf(&text, "= %s\n", r.outcomes[0])
		r.outcomes = nil

		after := r.finish()
		writeMissing(&text, "-", before, after)
		writeMissing(&text, "+", after, before)
		text.WriteString("\n")
		before = after
		r.open()
	}
	r.finish()
	golden.Check(t, "entries", text.String())
}

// writeMissing writes those lines that others lacks.
func writeMissing(text *strings.Builder, sign string, lines, others []string) {
	for _, line := range lines {
		if !slices.Contains(others, line) {
			fmt.Fprintln(text, sign, line)
		}
	}
}

func retainedItem(name subject.Subject, data string) entry.Item {
	return entry.Item{Message: message.Message{Subject: name, Data: []byte(data), Retained: true}, Guaranteed: true}
}

func publishAt(now int64, items ...entry.Item) entry.Publish {
	return entry.Publish{Time: now, Items: items, MaxKeys: 10}
}

// messageEntries end at seq 8.
func messageEntries() []entry.Entry {
	keyed, conflicting, counted := retainedItem("/keyed", "1"), retainedItem("/keyed", "2"), retainedItem("/counted", "3")
	keyed.Key = &entry.Key{ID: entry.Digest{1}, Content: entry.Digest{2}, TTL: 100}
	conflicting.Key = &entry.Key{ID: entry.Digest{1}, Content: entry.Digest{3}, TTL: 100}
	counted.MaxMessages = 1
	return []entry.Entry{
		entry.Barrier{},
		publishAt(1000, retainedItem("/a", `{"n":1}`), retainedItem("/b/é", `"two"`)),
		publishAt(1001,
			entry.Item{Message: message.Message{Subject: "/standard", Data: []byte("1"), Retained: true, ExpiresAt: 1500}},
			entry.Item{Message: message.Message{Subject: "/bytes", Data: []byte{0, 255}, Binary: true, ReplyTo: "/$inbox/u/1"}, Guaranteed: true}),
		publishAt(1002, keyed),
		publishAt(1003, keyed),
		publishAt(1004, conflicting),
		publishAt(1005, counted, counted),
		publishAt(1006, entry.Item{Message: message.Message{Subject: "/a", Retained: true, Deleted: true}, Guaranteed: true, IfSnapshotBefore: 1006}),
		publishAt(1007, retainedItem("/b/é", "null")),
		entry.TrimSubjects{Through: map[subject.Subject]uint64{"/b/é": 2, "/keyed": 4}},
		entry.Trim{Through: 3},
		entry.ForgetKeys{Time: 2000, Limit: 5},
		entry.ForgetSnapshots{Subjects: []subject.Subject{"/standard", "/keyed"}, ExpiredBy: 2000},
	}
}

// consumerEntries publish the seqs 9 to 13.
func consumerEntries() []entry.Entry {
	settings := consume.Settings{
		Name: "c", Subject: "/jobs/*", Start: "new", AckTimeoutMS: 100, MaxAttempts: 2,
		Backoff: consume.Backoff{InitialMS: 10, MaxMS: 20}, MaxInFlight: 10, MaxBytes: 1 << 20,
	}
	hook, bridged := settings, settings
	hook.Name, hook.Subject, hook.Start, hook.Ordered, hook.Priority = "hook", "/b/*", "oldest", true, message.High
	hook.Webhook = consume.Webhook{URL: "https://app.example/hook?a=1&b=2", Secret: "whsec_AAAA"}
	bridged.Name, bridged.Subject, bridged.Exclusive = "bridged", "/none", true
	bridged.Bridge = consume.Target{Name: "b", Topic: "t", Exchange: "x"}
	settle := func(now int64, verdict consume.Verdict, seq uint64) entry.Settle {
		receipt := consume.Receipt{Consumer: 1, Epoch: testEpoch, Seq: seq, Number: seq - 8}
		return entry.Settle{Time: now, Answer: consume.Answer{Verdict: verdict, Receipt: receipt, Error: "why"}}
	}
	ack := settle(3004, consume.Ack, 9)
	ack.Publish = publishAt(3004, retainedItem("/done", "1"))
	return []entry.Entry{
		entry.Define{Settings: settings},
		entry.Define{Settings: hook},
		entry.Define{Settings: bridged},
		publishAt(3000, retainedItem("/jobs/1", "1"), retainedItem("/jobs/2", "2"), retainedItem("/jobs/3", "3"), retainedItem("/jobs/4", "4")),
		entry.Join{Consumer: 3, Time: 3001, Worker: 6},
		entry.Claim{Consumer: 1, Time: 3002, Workers: []entry.Worker{{ID: 5, Limit: 4}}},
		entry.Claim{Consumer: 2, Time: 3003, Workers: []entry.Worker{{ID: 7, Limit: 1}}},
		ack,
		settle(3005, consume.Nack, 10),
		settle(3006, consume.Reject, 11),
		settle(3007, consume.Extend, 12),
		entry.Trim{Through: 12},
		entry.Leave{Consumer: 1, Time: 3008, Worker: 5},
		entry.Claim{Consumer: 1, Time: 3100, Workers: []entry.Worker{{ID: 8, Limit: 1}, {ID: 9, Limit: 1}}},
		entry.Claim{Consumer: 1, Time: 3300},
		entry.DeadLetterAction{Consumer: 1, Time: 3301, Redrive: true, Seqs: []uint64{10}},
		entry.DeadLetterAction{Consumer: 1, Time: 3302, Seqs: []uint64{11}},
		entry.Remove{Name: "hook"},
		entry.Remove{Name: "hook"},
	}
}

func bridgeAndUserEntries() []entry.Entry {
	item := retainedItem("/read", "1")
	item.Message.Origin = 77
	ingest := entry.Ingest{
		Bridge: "b", Holder: 1, Skipped: 1, To: map[string]entry.Mark{"t/0": {Stream: "s", Next: 5, Term: -1}}, Publish: publishAt(4001, item),
	}
	return []entry.Entry{
		entry.Lease{Bridge: "b", Holder: 1, Time: 4000, Until: 5000, Alone: true},
		ingest,
		ingest,
		entry.Revoke{User: "alice", Time: 4002, ExpiresAt: 4003},
		entry.Revoke{TokenID: "t1", Time: 4004, ExpiresAt: 9000},
		entry.Presence{Node: 1, First: true, Time: 4005, Until: 5000, Connections: map[string]int{"alice": 2, "bob": 1}},
		entry.Presence{Node: 1, Time: 4006, Until: 5001, Connections: map[string]int{"bob": 0}},
		entry.Presence{Node: 2, First: true, Alone: true, Time: 4007, Until: 5002},
	}
}

// memberEntries raise the level, after which the store has a digest, and go on with what needs that level.
func memberEntries() []entry.Entry {
	node := member.Member{Node: "n1", Address: "host:8080", Level: member.Shared, Time: 6000, Policy: "p"}
	request := retainedItem("/ask", "1")
	request.Message.ReplyTo = "/$inbox/u/2"
	return []entry.Entry{
		entry.Enrol{Records: []member.Member{node}},
		entry.Raise{Level: member.Shared, Table: member.Table{Records: []member.Member{node}, Agreed: "p"}},
		publishAt(6001, request, retainedItem("/jobs/5", "5")),
		entry.Claim{Consumer: 1, Time: 6002, Workers: []entry.Worker{{ID: 5, Limit: 4}}},
		entry.ForgetRequests{Requests: []entry.Request{{ReplyTo: "/$inbox/u/2", Subject: "/ask", Seq: 19, Time: 6001}}},
		entry.ResumeRetention{},
		entry.Enrol{Records: []member.Member{node.Removal(6003)}},
		entry.Remove{Name: "c"},
	}
}

// sharingEntries leave a hole in one subject, and fold the mark of another.
func sharingEntries() []entry.Entry {
	by := func(publisher uint64, name subject.Subject) entry.Item {
		return entry.Item{Message: message.Message{Subject: name, Publisher: publisher, Grant: subject.Pattern("/room/*").Shape()}, Guaranteed: true}
	}
	return []entry.Entry{
		publishAt(7000, by(1, "/room/1"), by(2, "/room/1"), by(2, "/room/2")),
		entry.TrimMessages{Seqs: []uint64{22, 23}, MaxBytes: 1},
		entry.FoldMarks{Folds: []entry.Fold{{Match: "/room/*", Except: subject.Set{"/room/3"}, Subjects: []subject.Subject{"/room/1", "/room/2"}}}},
	}
}

// leaseEntries end one connection, and then the lease with the other.
func leaseEntries() []entry.Entry {
	by := func(connection uint64, name subject.Subject) entry.Item {
		item := retainedItem(name, "1")
		item.Owner = &message.Owner{Node: 3, Connection: connection, Since: 19_000, MaxValues: 5}
		return item
	}
	keyed := by(1, "/member")
	keyed.Key = &entry.Key{ID: entry.Digest{7}, Content: entry.Digest{8}, TTL: 100}
	return []entry.Entry{
		entry.Presence{Node: 3, First: true, Time: 20_000, Until: 21_000, Watchers: map[subject.Subject]uint64{"/$watchers/a": 2}},
		publishAt(20_001, keyed),
		publishAt(20_002, by(2, "/cursor")),
		entry.Presence{Node: 3, Time: 20_003, Until: 21_003, Ended: []uint64{1}},
		entry.Presence{Node: 3, Time: 20_004, Until: 21_004, Last: true},
		publishAt(20_005, by(2, "/cursor")),
	}
}

// ackEntries have three messages in one run and two in one bundle. One ack counts, one repeats it, and one is a stranger's.
func ackEntries() []entry.Entry {
	const id, seq = 6, 33
	settings := consume.Settings{Name: "busy", Subject: "/busy", Start: "new", AckTimeoutMS: 100, MaxAttempts: 2, MaxInFlight: 10, MaxBytes: 1 << 20}
	receipt := consume.Receipt{Consumer: id, Epoch: testEpoch, Seq: seq, Number: 1}
	return []entry.Entry{
		entry.Define{Settings: settings},
		publishAt(40_000, retainedItem("/busy", "1"), retainedItem("/busy", "2"), retainedItem("/busy", "3")),
		entry.Claim{Consumer: id, Time: 40_001, Workers: []entry.Worker{{ID: 5, Limit: 2}}},
		entry.Acks{Time: 40_002, Receipts: []consume.Receipt{receipt, receipt, {Consumer: id, Epoch: testEpoch + 1, Seq: seq + 1, Number: 2}}},
	}
}
