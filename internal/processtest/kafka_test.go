//go:build unix

package processtest

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidegate/tidegate/internal/testkit"
)

// TestKafka shares one broker, which is slow to start. The cases that harm it come last.
func TestKafka(t *testing.T) {
	k := startKafka(newRig(t, nil))
	together := func(name string, cases map[string]func(*testing.T, *kafkaServer)) {
		t.Run(name, func(t *testing.T) {
			for name, run := range cases {
				t.Run(name, func(t *testing.T) { run(t, k) })
			}
		})
	}
	together("up", map[string]func(*testing.T, *kafkaServer){
		"records become messages":          kafkaRecordsBecomeMessages,
		"only committed records arrive":    kafkaOnlyCommittedRecordsArrive,
		"start new and later partitions":   kafkaStartsAtNewAndFindsPartitions,
		"a full store loses no record":     kafkaFullStoreLosesNoRecord,
		"gaps are noted":                   kafkaGapsAreNoted,
		"a bad topic holds up no other":    kafkaBadTopicHoldsUpNoOther,
		"topic ids come and go":            kafkaTopicIDsRepublishNothing,
		"a quota is no failure":            kafkaQuotaIsNoFailure,
		"SASL over TLS":                    kafkaSASLOverTLS,
		"messages become records":          kafkaMessagesBecomeRecords,
		"a sink refuses only bad records":  kafkaSinkRefusesOnlyBadRecords,
		"a sink compresses as told":        kafkaSinkCompressesAsTold,
		"a sink keeps to a quota":          kafkaSinkKeepsToAQuota,
		"a source and a sink do not loop":  kafkaDoesNotLoop,
		"headers cross both ways":          kafkaHeadersCrossBothWays,
		"silent broker":                    kafkaSilenceIsAFailure,
		"killed node":                      kafkaSurvivesKilledNode,
		"another node takes a source over": kafkaSourceIsTakenOver,
	})
	together("down", map[string]func(*testing.T, *kafkaServer){"killed broker": kafkaSurvivesKilledBroker})
	together("guarded", map[string]func(*testing.T, *kafkaServer){"a sink that is refused keeps its backlog": kafkaRefusalKeepsTheBacklog})
}

// caughtUp waits until the bridge k has read everything, and checks its totals.
func (n *node) caughtUp(published, skipped int) {
	n.t.Helper()
	s := n.awaitBridge("k", fmt.Sprintf("has published %d and skipped %d", published, skipped), func(s bridgeState) bool {
		return connected(s) && s.Lag == 0 && s.Published >= published && s.Skipped >= skipped
	})
	if s.Published != published || s.Skipped != skipped {
		n.t.Fatalf("the bridge has %+v, want %d published and %d skipped", s, published, skipped)
	}
}

// wantFromKafka fails the test unless the pattern's history has just this data.
func (n *node) wantFromKafka(pattern string, want ...string) {
	n.t.Helper()
	var got []string
	for _, f := range n.History(pattern) {
		got = append(got, string(f.Data))
	}
	if !slices.Equal(got, want) {
		n.t.Fatalf("%s has %.100q, want %q", pattern, got, want)
	}
}

// wantKafkaNotes fails the test unless the notes of the bridge k, as "partition: reason", match the patterns.
func (n *node) wantKafkaNotes(patterns ...string) {
	n.t.Helper()
	var got []string
	for _, f := range n.History("/$bridges/k/skipped") {
		var note struct{ Partition, Reason string }
		must(n.t, json.Unmarshal(f.Data, &note))
		got = append(got, note.Partition+": "+note.Reason)
	}
	if !slices.EqualFunc(got, patterns, func(note, pattern string) bool { return regexp.MustCompile(pattern).MatchString(note) }) {
		n.t.Fatalf("the notes are %q, want %q", got, patterns)
	}
}

