package bridge

const maxSuspects = 10_000

// evidence tells a failing message from a failing endpoint, by how other messages fare on this node.
// One failure proves nothing, and neither does any number of them while no message gets through.
type evidence struct {
	now      moment
	worked   uint64              // the number of the latest send that has succeeded
	suspects map[uint64]*suspect // by seq
}

// A moment is how many sends had begun, succeeded and failed by some time.
type moment struct {
	sends, successes, failures uint64
}

// A suspect is a message that has failed.
type suspect struct {
	began     moment // its first send that failed
	failed    moment // its latest failure
	fault     Fault  // of that failure
	alone     bool   // no other message has failed since the endpoint was seen to work
	overtaken int    // how many of its failures were followed by the success of a later send
}

// A finding is what is known of a message that has just failed.
type finding struct {
	repeated  bool // it has failed before
	overtaken bool // a send has begun and succeeded since then
	quiet     bool // no other message has failed since then
	singled   bool // others got through beside it or after it, and it is the only one that fails
	doublings int  // of its backoff
}

// begin notes a send. Its result needs the moment.
func (e *evidence) begin() moment {
	e.now.sends++
	return e.now
}

func (e *evidence) succeed(r result) {
	e.now.successes++
	e.worked = max(e.worked, r.began.sends)
	e.forget(r.Seq)
}

// mayBePoison reports whether a message has failed in a way that could be its own doing.
func (e *evidence) mayBePoison(seq uint64) bool {
	s := e.suspects[seq]
	return s != nil && (s.fault == Unclear || s.fault == Unable)
}

func (e *evidence) forget(seq uint64) {
	delete(e.suspects, seq)
}

func (e *evidence) fail(r result, fault Fault) finding {
	s, repeated := e.suspects[r.Seq]
	if !repeated {
		if e.suspects == nil || len(e.suspects) >= maxSuspects { // most are dead, or were settled on another node
			e.suspects = map[uint64]*suspect{}
		}
		s = &suspect{began: r.began, failed: r.began, alone: true}
		e.suspects[r.Seq] = s
	}
	f := finding{repeated: repeated, overtaken: repeated && e.worked > s.failed.sends, quiet: e.now.failures == s.failed.failures}
	if f.overtaken {
		s.overtaken++
	}
	e.now.failures++
	s.failed, s.fault = e.now, fault
	s.alone = fault == Unclear && f.quiet && (s.alone || f.overtaken)
	f.singled = repeated && s.alone && e.now.successes > s.began.successes
	f.doublings = s.overtaken
	return f
}

// convicts reports whether the failure is the message's own. It takes more where the endpoint has blamed itself.
func (f finding) convicts(fault Fault) bool {
	switch fault {
	case Unclear:
		return f.overtaken || f.singled
	case Unable:
		return f.overtaken && f.quiet
	default:
		return false
	}
}
