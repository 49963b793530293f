package embedded

import (
	"bufio"
	"crypto/tls"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

// natsTimes are as NATS left them, before any test.
var natsTimes = [5]time.Duration{minElectionTimeout, maxElectionTimeout, heartbeatInterval, lostQuorumInterval, lostQuorumCheck}

func TestElectionTimesAreTheVariablesOfNATS(t *testing.T) {
	if natsTimes != [5]time.Duration{4 * time.Second, 9 * time.Second, time.Second, 10 * time.Second, 10 * time.Second} {
		t.Errorf("they are %v; see how this version of NATS times its elections", natsTimes)
	}
}

// startVoter starts a server whose peers never come.
func startVoter(dir string) (*Server, error) {
	c := config.Default().Cluster
	c.Secret = strings.Repeat("s", 32)
	for range 3 {
		l := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
		c.Peers = append(c.Peers, l.Addr().String())
		_ = l.Close()
	}
	c.Listen = c.Peers[0]
	return Start(c, dir, slog.New(slog.DiscardHandler))
}

func TestOnlyThoseWithTheSecretHearAWord(t *testing.T) {
	s := testkit.Must(startVoter(t.TempDir()))
	defer s.Close()
	if s.nats.Addr() != nil || s.nats.MonitorAddr() != nil || !s.nats.JetStreamConfig().SyncAlways {
		t.Errorf("it listens on %v and %v, and has %+v", s.nats.Addr(), s.nats.MonitorAddr(), s.nats.JetStreamConfig())
	}

	gullible := func(secret, name string) *tls.Config {
		secure := testkit.Must(peerTLS(secret, name))
		secure.InsecureSkipVerify = true //nolint:gosec // a stranger need not check whom it calls
		return secure
	}
	anonymous := gullible(s.config.Secret, s.config.Name)
	anonymous.Certificates = nil
	for caller, secure := range map[string]*tls.Config{
		"a peer":          testkit.Must(peerTLS(s.config.Secret, s.config.Name)),
		"another secret":  gullible(strings.Repeat("x", 32), s.config.Name),
		"another cluster": gullible(s.config.Secret, "other"),
		"no certificate":  anonymous,
		"no TLS":          nil,
	} {
		conn := testkit.Must(net.Dial("tcp", s.config.Listen))
		_ = conn.SetDeadline(time.Now().Add(testkit.Patience))
		if secure != nil {
			conn = tls.Client(conn, secure)
		}
		_, _ = conn.Write([]byte("PING\r\n"))
		line, _ := bufio.NewReader(conn).ReadString('\n')
		_ = conn.Close()
		if heard := strings.HasPrefix(line, "INFO") || strings.HasPrefix(line, "PONG"); heard != (caller == "a peer") {
			t.Errorf("%s hears %q", caller, line)
		}
	}
}

func TestReplicaServesOneProcessAndOneAddress(t *testing.T) {
	dir := t.TempDir()
	first := testkit.Must(startVoter(dir))
	if _, err := Start(first.config, dir, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "another process has it") {
		t.Errorf("a second server on the directory: %v", err)
	}
	first.Close()

	if _, err := startVoter(dir); err == nil || !strings.Contains(err.Error(), "belongs to the voter at "+first.config.Listen) {
		t.Errorf("a server at another address: %v", err)
	}
	testkit.Must(Start(first.config, dir, slog.New(slog.DiscardHandler))).Close()
}

func TestVoterIsDroppedOnlyForOneThatHasTakenItsPlace(t *testing.T) {
	present := &server.PeerInfo{Current: true, Active: time.Millisecond}
	lagging := &server.PeerInfo{Active: time.Millisecond}
	silent, unheard := &server.PeerInfo{Active: time.Minute}, &server.PeerInfo{Offline: true}
	for i, c := range []struct {
		followers []*server.PeerInfo
		want      *server.PeerInfo
	}{
		{[]*server.PeerInfo{present, silent}, nil},
		{[]*server.PeerInfo{present, lagging, silent}, nil},
		{[]*server.PeerInfo{present, present, lagging}, nil},
		{[]*server.PeerInfo{present, present, silent}, silent},
		{[]*server.PeerInfo{unheard, present, present}, unheard},
	} {
		if got := replaced(c.followers, 3); got != c.want {
			t.Errorf("case %d: got %+v", i, got)
		}
	}
}
