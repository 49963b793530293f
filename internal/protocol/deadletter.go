package protocol

import "slices"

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

// A Selection is some of a consumer's dead letters, or all.
type Selection struct {
	All  bool
	Seqs []uint64 // in order
}

var selectionFields = setters[Selection]{"seqs": func(sel *Selection, f field) error {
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
}}

// ParseSelection reads the body of a redrive or a purge. {} selects all.
func ParseSelection(text []byte) (Selection, error) {
	var sel Selection
	fields, err := objectFields(text, `{"seqs":[41,42]}`)
	if err == nil {
		sel.All = len(fields) == 0 // a list that was encoded as null is an empty one, and must not purge everything
		err = selectionFields.apply(&sel, fields)
	}
	slices.Sort(sel.Seqs)
	return sel, err
}
