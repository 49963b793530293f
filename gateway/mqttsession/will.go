package mqttsession

import (
	"bytes"
	"fmt"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/record"
)

// A will is what memory has of one. Its message is only in the store.
type will struct {
	turn  uint64 // of its CONNECT
	delay int64
	bytes int64
	token *token // nil if that has no id
	room  Room
}

// size is zero for no will.
func (w *will) size() int64 {
	if w == nil {
		return 0
	}
	return w.bytes
}

func willBytes(e *entry.MQTTConnect) int64 {
	if len(e.Will.Items) == 0 {
		return 0
	}
	return e.Will.Size() + int64(len(e.TokenID))
}

// setWill gives a session that is out of the trees the will of a CONNECT.
func (u *update) setWill(s *Session, e *entry.MQTTConnect) {
	if len(e.Will.Items) == 0 {
		return
	}
	stored := &storedWill{
		will: will{turn: s.turn, delay: e.WillDelay, bytes: willBytes(e)}, tokenID: e.TokenID, erasures: u.batch.State().Erasures.Asked, publish: e.Will,
	}
	u.batch.Put(s.address(history.MQTTWill), stored)
	u.keepWill(s, stored)
}

func (t *Table) keepWill(s *Session, stored *storedWill) {
	s.will = new(stored.will)
	s.will.token, s.will.room = t.holdToken(stored.tokenID), RoomOf(&stored.publish)
	t.roomChanges = append(t.roomChanges, RoomChange{s.will.room, 1})
}

// finishWill removes a session's will, if it has one. If that is due it publishes it, unless it is revoked or erased.
// An absent session must be out of the trees.
func (u *update) finishWill(s *Session, due bool) {
	if s.will == nil {
		return
	}
	if due && !s.revoked() && !s.will.revoked() {
		u.publishWill(s)
	}
	u.dropWill(s)
}

func (t *Table) dropWill(s *Session) {
	t.releaseToken(s.will.token)
	t.roomChanges = append(t.roomChanges, RoomChange{s.will.room, -1})
	t.batch.Remove(s.address(history.MQTTWill))
	s.will = nil
}

func (u *update) publishWill(s *Session) {
	u.work -= willWork + int(s.will.bytes>>10)
	var stored storedWill
	found := u.batch.Get(s.address(history.MQTTWill), func(r *record.Reader) {
		r.Rest = bytes.Clone(r.Rest) // the message outlasts the call
		stored = readWill(r)
	})
	if !found {
		u.batch.Fail(fmt.Errorf("the will of MQTT session %d is missing", s.ID))
	}
	if !found || u.machine.Erased(stored.publish.Items, stored.erasures) {
		return
	}
	e := stored.publish
	for i := range e.Items {
		m := &e.Items[i].Message
		if m.ExpiresAt != 0 {
			m.ExpiresAt = u.now + max(m.ExpiresAt-e.Time, 1)
		}
	}
	e.Time, e.MaxKeys = u.now, entry.PastLimits
	u.machine.Publish(e) // it has no condition that could fail it
}

// EraseWills goes on from an address, which is zero at first, to remove the wills that an erasure selects. It moves the address.
func (t *Table) EraseWills(m Machine, at *history.Address, budget *queue.Budget) (done bool) {
	if len(t.byID) == 0 {
		return true
	}
	var erased []*Session
	done = true
	t.batch.WalkKind(history.Address{Kind: history.MQTTWill, Owner: at.Owner}, func(next history.Address, r *record.Reader) bool {
		at.Owner = next.Owner
		if *budget <= 0 {
			done = false
			return false
		}
		stored := readWill(r)
		budget.Spend(1 + int(stored.bytes>>10))
		if m.Erased(stored.publish.Items, stored.erasures) {
			erased = append(erased, t.byID[next.Owner])
			budget.Spend(willWork)
		}
		return true
	})
	for _, s := range erased {
		t.unindex(s)
		t.dropWill(s)
		t.index(s)
	}
	return done
}
