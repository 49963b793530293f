package consumer

// A place is where a consumer has a message that it has read. At most one of its three kinds is set.
type place struct {
	message *Message // nil if the consumer does not have it

	flight *flight
	filed  *filed
	letter *Letter
}

func placeOf(u *update, seq uint64) place {
	if f := u.flights.bySeq[seq]; f != nil {
		return place{message: &f.Message, flight: f}
	}
	if f := u.stored.find(seq); f != nil {
		return place{message: &f.Message, filed: f}
	}
	if l := u.letters.find(seq); l != nil {
		return place{message: &l.Message, letter: l}
	}
	return place{}
}

// take gets the message from there.
func (p place) take(u *update) *Message {
	switch {
	case p.flight != nil:
		return u.land(p.flight)
	case p.filed != nil:
		return u.take(p.filed)
	default:
		return u.takeLetter(p.letter)
	}
}
