package history

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// A rebuild fills a new database with salvaged records, which come in the order of their keys.
// Any of them may be missing or out of date, so it works out anew whatever follows from
// other records. It copies what it does not know.
type rebuild struct {
	db    *pebble.DB
	state State

	messages, snapshots uint64
	retained            map[subject.Subject]message.Message // each subject's newest in history, without its data, until a snapshot is as new
	ordinals            map[subject.Subject]uint64
	publishers          map[uint64]Usage
	consumer            uint64 // the last that had its settings
	bridge              []byte // the key of the last that had its own record
}

func (r *rebuild) add(key, value []byte) error {
	stored := record.Reader{Rest: value}
	switch key[0] {
	case tableIndex, tableExpiries, tableKeyRuns, tablePublishers: // made from the messages and the keys
		return nil
	case tableMarks, tableFloors: // they matter only to cursors, and all of those resync
		return nil
	case tablePins: // the consumers are mended, and pin their messages again
		return nil
	case tableWork:
		r.noteWork(addressOf(key))
	case tableMessages:
		return r.addMessage(key, value)
	case tableKeys:
		return r.addKey(entry.Digest(key[1:]), readKey(&stored))
	case tableKeyLog:
		return r.addKeyRecord(&stored)
	case tableSnapshots:
		m := stored.Message(stored.Uint())
		if newest, ok := r.retained[m.Subject]; ok && !newest.Append && m.Seq < newest.Seq && (m.Seq != 0 || m.Time < newest.Time) {
			return nil
		}
		delete(r.retained, m.Subject)
		r.snapshots++
		r.state.Head, r.state.Time = max(r.state.Head, m.Seq), max(r.state.Time, m.Time)
	case tableRevocations:
		r.state.Revocations = max(r.state.Revocations, 1)
	case tableRelease1:
		if !r.keepConsumerRecord(key) {
			return nil
		}
	case tableBridges:
		if err := r.ensureBridge(key); err != nil {
			return err
		}
	}
	switch {
	case bytes.Equal(key, formatKey):
		if err := checkFormat(&stored); err != nil {
			return err
		}
	case bytes.Equal(key, unsavedKey): // finish takes from history whatever the snapshots lack
		return nil
	case bytes.Equal(key, erasuresKey): // a round starts over, since the consumers' records are made anew
		var erasures Erasures
		err := erasures.decode(&stored)
		erasures.Round = ErasureRound{}
		return errors.Join(err, r.set(key, erasures.appendTo(nil)))
	case bytes.Equal(key, stateKey): // it sorts before all tables
		err := r.state.decode(&stored)
		r.state.Bytes, r.state.Keys, r.state.keysFrom = 0, 0, 0
		r.state.Pinned, r.state.Kept, r.state.KeptBytes = 0, 0, 0
		return err
	}
	return r.set(key, value)
}

func (r *rebuild) set(key, value []byte) error {
	return r.db.Set(key, value, pebble.NoSync)
}

func (r *rebuild) addMessage(key, value []byte) error {
	stored := record.Reader{Rest: value}
	m := readStored(&stored, seqOf(key))
	switch trimmed := m.Seq <= r.state.Floor || m.Trimmed; {
	case stored.Damaged, trimmed && r.state.Level < member.Shared:
		return nil
	case trimmed: // a consumer may need it
		r.state.Kept++
		r.state.KeptBytes += m.Size()
		if m.Seq <= r.state.Floor {
			return r.set(key, value)
		}
		// Above the floor, only a mark has a kept message released. One that counts no trim is a gap to nobody.
		return errors.Join(r.set(key, value), r.set(appendSubjectKey(nil, tableMarks, m.Subject), mark{seq: m.Seq, time: m.Time}.appendTo(nil)))
	}
	if m.Retained {
		r.retained[m.Subject] = message.Message{Seq: m.Seq, Time: m.Time, Deleted: m.Deleted, Append: m.Append}
	}
	if m.Deleted || m.SetsRetained() {
		r.retained[m.Subject.Retained()] = message.Message{Seq: m.Seq, Time: m.Time, Deleted: m.Deleted}
	}
	r.messages++
	r.ordinals[m.Subject]++
	r.state.Head, r.state.Time = max(r.state.Head, m.Seq), max(r.state.Time, m.Time)
	r.state.Bytes += m.Size()
	if m.Publisher != 0 {
		r.publishers[m.Publisher] = Usage{Bytes: r.publishers[m.Publisher].Bytes + m.Size()}
	}
	p := postingOf(&m)
	p.ordinal = r.ordinals[m.Subject]
	return errors.Join(r.set(key, value), r.set(indexKey(m.Subject, m.Seq), p.appendTo(nil)))
}

func (r *rebuild) addKey(id entry.Digest, k Key) error {
	r.state.Keys++
	r.state.Head = max(r.state.Head, k.Seq)
	return errors.Join(r.set(idKey(id), k.appendTo(nil)), r.set(expiryKey(k.Expires, id), nil))
}

// addKeyRecord stores the keys of a record by their ids, where one that was removed and used again replaces its older self.
func (r *rebuild) addKeyRecord(stored *record.Reader) error {
	for id, k := range loggedKeys(stored) {
		err := get(r.db, idKey(id), func(older *record.Reader) error {
			r.state.Keys--
			return r.db.Delete(expiryKey(older.Int(), id), pebble.NoSync)
		})
		if err := errors.Join(err, r.addKey(id, k)); err != nil {
			return err
		}
	}
	return nil
}

// keepConsumerRecord reports false for the records of a consumer whose settings are lost.
func (r *rebuild) keepConsumerRecord(key []byte) bool {
	consumer := binary.BigEndian.Uint64(key[1:])
	r.state.Consumers, r.state.Head = max(r.state.Consumers, consumer), max(r.state.Head, seqOf(key))
	if Release1Kind(key[9]) == Settings {
		r.consumer = consumer
	}
	return consumer == r.consumer
}

// noteWork keeps the id of a consumer from being used again. Only the shared level has such records.
func (r *rebuild) noteWork(at Address) {
	r.state.Level = max(r.state.Level, member.Shared)
	if at.Kind == ConsumerSettings || at.Kind == ConsumerProgress {
		r.state.Consumers = max(r.state.Consumers, at.Owner)
	}
}

// ensureBridge gives a mark the bridge's own record, if that is lost.
func (r *rebuild) ensureBridge(key []byte) error {
	own := key[:bytes.IndexByte(key, 0)+1]
	if bytes.Equal(own, r.bridge) {
		return nil
	}
	r.bridge = bytes.Clone(own)
	return r.set(own, new(entry.SourceState).AppendTo(nil))
}

// finish takes from history the snapshots that are lost or out of date, and stores the totals.
func (r *rebuild) finish() error {
	for name, m := range r.retained {
		if m.Deleted || m.Append { // a piece cannot stand for its text
			continue
		}
		r.snapshots++
		err := get(r.db, messageKey(m.Seq), func(stored *record.Reader) error {
			found := stored.Message(m.Seq)
			if name.IsRetained() {
				found = found.RetainedCopy()
			}
			return r.set(appendSubjectKey(nil, tableSnapshots, name), record.AppendMessage(record.AppendUints(nil, found.Seq), &found))
		})
		if err != nil {
			return err
		}
	}
	for publisher, u := range r.publishers {
		if err := r.set(publisherKey(publisher), u.appendTo(nil)); err != nil {
			return err
		}
	}
	return r.db.Set(stateKey, r.state.appendTo(nil), pebble.Sync)
}
