package mqtt

import (
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/topic"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// An encoder makes the packets that a subscription gets from the hub, all at QoS 0. It holds everything
// that decides their bytes and no more, so subscriptions with equal ones share frames.
type encoder struct {
	guaranteed        span   // the others are left to the queue
	except            uint64 // the session whose own messages are left out; zero for none
	id                uint32
	maxPacketBytes    uint32
	version           packet.Version
	retainAsPublished bool
	noDollar          bool // the filter starts with a wildcard
}

// AppendMessage appends nothing for a message that the subscription is not to get this way.
func (e encoder) AppendMessage(dst, _ []byte, m *push.Encoded, _ bool) []byte {
	if m.Seq != 0 && !e.guaranteed.has(m.Seq) && !publishedAtQoS0(m) || e.noDollar && topic.StartsWithDollar(m.Subject) {
		return dst
	}
	options := publishOptions{version: e.version}
	if e.except != 0 || e.retainAsPublished {
		origin := m.MQTT()
		if e.except != 0 && origin.Client == e.except {
			return dst
		}
		options.retain = e.retainAsPublished && origin.Retain
	}
	if e.id != 0 {
		options.subscriptionIDs = []uint32{e.id}
	}
	return appendPublishWithin(dst, m, options, e.maxPacketBytes)
}

// publishedAtQoS0 is true of a guaranteed message only if that is a deletion. The queue would take it out of its place
// among the standard ones, and a subscriber could end with a value deleted that was set again.
func publishedAtQoS0(m *push.Encoded) bool {
	return m.Deleted && m.MQTT().QoS == 0
}

// appendPublishWithin appends nothing if the packet would be longer than limit, where zero is no limit.
func appendPublishWithin(dst []byte, m *push.Encoded, options publishOptions, limit uint32) []byte {
	with := appendPublish(dst, m, options)
	if limit != 0 && len(with)-len(dst) > int(limit) {
		return with[:len(dst)]
	}
	return with
}

// MQTT has no packets for these.

func (encoder) AppendHeader(dst []byte, _ push.Header) []byte         { return dst }
func (encoder) AppendDelivery(dst, _ []byte, _ *push.Delivery) []byte { return dst }
func (encoder) AppendNotice(dst []byte, _ push.Notice) []byte         { return dst }
func (encoder) AppendError(dst []byte, _ int64, _ error) []byte       { return dst }
