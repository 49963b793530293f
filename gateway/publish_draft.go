package gateway

import (
	"cmp"
	"context"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
)

// checkDraft returns the item for one message, if the caller may publish it.
func (p *Publisher) checkDraft(ctx context.Context, caller *grant.Caller, d *message.Draft) (entry.Item, error) {
	name, err := subject.Parse(d.Subject)
	if err != nil {
		return entry.Item{}, fault.Errorf(fault.BadSubject, "%v", err)
	}
	if err := p.mayPublish(ctx, caller, name); err != nil {
		return entry.Item{}, err
	}
	if name.Reserved() && (!grant.InInbox(name) || d.Deleted) {
		return entry.Item{}, fault.Errorf(fault.Forbidden,
			"%q belongs to the server; publish to a subject whose first segment does not start with $", name)
	}
	if err := checkKind(name, d); err != nil {
		return entry.Item{}, err
	}

	item := p.item(name, d)
	p.markRetained(d, &item)
	if item.Message.From, err = p.sender(caller, name); err != nil {
		return entry.Item{}, err
	}
	if d.ReplyTo != "" {
		if item.Message.ReplyTo, err = replyTo(caller, d); err != nil {
			return entry.Item{}, err
		}
	}
	if d.MQTT.Native() {
		p.fitPayload(&item.Message)
	}
	size, limit := push.FrameSize(&item.Message), int(p.config.Load().Limits.MessageBytes)
	if size > limit {
		return entry.Item{}, fault.Errorf(fault.TooLarge,
			"the message is %d bytes with its envelope; the limit is %d (limits.message_bytes)", size, limit)
	}
	if d.Append {
		item.MaxText = limit - size + len(d.Data) + len(d.Headers)
	}
	if depth := p.config.Load().Limits.JSONDepth; depth < wire.MaxDepth && !item.Message.Binary {
		if err := wire.CheckDepth(item.Message.Data, depth); err != nil {
			return entry.Item{}, err
		}
	}
	if d.DeliverAt != 0 || d.DelayMS != 0 {
		if item.Message.DeliverAt, err = p.deliveryTime(d, item.Guaranteed); err != nil {
			return entry.Item{}, err
		}
	}
	item.Supersedes = d.Supersedes
	if d.Supersedes != nil {
		if err := p.maySupersede(caller, &item); err != nil {
			return entry.Item{}, err
		}
	}
	item.Key, err = p.key(caller, d, &item)
	return item, err
}

// checkKind refuses what a deletion, a piece of text or an ephemeral value cannot honour.
func checkKind(name subject.Subject, d *message.Draft) error {
	switch {
	case d.Deleted && d.Ephemeral:
		return cmp.Or(d.CheckDeletion(), d.CheckEphemeral())
	case d.Deleted:
		return d.CheckDeletion()
	case d.Append && grant.InInbox(name):
		return fault.Errorf(fault.BadRequest, `an inbox has no value to add to; leave out "append"`)
	case d.Append:
		return d.CheckAppend()
	case d.Ephemeral && grant.InInbox(name):
		return fault.Errorf(fault.BadRequest, `an inbox keeps no value; leave out "ephemeral"`)
	case d.Ephemeral:
		return d.CheckEphemeral()
	default:
		return nil
	}
}

// sender returns the user whom a message is to name, if any.
func (p *Publisher) sender(caller *grant.Caller, name subject.Subject) (string, error) {
	const maxBytes = 1024
	switch {
	case !p.policy.Load().Sender(name):
		return "", nil
	case len(caller.User) > maxBytes:
		return "", fault.Errorf(fault.Forbidden, `messages on %q name their sender, and this token's "sub" is over %d bytes long; use a shorter one`, name, maxBytes)
	default:
		return caller.User, nil
	}
}

// item settles what the draft leaves open, by the subject's rule and the delivery mode.
func (p *Publisher) item(name subject.Subject, d *message.Draft) entry.Item {
	rule := p.policy.Load().For(name)
	data, guaranteed, retained := d.Data, !rule.Standard || d.IfSeq != nil, !rule.Unretained || d.Append || d.Ephemeral || d.IfSeq != nil
	if d.QoS != "" {
		guaranteed = d.QoS == message.Guaranteed
	}
	if d.Retained != nil {
		retained = *d.Retained
	}
	if d.Deleted { // it goes into history, or a reader that resumes would keep the value for ever
		data, guaranteed, retained = nil, true, true
	}
	if p.countsPaused.Load() {
		rule.MaxMessages = 0
	}
	rank := p.config.Load().Subjects.For(name).Priority.Rank()
	if rank != message.NormalRank && p.hub.State().Level < member.Shared {
		rank = message.NormalRank
	}
	return entry.Item{
		Message: message.Message{
			Subject: name, Data: data, Binary: d.Binary, Deleted: d.Deleted, ExpiresAt: d.ExpiresAt,
			Retained: retained && !grant.InInbox(name), Rank: rank, Append: d.Append, Headers: d.Headers, MQTT: d.MQTT,
		},
		Guaranteed:  guaranteed && p.config.Load().Delivery == message.Guaranteed,
		MaxMessages: rule.MaxMessages,
		IfSeq:       d.IfSeq,
		Owner:       d.Owner,
	}
}
