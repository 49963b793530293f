//go:build unix

package processtest

import (
	"bufio"
	"fmt"
	"maps"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// wantRefusal starts the node, and fails the test unless it exits with an error whose last words match.
func (n *node) wantRefusal(pattern string) {
	n.t.Helper()
	must(n.t, n.Start())
	code, err := n.Wait(patiently(n.t))
	must(n.t, err)
	if code <= 0 || !n.logged(`(?m)^tidegate: (?s:.*)`+pattern) {
		n.t.Fatalf("%s exited with %d, want an error that matches %s", n.Name, code, pattern)
	}
}

// leave makes the node a single one from its next start, and returns the settings that it had.
func (n *node) leave() rig.Settings {
	had := maps.Clone(n.Settings)
	maps.DeleteFunc(n.Settings, func(key string, _ any) bool { return strings.HasPrefix(key, "cluster.") })
	return had
}

func TestUnsafeStreamSettingsAreRefusedByName(t *testing.T) {
	c := newCluster(t)
	n := c.join()
	n.Publish("/a", 1)
	n.stop()

	js, safe := c.jetStream(), c.stream().CachedInfo().Config
	if safe.Replicas != 3 || safe.Storage != jetstream.FileStorage || safe.MaxBytes != 128<<20 || safe.MaxAge != 72*time.Hour {
		t.Errorf("the stream was created as %+v", safe)
	}
	for name, spoil := range map[string]func(*jetstream.StreamConfig){
		"max_msgs_per_subject": func(s *jetstream.StreamConfig) { s.MaxMsgsPerSubject = 1000 },
		"max_msg_size":         func(s *jetstream.StreamConfig) { s.MaxMsgSize = 1000 },
		"discard":              func(s *jetstream.StreamConfig) { s.Discard = jetstream.DiscardNew },
		"no_ack":               func(s *jetstream.StreamConfig) { s.NoAck = true },
	} {
		unsafe := safe
		spoil(&unsafe)
		_, err := js.UpdateStream(patiently(t), unsafe)
		must(t, err)
		n.wantRefusal(name)
	}
	_, err := js.UpdateStream(patiently(t), safe)
	must(t, err)
	start(n)
	wantHistory([]string{"1"}, n)
}

func TestStreamWithTooFewReplicasIsRefused(t *testing.T) {
	c := newCluster(t)
	c.join(rig.Settings{"cluster.replicas": 1})
	c.add().wantRefusal("replicas")
}

func TestUnsafeNATSServerIsRefusedByName(t *testing.T) {
	t.Parallel()
	t.Run("max_payload", func(t *testing.T) {
		c := newClusterOn(t, rig.NATSOptions{Alone: true, Settings: obj{"max_payload": 1 << 20}})
		c.add().wantRefusal("max_payload")
	})
	t.Run("version", func(t *testing.T) {
		c := newRig(t, nil)
		c.add(rig.Settings{"cluster.nats_urls": []string{oldNATS(t)}}).wantRefusal(regexp.QuoteMeta("version 2.14.9"))
	})
	t.Run("sync_interval", func(t *testing.T) {
		c := newClusterOn(t, rig.NATSOptions{Alone: true, Settings: obj{"jetstream": obj{"store_dir": "data"}}})
		c.add().wantRefusal("sync_interval")
		c.add(stated).wantRefusal("sync_interval")
		c.add(unmonitored).wantUnverified()
		c.add(stated).wantRefusal("sync_interval") // now that there is a stream
	})
	t.Run("neither", func(t *testing.T) {
		c := newCluster(t)
		if n := c.join(); n.logged("sync_interval") {
			t.Error("the node warned of a setting that it could check")
		}
	})
}

// oldNATS returns the address of a server that greets one client as NATS 2.14 does, and answers only its pings.
func oldNATS(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, `INFO {"version":"2.14.9","headers":true,"proto":1,"max_payload":8388608}`, "\r\n")
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			if lines.Text() == "PING" {
				fmt.Fprint(conn, "PONG\r\n")
			}
		}
	}()
	return listener.Addr().String()
}

func TestNodeThatDisagreesWithTheClusterIsRefused(t *testing.T) {
	c := newCluster(t)
	x, y := c.join(), c.join()
	x.Publish("/a", 1)
	y.stop()
	agreed := y.Settings
	for pattern, change := range map[string]rig.Settings{
		"delivery": {"delivery": "standard"},
		"auth":     {"auth.secret": "another secret, also 32 bytes or more"},
	} {
		c.add(change).wantRefusal(pattern)
		y.Settings = merged(agreed, []rig.Settings{change})
		y.wantRefusal(pattern)
	}
	c.add(rig.Settings{"auth.secret": ""}).wantRefusal(regexp.QuoteMeta("auth.secret"))

	y.Settings = agreed
	start(y)
	wantHistory([]string{"1"}, x, y)
}

func TestStoreOfAnotherLineageIsRefusedUntouched(t *testing.T) {
	c := newCluster(t)
	member, stranger := c.join(), c.add()
	member.Publish("/a", 1)
	clustered := stranger.leave()
	start(stranger)
	cursor := stranger.cursor()
	stranger.Publish("/mine", 2)
	stranger.stop()

	stranger.Settings = clustered
	stranger.wantRefusal("lineage")

	stranger.leave()
	start(stranger)
	stranger.wantResume(cursor, "recovered /mine 2")
	wantHistory([]string{"1"}, member)
}

func TestStoreAheadOfTheStreamsStartIsRefusedUntouched(t *testing.T) {
	c := newCluster(t)
	original, stale := c.add(), c.add()
	clustered := original.leave()
	start(original)
	cursor := original.cursor()
	original.Publish("/a", 1)
	original.Pause() // a restart would begin another epoch, and so another lineage
	stale.restoreData(original.copyData())
	original.Resume()
	original.Publish("/a", 2)
	original.stop()

	start(stale)
	original.Settings = clustered
	original.wantRefusal("ahead")

	original.leave()
	start(original)
	original.wantResume(cursor, "recovered /a 1", "recovered /a 2")
}
