//go:build unix

package processtest

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidegate/tidegate/internal/testkit"
)

// wantBacklogKept publishes under a prefix while the broker refuses the consumer out, and wants all delivered after relent.
func (n *node) wantBacklogKept(prefix string, target obj, cause string, relent func()) {
	n.t.Helper()
	const total = 200
	n.Define("out", prefix+"/*", obj{"bridge": target, "max_attempts": 1, "backoff": obj{"initial_ms": 10, "max_ms": 50}})
	batch := make([]obj, total)
	for i := range batch {
		batch[i] = obj{"subject": fmt.Sprint(prefix, "/", i%50), "data": i}
	}
	n.Batch(batch...)
	eventually(n.t, "probes have been refused", func() bool {
		if dead := n.DeadLetters("out"); len(dead) > 0 {
			n.t.Fatalf("%d are dead, the first of %q", len(dead), dead[0].Error)
		}
		return n.logged("(?s)(sink is failing[^\n]*" + cause + ".*){3}")
	})
	relent()
	n.awaitOut(testkit.Counts{Acked: total})
}

func TestMQTTSinkThatIsNotAuthorizedKeepsItsBacklog(t *testing.T) {
	c := newRig(t, nil)
	acl := writeFile(t, []byte("topic read #\n"))
	m := newMosquitto(c, "acl_file "+acl).start()
	n := c.alone(plant(m.Addr))
	start(n)
	n.wantBacklogKept("/plant", obj{"name": "plant"}, "not authorized", func() {
		must(t, os.WriteFile(acl, []byte("topic readwrite #\n"), 0o600))
		m.save()
	})
}

func (r *rabbit) refusedSinkKeepsItsBacklog(t *testing.T) {
	c, app := newRig(t, nil), r.client(t)
	app.declare("guarded")
	allowWrites := func(pattern string) {
		erl := exec.CommandContext(patiently(t), "erl_call", "-address", r.erlangAddr, "-c", rabbitCookie, "-e") // -a takes no binaries
		erl.Stdin = strings.NewReader(fmt.Sprintf(`rabbit_auth_backend_internal:set_permissions(<<%q>>, <<%q>>, <<".*">>, <<%q>>, <<".*">>, <<"test">>).`+"\n",
			rabbitUser, rabbitVHost, pattern))
		if out, err := erl.CombinedOutput(); err != nil || !strings.Contains(string(out), "{ok, ok}") {
			t.Fatalf("set the permissions: %v\n%s", err, out)
		}
	}
	allowWrites("^$")
	defer allowWrites(".*")
	r.node(c).wantBacklogKept("/out", obj{"name": "rabbit", "exchange": "guarded"}, "ACCESS_REFUSED", func() { allowWrites(".*") })

	r.node(c).wantBacklogKept("/out", obj{"name": "rabbit", "topic": "late"}, "NO_ROUTE", func() { app.declare("late") })
}

func kafkaRefusalKeepsTheBacklog(t *testing.T, k *kafkaServer) {
	c := newRig(t, nil)
	_ = k.Stop(patiently(t)) // Java reports the signal as its exit code
	k.Command = append(k.Command, "--override", "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"--override", "allow.everyone.if.no.acl.found=true")
	boot(t, k.Broker)

	u := k.user(t)
	u.create("guarded", 1)
	allow := func(operation kmsg.ACLOperation) {
		request := kmsg.NewPtrCreateACLsRequest()
		request.Creations = []kmsg.CreateACLsRequestCreation{{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: "guarded", ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:*", Host: "*", Operation: operation, PermissionType: kmsg.ACLPermissionTypeAllow,
		}}
		response, err := request.RequestWith(patiently(t), u)
		must(t, err)
		must(t, kerr.ErrorForCode(response.Results[0].ErrorCode))
	}
	allow(kmsg.ACLOperationRead) // and so nothing else
	eventually(t, "writes are refused", func() bool { return u.ProduceSync(patiently(t), &kgo.Record{Topic: "guarded"}).FirstErr() != nil })
	n := c.alone(k.bridge(nil))
	start(n)
	n.wantBacklogKept("/guarded", obj{"name": "k"}, "TOPIC_AUTHORIZATION_FAILED", func() { allow(kmsg.ACLOperationWrite) })
}

func kafkaSinkCompressesAsTold(t *testing.T, k *kafkaServer) {
	c, u := newRig(t, nil), k.user(t)
	codecs := []string{"none", "gzip", "snappy", "lz4", "zstd"} // by Kafka's numbers
	var bridges []obj
	for _, codec := range codecs {
		u.create("as-"+codec, 1)
		bridges = append(bridges, k.bridge(obj{"name": codec, "compression": codec}))
	}
	n := c.alone(bridges...)
	start(n)
	for _, codec := range codecs {
		n.Define(codec, "/a", obj{"bridge": obj{"name": codec, "topic": "as-" + codec}})
	}
	n.Publish("/a", strings.Repeat("x", 10_000))
	for number, codec := range codecs {
		r := k.records(t, "as-"+codec, func(records []*kgo.Record) bool { return len(records) > 0 })[0]
		if got := r.Attrs.CompressionType(); int(got) != number {
			t.Errorf("%s gave the compression %d", codec, got)
		}
	}
}

func kafkaSinkKeepsToAQuota(t *testing.T, k *kafkaServer) {
	c, u := newRig(t, nil), k.user(t)
	u.create("rationed", 1)
	request := kmsg.NewPtrAlterClientQuotasRequest()
	request.Entries = []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "client-id", Name: new("tidegate-rationed")}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: 2000}},
	}}
	response, err := request.RequestWith(patiently(t), u)
	must(t, err)
	must(t, kerr.ErrorForCode(response.Entries[0].ErrorCode))

	n := c.alone(k.bridge(obj{"name": "rationed", "compression": "none"}))
	start(n)
	n.Define("out", "/rationed", obj{"bridge": obj{"name": "rationed"}})
	n.Publish("/rationed", strings.Repeat("x", 400_000)) // costs a wait of three minutes
	n.awaitOut(testkit.Counts{Acked: 1})

	// The expiry shows that a send has run out of time, which leaves no other trace.
	n.Define("out", "/rationed", obj{"bridge": obj{"name": "rationed"}, "ack_timeout_ms": 1000})
	n.Batch(obj{"subject": "/rationed", "data": 1, "expires_at": time.Now().Add(3 * time.Second).UnixMilli()})
	n.awaitOut(testkit.Counts{Acked: 1, DeadLetters: 1})
	if shown := n.Get(testkit.ConsumerPath("out")).Raw; strings.Contains(shown, "last_error") || n.logged("sink is failing") {
		t.Errorf("the throttling shows as a failure: %s", shown)
	}
}
