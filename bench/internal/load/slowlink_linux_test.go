package load

import (
	"fmt"
	"testing"
	"time"
)

func TestSlowLinkKeepsItsRateAndChecksEachLane(t *testing.T) {
	const messages, size, rate = 100, 1000, 1_000_000
	for last, fault := range map[int]string{0: "", 1: "/second: message 0 of publisher 0 is missing"} {
		ctx, addr := answering(t, func(r request) []string {
			frames := []string{fmt.Sprintf(`{"op":"synced","id":%d}`, r.ID)}
			if r.ID == 1 {
				return frames
			}
			for counter := range messages {
				frames = append(frames, fmt.Sprintf(`{"op":"message","id":1,"data":%s}`, Stamp{0, counter}.appendAfter(nil, head(size))))
			}
			return append(frames, fmt.Sprintf(`{"op":"message","id":2,"data":%s}`, Stamp{0, last}.Data()))
		})

		start := time.Now()
		link, err := DialSlowLink(ctx, addr, 8<<10, rate, Lane{Subject: "/first"}, Lane{Subject: "/second"})
		if err == nil {
			err = link.Await(ctx, 1, 1)
			link.Close()
		}
		checkFault(t, err, fault)
		if took, least := time.Since(start), messages*size*time.Second/rate-timerSlack; took < least {
			t.Errorf("the messages crossed in %v, want at least %v", took, least)
		}
	}
}
