package socket

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
)

func TestPongCountsTheBytesSentOnlyWhenAsked(t *testing.T) {
	onBothPaths(t, func(t *testing.T, s *site) {
		p := s.dial(text(pingRequest)...)
		_, plain := p.next()
		if strings.Contains(string(plain), "sent_bytes") {
			t.Errorf("a plain ping got %s", plain)
		}
		testkit.Eventually(t, "the write is counted", func() bool { return s.all()[0].socket.Sent() > 0 })

		p.send(text(`{"op":"ping","sent_bytes":true}`))
		_, answer := p.next()
		var pong struct {
			SentBytes int `json:"sent_bytes"`
		}
		want := 2 + len(plain)
		if s.web.TLS != nil {
			want += 22 // a record of TLS 1.3
		}
		if err := json.Unmarshal(answer, &pong); err != nil || pong.SentBytes != want {
			t.Errorf("got %s (%v), want %d bytes", answer, err, want)
		}
	})
}
