package socket

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/session"
	"github.com/tidegate/tidegate/server/wsframe"
)

const (
	pingRequest      = `{"op":"ping"}`
	subscribeRequest = `{"op":"subscribe","id":1,"subject":"/a"}`
)

func publishRequest(ref int, data string) string {
	return fmt.Sprintf(`{"op":"publish","ref":%d,"subject":"/a","data":"%s"}`, ref, data)
}

func (s *site) subscriber() *peer {
	s.t.Helper()
	p := s.dial(text(subscribeRequest)...)
	p.expect("subscribed")
	p.expect("synced")
	return p
}

func TestFramesSentWithTheHandshakeAreAnswered(t *testing.T) {
	onBothPaths(t, func(t *testing.T, s *site) {
		for _, count := range []int{1, 3, 100} { // the most fill more than net/http's buffer
			var early []byte
			for ref := range count {
				early = append(early, text(publishRequest(ref, "early"))...)
			}
			last := text(pingRequest)
			p := s.dial(append(early, last[:3]...)...)
			for ref := range count {
				if f := p.expect("published"); f.Ref != int64(ref) {
					t.Fatalf("got %s, want the ref %d", f, ref)
				}
			}
			p.send(last[3:])
			p.expect("pong")
		}
	})
}

func TestRequestMayBeFragmentedAndSplitAnywhere(t *testing.T) {
	onBothPaths(t, func(t *testing.T, s *site) {
		data := strings.Repeat("é", 200)
		request, middle := publishRequest(1, data), len(publishRequest(1, ""))+1 // within a character
		stream := slices.Concat(
			masked(wsframe.Final|opPong, "unasked"),
			masked(wsframe.Text, request[:middle]),
			masked(wsframe.Final|wsframe.Ping, "between"),
			masked(opContinuation, ""),
			masked(wsframe.Final|opPong, ""),
			masked(opContinuation, request[middle:]),
			masked(wsframe.Final|opContinuation, ""),
		)
		reader, p := s.subscriber(), s.dial()
		for _, size := range []int{1, 2, 7, 13, len(stream)} {
			for part := range slices.Chunk(stream, size) {
				p.send(part)
				runtime.Gosched()
			}
			p.expectControl(opPong, "between")
			p.expect("published")
			if f := reader.expect("message"); string(f.Data) != `"`+data+`"` {
				t.Fatalf("in writes of %d bytes: got %s", size, f)
			}
		}

		// The pong shows that the server has run out of bytes in mid-request.
		p.send(slices.Concat(masked(wsframe.Text, pingRequest[:5]), masked(wsframe.Final|wsframe.Ping, "")))
		p.expectControl(opPong, "")
		p.send(masked(wsframe.Final|opContinuation, pingRequest[5:]))
		p.expect("pong")
	})
}

func TestReaderThatStallsGetsEveryFrameWhole(t *testing.T) {
	onBothPaths(t, func(t *testing.T, s *site) {
		const count = 40
		reader, publisher := s.subscriber(), s.dial()
		data := strings.Repeat("x", 65_000)
		for ref := range count {
			publisher.send(text(publishRequest(ref, data)))
			publisher.expect("published")
			reader.send(masked(wsframe.Final|wsframe.Ping, "")) // its pong must not land inside a frame
		}
		for seq := uint64(1); seq <= count; {
			if op, payload := reader.next(); op != opPong {
				if f, err := testkit.ParseFrame(payload); err != nil || f.Seq != seq || len(f.Data) != len(data)+2 {
					t.Fatalf("got %s (%v), want seq %d", f, err, seq)
				}
				seq++
			}
		}
	})
}

func TestFrameLengthsTakeTheShortestForm(t *testing.T) {
	for size, want := range map[int]string{
		125: "\x81\x7d", 126: "\x81\x7e\x00\x7e", 65535: "\x81\x7e\xff\xff", 65536: "\x81\x7f\x00\x00\x00\x00\x00\x01\x00\x00",
	} {
		payload := bytes.Repeat([]byte("x"), size)
		if got := (textFrames{}).AppendFrame(nil, payload[:9], payload[9:], nil); string(got) != want+string(payload) {
			t.Errorf("%d bytes: the frame starts with %q, want %q", size, got[:10], want)
		}
	}
}

func TestClientsCloseIsEchoedAndKeepsWhatItPublished(t *testing.T) {
	onBothPaths(t, func(_ *testing.T, s *site) {
		reader, p := s.subscriber(), s.dial()
		const goodbye = "\x03\xe8bye"
		p.send(slices.Concat(text(`{"op":"publish","subject":"/a","data":1}`), masked(wsframe.Final|wsframe.Close, goodbye)))
		p.expectControl(wsframe.Close, goodbye)
		p.awaitEnd()
		reader.expect("message")

		reader.send(masked(wsframe.Final|wsframe.Close, ""))
		reader.expectControl(wsframe.Close, "")
		s.dial(masked(wsframe.Final|wsframe.Close, goodbye+"\xff")...).expectControl(wsframe.Close, "\x03\xef") // 1007, as that is not UTF-8
		s.awaitConns(0)
	})
}

