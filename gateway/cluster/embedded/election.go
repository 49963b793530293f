package embedded

import (
	"time"
	_ "unsafe" // for linkname
)

// NATS has no setting for when a follower gives up on its leader, which is after four to nine seconds.
// It keeps those times in variables, which its own tests shorten, and these are the same variables. Raft is safe
// with any. If a version of NATS renames them, these stay zero, elections are slow again, and a test fails.

//go:linkname minElectionTimeout github.com/nats-io/nats-server/v2/server.minElectionTimeout
var minElectionTimeout time.Duration

//go:linkname maxElectionTimeout github.com/nats-io/nats-server/v2/server.maxElectionTimeout
var maxElectionTimeout time.Duration

//go:linkname heartbeatInterval github.com/nats-io/nats-server/v2/server.hbInterval
var heartbeatInterval time.Duration

//go:linkname lostQuorumInterval github.com/nats-io/nats-server/v2/server.lostQuorumInterval
var lostQuorumInterval time.Duration

//go:linkname lostQuorumCheck github.com/nats-io/nats-server/v2/server.lostQuorumCheck
var lostQuorumCheck time.Duration

// setElectionTimeout holds for the whole process, so servers that share one must agree.
// It keeps NATS's proportion of four heartbeats to a timeout.
//
// A leader that is cut off must resign at about the time that the others elect the next. Until it does, it adds to its log
// whatever it is sent. NATS later takes that back at one entry in two seconds, and meanwhile the replica counts for nothing.
func setElectionTimeout(timeout time.Duration) {
	if minElectionTimeout != timeout {
		minElectionTimeout, maxElectionTimeout, heartbeatInterval = timeout, 2*timeout, timeout/4
		lostQuorumInterval, lostQuorumCheck = timeout*3/2, timeout/4
	}
}
