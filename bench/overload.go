//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/tidegate/tidegate/bench/internal/client"
	"github.com/tidegate/tidegate/bench/internal/overload"
	"github.com/tidegate/tidegate/bench/internal/report"
)

const (
	overloadFactor = 10
	overloadUsers  = 10

	quietBefore = 2 * time.Second // in which the innocent's normal delay is measured
	quietAfter  = 8 * time.Second // after the load's last answer
	// normalSlack is what the innocent's p90 may be above twice its normal one, and still count as normal.
	normalSlack = 10 * time.Millisecond
)

var (
	capacityRate = report.Metric{Name: "Capacity, messages/s"}
	offeredRatio = report.Metric{Name: "Offered ÷ capacity"}
	takenRate    = report.Metric{Name: "Taken, messages/s"}
	keptMessages = report.Metric{Name: "Acknowledged and kept"}
	normalP90    = report.Metric{Name: "p90 before, ms"}
	loadedP90    = report.Metric{Name: "p90 during, ms"}
	recoveryTime = report.Metric{Name: "Back to normal, s"}
)

var overloadWorkload = workload{
	name:    "overload",
	summary: "ten times what the server can take, and its recovery; only when named",
	describe: func(o options) string {
		return fmt.Sprintf("%d users offer %d times the capacity for %v in guaranteed batches of %d, beside an innocent user, with the server on two cores",
			overloadUsers, overloadFactor, o.overload, overload.BatchSize)
	},
	metrics:    []report.Metric{capacityRate, offeredRatio, takenRate, keptMessages, normalP90, loadedP90, refusals, recoveryTime, peakMemory},
	goals:      []goal{{ours: tidegate.name, metric: recoveryTime, atMost: 5, absolute: true}},
	long:       10 * time.Minute,
	contenders: []contender{{name: tidegate.name, on: sharedNode(), apply: overloadAndAudit}},
}

// overloadAndAudit kills the server after its recovery, and checks the history with which it starts again.
func overloadAndAudit(ctx context.Context, opts options, t target) (run report.Run, _ error) {
	users := make([]*client.User, overloadUsers)
	for i := range users {
		users[i] = t.user(fmt.Sprint("load-", i), overload.Permissions)
		defer users[i].Close()
	}
	l := overload.New(users)
	peak, err := watchMemory(ctx, t, func() (err error) {
		run, err = overloadAndRecover(ctx, opts, t, l)
		return err
	})
	if err != nil {
		return run, err
	}
	run.Figures[peakMemory], run.Figures[keptMessages] = float64(peak)/1e6, float64(l.Acknowledged())

	if _, err := t.site.restart(ctx, t.process); err != nil {
		return run, err
	}
	return run, l.Audit(ctx)
}

func overloadAndRecover(ctx context.Context, opts options, t target, l *overload.Load) (report.Run, error) {
	capacity, err := l.Capacity(ctx, opts.publishers, opts.duration)
	if err != nil {
		return report.Run{}, fmt.Errorf("measure the capacity: %w", err)
	}
	before := l.Acknowledged()

	var began, answered time.Time
	var offered int
	seen, err := besideInnocent(t, func() error {
		if err := sleep(ctx, quietBefore); err != nil {
			return err
		}
		began = time.Now()
		offered = l.Offer(ctx, overloadFactor*capacity, opts.overload)
		answered = time.Now()
		return sleep(ctx, quietAfter)
	})
	if err != nil {
		return report.Run{}, err
	}

	ended := began.Add(opts.overload)
	normal := seen.Messages.Between(time.Time{}, began.Add(-quietBefore/10)).Percentile(90)
	recovery, recovered := seen.Messages.Recovery(ended, answered.Add(quietAfter), 2*normal+normalSlack)
	run := report.Run{Overloaded: !recovered, Figures: figures{
		capacityRate: capacity,
		offeredRatio: float64(offered) / opts.overload.Seconds() / capacity,
		takenRate:    float64(l.Acknowledged()-before) / answered.Sub(began).Seconds(),
		normalP90:    milliseconds(normal),
		loadedP90:    milliseconds(seen.Messages.Between(began, ended).Percentile(90)),
		refusals:     float64(seen.Refusals.Total),
		recoveryTime: recovery.Seconds(),
	}}
	run.Remarks = append(complaints(seen), fmt.Sprintf("the batches: %v; the last answer came %.1f s after the end", &l.Outcomes, answered.Sub(ended).Seconds()))
	if !recovered {
		run.Remarks = append(run.Remarks, "the delay was not back to normal when the run ended")
	}
	return run, nil
}
