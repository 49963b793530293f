package retention

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// expiring selects the snapshots that can have an expiry.
var expiring = subject.Set{subject.AllRetained, "/**"}

// releaseSweep gives back the memory of snapshots as they expire. It forgets those that no reader will
// need to hear of, and leaves a stub of the others. Readers see no difference, so it needs no policy
// and does not pause. It makes a pass only when a snapshot has expired, for at most a twentieth of the time.
type releaseSweep struct {
	node *Node
	pass snapshotPass

	due       int64 // the first expiry that is left, or zero
	expiredBy int64 // when this pass began
	walked    time.Duration
	rested    time.Time // no pass begins before it
}

func (s *releaseSweep) step(ctx context.Context, now int64) (more bool, err error) {
	n := s.node
	if s.pass.after == "" {
		s.expect(n.Hub.TakeFirstExpiry())
		if !message.Expired(s.due, now) || time.Now().Before(s.rested) {
			return false, nil
		}
		// A node that lags would judge a snapshot that has been replaced, and the entry would remove its successor.
		if err := n.Journal.Sync(ctx); err != nil {
			return false, err
		}
		s.due, s.expiredBy, s.walked = 0, now, 0
	}

	// Without replays, a reader that may have missed a forgotten snapshot gets a full list.
	replays := n.Hub.State().Lineage.Delivery == message.Guaranteed
	forget, began := entry.ForgetSnapshots{ExpiredBy: s.expiredBy}, time.Now()
	expired, more := s.pass.next(n.Hub, expiring, func(v *snapshot.Version) bool {
		switch {
		case !message.Expired(v.ExpiresAt, s.expiredBy):
			s.expect(v.ExpiresAt)
			return false
		case replays && v.Hides() && !v.Subject.IsRetained(): // which nobody is replayed
			return !v.Released()
		default:
			forget.Subjects = append(forget.Subjects, v.Subject)
			return true
		}
	})
	s.walked += time.Since(began)
	s.rested = time.Now().Add(19 * s.walked)

	n.Hub.ReleaseSnapshots(expired, s.expiredBy)
	n.Released()
	if len(forget.Subjects) > 0 {
		_, err = n.commit(ctx, forget)
	}
	return more, err
}

// expect notes a snapshot's expiry, or zero for none.
func (s *releaseSweep) expect(expiresAt int64) {
	if expiresAt != 0 && (s.due == 0 || expiresAt < s.due) {
		s.due = expiresAt
	}
}
