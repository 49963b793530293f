package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/message"
)

// A stream is one epoch. Its origin says so, and says from which exact state it goes on.
// The origin is the stream's metadata and not its first message, because it has to be made
// in one step with the stream and to outlast the stream's retention.
type origin struct {
	epoch       uint64
	delivery    message.QoS
	parent      uint64 // the epoch before it, or zero
	parentHead  uint64
	fingerprint string // of the state that its first entry applies to
}

const metadataPrefix = "tidegate."

func (o origin) metadata() map[string]string {
	return map[string]string{
		metadataPrefix + "epoch":       strconv.FormatUint(o.epoch, 16),
		metadataPrefix + "delivery":    string(o.delivery),
		metadataPrefix + "parent":      strconv.FormatUint(o.parent, 16),
		metadataPrefix + "parent_head": strconv.FormatUint(o.parentHead, 10),
		metadataPrefix + "fingerprint": o.fingerprint,
	}
}

func parseOrigin(metadata map[string]string) (o origin, err error) {
	number := func(key string, base int) uint64 {
		n, invalid := strconv.ParseUint(metadata[metadataPrefix+key], base, 64)
		err = errors.Join(err, invalid)
		return n
	}
	o = origin{
		epoch: number("epoch", 16), parent: number("parent", 16), parentHead: number("parent_head", 10),
		delivery: message.QoS(metadata[metadataPrefix+"delivery"]), fingerprint: metadata[metadataPrefix+"fingerprint"],
	}
	return o, err
}

// A streamAdmin creates, inspects and changes the journal's stream, and knows what fits into it.
type streamAdmin struct {
	*connection
	capacity capacity
	quorum   atomic.Pointer[Quorum] // as last inspected
}

// journalSubject differs by epoch, so that a node which has missed a reset cannot write into the new stream.
func (a *streamAdmin) journalSubject(epoch uint64) string {
	return a.subject("journal", strconv.FormatUint(epoch, 16))
}

// create makes a stream that goes on from the given state.
func (a *streamAdmin) create(ctx context.Context, from *history.State) error {
	c := a.config.Cluster
	o := origin{epoch: history.NewEpochID(), delivery: a.config.Delivery, parent: from.Epoch(), parentHead: from.Head, fingerprint: from.Fingerprint()}
	_, err := a.js.CreateStream(ctx, jetstream.StreamConfig{
		Name:        c.Name,
		Description: "The journal of a Tidegate cluster",
		Subjects:    []string{a.journalSubject(o.epoch)},
		Storage:     jetstream.FileStorage,
		Replicas:    c.Replicas,
		MaxAge:      c.MaxAge,
		MaxBytes:    int64(c.MaxBytes),
		DenyDelete:  true,
		DenyPurge:   true,
		Metadata:    o.metadata(),
	})
	if err != nil {
		return fmt.Errorf("create the stream %q with %d replicas of %s: %w", c.Name, c.Replicas, c.MaxBytes, err)
	}
	a.log.Info("created the stream", "stream", c.Name, "after_seq", from.Head)
	return nil
}

// A stream is the journal's stream as its leader described it at one moment.
type stream struct {
	*jetstream.StreamInfo
	origin origin
}

// inspect returns the stream, if it is one that this node can safely follow.
func (a *streamAdmin) inspect(ctx context.Context) (s stream, err error) {
	name := a.config.Cluster.Name
	handle, err := a.js.Stream(ctx, name)
	if err != nil {
		return s, fmt.Errorf("look up the stream %q: %w", name, err)
	}
	s.StreamInfo = handle.CachedInfo()
	if s.Config.Replicas > 1 && (s.Cluster == nil || s.Cluster.Leader == "") {
		return s, fmt.Errorf("the stream %q has no leader; a majority of its NATS servers must be running", name)
	}
	a.quorum.Store(s.quorum(a.config.Cluster.Voters(), a.quorum.Load()))

	unsafe := a.unsafeSettings(&s.Config)
	if len(unsafe) > 0 {
		return s, refuse("the stream %q could lose or change entries: %s", name, strings.Join(unsafe, "; "))
	}
	if s.origin, err = parseOrigin(s.Config.Metadata); err != nil || !slices.Equal(s.Config.Subjects, []string{a.journalSubject(s.origin.epoch)}) {
		return s, refuse("the stream %q does not have the metadata and subjects that Tidegate gives it; choose another cluster.name, or run `tidegate cluster reset`", name)
	}
	if s.origin.delivery != a.config.Delivery {
		return s, refuse("the cluster runs with delivery: %s and this node with delivery: %s; all nodes must agree", s.origin.delivery, a.config.Delivery)
	}
	return s, nil
}

