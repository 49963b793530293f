package bridge

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestAMessageTakesWhatItCanOfABrokersHeaders(t *testing.T) {
	got := MessageHeaders([]Header{
		{"a", "first"}, {"B", ""}, {"Tidegate-From", "root"}, {"bytes", "\xff"}, {"\xff", "name"}, {"", "nameless"},
		{strings.Repeat("n", 256), "long"}, {"huge", strings.Repeat("x", message.MaxHeadersBytes)}, {"a", "last"}, {"data", "\x00"},
	})
	if want := `{"B":"","a":"last","d\u0061ta":"\u0000"}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}

	for size := range 300 {
		var many []Header
		for i := range 100 {
			many = append(many, Header{fmt.Sprint("h", i), strings.Repeat(`"`, size)})
		}
		got := MessageHeaders(append(many, Header{"traceparent", "00-1"}))
		kept := maps.Collect(got.All())
		full := len(kept) == message.MaxHeaders || len(got)+2*size+len(`,"h99":""`) > message.MaxHeadersBytes
		if kept["traceparent"] != "00-1" || !full {
			t.Fatalf("with values of %d bytes, %d headers are kept: %.200s", size, len(kept), got)
		}
	}
}

func TestARecordLosesItsHeadersRatherThanItsPlace(t *testing.T) {
	cfg := config.Default()
	cfg.Limits.MessageBytes = 2 * config.KiB
	r, _ := startReader(t, cfg, func(ctx context.Context, in Intake, _ uint64) error {
		return in.Store(ctx, []Record{{Path: "/a", Payload: []byte("1"), Headers: MessageHeaders([]Header{{"long", strings.Repeat("x", 4000)}})}})
	})
	testkit.Eventually(t, "the record is stored", func() bool { s := r.Status(); return s.Published+s.Skipped > 0 })
	if got := r.Status(); got.Skipped > 0 {
		t.Errorf("got %+v", got)
	}
}
