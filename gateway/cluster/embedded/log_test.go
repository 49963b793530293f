package embedded

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
)

func TestWarningsAreLoggedOnceAndRoutineOnesNever(t *testing.T) {
	var text bytes.Buffer
	l := newLogger(slog.New(slog.NewTextHandler(&text, nil)))
	for attempt := range 20 {
		l.Warnf("%s", "Waiting for routing to be established...")
		l.Errorf("10.0.0.2:%d - TLS route handshake error", 40000+attempt)
	}
	l.Warnf("%s", "the disk is full")
	if lines := strings.Split(text.String(), "\n"); len(lines) != 3 || !strings.Contains(lines[0], ":40000 - TLS") || !strings.Contains(lines[1], "disk is full") {
		t.Errorf("the log has:\n%s", &text)
	}
}
