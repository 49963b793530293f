package push

import "github.com/tidegate/tidegate/internal/subject"

// A Standing is what an admin is told about a subscription, a window or a worker.
type Standing struct {
	ID          int64       `json:"id"`
	Kind        string      `json:"kind"` // subscription, window or worker
	Subjects    subject.Set `json:"subjects"`
	SubjectsCut bool        `json:"subjects_cut,omitzero"`
	Filter      string      `json:"filter,omitzero"` // of MQTT, as the client wrote it
	QoS         *uint8      `json:"qos,omitzero"`    // of MQTT
	Where       bool        `json:"where,omitzero"`  // a "where" leaves messages out
	ConflateMS  int64       `json:"conflate_ms,omitzero"`
	Consumer    string      `json:"consumer,omitzero"` // whose backlog is its lag

	State    State    `json:"state"`
	Lag      uint64   `json:"lag"` // the messages, or the rows of a window, that it has yet to be sent
	LagBound LagBound `json:"lag_bound,omitzero"`
	LagMS    int64    `json:"lag_ms,omitzero"`    // the age of the oldest of those, if that is in memory
	InFlight uint64   `json:"in_flight,omitzero"` // sent, and not yet acknowledged
}

// A State says whether messages flow to a subscription or a worker.
type State string

// The states.
const (
	Live       State = "live"
	CatchingUp State = "catching_up" // it is sent its first snapshots, or what it missed while it was away
	Behind     State = "behind"      // it reads so slowly that its messages have left the memory
	Held       State = "held"        // it waits for the back end's word on its rights
	Paused     State = "paused"      // a worker has asked for no more
	Full       State = "full"        // a worker holds as many messages as it may
)

// A LagBound says how to read a lag that is not exact.
type LagBound string

// The bounds.
const (
	AtLeast LagBound = "at_least" // the counting stopped there
	AtMost  LagBound = "at_most"  // it includes the messages of other subjects
)

// A Describer is a subscription or a worker. Any goroutine may call Describe, also after the end.
type Describer interface {
	// Describe fills in what it knows. The subjects stay its own.
	Describe(*Standing)
}
