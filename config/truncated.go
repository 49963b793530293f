package config

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// largestCut is the factor by which one reload may lower a limit on what is kept. A size that has lost its unit falls by 1024 or more.
const largestCut = 100

// CheckWhole refuses wanted settings that look like a half-written file beside the running ones. Such a file is
// often valid, and would close every connection or remove messages for good.
func (running Loaded) CheckWhole(wanted Loaded) error {
	switch {
	case running.FromFile && !wanted.FromFile:
		return errors.New("the configuration file gives no setting, as if it were half written; to run with the defaults, leave one setting in it, or restart")
	case running.Auth.HasKey() && !wanted.Auth.HasKey():
		return errors.New("none of auth.secret, auth.public_key_file and auth.jwks_url is left, which looks like a half-written file; " +
			"to go over to the generated secret, restart")
	}
	before, after := running.Config, wanted.Config
	cuts := []error{
		checkCut("history.max_age", before.History.MaxAge, after.History.MaxAge),
		checkCut("history.max_bytes", before.History.MaxBytes, after.History.MaxBytes),
		checkCut("history.idempotency_window", before.History.IdempotencyWindow, after.History.IdempotencyWindow),
		checkCut("history.idempotency_bytes", before.History.IdempotencyBytes, after.History.IdempotencyBytes),
		checkCut("history.report_age", before.History.ReportAge, after.History.ReportAge),
		checkCut("history.report_bytes", before.History.ReportBytes, after.History.ReportBytes),
		checkCut("mqtt.session_expiry", before.MQTT.SessionExpiry, after.MQTT.SessionExpiry),
		checkCut("mqtt.queue_bytes", before.MQTT.QueueBytes, after.MQTT.QueueBytes),
		checkCut("mqtt.total_queue_bytes", before.MQTT.TotalQueueBytes, after.MQTT.TotalQueueBytes),
	}
	for _, was := range before.Subjects {
		is, of := find(after.Subjects, func(r Rule) bool { return r.Match == was.Match }), fmt.Sprintf(" of the rule %q", was.Match)
		cuts = append(cuts, checkCut("max_messages"+of, was.MaxMessages, is.MaxMessages),
			checkCut("max_age"+of, was.MaxAge, is.MaxAge), checkCut("snapshot_ttl"+of, was.SnapshotTTL, is.SnapshotTTL))
	}
	for _, was := range before.Budgets {
		is, of := find(after.Budgets, func(b Budget) bool { return b.Match == was.Match }), fmt.Sprintf(" of the budget %q", was.Match)
		if is.MaxAge == 0 { // unlike a rule, a budget may have kept messages for longer than history does
			is.MaxAge = max(after.History.MaxAge, after.Budgets.longestAge(was.Pattern()))
		}
		cuts = append(cuts, checkCut("max_age"+of, was.MaxAge, is.MaxAge), checkCut("max_bytes"+of, was.MaxBytes, is.MaxBytes))
	}
	for _, was := range before.Templates {
		is := find(after.Templates, func(t Template) bool { return t.Name == was.Name })
		cuts = append(cuts, checkCut(fmt.Sprintf("max_bytes of the template %q", was.Name), was.MaxBytes, is.MaxBytes))
	}
	return find(cuts, func(err error) bool { return err != nil })
}

// checkCut takes zero for a limit that is not set.
func checkCut[T Bytes | time.Duration | uint64](name string, before, after T) error {
	if after == 0 || before == 0 || after > (before-1)/largestCut {
		return nil
	}
	return fmt.Errorf("%s would fall from %s to %s, under a hundredth, which looks like a half-written file; if you mean it, lower it in smaller steps, or restart",
		name, format(before), format(after))
}

// find returns the first item that matches, or else the zero one.
func find[T any](items []T, matches func(T) bool) (first T) {
	i := slices.IndexFunc(items, matches)
	if i >= 0 {
		first = items[i]
	}
	return first
}
