package history

import "github.com/tidegate/tidegate/internal/record"

// A Pause describes data that retention must leave alone for now, since the settings in force
// may not be those that it was kept under. The zero value is none.
type Pause struct {
	Head  uint64 // the newest seq
	Time  int64  // of the newest message or snapshot
	Bytes int64  // the size of history

	// ForPeer means that a cluster's only known member waits for the settings of a second.
	// Otherwise the data has come out of a backup.
	ForPeer bool
}

// PauseAll returns the pause for all that there is.
func (s *State) PauseAll() Pause {
	return Pause{Head: s.Head, Time: s.Time, Bytes: s.Bytes}
}

// HistoryPaused reports whether history still has messages that the pause covers.
func (s *State) HistoryPaused() bool {
	return s.Floor < s.Pause.Head
}

func (p *Pause) decode(r *record.Reader) error {
	p.Head, p.Time, p.Bytes = r.Uint(), r.Int(), r.Int()
	r.Flags(&p.ForPeer)
	return nil
}