func kafkaRecordsBecomeMessages(t *testing.T, k *kafkaServer) {
	n, u := newRig(t, nil).alone(k.bridge(obj{"prefix": "/in"}, "stocks")), k.user(t)
	u.create("stocks", 1)
	record := func(key, value []byte) *kgo.Record { return &kgo.Record{Topic: "stocks", Key: key, Value: value} }
	u.sendRecords(
		record([]byte("NYSE/IBM"), []byte(`{"price": 1}`)),
		record(nil, []byte("text")),
		record([]byte{}, []byte{}),
		record([]byte("large"), []byte(strings.Repeat("x", 600<<10))),
		record([]byte("*//\xff"), []byte{0, 1}),
		record([]byte("gone"), []byte("1")),
		record([]byte("gone"), nil),
	)
	start(n)
	n.caughtUp(6, 1)

	var got []string
	for _, f := range n.History("/in/**") {
		got = append(got, fmt.Sprintf("%s %s%x %t", f.Subject, f.Data, f.DataBase64, f.Deleted))
	}
	want := []string{`/in/stocks/NYSE/IBM {"price":1} false`, `/in/stocks "text" false`, `/in/stocks/% "" false`,
		`/in/stocks/%2A/%/%FF 0001 false`, `/in/stocks/gone 1 false`, `/in/stocks/gone  true`}
	if !slices.Equal(got, want) {
		t.Errorf("history is %q, want %q", got, want)
	}
	if left := n.Snapshots("/in/stocks/gone"); len(left) > 0 {
		t.Errorf("a null value left %v", left)
	}
	n.wantKafkaNotes("^stocks/0: .*message_bytes")

	// These compress so well that one fetch holds more than is unpacked at once.
	big := fmt.Sprintf("%q", strings.Repeat("x", 400<<10))
	n.stop()
	k.user(t, kgo.ProducerBatchCompression(kgo.ZstdCompression())).send("stocks", 0, slices.Repeat([]string{big}, 25)...)
	start(n)
	n.caughtUp(31, 1)
}

func kafkaOnlyCommittedRecordsArrive(t *testing.T, k *kafkaServer) {
	n, u := newRig(t, nil).alone(k.bridge(nil, "orders")), k.user(t, kgo.TransactionalID("orders"), kgo.TransactionTimeout(patience))
	u.create("orders", 1)
	start(n)
	transact := func(end kgo.TransactionEndTry, values ...string) {
		must(t, u.BeginTransaction())
		u.send("orders", 0, values...)
		n.awaitBridge("k", "waits for the transaction", func(s bridgeState) bool { return s.Lag == len(values) })
		must(t, u.EndTransaction(patiently(t), end))
	}
	transact(kgo.TryAbort, "1", "2", "3")
	n.caughtUp(0, 0)
	transact(kgo.TryCommit, "4", "5")
	n.caughtUp(2, 0)
	transact(kgo.TryAbort, "6")
	n.caughtUp(2, 0)

	// The stored mark is past the last marker, or this would be a gap.
	n.Kill()
	u.expire("orders", -1)
	k.user(t).send("orders", 0, "7")
	start(n)
	n.caughtUp(3, 0)
	n.wantFromKafka("/orders", "4", "5", "7")
}

func kafkaStartsAtNewAndFindsPartitions(t *testing.T, k *kafkaServer) {
	n, u := newRig(t, nil).alone(k.bridge(obj{"start": "new"}, "early", "late")), k.user(t)
	u.create("early", 1)
	u.send("early", 0, "0")
	start(n)
	n.awaitBridge("k", "misses a topic", func(s bridgeState) bool { return connected(s) && s.Error == "the topic late does not exist" })

	n.Kill()
	u.grow("early", 2)
	u.create("late", 1)
	u.send("early", 0, "1")
	k.user(t).send("early", 1, "1") // u knows only the old partitions
	u.send("late", 0, "1")
	start(n)
	n.caughtUp(3, 0)

	u.grow("early", 3)
	k.user(t).send("early", 2, "2")
	n.caughtUp(4, 0)
	n.wantFromKafka("/early", "1", "1", "2")
	n.wantFromKafka("/late", "1")
}

func kafkaFullStoreLosesNoRecord(t *testing.T, k *kafkaServer) {
	n, u := newRig(t, nil).alone(k.bridge(nil, "crowded")), k.user(t)
	u.create("crowded", 1)
	n.Settings["limits.snapshot_bytes"] = "1KiB"
	start(n)
	n.awaitBridge("k", "is connected", connected)
	n.useUpSnapshots()
	u.send("crowded", 0, "1", "2")
	n.awaitLog("cannot read its source.*snapshot_bytes")
	n.stop()

	n.Settings["limits.snapshot_bytes"] = "64MiB"
	start(n)
	n.caughtUp(2, 0)
	n.wantFromKafka("/crowded", "1", "2")
}

