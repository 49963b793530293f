package mqttsession

import (
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/topic"
)

var turnsAddress = history.Address{Kind: history.MQTTTurns}

func (s *Session) address(kind history.Kind) history.Address {
	return history.Address{Kind: kind, Owner: s.ID}
}

func (s *Session) subscriptionAddress(text string) history.Address {
	return history.Address{Kind: history.MQTTSubscription, Owner: s.ID, Name: text}
}

func (s *Session) wordAddress(w word) history.Address {
	return history.Address{Kind: history.MQTTUnreleased, Owner: s.ID, A: uint64(w.index)}
}

// put stores a record. One that a crash would make void anyway need not be synced.
func (t *Table) put(at history.Address, r history.Record, sync bool) {
	if sync {
		t.batch.Put(at, r)
	} else {
		t.batch.PutUnsynced(at, r)
	}
}

func (t *Table) remove(at history.Address, sync bool) {
	if sync {
		t.batch.Remove(at)
	} else {
		t.batch.RemoveUnsynced(at)
	}
}

// A number is a record that has nothing else.
type number uint64

func (n number) AppendTo(dst []byte) []byte {
	return record.AppendUints(dst, uint64(n))
}

// AppendTo appends the session's own record. That counts its subscriptions, so that a repair can tell if one is lost.
func (s *Session) AppendTo(dst []byte) []byte {
	dst = record.AppendField(entry.AppendPayer(dst, s.account.payer), s.ClientID)
	dst = record.AppendUints(dst, s.turn, s.Connection, s.owner.Node, s.owner.Number, uint64(s.leftAt))
	return record.AppendUints(dst, uint64(s.Expiry), uint64(s.QueueBytes), uint64(s.Window), record.Flags(s.ByPriority), uint64(len(s.Subscriptions)))
}

func readSession(id uint64, r *record.Reader) (s *Session, payer fair.Payer, subscriptions int) {
	payer = entry.ReadPayer(r)
	s = &Session{
		ID: id, Key: KeyOf(payer, string(r.Field())),
		turn: r.Uint(), Connection: r.Uint(), owner: entry.MQTTOwner{Node: r.Uint(), Number: r.Uint()}, leftAt: r.Int(),
		Expiry: r.Int(), QueueBytes: r.Int(), Window: int(r.Int()),
	}
	r.Flags(&s.ByPriority)
	return s, payer, int(r.Int())
}

type storedSubscription struct{ *topic.Subscription }

func (s storedSubscription) AppendTo(dst []byte) []byte {
	return entry.AppendSubscription(dst, s.Subscription)
}

type storedWill struct {
	will
	tokenID  string
	erasures uint64 // how many had been asked for before it
	publish  entry.Publish
}

func (w *storedWill) AppendTo(dst []byte) []byte {
	dst = record.AppendField(record.AppendUints(dst, w.turn, uint64(w.delay), uint64(w.bytes)), w.tokenID)
	return entry.AppendWill(record.AppendUints(dst, w.erasures), w.publish)
}

// readWill returns one whose message shares memory with the record.
func readWill(r *record.Reader) storedWill {
	return storedWill{will: will{turn: r.Uint(), delay: r.Int(), bytes: r.Int()}, tokenID: string(r.Field()), erasures: r.Uint(), publish: entry.ReadWill(r)}
}
