package subject

import "strings"

// The retained message of an MQTT topic is the snapshot of its subject under this root. Such a
// name may be a segment deeper and longer than any that can be parsed.
const retainedRoot = "/$retained"

// AllRetained selects every subject that [Subject.Retained] gives.
const AllRetained Pattern = retainedRoot + "/**"

// Retained returns the subject whose snapshot is the retained message of s.
func (s Subject) Retained() Subject {
	return retainedRoot + s
}

// IsRetained reports whether s holds the retained message of another subject.
func (s Subject) IsRetained() bool {
	return strings.HasPrefix(string(s), retainedRoot+"/")
}

// Original undoes [Subject.Retained], and leaves any other subject as it is.
func (s Subject) Original() Subject {
	if s.IsRetained() {
		return s[len(retainedRoot):]
	}
	return s
}

// Retained returns the patterns that select the retained messages of what set selects. The server's own subjects have none.
func (set Set) Retained() (retained Set) {
	for _, p := range set {
		if !Subject(p).Reserved() {
			retained = append(retained, retainedRoot+p)
		}
	}
	return retained
}
