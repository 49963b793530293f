package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A value is what if_seq and append need to know of a subject's snapshot.
type value struct {
	exists  bool
	seq     uint64
	length  int // of a string as JSON; zero for other data
	headers message.Headers
}

func dependsOnValue(it entry.Item) bool {
	return it.IfSeq != nil || it.Message.Append
}

// check returns why e must fail, if an item does not fit the value that it would meet. That is the
// one which the items before it leave. A repeat still gets its first answer.
func (vs *values) check(e entry.Publish, keys map[entry.Digest]*keyUse) error {
	if !slices.ContainsFunc(e.Items, dependsOnValue) {
		return nil
	}
	head, now := vs.batch.State().Head, vs.batch.State().TimeFor(e.Time)
	left, used := map[subject.Subject]value{}, map[entry.Digest]bool{}
	for i := range e.Items {
		it, m := &e.Items[i], &e.Items[i].Message
		if it.Key != nil {
			if keys[it.Key.ID].live || used[it.Key.ID] {
				continue
			}
			used[it.Key.ID] = true
		}
		v, changed := left[m.Subject]
		if !changed && dependsOnValue(*it) {
			v = vs.value(m, now)
		}
		if err := cmp.Or(v.checkSeq(it), v.checkAppend(it)); err != nil {
			return fault.AtIndex(i, err)
		}

		var seq uint64
		if it.Guaranteed {
			head++
			seq = head
		}
		if m.Retained {
			left[m.Subject] = v.after(m, seq)
		}
	}
	return nil
}

// value returns what m finds at its subject, as the group has left that so far.
func (vs *values) value(m *message.Message, now int64) value {
	current, ok := vs.stamp(m.Subject)
	if !ok || message.Expired(current.ExpiresAt, now) {
		return value{}
	}
	v := value{exists: true, seq: current.Seq}
	if m.Append {
		t := vs.text(m.Subject, now)
		if t != nil {
			v.length, v.headers = len(t.Open)+len(`"`), t.Headers
		}
	}
	return v
}

// after returns the value that a retained message leaves in place of v.
func (v value) after(m *message.Message, seq uint64) value {
	switch {
	case m.Deleted:
		return value{}
	case m.Append && v.exists:
		return value{exists: true, seq: seq, length: v.length + len(m.Data) - len(`""`), headers: cmp.Or(m.Headers, v.headers)}
	case m.IsString():
		return value{exists: true, seq: seq, length: len(m.Data), headers: m.Headers}
	default:
		return value{exists: true, seq: seq}
	}
}

func (v value) checkSeq(it *entry.Item) error {
	if it.IfSeq == nil || *it.IfSeq == v.seq && v.exists == (v.seq != 0) {
		return nil
	}
	found, seq := "has no value; give 0 to create one", &v.seq
	if v.seq != 0 {
		found = fmt.Sprintf("has a value with seq %d; read it, and try again", v.seq)
	} else if v.exists {
		found, seq = `has a standard value, which has no seq; publish it as guaranteed, or leave out "if_seq"`, nil
	}
	return &fault.Error{Code: fault.Conflict, Seq: seq, Message: fmt.Sprintf(`"if_seq" is %d, but %q %s`, *it.IfSeq, it.Message.Subject, found)}
}

func (v value) checkAppend(it *entry.Item) error {
	m := &it.Message
	if !m.Append {
		return nil
	}
	if v.exists && v.length == 0 {
		return fault.Errorf(fault.Conflict, `the value of %q is no string, so nothing can be appended to it; publish a string without "append" first`, m.Subject)
	}
	whole := v.after(m, 0)
	if whole.length+len(whole.headers) > it.MaxText {
		return fault.Errorf(fault.TooLarge, "with this piece the text of %q would be %d bytes as JSON, and it may be %d (limits.message_bytes); go on under another subject",
			m.Subject, whole.length, it.MaxText-len(whole.headers))
	}
	return nil
}
