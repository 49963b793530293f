package cluster

import (
	"context"
	"errors"
	"math"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/fault"
)

// largestMessage is what JetStream's file store takes, less room for the subject and the record's header.
const largestMessage = int64(32*config.MiB - config.KiB)

// capacity is what the node last learnt of the sizes that NATS takes. Zero is no limit.
type capacity struct {
	streamBytes atomic.Int64 // the stream's max_bytes, whoever has set it
	payload     atomic.Int64 // the least max_payload that a replica's monitor reports
}

func (c *capacity) noteStream(s stream) {
	c.streamBytes.Store(max(s.Config.MaxBytes, 0))
}

func (c *capacity) noteServers(reports []report) {
	var least int64
	for _, r := range reports {
		if r.hasStream && (least == 0 || r.maxPayload < least) {
			least = r.maxPayload
		}
	}
	c.payload.Store(least)
}

// unreadBytes is how much a node may have in the stream that it has not yet read back. The stream makes room
// by dropping its oldest messages, and one that goes before any node has read it is a gap that nobody can fill.
func (c *capacity) unreadBytes() int64 {
	size := c.streamBytes.Load()
	if size > 0 {
		return size / 2
	}
	return math.MaxInt64
}

// checkSize returns a too_large error unless NATS takes, and the stream keeps, a message of the given size.
func (a *streamAdmin) checkSize(ctx context.Context, size int64) error {
	if size > int64(config.MiB) { // worth a round trip, in case the stream has only just shrunk
		if s, err := a.inspect(ctx); err == nil || refused(err) {
			a.capacity.noteStream(s)
		}
	}
	return a.capacity.check(size, a.conn.MaxPayload())
}

func (c *capacity) check(size, connectedPayload int64) error {
	for _, limit := range []struct {
		bytes int64
		name  string
	}{
		{largestMessage, "the largest message of JetStream"},
		{c.unreadBytes(), "half of the stream's max_bytes (cluster.max_bytes)"},
		{c.payload.Load(), "max_payload of a NATS server"},
		{connectedPayload, "max_payload of a NATS server"},
	} {
		if limit.bytes > 0 && size > limit.bytes {
			return fault.Errorf(fault.TooLarge, "this takes %d bytes in the cluster's stream, and the limit is %d, %s; send less at a time", size, limit.bytes, limit.name)
		}
	}
	return nil
}

// The errors of JetStream for which its client has no names.
const (
	codeAccountFull   jetstream.ErrorCode = 10002
	codeNoPeers       jetstream.ErrorCode = 10005
	codeServerFull    jetstream.ErrorCode = 10023
	codeAccountBarred jetstream.ErrorCode = 10120 // it has no storage for this number of replicas
)

// rejection returns what to tell a publisher if err says that NATS has not stored a
// message and would not if asked again. It returns nil for what may be an outage.
func (a *streamAdmin) rejection(err error) error {
	var code jetstream.ErrorCode
	if answer, ok := errors.AsType[*jetstream.APIError](err); ok {
		code = answer.ErrorCode
	}
	switch {
	case errors.Is(err, nats.ErrMaxPayload), code == jetstream.JSErrCodeStreamMessageExceedsMaximum:
		return fault.Errorf(fault.TooLarge, "this is more than NATS takes in one message (max_payload, or the stream's max_msg_size); send less at a time")
	case code == codeAccountFull, code == codeAccountBarred:
		return fault.Errorf(fault.StorageFull, "the cluster's NATS account has reached its storage limit; retry when that has been raised, or cluster.max_bytes lowered")
	case code == codeServerFull && a.config.Cluster.Replicas == 1: // among replicas, a full leader makes way for another
		return fault.Errorf(fault.StorageFull, "the cluster's NATS server has reached its max_file_store; retry when that has been raised, or cluster.max_bytes lowered")
	}
	return nil
}
