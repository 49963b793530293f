package wire

import (
	"slices"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/push"
)

// A DeadLetter is a message that a consumer has given up on.
type DeadLetter struct {
	Message   *push.Encoded  `json:"message"`
	MessageID string         `json:"message_id"`
	Attempts  uint64         `json:"attempts"`
	Reason    consume.Reason `json:"reason"`
	Error     string         `json:"error"`
	Time      int64          `json:"time"`
}

// DeadLetterPage lists dead letters by seq.
type DeadLetterPage struct {
	DeadLetters []DeadLetter `json:"dead_letters"`
	NextPage    *string      `json:"next_page"`
}

// A Selection is some of a consumer's dead letters, or all.
type Selection struct {
	All  bool
	Seqs []uint64               // in order
	Mark consume.DeadLetterMark // if it is set, those that have died since are left out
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
