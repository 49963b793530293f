package entry

import (
	"math"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/topic"
)

func (l MQTTLink) appendTo(dst []byte) []byte {
	return record.AppendUints(dst, l.Session, l.Connection)
}

func readMQTTLink(r *record.Reader) MQTTLink {
	return MQTTLink{Session: r.Uint(), Connection: r.Uint()}
}

func (l MQTTLimits) appendTo(dst []byte) []byte {
	return record.AppendUints(dst, uint64(l.Sessions), uint64(l.PayerSessions), uint64(l.Bytes))
}

func readMQTTLimits(r *record.Reader) MQTTLimits {
	return MQTTLimits{Sessions: int(r.Int()), PayerSessions: int(r.Int()), Bytes: r.Int()}
}

// readUpTo reads a number, and takes one above most for damage.
func readUpTo(r *record.Reader, most uint64) uint64 {
	n := r.Uint()
	r.Damaged = r.Damaged || n > most
	return n
}

// AppendPayer appends the stored form of p.
func AppendPayer(dst []byte, p fair.Payer) []byte {
	return record.AppendField(record.AppendUints(dst, uint64(p.Kind)), p.Name)
}

// ReadPayer undoes [AppendPayer].
func ReadPayer(r *record.Reader) fair.Payer {
	return fair.Payer{Kind: fair.Kind(readUpTo(r, uint64(fair.Bridge))), Name: string(r.Field())}
}

// AppendSubscription appends the stored form of s, without its text.
func AppendSubscription(dst []byte, s *topic.Subscription) []byte {
	dst = record.AppendUints(dst, uint64(s.QoS), record.Flags(s.NoLocal, s.RetainAsPublished), uint64(s.ID))
	return record.AppendPatterns(record.AppendField(dst, s.Group), s.Patterns)
}

// ReadSubscription undoes [AppendSubscription].
func ReadSubscription(r *record.Reader, text string) (s topic.Subscription) {
	s.QoS = uint8(readUpTo(r, 2))
	r.Flags(&s.NoLocal, &s.RetainAsPublished)
	s.ID = uint32(readUpTo(r, math.MaxUint32))
	s.Filter = topic.Filter{Text: text, Group: string(r.Field()), Patterns: r.Patterns()}
	return s
}

// AppendWill appends the stored form of one.
func AppendWill(dst []byte, will Publish) []byte {
	return appendPublish(dst, will)
}

// ReadWill undoes [AppendWill]. The will shares memory with the record.
func ReadWill(r *record.Reader) Publish {
	return readPublish(r)
}

func (e MQTTConnect) appendTo(dst []byte) []byte {
	dst = record.AppendUints(dst, uint64(e.Time), e.Owner.Node, e.Owner.Number, record.Flags(e.CleanStart))
	dst = record.AppendUints(dst, uint64(e.Expiry), uint64(e.QueueBytes), uint64(e.Window), uint64(e.Issued), uint64(e.WillDelay), record.Flags(e.ByPriority))
	dst = record.AppendField(record.AppendField(AppendPayer(dst, e.Payer), e.ClientID), e.TokenID)
	return appendPublish(e.Limits.appendTo(dst), e.Will)
}

func readMQTTConnect(r *record.Reader) MQTTConnect {
	e := MQTTConnect{Time: r.Int(), Owner: MQTTOwner{Node: r.Uint(), Number: r.Uint()}}
	r.Flags(&e.CleanStart)
	e.Expiry, e.QueueBytes, e.Window, e.Issued, e.WillDelay = r.Int(), r.Int(), int(r.Int()), r.Int(), r.Int()
	r.Flags(&e.ByPriority)
	e.Payer, e.ClientID, e.TokenID = ReadPayer(r), string(r.Field()), string(r.Field())
	e.Limits, e.Will = readMQTTLimits(r), readPublish(r)
	return e
}

func (e MQTTDisconnect) appendTo(dst []byte) []byte {
	dst = record.AppendUints(dst, uint64(e.Time), uint64(len(e.Ends)))
	for _, end := range e.Ends {
		dst = record.AppendUints(dst, end.Owner.Node, end.Owner.Number, record.Flags(end.Will), uint64(end.Expiry-SameExpiry))
	}
	return dst
}

func readMQTTDisconnect(r *record.Reader) MQTTDisconnect {
	return MQTTDisconnect{Time: r.Int(), Ends: record.List(r, func() MQTTEnd {
		end := MQTTEnd{Owner: MQTTOwner{Node: r.Uint(), Number: r.Uint()}}
		r.Flags(&end.Will)
		end.Expiry = r.Int() + SameExpiry
		return end
	})}
}

func (e MQTTChange) appendTo(dst []byte) []byte {
	dst = record.AppendUints(e.Limits.appendTo(e.Link.appendTo(dst)), uint64(e.Time), uint64(e.MaxSubscriptions), uint64(e.MaxPatterns))
	dst = record.AppendUints(dst, uint64(len(e.Remove)))
	for _, text := range e.Remove {
		dst = record.AppendField(dst, text)
	}
	dst = record.AppendUints(dst, uint64(len(e.Add)))
	for i := range e.Add {
		dst = AppendSubscription(record.AppendField(dst, e.Add[i].Text), &e.Add[i])
	}
	return dst
}

func readMQTTChange(r *record.Reader) MQTTChange {
	return MQTTChange{
		Link: readMQTTLink(r), Limits: readMQTTLimits(r), Time: r.Int(), MaxSubscriptions: int(r.Int()), MaxPatterns: int(r.Int()),
		Remove: record.List(r, func() string { return string(r.Field()) }),
		Add:    record.List(r, func() topic.Subscription { return ReadSubscription(r, string(r.Field())) }),
	}
}

func (e MQTTPublish) appendTo(dst []byte) []byte {
	return appendPublish(record.AppendUints(e.Link.appendTo(dst), uint64(e.ID), uint64(e.MaxBytes)), e.Publish)
}

func readMQTTPublish(r *record.Reader) MQTTPublish {
	return MQTTPublish{Link: readMQTTLink(r), ID: uint16(readUpTo(r, math.MaxUint16)), MaxBytes: r.Int(), Publish: readPublish(r)}
}

func readMQTTRelease(r *record.Reader) MQTTRelease {
	return MQTTRelease{Link: readMQTTLink(r), ID: uint16(readUpTo(r, math.MaxUint16))}
}
