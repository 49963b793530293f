package protocol

import (
	"fmt"
	"slices"
)

// A Reason says why a message became a dead letter. It is stored as it is sent.
type Reason string

// The reasons.
const (
	Rejected    Reason = "rejected"
	MaxAttempts Reason = "max_attempts"
	TooLate     Reason = "expired"
)

// A DeadLetter is a message that a consumer has given up on.
type DeadLetter struct {
	Message   *Encoded `json:"message"`
	MessageID string   `json:"message_id"`
	Attempts  uint64   `json:"attempts"`
	Reason    Reason   `json:"reason"`
	Error     string   `json:"error"`
	Time      int64    `json:"time"`
}

// DeadLetterPage lists dead letters by seq.
type DeadLetterPage struct {
	DeadLetters []DeadLetter `json:"dead_letters"`
	NextPage    *string      `json:"next_page"`
}

// A DeadLetterMark stands for the dead letters that a consumer had at one moment. Clients see it as an opaque string.
type DeadLetterMark struct {
	Epoch    uint64
	Consumer uint64
	Next     uint64 // the number that the next to die gets
}

const markFormat = "%x-%d-%d"

func (m DeadLetterMark) String() string {
	return fmt.Sprintf(markFormat, m.Epoch, m.Consumer, m.Next)
}

// MarshalText implements [encoding.TextMarshaler].
func (m DeadLetterMark) MarshalText() ([]byte, error) {
	return []byte(m.String()), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (m *DeadLetterMark) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), markFormat, &m.Epoch, &m.Consumer, &m.Next)
	if err != nil || m.Next == 0 || m.String() != string(text) {
		return Errorf(BadRequest, `%.60q is not a mark; give the "mark" of the consumer, which it has while it has dead letters`, text)
	}
	return nil
}

// A Selection is some of a consumer's dead letters, or all.
type Selection struct {
	All  bool
	Seqs []uint64       // in order
	Mark DeadLetterMark // if it is set, those that have died since are left out
}

var selectionFields = setters[Selection]{"seqs": (*Selection).setSeqs, "mark": (*Selection).setMark}

func (sel *Selection) setMark(f field) error {
	var text string
	if err := f.text(&text); err != nil {
		return err
	}
	return sel.Mark.UnmarshalText([]byte(text))
}

func (sel *Selection) setSeqs(f field) error {
	if f.value[0] != '[' {
		return f.invalid("a list of seqs, such as [41,42]")
	}
	s := newScanner(f.value)
	defer s.release()
	return s.each(']', func() error {
		value, err := s.value()
		if err != nil {
			return err
		}
		seq, err := field{name: "seqs[]", value: value}.integer(1, maxInteger)
		sel.Seqs = append(sel.Seqs, uint64(seq))
		return err
	})
}

// ParseSelection reads the body of a redrive or a purge. {} selects all, and a mark alone all that it stands for.
func ParseSelection(text []byte) (Selection, error) {
	var sel Selection
	fields, err := objectFields(text, `{"seqs":[41,42]}`)
	if err == nil {
		err = selectionFields.apply(&sel, fields)
	}
	// A list or a mark that was encoded as null must not purge everything.
	sel.All = len(fields) == 0 || len(fields) == 1 && sel.Mark.Next > 0
	slices.Sort(sel.Seqs)
	return sel, err
}