func kafkaGapsAreNoted(t *testing.T, k *kafkaServer) {
	n, u := newRig(t, nil).alone(k.bridge(nil, "gaps")), k.user(t)
	u.create("gaps", 1)
	u.send("gaps", 0, "0", "1")
	u.expire("gaps", 1) // before the bridge began, so it is no gap
	start(n)
	n.caughtUp(1, 0)

	n.stop()
	u.send("gaps", 0, "2", "3", "4")
	u.expire("gaps", 4)
	start(n)
	n.caughtUp(2, 1)

	// The old mark is valid in the new topic, so only the topic's id can tell.
	n.stop()
	u.remove("gaps")
	u.create("gaps", 2)
	k.user(t).send("gaps", 0, "10", "11", "12", "13", "14", "15")
	start(n)
	n.caughtUp(8, 2)

	u.remove("gaps")
	u.create("gaps", 1)
	k.user(t).send("gaps", 0, "20")
	n.caughtUp(9, 3)
	n.wantFromKafka("/gaps", "1", "4", "10", "11", "12", "13", "14", "15", "20")
	n.wantKafkaNotes("^gaps/0: offsets 2 to 3 expired", "^gaps: .*created again", "^gaps: .*created again")
}

func kafkaBadTopicHoldsUpNoOther(t *testing.T, k *kafkaServer) {
	n, u := newRig(t, nil).alone(k.bridge(nil, "no good", "good")), k.user(t)
	u.create("good", 1)
	start(n)
	n.awaitBridge("k", "fails", func(s bridgeState) bool {
		return s.State == "failing" && strings.Contains(s.Error, "no good: INVALID_TOPIC")
	})
	u.send("good", 0, "1")
	n.awaitBridge("k", "reads on", func(s bridgeState) bool { return s.State == "failing" && s.Published == 1 })
}

func kafkaSASLOverTLS(t *testing.T, k *kafkaServer) {
	c, u := newRig(t, nil), k.user(t)
	u.create("locked", 1)
	u.create("locked-out", 1)
	u.send("locked", 0, "1")
	right, wrong := writeFile(t, []byte(kafkaPassword+"\n")), writeFile(t, []byte(kafkaPassword+"2"))
	otherCA, _ := selfSigned(t)
	locked := func(name, sasl, passwordFile, caFile string) obj {
		return k.bridge(obj{"name": name, "prefix": "/" + name, "servers": []string{k.locked},
			"sasl": sasl, "user": "tidegate", "password_file": passwordFile, "ca_file": caFile}, "locked")
	}
	n := c.alone(
		locked("plain", "", right, k.caFile), locked("sha256", "scram-sha-256", right, k.caFile), locked("sha512", "scram-sha-512", right, k.caFile),
		locked("wrong-plain", "plain", wrong, k.caFile), locked("wrong-scram", "scram-sha-512", wrong, k.caFile), locked("stranger", "plain", right, otherCA),
	)
	start(n)
	for _, name := range []string{"plain", "sha256", "sha512"} {
		n.awaitBridge(name, "has read", func(s bridgeState) bool { return s.Published == 1 })
	}
	shown := []string{n.command("config", "check")}
	for name, complaint := range map[string]string{"wrong-plain": "SASL_AUTHENTICATION_FAILED", "wrong-scram": "SASL_AUTHENTICATION_FAILED", "stranger": "certificate"} {
		shown = append(shown, n.awaitBridge(name, "fails", func(s bridgeState) bool { return s.State == "failing" && strings.Contains(s.Error, complaint) }).Error)
	}

	for _, name := range []string{"sha512", "wrong-scram"} {
		n.Define(name, "/out", obj{"max_attempts": 1, "bridge": obj{"name": name, "topic": "locked-out"}})
	}
	n.Publish("/out", 1)
	n.AwaitCounts("sha512", testkit.Counts{Acked: 1})
	n.awaitLog("sink is failing.*SASL_AUTHENTICATION_FAILED")
	if all := fmt.Sprint(shown, n.Log()); strings.Contains(all, kafkaPassword) {
		t.Errorf("the password was shown:\n%s", all)
	}
}
