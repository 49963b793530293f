package entry

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// The number that starts an entry names its kind and the version of its layout at once:
// a new layout takes a new number, and a node stops at a number that it does not know.
const (
	kindBarrier = 1 + iota
	kindPublish
	kindTrim
	kindTrimSubjects
	kindForgetKeys
)

// Append appends the binary form of e, which is never longer than its Size.
func Append(dst []byte, e Entry) []byte {
	switch e := e.(type) {
	case Barrier:
		return record.AppendUints(dst, kindBarrier)
	case Publish:
		dst = record.AppendUints(dst, kindPublish, uint64(e.Time), e.MaxKeys, uint64(len(e.Items)))
		for i := range e.Items {
			dst = appendItem(dst, &e.Items[i])
		}
		return dst
	case Trim:
		return record.AppendUints(dst, kindTrim, e.Through)
	case TrimSubjects:
		dst = record.AppendUints(dst, kindTrimSubjects, uint64(len(e.Through)))
		for _, name := range slices.Sorted(maps.Keys(e.Through)) {
			dst = record.AppendUints(record.AppendField(dst, name), e.Through[name])
		}
		return dst
	case ForgetKeys:
		return record.AppendUints(dst, kindForgetKeys, uint64(e.Time), uint64(e.Limit))
	default:
		panic(fmt.Sprintf("%T does not travel", e))
	}
}

func appendItem(dst []byte, it *Item) []byte {
	dst = record.AppendUints(dst, record.Flags(it.Guaranteed, it.Key != nil), it.MaxMessages, uint64(it.IfSnapshotBefore))
	if it.Key != nil {
		dst = record.AppendUints(append(append(dst, it.Key.ID[:]...), it.Key.Content[:]...), uint64(it.Key.TTL))
	}
	return record.AppendMessage(dst, &it.Message)
}

// Read undoes [Append]. The entry shares memory with the record.
func Read(r *record.Reader) (e Entry, err error) {
	switch kind := r.Uint(); kind {
	case kindBarrier:
		e = Barrier{}
	case kindPublish:
		p := Publish{Time: r.Int(), MaxKeys: r.Uint()}
		p.Items = make([]Item, count(r))
		for i := range p.Items {
			readItem(r, &p.Items[i])
		}
		e = p
	case kindTrim:
		e = Trim{Through: r.Uint()}
	case kindTrimSubjects:
		t := TrimSubjects{Through: make(map[subject.Subject]uint64)}
		for range count(r) {
			name := r.Subject()
			t.Through[name] = r.Uint()
		}
		e = t
	case kindForgetKeys:
		e = ForgetKeys{Time: r.Int(), Limit: int(r.Int())}
	default:
		return nil, fmt.Errorf("an entry has the unknown kind or version %d", kind)
	}
	if r.Damaged {
		return nil, fmt.Errorf("an entry of the kind %T is damaged, or of an unknown version", e)
	}
	return e, nil
}

// count reads the length of a list, whose elements take at least four bytes each.
func count(r *record.Reader) uint64 {
	n := r.Uint()
	if n > uint64(len(r.Rest)/4) {
		r.Damaged = true
		return 0
	}
	return n
}

func readItem(r *record.Reader, it *Item) {
	var keyed bool
	r.Flags(&it.Guaranteed, &keyed)
	it.MaxMessages, it.IfSnapshotBefore = r.Uint(), r.Int()
	if keyed {
		it.Key = new(Key)
		copy(it.Key.ID[:], r.Bytes(uint64(len(Digest{}))))
		copy(it.Key.Content[:], r.Bytes(uint64(len(Digest{}))))
		it.Key.TTL = r.Int()
	}
	it.Message = r.Message(0)
}
