package gateway

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
)

// A Publisher checks drafts, and proposes them with the time and the policy written in.
type Publisher struct {
	*parts
	countsPaused atomic.Bool // a count limit would remove messages that retention must leave alone
}

// Publish publishes all of the drafts or none, and returns once they are as durable as their QoS asks.
// It calls accepted when only that wait is left. An error that one draft caused has its index.
func (p *Publisher) Publish(ctx context.Context, caller *grant.Caller, drafts []message.Draft, accepted func()) ([]message.Result, error) {
	answer := journal.NewAnswer()
	if err := p.propose(ctx, caller, drafts, haste{alone: true, impatient: true}, answer.Give); err != nil {
		return nil, err
	}
	accepted()
	outcome, err := answer.Wait(ctx)
	return outcome.Results, err
}

// PublishAsync is [Publisher.Publish] for a caller that goes on meanwhile. Unless it
// fails at once, done is called with the outcome, in the order of the calls; it must not block.
// Alone says that the caller has no other publish under way, which this one must not pass.
func (p *Publisher) PublishAsync(ctx context.Context, caller *grant.Caller, drafts []message.Draft, alone bool, done func(entry.Outcome)) error {
	return p.propose(ctx, caller, drafts, haste{alone: alone}, done)
}

// haste says whether a publish may be urgent, and whether it is [fair.Impatient].
type haste struct{ alone, impatient bool }

func (p *Publisher) propose(ctx context.Context, caller *grant.Caller, drafts []message.Draft, h haste, done func(entry.Outcome)) error {
	e, err := p.check(ctx, caller, drafts)
	if err == nil {
		c := charged(caller, e, h.alone && hurries(e))
		c.Impatient = h.impatient
		err = p.journal.Append(ctx, c, done)
	}
	if err != nil && fault.HeldBack(err) {
		p.usage.Add(caller.Payer(), fair.Use{Refusals: 1})
	}
	return err
}

// charged returns an entry as the journal takes it from a caller.
func charged(caller *grant.Caller, e entry.Entry, urgent bool) entry.Charged {
	if urgent {
		e = entry.Urgent{Entry: e}
	}
	return entry.Charged{Entry: e, Payer: caller.Payer()}
}

// hurries reports whether a publish is small, and each of its messages has a high priority or supersedes others.
func hurries(e entry.Publish) bool {
	const maxBytes = 64 << 10
	plain := func(it entry.Item) bool { return it.Message.Rank != message.HighRank && it.Supersedes == nil }
	return !slices.ContainsFunc(e.Items, plain) && e.Size() <= maxBytes
}

// KeyWindow returns the longest that an idempotency key is kept.
func (p *Publisher) KeyWindow() time.Duration {
	return p.policy.Load().KeyWindow
}

func (p *Publisher) newPublish(items []entry.Item) entry.Publish {
	return entry.Publish{Time: clock.Millis(), Items: items, MaxKeys: uint64(p.policy.Load().KeyBytes / history.KeyBytes)}
}

// check turns drafts into an entry, with the time and the policy written in.
func (p *Publisher) check(ctx context.Context, caller *grant.Caller, drafts []message.Draft) (entry.Publish, error) {
	caller, err := p.askRights(ctx, caller, drafts)
	if err != nil {
		return entry.Publish{}, err
	}
	e := p.newPublish(make([]entry.Item, len(drafts)))
	for i := range drafts {
		if e.Items[i], err = p.checkDraft(ctx, caller, &drafts[i]); err != nil {
			return e, fault.AtIndex(i, err)
		}
	}
	if err := p.capacity.check(caller.Payer(), &e); err != nil {
		return e, err
	}
	p.attribute(caller, e.Items)
	return e, p.tenants.Admit(e.Items, time.Now())
}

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
	if item.Message.From, err = p.sender(caller, name); err != nil {
		return entry.Item{}, err
	}
	if d.ReplyTo != "" {
		if item.Message.ReplyTo, err = caller.ParseReplyTo(d.ReplyTo); err != nil {
			return entry.Item{}, err
		}
	}
	size, limit := push.FrameSize(&item.Message), int(p.config.Limits.MessageBytes)
	if size > limit {
		return entry.Item{}, fault.Errorf(fault.TooLarge,
			"the message is %d bytes with its envelope; the limit is %d (limits.message_bytes)", size, limit)
	}
	if d.Append {
		item.MaxText = limit - size + len(d.Data) + len(d.Headers)
	}
	if depth := p.config.Limits.JSONDepth; depth < wire.MaxDepth && !d.Binary {
		if err := wire.CheckDepth(d.Data, depth); err != nil {
			return entry.Item{}, err
		}
	}
	if d.DeliverAt != 0 || d.DelayMS != 0 {
		if item.Message.DeliverAt, err = p.deliveryTime(d, item.Guaranteed); err != nil {
			return entry.Item{}, err
		}
	}
	if item.Supersedes = d.Supersedes; d.Supersedes != nil {
		if err := p.maySupersede(caller, &item); err != nil {
			return entry.Item{}, err
		}
	}
	if d.Key != "" {
		ttl, err := d.KeyLife(p.KeyWindow())
		if err != nil {
			return entry.Item{}, err
		}
		item.Key = &entry.Key{
			ID:      digest([]byte(caller.User), []byte(name), []byte(d.Key)),
			Content: contentDigest(&item),
			TTL:     ttl,
		}
	} else if d.KeyTTL != 0 {
		return entry.Item{}, fault.Errorf(fault.BadRequest, `"idempotency_ttl_ms" needs an idempotency key; give one or leave it out`)
	}
	return item, nil
}

// checkKind refuses what a deletion, a piece of text or an ephemeral value cannot honour.
func checkKind(name subject.Subject, d *message.Draft) error {
	switch {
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
	data, guaranteed, retained := d.Data, !rule.Standard || d.IfSeq != nil, !rule.Unretained || d.Append || d.Ephemeral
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
	rank := p.config.Subjects.For(name).Priority.Rank()
	if rank != message.NormalRank && p.hub.State().Level < member.Shared {
		rank = message.NormalRank
	}
	return entry.Item{
		Message: message.Message{
			Subject: name, Data: data, Binary: d.Binary, Deleted: d.Deleted, ExpiresAt: d.ExpiresAt,
			Retained: retained && !grant.InInbox(name), Rank: rank, Append: d.Append, Headers: d.Headers,
		},
		Guaranteed:  guaranteed && p.config.Delivery == message.Guaranteed,
		MaxMessages: rule.MaxMessages,
		IfSeq:       d.IfSeq,
		Owner:       d.Owner,
	}
}

// contentDigest leaves out the headers, if_seq, expires_at and deliver_at, which a publisher may well work out anew for each try.
func contentDigest(item *entry.Item) entry.Digest {
	flags := byte(record.Flags(item.Guaranteed, item.Message.Binary, item.Message.Retained, item.Message.Deleted, item.Message.Append, item.Owner != nil))
	if item.Supersedes != nil {
		return digest([]byte{flags}, []byte(item.Message.ReplyTo), item.Message.Data, []byte(item.Supersedes.Key()))
	}
	return digest([]byte{flags}, []byte(item.Message.ReplyTo), item.Message.Data)
}

// digest hashes each part after its length, so that no two lists of parts run together.
// Digests are stored: a change here is a change of the store's format.
func digest(parts ...[]byte) entry.Digest {
	hash := sha256.New()
	var scratch [sha256.Size]byte
	for _, part := range parts {
		hash.Write(binary.AppendUvarint(scratch[:0], uint64(len(part))))
		hash.Write(part)
	}
	return entry.Digest(hash.Sum(scratch[:0]))
}
