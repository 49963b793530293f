package socket

import (
	"bytes"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/wsframe"
)

func (s *site) awaitParked() {
	s.t.Helper()
	testkit.Eventually(s.t, "every reader is parked", func() bool {
		return !slices.ContainsFunc(s.all(), func(c *conn) bool { return c.socket.Reading() })
	})
}

// TLS takes a whole record from the socket, so nothing would wake a reader that parked before the end of it.
func TestRequestsThatEndWithTheReadBufferAreNotLeftBehind(t *testing.T) {
	skipUnlessReadersPark(t)
	onBothPaths(t, func(_ *testing.T, s *site) {
		const frameBytes, header, count = 128, 6, 3 * 32
		p, ping := s.dial(), text(pingRequest+strings.Repeat(" ", frameBytes-header-len(pingRequest)))
		for range 20 { // until the client's records have grown to their full size
			s.awaitParked()
			p.send(bytes.Repeat(ping, count))
			for range count {
				p.expect("pong")
			}
		}
	})
}

func TestConnectionsThatShareDecodersShareNothingElse(t *testing.T) {
	skipUnlessReadersPark(t)
	onBothPaths(t, func(_ *testing.T, s *site) {
		honest := s.dial()
		for _, stream := range [][]byte{
			slices.Concat(masked(wsframe.Final|wsframe.Close, ""), text(publishRequest(1, "late"))),
			masked(wsframe.Final|0x3, "unknown"),
			masked(wsframe.Final|wsframe.Compressed|wsframe.Text, "not agreed"),
		} {
			s.dialWith("Sec-WebSocket-Extensions: permessage-deflate\r\n", text(pingRequest)...).expect("pong")
			s.awaitParked()
			s.dial(stream...).awaitEnd()
			honest.send(slices.Concat(masked(wsframe.Final|wsframe.Ping, "own"), text(pingRequest)))
			honest.expectControl(opPong, "own")
			honest.expect("pong")
		}
	})
}

func TestParkedConnectionKeepsNothingOfALargeRequest(t *testing.T) {
	skipUnlessReadersPark(t)
	onBothPaths(t, func(t *testing.T, s *site) {
		const count, maxGrowth = 20, 4 << 10
		peers := make([]*peer, count)
		for i := range peers {
			peers[i] = s.dial(text(pingRequest)...)
			peers[i].expect("pong")
		}
		large := text(pingRequest + strings.Repeat(" ", 200_000))
		s.awaitParked()
		before := testkit.LiveHeap()
		for _, p := range peers {
			p.send(large)
			p.expect("pong")
		}
		s.awaitParked()
		if growth := (testkit.LiveHeap() - before) / count; growth > maxGrowth {
			t.Errorf("each connection has grown by %d bytes", growth)
		}
		runtime.KeepAlive(large)
		runtime.KeepAlive(peers)
	})
}
