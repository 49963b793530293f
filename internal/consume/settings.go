// Package consume is the vocabulary of consumers: their settings and sinks, what an admin is
// told about them, and what a worker says of a delivery.
package consume

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tidegate/tidegate/internal/duration"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// MaxWaitMS bounds every timeout and backoff of a consumer.
const MaxWaitMS = 7 * 24 * 60 * 60 * 1000

// Settings define a consumer.
type Settings struct {
	Name         string           `json:"name"`
	Template     string           `json:"template,omitzero"` // the name of the one that its settings follow
	Subject      subject.Pattern  `json:"subject,omitzero"`  // the one pattern, unless it has Subjects
	Subjects     subject.Set      `json:"subjects,omitzero"`
	Start        string           `json:"start"`
	AckTimeoutMS int64            `json:"ack_timeout_ms"`
	MaxAttempts  uint64           `json:"max_attempts"`
	Backoff      Backoff          `json:"backoff"`
	MaxInFlight  int              `json:"max_in_flight"`
	Ordered      bool             `json:"ordered"`
	Exclusive    bool             `json:"exclusive"`
	Priority     message.Priority `json:"priority,omitzero"`
	ByPriority   bool             `json:"by_priority"`
	MaxBytes     int64            `json:"max_bytes"` // of its backlog and its dead letters
	WhenFull     string           `json:"when_full"`
	MaxAge       Age              `json:"max_age,omitzero"` // of a message that waits
	Sink         `json:",inline"`
	Hold         Hold `json:"hold,omitzero"` // only the server sets it, and admins see it as the breaker
}

// The values of Settings.Start.
const (
	StartNew    = "new"
	StartOldest = "oldest"
)

// The values of Settings.WhenFull.
const (
	Refuse = "refuse"
	Drop   = "drop"
	End    = "end" // only the server sets it; see [Settings.ForMQTT]
)

// An Age is a number of milliseconds, written like 90s or 7d.
type Age int64

func (a Age) String() string {
	return duration.Format(time.Duration(a) * time.Millisecond)
}

// MarshalText implements [encoding.TextMarshaler].
func (a Age) MarshalText() ([]byte, error) {
	return []byte(a.String()), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *Age) UnmarshalText(text []byte) error {
	d, err := duration.Parse(string(text))
	*a = Age(max(1, d.Milliseconds()))
	return err
}

// Backoff bounds the wait after a failed attempt, which doubles each time.
type Backoff struct {
	InitialMS int64 `json:"initial_ms"`
	MaxMS     int64 `json:"max_ms"`
}

// Patterns returns what the consumer selects.
func (s *Settings) Patterns() subject.Set {
	if s.Subject == "" {
		return s.Subjects
	}
	return subject.Set{s.Subject}
}

// ForMQTT reports whether the consumer is the queue of an MQTT session or share group, which ends when that is full.
// It has no workers of the usual kind, no timeout, no limit on attempts and no dead letters.
func (s *Settings) ForMQTT() bool {
	return s.WhenFull == End
}

// The names of those consumers begin with these, which [CheckName] lets no other do.
const (
	SessionPrefix = "mqtt/"
	GroupPrefix   = "mqtt-share/"
)

// IsMQTTName reports whether a name is of their kind.
func IsMQTTName(name string) bool {
	return strings.HasPrefix(name, SessionPrefix) || strings.HasPrefix(name, GroupPrefix)
}

// CheckName returns an error unless name can be a consumer's, which is one segment of a URL.
func CheckName(name string) error {
	const maxBytes = 256
	if IsMQTTName(name) {
		return fault.Errorf(fault.BadRequest, "%.60q is the queue of an MQTT session or share group, which only MQTT clients can change or consume; choose a name without /", name)
	}
	odd := func(r rune) bool { return r == '/' || r == '*' || unicode.IsControl(r) }
	if name == "" || name == "." || name == ".." || len(name) > maxBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, odd) {
		return fault.Errorf(fault.BadRequest, `%.60q cannot name a consumer; give 1 to %d bytes of text without /, * or control characters, such as "billing"`, name, maxBytes)
	}
	return nil
}
