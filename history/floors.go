package history

import (
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// A patternFloor is one mark for many subjects, such as a tenant's. It stands for the marks that were folded into
// it, so that their subjects can be forgotten. It removes nothing: older messages of other subjects may remain.
type patternFloor struct {
	match  subject.Pattern
	except subject.Set // none of those subjects is among these
	mark
}

// key sorts floors as a tree of their segments.
func (f *patternFloor) key() string {
	return string(f.match) + "\x00" + f.except.Key()
}

func (f *patternFloor) storeKey() []byte {
	return append([]byte{tableFloors}, f.key()...)
}

// concerns reports whether p may select a subject that was folded into f.
func (f *patternFloor) concerns(p subject.Pattern) bool {
	return f.match.Overlaps(p) && !f.except.Covers(p)
}

// patternFloors are those above the floor of all history. No two have the same seq, since no two marks do.
type patternFloors struct {
	byKey btree.Map[string, *patternFloor]
	bySeq btree.Map[uint64, *patternFloor]
}

// raise joins f to the floor that has its patterns, and returns that.
func (fs *patternFloors) raise(f patternFloor) *patternFloor {
	stored, ok := fs.byKey.Get(f.key())
	if !ok {
		stored = &f
		fs.byKey.Set(f.key(), stored)
	}
	fs.bySeq.Delete(stored.seq)
	stored.mark = stored.join(f.mark)
	fs.bySeq.Set(stored.seq, stored)
	return stored
}

// removeThrough removes and returns the floors up to a seq.
func (fs *patternFloors) removeThrough(through uint64) (removed []*patternFloor) {
	for {
		seq, f, ok := fs.bySeq.Min()
		if !ok || seq > through {
			return removed
		}
		fs.bySeq.Delete(seq)
		fs.byKey.Delete(f.key())
		removed = append(removed, f)
	}
}

// near visits every floor that overlaps the pattern prefix+rest, and some others, for as long as visit returns true.
func (fs *patternFloors) near(prefix, rest string, visit func(*patternFloor) bool) (finished bool) {
	under := func(prefix string, visit func(*patternFloor) bool) bool {
		finished := true
		fs.byKey.Ascend(prefix, func(key string, f *patternFloor) bool {
			if !strings.HasPrefix(key, prefix) {
				return false
			}
			finished = visit(f)
			return finished
		})
		return finished
	}
	switch {
	case under(prefix, func(*patternFloor) bool { return false }): // there is none
		return true
	case rest == "":
		return under(prefix+"\x00", visit)
	case rest[1] == '*':
		return under(prefix+"/", visit)
	}
	word, _, _ := strings.Cut(rest[1:], "/")
	rest = rest[1+len(word):]
	return under(prefix+"/**", visit) && fs.near(prefix+"/*", rest, visit) && fs.near(prefix+"/"+word, rest, visit)
}

// Floors returns how many patterns have one.
func (x *subjectIndex) Floors() int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.floors.byKey.Len()
}

// HasFloor reports whether a fold would raise a floor that exists.
func (x *subjectIndex) HasFloor(fold entry.Fold) bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	_, ok := x.floors.byKey.Get((&patternFloor{match: fold.Match, except: fold.Except}).key())
	return ok
}

// FoldMarks forgets those of the fold's subjects that have no message, and raises the floor of its pattern to their marks.
func (b *messageBatch) FoldMarks(fold entry.Fold) {
	var floor *patternFloor
	for _, name := range fold.Subjects {
		st, ok := b.index.subjects.Get(name)
		if ok && st.count == 0 && fold.Match.Match(name) && !fold.Except.Match(name) {
			floor = b.index.fold(st, patternFloor{fold.Match, fold.Except, st.mark})
			b.delete(appendSubjectKey(nil, tableMarks, name))
		}
	}
	if floor != nil {
		b.durable = true
		b.set(floor.storeKey(), floor.appendTo(record.AppendPatterns(record.AppendField(b.scratch[:0], floor.match), floor.except)))
	}
}

func (x *subjectIndex) fold(st *subjectState, into patternFloor) *patternFloor {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.unmark(st)
	return x.floors.raise(into)
}

func (x *subjectIndex) loadFloors(it *pebble.Iterator) error {
	boundTable(it, tableFloors)
	for it.First(); it.Valid(); it.Next() {
		r := recordAt(it)
		x.floors.raise(patternFloor{subject.Pattern(r.Subject()), r.Patterns(), readMark(&r)})
		if err := check(&r, it.Key()); err != nil {
			return err
		}
	}
	return it.Error()
}
