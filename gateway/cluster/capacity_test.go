package cluster

import (
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/fault"
)

func TestEnvelopeOverAnyLimitOfNATSIsTooLarge(t *testing.T) {
	const mib = 1 << 20
	for _, test := range []struct {
		limit                            string
		most, stream, replica, connected int64
	}{
		{limit: "JetStream", most: 32*mib - 1024, replica: 64 * mib, connected: 64 * mib},
		{limit: "max_bytes", most: mib, stream: 2 * mib, replica: 8 * mib, connected: 8 * mib},
		{limit: "max_payload", most: mib, replica: mib, connected: 8 * mib},
		{limit: "max_payload", most: mib, replica: 8 * mib, connected: mib},
	} {
		var c capacity
		c.streamBytes.Store(test.stream)
		c.noteServers([]report{{maxPayload: 1}, {hasStream: true, maxPayload: test.replica}, {hasStream: true, maxPayload: 64 * mib}})
		if err := c.check(test.most, test.connected); err != nil {
			t.Errorf("%+v: %v", test, err)
		}
		if err := c.check(test.most+1, test.connected); fault.Public(err).Code != fault.TooLarge || !strings.Contains(err.Error(), test.limit) {
			t.Errorf("%+v: one more byte gets %v", test, err)
		}
	}
}