func TestBrokenFramingEndsOnlyItsOwnConnection(t *testing.T) {
	onBothPaths(t, func(t *testing.T, s *site) {
		reader, request := s.subscriber(), publishRequest(1, "broken")
		for _, stream := range [][]byte{
			textFrames{}.AppendFrame(nil, []byte(request), nil, nil), // not masked
			masked(wsframe.Final|0x40|wsframe.Text, request),         // compressed, which was not agreed
			masked(wsframe.Final|0x3, request),
			masked(wsframe.Final|opContinuation, request),
			slices.Concat(masked(wsframe.Text, request), text(" ")),
			masked(wsframe.Ping, ""),
			masked(wsframe.Final|wsframe.Ping, strings.Repeat("x", 126)),
			masked(wsframe.Final|wsframe.Close, "x"),
		} {
			s.dial(stream...).awaitEnd()
		}
		torn := s.dial(slices.Concat(text(pingRequest), masked(wsframe.Text, request))...)
		torn.expect("pong")
		_ = torn.Close()
		s.awaitConns(1)

		s.dial(text(publishRequest(1, "whole"))...).expect("published")
		if f := reader.expect("message"); f.Seq != 1 || string(f.Data) != `"whole"` {
			t.Errorf("got %s, want the whole message first", f)
		}
	})
}

// beat makes every connection's heartbeat due now, and so does without the clock.
func (s *site) beat() {
	s.beats += s.host.Config.Load().Heartbeat
	for _, c := range s.all() {
		c.tickIn(s.beats)
	}
}

// tickIn does now what the timer would do later. By then a request whose answer has only just gone out has stalled.
func (c *conn) tickIn(later time.Duration) {
	if c.Tick(time.Now().Add(later)) {
		go c.ReadLoop()
	}
}

func TestPongsKeepAConnectionAndSilenceEndsIt(t *testing.T) {
	onBothPaths(t, func(t *testing.T, s *site) {
		p := s.subscriber()
		hear := func() {
			s.beat()
			p.expectControl(wsframe.Ping, "")
			p.expect("ping")
		}
		for range 20 {
			hear()
			p.send(masked(wsframe.Final|opPong, ""))
			testkit.Eventually(t, "the pong has arrived", s.all()[0].socket.Alive.Load)
		}
		p.send(text(pingRequest))
		p.expect("pong")

		hear()
		hear()
		s.beat()
		p.awaitEnd()
		s.awaitConns(0)
	})
}

func TestHeartbeatRunsByItself(t *testing.T) {
	onBothPaths(t, func(_ *testing.T, s *site) {
		s.dial().awaitEnd()
		s.awaitConns(0)
	}, func(c *config.Config) { c.Heartbeat = 10 * time.Millisecond })
}

func TestConnectionThatNeedsATokenCannotWaitForever(t *testing.T) {
	s := startSite(t, false, func(c *config.Config) { c.Auth.Anonymous = config.Anonymous{} })
	p := s.dial(text(pingRequest)...)
	p.expect("pong")
	s.all()[0].tickIn(session.TokenTimeout)
	p.expect("error")
	p.expectControl(wsframe.Close, "\x0f\xa3unauthorized") // 4003
	p.awaitEnd()                                           // though it never answers the close
}

func TestIdleConnectionsHoldNoGoroutine(t *testing.T) {
	skipUnlessReadersPark(t)
	onBothPaths(t, testIdleConnectionsHoldNoGoroutine)
}

func skipUnlessReadersPark(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("readers do not park on this system")
	}
}

func testIdleConnectionsHoldNoGoroutine(t *testing.T, s *site) {
	peers := make([]*peer, 20)
	for i := range peers {
		peers[i] = s.subscriber()
	}
	stacks := make([]byte, 1<<20)
	awaitIdle := func(after string) {
		testkit.Eventually(t, "no goroutine serves a connection after "+after, func() bool {
			all := stacks[:runtime.Stack(stacks, true)]
			return !bytes.Contains(all, []byte("socket.(*conn)")) && !bytes.Contains(all, []byte("netio.(*Conn)"))
		})
	}
	awaitIdle("a subscribe")

	s.beat()
	for _, p := range peers {
		p.expectControl(wsframe.Ping, "")
		p.expect("ping")
		p.send(masked(wsframe.Final|opPong, ""))
	}
	for _, c := range s.all() {
		testkit.Eventually(t, "the pong has arrived", c.socket.Alive.Load)
	}
	awaitIdle("a pong")

	for _, p := range peers {
		p.send(masked(wsframe.Final|wsframe.Ping, "hello"))
		p.expectControl(opPong, "hello")
	}
	awaitIdle("a ping")

	for _, p := range peers {
		p.send(text(pingRequest))
		p.expect("pong")
		_ = p.Close()
	}
	s.awaitConns(0)
}
