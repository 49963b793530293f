package socket

import (
	"bytes"
	"compress/flate"
	"crypto/rand"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/wsframe"
)

const deflateOffer = extensionsHeader + ": permessage-deflate; client_max_window_bits\r\n"

// withDeflate is onBothPaths for clients that offer permessage-deflate.
func withDeflate(t *testing.T, test func(*testing.T, *site)) {
	onBothPaths(t, func(t *testing.T, s *site) {
		s.offer = deflateOffer
		test(t, s)
	})
}

// deflated returns the payload of a compressed message. It uses another library than the server does.
func deflated(text string) string {
	var out bytes.Buffer
	w := testkit.Must(flate.NewWriter(&out, flate.BestSpeed))
	_, _ = w.Write([]byte(text))
	_ = w.Flush()
	return strings.TrimSuffix(out.String(), syncMarker)
}

func compressed(payload string) []byte {
	return masked(wsframe.Final|wsframe.Compressed|wsframe.Text, payload)
}

// noise returns a text that deflates to more than half its size.
func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()[:size]
}

func TestCompressedRequestsOfAnySizeArriveWhole(t *testing.T) {
	withDeflate(t, func(t *testing.T, s *site) {
		reader, p := s.subscriber(), s.dial()
		free := admit.FreeBytes - len(publishRequest(1, ""))
		for _, data := range []string{"", noise(free - 1), noise(free), noise(free + 1), strings.Repeat("x", 60_000), noise(60_000)} {
			p.send(compressed(deflated(publishRequest(1, data))))
			p.expect("published")
			if f := reader.expect("message"); string(f.Data) != `"`+data+`"` {
				t.Fatalf("%d bytes arrived as %d", len(data), len(f.Data)-2)
			}
		}

		var ended bytes.Buffer // with a last block, as in RFC 7692, section 7.2.3.4
		w := testkit.Must(flate.NewWriter(&ended, flate.BestSpeed))
		_, _ = w.Write([]byte(pingRequest))
		_ = w.Close()
		p.send(slices.Concat(compressed(ended.String()+"\x00"), compressed(""), compressed("\x00"), text(pingRequest)))
		for _, op := range []string{"pong", "error", "error", "pong"} {
			p.expect(op)
		}
	})
}

func TestCompressedRequestsMixWithFragmentsAndControlFrames(t *testing.T) {
	withDeflate(t, func(_ *testing.T, s *site) {
		payload := deflated(pingRequest)
		stream := slices.Concat(
			masked(wsframe.Final|opPong, ""),
			masked(wsframe.Compressed|wsframe.Text, payload[:3]),
			masked(wsframe.Final|wsframe.Ping, "within"),
			masked(opContinuation, payload[3:]),
			masked(wsframe.Final|opContinuation, ""),
			masked(wsframe.Final|wsframe.Ping, "before plain"),
			text(pingRequest),
			masked(wsframe.Final|opPong, ""),
			masked(wsframe.Final|wsframe.Ping, "before compressed"),
			compressed(payload),
		)
		p := s.dial()
		for size := 1; size <= len(stream); size++ {
			for part := range slices.Chunk(stream, size) {
				p.send(part)
				runtime.Gosched()
			}
			for _, ping := range []string{"within", "before plain", "before compressed"} {
				p.expectControl(opPong, ping)
				p.expect("pong")
			}
		}
	})
}

func TestBrokenCompressionEndsTheConnection(t *testing.T) {
	withDeflate(t, func(_ *testing.T, s *site) {
		const badFraming, badPayload = "\x03\xea", "\x03\xef"
		payload := deflated(publishRequest(1, noise(100)))
		for stream, status := range map[string]string{
			string(compressed("\xff\xff")):                                          badPayload,
			string(compressed(payload[:len(payload)/2])):                            badPayload,
			string(compressed("\x03\x00" + payload)):                                badPayload, // more after a last block
			string(masked(wsframe.Final|wsframe.Compressed|wsframe.Ping, "")):       badFraming,
			string(masked(wsframe.Final|wsframe.Compressed|0x20|wsframe.Text, "x")): badFraming,

			string(slices.Concat(masked(wsframe.Compressed|wsframe.Text, payload), masked(wsframe.Final|wsframe.Compressed|opContinuation, ""))): badFraming,
		} {
			p := s.dial([]byte(stream)...)
			if op, got := p.next(); op != wsframe.Close || !strings.HasPrefix(string(got), status) {
				s.t.Errorf("%q: got opcode %#x with %q, want a close with %q", stream, op, got, status)
			}
			p.awaitEnd()
		}
		s.awaitConns(0)
	})
}

func TestFrameThatInflatesPastTheLimitIsRefusedAtBoundedCost(t *testing.T) {
	const limit = 256 << 10
	s := startSite(t, false, func(c *config.Config) { c.Limits.BatchBytes, c.Limits.MessageBytes = limit, limit })
	p := s.dialWith(deflateOffer)
	padded := func(size int) string { return pingRequest + strings.Repeat(" ", size-len(pingRequest)) }
	p.send(compressed(deflated(padded(limit + frameSlack))))
	p.expect("pong")

	start, megabyte := deflated(`{"op":"publish","ref":7,"data":"`)+syncMarker, deflated(strings.Repeat("x", 1<<20))+syncMarker
	for name, payload := range map[string]string{
		"just too long":               deflated(publishRequest(7, strings.Repeat("x", limit+frameSlack+1-len(publishRequest(7, ""))))),
		"too long before it inflates": deflated(publishRequest(7, noise(2*limit))),
		// Neither would be answered with too_large if it were inflated to its end, which is corrupt.
		"a short bomb": start + megabyte + "\xff",
		"a long bomb":  start + strings.Repeat(megabyte, 1000) + "\xff",
	} {
		p.send(compressed(payload))
		if f := p.expect("error"); f.Code != "too_large" || f.Ref != 7 {
			t.Errorf("%s: got %s", name, f)
		}
		p.send(compressed(deflated(pingRequest)))
		p.expect("pong")
	}
	if use, _ := s.host.Gateway.Usage.Recent(time.Now()); use[s.all()[0].Payer()].Work == 0 {
		t.Error("the work was not charged")
	}
}

func TestInflatedTextNeedsRoom(t *testing.T) {
	s := startSite(t, false, func(c *config.Config) { c.Limits.InboundBytes = 64 << 10 })
	p := s.dialWith(deflateOffer)
	for _, data := range []string{strings.Repeat("x", 200_000), noise(200_000)} {
		p.send(compressed(deflated(publishRequest(7, data))))
		if f := p.expect("error"); f.Code != "overloaded" || f.Ref != 7 {
			t.Errorf("got %s", f)
		}
		p.send(compressed(deflated(publishRequest(8, data[:20_000])))) // the room has been given back
		p.expect("published")
	}
}

func TestIdleConnectionKeepsNothingOfCompression(t *testing.T) {
	const count = 200
	s := startSite(t, false)
	connect := func(header string, request []byte) (bytesEach int) {
		before := testkit.LiveHeap()
		for range count {
			s.dialWith(header, request...).next()
		}
		return (testkit.LiveHeap() - before) / count
	}
	s.publish(s.dial(), noise(300))
	request := compressed(deflated(compressRequest))
	s.dialWith(deflateOffer, request...).next() // the cache is shared
	plain, deflating := connect("", text(compressRequest)), connect(deflateOffer, request)
	if deflating > plain+1024 {
		t.Errorf("a connection holds %d bytes with compression, and %d without", deflating, plain)
	}
}
