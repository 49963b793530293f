package entry

import (
	"bytes"
	"testing"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/topic"
)

// Entries are made of the records that the store holds too: messages, settings, marks and revocations.
func FuzzRecords(f *testing.F) {
	m := message.Message{Subject: "/a", Data: []byte("1"), ReplyTo: "/b", ExpiresAt: 5, Origin: 6, Retained: true}
	publish := Publish{Time: 1, Items: []Item{{Message: m, Guaranteed: true, Key: &Key{TTL: 1}}}}
	table := member.Table{Agreed: "p", Records: []member.Member{{Node: "a", Address: "h:1", Level: 2, Time: 3, Policy: "q"}, {Node: "b", Removed: true}}}
	for _, e := range []Entry{
		Barrier{}, publish, Trim{1}, TrimSubjects{map[subject.Subject]uint64{"/a": 1}}, ForgetKeys{1, 2}, ForgetSnapshots{[]subject.Subject{"/a"}, 1},
		Define{Settings: consume.Settings{Name: "c", Subject: "/a"}}, Remove{"c"}, Hold{1, "u", consume.Hold{Until: 2, Cause: "c"}}, Join{1, 2, 3}, Leave{1, 2, 3}, Claim{1, 2, []Worker{{3, 4}}},
		Settle{Answer: consume.Answer{Verdict: consume.Ack, Error: "e"}, Publish: publish}, DeadLetterAction{1, 2, true, []uint64{3}, 0}, DeadLetterAction{1, 2, false, []uint64{3}, 4},
		Lease{Bridge: "b"}, Ingest{Bridge: "b", To: map[string]Mark{"p": {"s", 1, -1}}, Publish: publish},
		Revoke{User: "u"}, Recheck{User: "u", Patterns: subject.Set{"/a/*"}}, Presence{Connections: map[string]int{"u": 1}},
		Enrol{table.Records}, Raise{member.Shared, table}, ResumeRetention{}, ForgetRequests{[]Request{{"/a", "/b", 1, 2}}},
		MQTTConnect{ClientID: "c", TokenID: "t", Will: publish}, MQTTDisconnect{1, []MQTTEnd{{MQTTOwner{2, 3}, true, SameExpiry}}}, MQTTSweep{1},
		MQTTChange{Remove: []string{"a"}, Add: []topic.Subscription{{Filter: topic.Filter{Text: "b", Patterns: subject.Set{"/b"}}, QoS: 2}}},
		MQTTPublish{ID: 1, Publish: publish}, MQTTRelease{ID: 1},
		MQTTExchange{Answers: []MQTTAnswer{{1, MQTTReceived}}}, MQTTShare{1, 2}, MQTTOverflow{1, []uint64{2}, true},
	} {
		f.Add(Append(nil, e))
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		e, err := Read(&record.Reader{Rest: stored})
		if err != nil {
			return
		}
		written := Append(nil, e)
		again, err := Read(&record.Reader{Rest: written})
		if err != nil || !bytes.Equal(Append(nil, again), written) {
			t.Fatalf("%+v came back as %+v: %v", e, again, err)
		}
		if _, err := Read(&record.Reader{Rest: written[:len(written)-1]}); err == nil {
			t.Fatalf("%+v was read without its last byte", e)
		}
	})
}
