package release1

import (
	"slices"
	"testing"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
)

var anyWorker = []entry.Worker{{ID: 1, Limit: 1 << 20}}

// withBacklog returns a consumer with so many unread messages on one subject, and their reader.
func withBacklog(t *testing.T, settings string, n uint64) (*Consumer, Reader) {
	t.Helper()
	s, err := wire.ParseSettings("c", []byte(settings))
	if err != nil {
		t.Fatal(err)
	}
	c := New(1, s)
	for seq := range n {
		c.Add(&message.Message{Seq: seq + 1})
	}
	return c, func(after uint64, n int) (found []Message) {
		for i := range uint64(n) {
			found = append(found, Message{Seq: after + i + 1, Subject: subject.Subject(s.Subject)})
		}
		return found
	}
}

func nack(c *Consumer, now int64, m *Message) {
	c.Answer(now, consume.Answer{Verdict: consume.Nack, Receipt: consume.Receipt{Seq: m.Seq, Number: m.Receipt}})
}

func TestBackoffDoublesUpToItsBound(t *testing.T) {
	c, read := withBacklog(t, `{"subject":"/a","max_attempts":100}`, 1)
	now, full := int64(1), int64(1000)
	for attempt := range 99 {
		nack(c, now, c.Claim(now, anyWorker, read)[0])
		if wait := c.Due() - now; wait < full*3/4 || wait > full {
			t.Fatalf("after attempt %d it waits %d ms, want three quarters of %d or more", attempt+1, wait, full)
		}
		if len(c.Claim(c.Due()-1, anyWorker, read)) > 0 {
			t.Fatalf("attempt %d came early", attempt+2)
		}
		now, full = c.Due(), min(2*full, 60_000)
	}
}

func TestMessagesThatFailTogetherComeBackApart(t *testing.T) {
	c, read := withBacklog(t, `{"subject":"/a"}`, 100)
	var times []int64
	for _, m := range c.Claim(1, anyWorker, read) {
		nack(c, 1, m)
		times = append(times, m.Until)
	}
	slices.Sort(times)
	if len(slices.Compact(times)) < 80 {
		t.Errorf("they come back at %v", times)
	}
}

func TestShortOutageDoesNotUseUpTheDefaultAttempts(t *testing.T) {
	const outage = 2000
	c, read := withBacklog(t, `{"subject":"/a"}`, 100)
	for now := int64(1); now <= outage; now++ {
		for _, m := range c.Claim(now, anyWorker, read) {
			nack(c, now, m)
		}
	}
	if got := c.Counts(); got.Pending != 100 {
		t.Errorf("after the outage: %+v", got)
	}
}

func TestBlockedSubjectIsReadAheadOnlySoFar(t *testing.T) {
	c, read := withBacklog(t, `{"subject":"/a","ordered":true}`, 2*maxOpen)
	for c.Offers() {
		c.Claim(1, anyWorker, read)
	}
	if got := c.Counts(); len(c.open) != maxOpen || got.InFlight != 1 || got.Pending != 2*maxOpen-1 {
		t.Errorf("%d are open: %+v", len(c.open), got)
	}
}

func TestRedriveOpensNoMoreThanAClaimWould(t *testing.T) {
	c, _ := withBacklog(t, `{"subject":"/a"}`, 0)
	for seq := range uint64(maxOpen + 10) {
		c.Redrive(1, &Ending{Message: Message{Seq: seq + 1}})
	}
	if len(c.open) != maxOpen {
		t.Errorf("%d are open", len(c.open))
	}
}

func TestMessageInFlightIsKeptEvenByAFullStore(t *testing.T) {
	c, read := withBacklog(t, `{"subject":"/a","max_bytes":1,"max_in_flight":1}`, 2)
	c.Claim(1, anyWorker, read)
	if !c.Keep(1, 10) || c.Keep(2, 10) {
		t.Errorf("it has %+v", c.Counts())
	}
}

func TestExpiryOfAMessageThatWasReadOpensNoOthers(t *testing.T) {
	c, read := withBacklog(t, `{"subject":"/a","max_in_flight":1}`, 0)
	c.Add(&message.Message{Seq: 1, ExpiresAt: 50})
	c.Add(&message.Message{Seq: 2})
	c.Claim(1, anyWorker, read)
	c.Claim(60, nil, read)
	if c.Unread != 1 {
		t.Errorf("%d are unread", c.Unread)
	}
}
