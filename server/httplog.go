package server

import (
	"log/slog"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// httpLog takes net/http's complaints. Any peer can cause one, as by a handshake that it
// leaves unfinished, so apart from panics only a few are warnings.
type httpLog struct {
	log      *slog.Logger
	warnings *rate.Limiter
}

func newHTTPLog(log *slog.Logger) httpLog {
	return httpLog{log, rate.NewLimiter(rate.Every(10*time.Second), 5)}
}

func (h httpLog) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	if strings.Contains(text, "panic serving") || h.warnings.Allow() {
		h.log.Warn(text)
	} else {
		h.log.Debug(text)
	}
	return len(line), nil
}
