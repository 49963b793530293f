package history

// recentTrims is the last moves of subjects' marks. A reader who has found no gap before them need look at no other mark.
type recentTrims struct {
	moves [lockEffort]move // a ring
	count int              // of all moves since the store was opened
	since uint64           // it has every move after so many trims
}

type move struct {
	seq   uint64 // where the mark then stood
	trims uint64
}

func (t *recentTrims) add(m mark) {
	slot := &t.moves[t.count%len(t.moves)]
	t.since = max(t.since, slot.trims)
	*slot = move{m.seq, m.trims}
	t.count++
}

// search tests the seqs to which marks have moved after so many trims. It is not done if it lacks some, or they are more than limit.
func (t *recentTrims) search(trims uint64, limit int, test func(seq uint64) bool) (found, done bool) {
	if trims < t.since {
		return false, false
	}
	for back := 1; back <= min(t.count, len(t.moves)); back++ {
		m := t.moves[(t.count-back)%len(t.moves)]
		switch {
		case m.trims <= trims:
			return false, true
		case back > limit:
			return false, false
		case test(m.seq):
			return true, true
		}
	}
	return false, true
}
