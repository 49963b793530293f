//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

const (
	stormBehind     = 100 // messages of each subject
	stormPublishers = 10
	stormDials      = 256 // at once
)

var stormMessages = load.Batch{Subject: "/rooms", Subjects: 100, QoS: guaranteed}

var stormTime = report.Metric{Name: "Until all are live, s", Compared: true}

var stormWorkload = workload{
	name:    "storm",
	summary: "everyone reconnects at once, and is owed history",
	describe: func(o options) string {
		return fmt.Sprintf("%d clients on %d subjects, each %d messages behind", o.connections, stormMessages.Subjects, stormBehind)
	},
	metrics: []report.Metric{stormTime, serverCPU, loadCPU},
	goals:   []goal{{ours: "tidegate", peer: "centrifuge", or: delayedCentrifuge, metric: stormTime, atMost: 0.5}},
	contenders: []contender{
		{name: "tidegate", on: oneNode, apply: storm{}.apply},
		{name: "tidegate, just restarted", on: oneNode, apply: storm{restart: true}.apply},
		{name: "tidegate, own ids", on: oneNode, apply: storm{ownIDs: true}.apply},
		{name: "centrifuge", on: centrifugePeer, apply: storm{}.apply, baseline: true},
		{name: delayedCentrifuge, on: delayedCentrifugePeer, apply: storm{}.apply},
	},
}

// A storm lasts from the first dial until every client has what it missed and is live.
type storm struct {
	restart, ownIDs bool
}

func (s storm) apply(ctx context.Context, opts options, t target) (run report.Run, err error) {
	cursor := "start"
	if t.name == tidegate.name {
		admin := t.admin()
		defer admin.Close()
		if cursor, err = admin.Cursor(ctx, stormMessages.Subject+"/*"); err != nil {
			return run, err
		}
	}
	senders, err := connect(ctx, t.reach(), stormPublishers, stormMessages)
	if err != nil {
		return run, err
	}
	defer senders.close()
	err = senders.publish(ctx, fixedCount(stormBehind*stormMessages.Subjects/stormPublishers))
	if err == nil && s.restart {
		t.process, err = t.site.restart(ctx, t.process)
	}
	if err != nil {
		return run, err
	}

	var crowd *load.Crowd
	used, err := meter(t, func() (err error) {
		crowd, err = load.Join(ctx, load.Audience{
			Server: t.reach(), Subscribers: opts.connections, Of: stormMessages, Publishers: stormPublishers, Cursor: cursor, Dials: stormDials, OwnIDs: s.ownIDs,
		})
		return err
	})
	if crowd == nil {
		return run, err
	}
	defer crowd.Close()
	if got, want := crowd.Deliveries(), int64(opts.connections)*stormBehind; got != want {
		return run, fmt.Errorf("the clients were live with %d of %d messages", got, want)
	}
	return used.report(figures{stormTime: used.elapsed.Seconds()}), errors.Join(err, crowd.Leave(ctx, senders.sent()))
}
