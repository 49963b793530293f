package recent

import (
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// The actions that can be refused.
const (
	Connect   = "connect"
	Refresh   = "refresh" // of a connection's token
	Subscribe = "subscribe"
	Publish   = "publish"
	Consume   = "consume"
	Settle    = "settle" // any verdict of a worker
	Read      = "read"   // snapshots or history
	Request   = "request"
)

// maxSubjects is how many an event names.
const maxSubjects = 4

// An Attempt is what a client has asked for.
type Attempt struct {
	Action   string
	Subjects []string // as given, so not always valid
	Consumer string
	Route    string
}

// On returns an attempt at some patterns.
func On(action string, patterns subject.Set) Attempt {
	a := Attempt{Action: action}
	for _, p := range patterns[:min(len(patterns), maxSubjects+1)] {
		a.Subjects = append(a.Subjects, string(p))
	}
	return a
}

// Publishing returns the attempt to publish drafts. If their refusal blames one, it names only that.
func Publishing(drafts []message.Draft, refusal error) Attempt {
	blamed := fault.Public(refusal).Index
	if blamed != nil && *blamed < len(drafts) {
		drafts = drafts[*blamed:][:1]
	}
	a := Attempt{Action: Publish}
	for i := range min(len(drafts), maxSubjects+1) {
		if drafts[i].Subject != "" {
			a.Subjects = append(a.Subjects, drafts[i].Subject)
		}
	}
	return a
}
