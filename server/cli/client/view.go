package client

import (
	"hash/maphash"
	"slices"
)

// A view remembers what a subscriber has been shown of each subject that has a
// snapshot, so that a catch-up need show only what is new.
type view struct {
	subjects map[string]shown
	catchUp  int // counts catch-ups
}

type shown struct {
	latest     uint64 // fingerprint of the latest retained message
	guaranteed uint64 // and of the latest guaranteed one, to which a crash can set the snapshot back
	catchUp    int    // the last during or after which the subject was mentioned
}

// begin marks the start of a catch-up.
func (v *view) begin() {
	v.catchUp++
}

// admit records m, and reports whether it is new to the subscriber.
func (v *view) admit(m Message) bool {
	if m.Deleted {
		delete(v.subjects, m.Subject)
		return true
	}
	if m.Retained != nil && !*m.Retained {
		return true
	}
	s, mark := v.subjects[m.Subject], fingerprint(m)
	repeat := m.Type == "snapshot" && (mark == s.latest || mark == s.guaranteed)
	s.latest, s.catchUp = mark, v.catchUp
	if m.Seq != 0 {
		s.guaranteed = mark
	}
	if v.subjects == nil {
		v.subjects = map[string]shown{}
	}
	v.subjects[m.Subject] = s
	return !repeat
}

// sweep ends a full catch-up: it forgets and returns the subjects that went unmentioned.
func (v *view) sweep() (gone []string) {
	for name, s := range v.subjects {
		if s.catchUp != v.catchUp {
			gone = append(gone, name)
			delete(v.subjects, name)
		}
	}
	slices.Sort(gone)
	return gone
}

var seed = maphash.MakeSeed()

// fingerprint takes in more than the seq, which another epoch uses again and a standard message lacks.
func fingerprint(m Message) uint64 {
	return maphash.Comparable(seed, [...]uint64{m.Seq, uint64(m.Time), maphash.Bytes(seed, m.Data), maphash.Bytes(seed, m.Bytes)})
}
