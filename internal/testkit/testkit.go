// Package testkit lets tests use a server as its users do: over HTTP, over real
// WebSockets, and through a network that misbehaves. It shares no code with the
// server's side of the wire, so that it notices when the wire changes.
package testkit

import (
	"encoding/json"
	"os"
	"strconv"
	"testing"
	"time"
)

// Patience is how long a test waits for something that should happen. It measures nothing.
const Patience = 30 * time.Second

// Must returns value, and panics at an error, for the steps of a test that are not what it tests.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Eventually waits until condition holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Seeds returns the seeds of a random test: 1 to n, or 1 to $SEEDS, or just $SEED.
func Seeds(n int) []uint64 {
	if seed, err := strconv.ParseUint(os.Getenv("SEED"), 10, 64); err == nil {
		return []uint64{seed}
	}
	if more, err := strconv.Atoi(os.Getenv("SEEDS")); err == nil {
		n = more
	}
	seeds := make([]uint64, n)
	for i := range seeds {
		seeds[i] = uint64(i + 1)
	}
	return seeds
}

// JSON is an object to send.
type JSON = map[string]any

// A Frame has the fields of every frame, message and HTTP answer.
type Frame struct {
	Op     string
	ID     int64
	Ref    int64
	Type   string
	Cursor string
	Full   bool
	Reason string
	Inbox  string
	Digest string
	Sums   string
	Rows   []any // of a window

	Subject    string
	QoS        string
	Seq        uint64
	Time       int64
	Data       json.RawMessage
	Patch      json.RawMessage
	DataBase64 []byte `json:"data_base64"`
	Retained   *bool
	Deleted    bool
	Duplicate  bool
	ExpiresAt  int64 `json:"expires_at"`
	From       string
	Headers    map[string]string
	Append     bool

	Attempt   int
	Receipt   string
	MessageID string `json:"message_id"`

	Results  []Frame
	Messages []Frame
	More     bool
	Total    int
	NextPage string `json:"next_page"`

	NextBefore uint64 `json:"next_before"`

	Error   *Frame
	Code    string
	Message string
	Index   *int
	Retry   bool

	Raw string `json:"-"`
}

func (f Frame) String() string {
	const maxBytes = 300
	return f.Raw[:min(len(f.Raw), maxBytes)]
}

// ParseFrame reads one JSON object.
func ParseFrame(text []byte) (Frame, error) {
	f := Frame{Raw: string(text)}
	err := json.Unmarshal(text, &f)
	return f, err
}

// encode passes strings and bytes through, and marshals anything else.
func encode(v any) []byte {
	switch v := v.(type) {
	case nil:
		return nil
	case string:
		return []byte(v)
	case []byte:
		return v
	}
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return text
}
