package socket

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/auth"
	"github.com/tidegate/tidegate/server/netio"
	"github.com/tidegate/tidegate/server/recent"
	"github.com/tidegate/tidegate/server/session"
	"github.com/tidegate/tidegate/server/wsframe"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

// A site is the listener behind an HTTP server, open to callers without a token.
type site struct {
	host  *session.Host
	group *netio.Group
	offer string // the header lines that dial adds
	beats time.Duration
	t     *testing.T
	web   *httptest.Server
}

func startSite(t *testing.T, secure bool, tweaks ...func(*config.Config)) *site {
	return startSiteOn(t, gateway.OpenAlone, secure, tweaks...)
}

func startSiteOn(t *testing.T, open func(*config.Live, *history.Store, *slog.Logger) (*gateway.Gateway, error), secure bool, tweaks ...func(*config.Config)) *site {
	cfg, log := config.Default(), slog.New(slog.DiscardHandler)
	cfg.Auth.Secret = "a secret for tests, 32 bytes or more"
	cfg.Auth.Anonymous = config.Anonymous{Subscribe: []subject.Pattern{"/**"}, Publish: []subject.Pattern{"/**"}}
	for _, tweak := range tweaks {
		tweak(&cfg)
	}
	verifier := testkit.Must(auth.New(cfg.Auth, ""))
	store := testkit.Must(history.Open(vfs.Default, t.TempDir(), log))
	settings := config.NewLive(cfg)
	gw := testkit.Must(open(settings, store, log))
	host := &session.Host{Node: "node", Config: settings, Gateway: gw, Limits: admit.NewLimits(settings, gw.Users(), &gw.Usage.Meter), Verifier: verifier, Events: new(recent.Log), Log: log}
	s := &site{host: host, group: testkit.Must(netio.NewGroup(gw.Counters, &host.Limits.Outbound)), t: t}

	s.web = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := Accept(host, s.group, w, r, testkit.Must(verifier.Verify("")), netip.Addr{}); err != nil {
			t.Errorf("accept: %v", err)
		}
	}))
	if secure {
		s.web.Listener = netio.BeneathTLS(s.web.Listener)
		s.web.StartTLS()
	} else {
		s.web.Start()
	}
	ctx, stop := context.WithCancel(context.Background())
	ran := make(chan error, 1)
	go func() { ran <- gw.Run(ctx) }()
	t.Cleanup(func() {
		s.web.Close()
		host.Drain(session.Ending{Status: 1012, Cause: context.Canceled})
		s.group.Shutdown(ctx)
		stop()
		if runErr, closeErr := <-ran, store.Close(); runErr != nil || closeErr != nil {
			t.Errorf("stop: %v, %v", runErr, closeErr)
		}
	})
	return s
}

// onBothPaths runs a test on a plain socket, and under TLS.
func onBothPaths(t *testing.T, test func(*testing.T, *site), tweaks ...func(*config.Config)) {
	t.Run("plain", func(t *testing.T) { test(t, startSite(t, false, tweaks...)) })
	t.Run("tls", func(t *testing.T) { test(t, startSite(t, true, tweaks...)) })
}

func (s *site) all() (conns []*conn) {
	for _, c := range s.group.Conns() {
		conns = append(conns, c.Owner().(*conn))
	}
	return conns
}

func (s *site) awaitConns(count int) {
	s.t.Helper()
	testkit.Eventually(s.t, "the connections that have ended are gone", func() bool { return len(s.all()) == count })
}

// A peer is a client that decides every byte it sends, and answers nothing by itself.
type peer struct {
	net.Conn
	t  *testing.T
	in *bufio.Reader

	extensions string // that the server has agreed to
}

// dial opens a WebSocket, sending early in the same write as the handshake.
func (s *site) dial(early ...byte) *peer {
	s.t.Helper()
	return s.dialWith(s.offer, early...)
}

// dialWith is dial with more lines for the header of the request.
func (s *site) dialWith(header string, early ...byte) *peer {
	s.t.Helper()
	raw := testkit.Must(net.Dial("tcp", s.web.Listener.Addr().String()))
	if s.web.TLS != nil {
		trust := s.web.Client().Transport.(*http.Transport).TLSClientConfig
		raw = tls.Client(raw, &tls.Config{RootCAs: trust.RootCAs, ServerName: "127.0.0.1"})
	}
	s.t.Cleanup(func() { _ = raw.Close() })
	_ = raw.SetDeadline(time.Now().Add(testkit.Patience))

	p := &peer{Conn: raw, t: s.t, in: bufio.NewReader(raw)}
	p.send(append([]byte("GET / HTTP/1.1\r\nHost: test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"+
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"+header+"\r\n"), early...))
	response, err := http.ReadResponse(p.in, nil)
	if err != nil || response.StatusCode != http.StatusSwitchingProtocols {
		s.t.Fatalf("handshake: %v, %v", response, err)
	}
	_ = response.Body.Close()
	p.extensions = response.Header.Get(extensionsHeader)
	return p
}

const (
	opContinuation = 0x0
	opPong         = 0xa
)

// masked returns a client's frame.
func masked(first byte, payload string) []byte {
	frame := wsframe.AppendHeader(nil, first, len(payload))
	frame[1] |= 0x80
	key := [4]byte{1, 2, 3, 4}
	frame = append(frame, key[:]...)
	for i := range len(payload) {
		frame = append(frame, payload[i]^key[i%4])
	}
	return frame
}

func text(payload string) []byte {
	return masked(wsframe.Final|wsframe.Text, payload)
}

func (p *peer) send(data []byte) {
	p.t.Helper()
	if _, err := p.Write(data); err != nil {
		p.t.Fatalf("send: %v", err)
	}
}

func (p *peer) take(n int) []byte {
	p.t.Helper()
	data := make([]byte, n)
	if _, err := io.ReadFull(p.in, data); err != nil {
		p.t.Fatalf("read: %v", err)
	}
	return data
}

func (p *peer) next() (op byte, payload []byte) {
	p.t.Helper()
	head := p.take(2)
	size := int(head[1])
	switch size {
	case 126:
		size = int(binary.BigEndian.Uint16(p.take(2)))
	case 127:
		size = int(binary.BigEndian.Uint64(p.take(8)))
	}
	return head[0] ^ wsframe.Final, p.take(size)
}

func (p *peer) expectControl(wantOp byte, want string) {
	p.t.Helper()
	if op, payload := p.next(); op != wantOp || string(payload) != want {
		p.t.Fatalf("got opcode %#x with %q, want %#x with %q", op, payload, wantOp, want)
	}
}

func (p *peer) expect(want string) testkit.Frame {
	p.t.Helper()
	op, payload := p.next()
	f, err := testkit.ParseFrame(payload)
	if op != wsframe.Text || err != nil || f.Op != want {
		p.t.Fatalf("got opcode %#x with %.200q, want the op %q", op, payload, want)
	}
	return f
}

// awaitEnd reads until the server ends the connection.
func (p *peer) awaitEnd() {
	p.t.Helper()
	if _, err := io.Copy(io.Discard, p.in); os.IsTimeout(err) {
		p.t.Fatal("the server kept the connection open")
	}
}
