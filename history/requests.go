package history

import (
	"bytes"
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// The requests are an index of the messages that have a reply_to. It stays out of the digest,
// since each node builds its own when it upgrades its store, from what that holds by then.

func requestKey(replyTo, name subject.Subject) []byte {
	return append(append(appendSubjectKey(nil, tableRequests, replyTo), 0), name...)
}

func requestAt(it *pebble.Iterator) (entry.Request, error) {
	replyTo, name, _ := bytes.Cut(it.Key()[1:], []byte{0})
	r := recordAt(it)
	request := entry.Request{ReplyTo: subject.Subject(replyTo), Subject: subject.Subject(name), Seq: r.Uint(), Time: r.Int()}
	return request, check(&r, it.Key())
}

// AddRequest notes a message that has a reply_to, in place of any earlier one with that and the same subject.
func (b *recordBatch) AddRequest(m *message.Message) {
	b.fail(b.batch.Set(requestKey(m.ReplyTo, m.Subject), record.AppendUints(b.scratch[:0], m.Seq, uint64(m.Time)), nil))
}

// ForgetRequest removes a request, unless a later one has taken its place.
func (b *recordBatch) ForgetRequest(request entry.Request) {
	key, same := requestKey(request.ReplyTo, request.Subject), false
	b.get(key, func(r *record.Reader) { same = r.Uint() == request.Seq && r.Int() == request.Time })
	if same {
		b.fail(b.batch.Delete(key, nil))
	}
}

// Asked reports whether a request with the given reply_to was published to a subject that the patterns select.
func (s recordReader) Asked(replyTo subject.Subject, patterns []subject.Pattern) (asked bool, err error) {
	err = s.read(func(it *pebble.Iterator) error {
		start := len(requestKey(replyTo, ""))
		for _, p := range patterns {
			literal, _, wild := strings.Cut(string(p), "*")
			lower := requestKey(replyTo, subject.Subject(literal))
			upper := append(bytes.Clone(lower), 0)
			if wild {
				upper[len(upper)-1] = 0xff // which UTF-8 does not have
			}
			it.SetBounds(lower, upper)
			for it.First(); it.Valid() && !asked; it.Next() {
				asked = p.Match(subject.Subject(it.Key()[start:]))
			}
			if asked || it.Error() != nil {
				break
			}
		}
		return it.Error()
	})
	return asked, err
}

// AskedOn returns up to limit subjects to which a request with the given reply_to was published.
func (s recordReader) AskedOn(replyTo subject.Subject, limit int) (names []subject.Subject, err error) {
	err = s.read(func(it *pebble.Iterator) error {
		lower := requestKey(replyTo, "")
		it.SetBounds(lower, append(bytes.Clone(lower), 0xff))
		for it.First(); it.Valid() && len(names) < limit; it.Next() {
			names = append(names, subject.Subject(it.Key()[len(lower):]))
		}
		return it.Error()
	})
	return names, err
}

// Requests returns up to limit requests, in the order of their keys, that follow the given one.
func (s recordReader) Requests(after entry.Request, limit int) (requests []entry.Request, err error) {
	err = s.read(func(it *pebble.Iterator) error {
		boundTable(it, tableRequests)
		for it.SeekGE(append(requestKey(after.ReplyTo, after.Subject), 0)); it.Valid() && len(requests) < limit; it.Next() {
			request, err := requestAt(it)
			if err != nil {
				return err
			}
			requests = append(requests, request)
		}
		return it.Error()
	})
	return requests, err
}

// indexRequests notes those among the consumers' copies, the snapshots and history.
func (s *Store) indexRequests() error {
	const batchBytes = 4 << 20
	b := s.Begin()
	note := func(r *record.Reader, seq uint64) {
		m := r.Message(seq)
		if m.ReplyTo != "" && !r.Damaged {
			b.AddRequest(&m)
		}
		if b.batch.Len() >= batchBytes {
			_, err := b.Commit()
			b = s.Begin()
			b.fail(err)
		}
	}
	err := errors.Join(
		s.table(tableRelease1, func(key []byte, r *record.Reader) {
			if Release1Kind(key[8]) == Copies {
				note(r, seqOf(key))
			}
		}),
		s.table(tableSnapshots, func(_ []byte, r *record.Reader) { note(r, r.Uint()) }),
		s.table(tableMessages, func(key []byte, r *record.Reader) { note(r, seqOf(key)) }),
	)
	_, commitErr := b.Commit()
	return errors.Join(err, commitErr)
}