// unsafeSettings names each setting under which a stream would not keep every entry, in order, on a majority of disks.
func (a *streamAdmin) unsafeSettings(c *jetstream.StreamConfig) (unsafe []string) {
	for _, rule := range []struct {
		broken bool
		want   string
	}{
		{c.Replicas < a.config.Cluster.Replicas, fmt.Sprintf("num_replicas must be at least %d", a.config.Cluster.Replicas)},
		{c.Storage != jetstream.FileStorage, "storage must be file"},
		{c.PersistMode != jetstream.DefaultPersistMode, "persist_mode must be default"},
		{c.Retention != jetstream.LimitsPolicy, "retention must be limits"},
		{c.Discard != jetstream.DiscardOld, "discard must be old"},
		{c.MaxMsgs > 0, "max_msgs must be unlimited"},
		{c.MaxMsgsPerSubject > 0, "max_msgs_per_subject must be unlimited"},
		{c.MaxMsgSize > 0, "max_msg_size must be unlimited"},
		{c.NoAck, "no_ack must be off"},
		{c.Sealed, "sealed must be off"},
		{!c.DenyDelete, "deny_delete must be on"},
		{!c.DenyPurge, "deny_purge must be on"},
		{c.AllowRollup, "allow_rollup_hdrs must be off"},
		{c.AllowMsgTTL, "allow_msg_ttl must be off"},
		{c.Mirror != nil, "mirror must be unset"},
		{len(c.Sources) > 0, "sources must be empty"},
		{c.SubjectTransform != nil, "subject_transform must be unset"},
	} {
		if rule.broken {
			unsafe = append(unsafe, rule.want)
		}
	}
	return unsafe
}

// update changes the configuration of s. NATS can only replace it whole, so it is
// read anew, or this would undo what others have changed since s was inspected.
func (a *streamAdmin) update(ctx context.Context, s stream, change func(now *stream)) error {
	now, err := a.inspect(ctx)
	if err != nil {
		return err
	}
	if !now.Created.Equal(s.Created) {
		return errors.New("the stream was re-created")
	}
	change(&now)
	if _, err := a.js.UpdateStream(ctx, now.Config); err != nil {
		return err
	}
	a.capacity.noteStream(now)
	return nil
}

// streamLimits are how much the stream keeps.
type streamLimits struct {
	age   time.Duration
	bytes int64
}

// resize gives the stream the limits of the policy, unless they are those that this node last
// gave it, and returns the ones given. A failure leaves a stream that still works.
func (a *streamAdmin) resize(ctx context.Context, given streamLimits, p *policy.InForce) streamLimits {
	wanted := streamLimits{p.StreamAge, p.StreamBytes}
	if wanted == given || !p.Known() {
		return given
	}
	s, err := a.inspect(ctx)
	if err != nil {
		return given
	}
	if s.Config.MaxAge == wanted.age && s.Config.MaxBytes == wanted.bytes {
		return wanted
	}
	err = a.update(ctx, s, func(now *stream) {
		now.Config.MaxAge, now.Config.MaxBytes, now.Config.Duplicates = wanted.age, wanted.bytes, 0
	})
	if err != nil {
		a.log.Warn("cannot give the stream cluster.max_age and cluster.max_bytes", "error", err)
		return wanted
	}
	a.log.Info("changed the stream's limits", "max_age", wanted.age, "max_bytes", config.Bytes(wanted.bytes).String())
	return streamLimits{} // to look again, since another node's update at the same moment would undo this one
}
