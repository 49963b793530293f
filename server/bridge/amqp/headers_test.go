package amqp

import (
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
)

func TestHeadersKeepWithinTheBrokersFrame(t *testing.T) {
	m := &message.Message{Subject: "/a", Data: []byte("1"), Headers: message.Headers(`{"long":"` + strings.Repeat("x", 4000) + `","short":"y"}`)}
	d := &push.Delivery{Encoded: push.Encode(m, message.Cursor{})}
	for frameBytes, fits := range map[int]bool{4096: false, 8192: true, 0: true} {
		table := tableOf(d, "to", frameBytes)
		if (table["long"] != nil) != fits || table["short"] != "y" {
			t.Errorf("with frames of %d bytes: %.40q", frameBytes, table)
		}
	}
}
