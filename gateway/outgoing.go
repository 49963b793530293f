package gateway

import "github.com/tidegate/tidegate/gateway/dispatch"

// An Outgoing is what an MQTT connection is sent of its session's queue and share groups.
type Outgoing = dispatch.Outgoing

// A Sending is one packet of that.
type Sending = dispatch.Sending

// A Step is what has become of a [Sending].
type Step = dispatch.Step

// The steps of a [Sending].
const (
	Acked     = dispatch.Acked
	Received  = dispatch.Received
	Completed = dispatch.Completed
	Refused   = dispatch.Refused
	Skipped   = dispatch.Skipped
)
