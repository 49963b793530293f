package client

import (
	"fmt"
	"io"
	"testing"
)

func TestOutcomesNameTheCodeAndTheLimit(t *testing.T) {
	full := Frame(`{"op":"error","ref":12,"code":"overloaded","message":"full (limits.inbound_bytes); retry","retry_after_ms":50}`)
	if full.Op() != "error" || full.Number("ref") != 12 || full.Number("retry_after_ms") != 50 || full.Number("id") != 0 {
		t.Errorf("misread %s", full)
	}
	var outcomes Outcomes
	outcomes.Add("taken", 3)
	outcomes.Fail(full.Refusal())
	outcomes.Fail(fmt.Errorf("publish: %w", full.Refusal()))
	outcomes.Fail(Frame(`{"error":{"code":"forbidden","message":"not \"/a\""}}`).Refusal())
	outcomes.Fail(io.EOF)
	const want = "3 × taken, 2 × overloaded (limits.inbound_bytes), 1 × cut off, 1 × forbidden"
	if got := outcomes.String(); got != want || outcomes.Total() != 7 {
		t.Errorf("got %q, %d in all; want %q", got, outcomes.Total(), want)
	}
}
