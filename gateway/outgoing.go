package gateway

import "github.com/tidegate/tidegate/gateway/dispatch"

// What an MQTT session is sent of its queue.
type (
	Outgoing = dispatch.Outgoing
	Sending  = dispatch.Sending
	Step     = dispatch.Step
)

// The steps of a [Sending].
const (
	Acked     = dispatch.Acked
	Received  = dispatch.Received
	Completed = dispatch.Completed
	Refused   = dispatch.Refused
	Skipped   = dispatch.Skipped
)
