package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestNumberThatOverflowsOrRoundsToNothingIsRefused(t *testing.T) {
	extremes := map[string][]string{
		"time.Duration": {"500us", "100000d"},
		"config.Bytes":  {"99", "7EiB"},
		"int":           {"9223372036854775807"},
		"uint64":        {"9223372036854775807"},
	}
	for key, kind := range configKeys {
		for _, value := range extremes[kind.String()] {
			_, err := Load("", nil, map[string]any{key: value})
			wantError(t, key+": "+value, err, key+": ")
		}
	}
	for key, kind := range keysOf(reflect.TypeFor[Rule]()) {
		for _, value := range extremes[kind.String()] {
			_, err := Load("", nil, map[string]any{"subjects": fmt.Sprintf("[{match: /a, %s: %s}]", key, value)})
			wantError(t, key+": "+value, err, "subjects[0]."+key+": ")
		}
	}
}

func TestManualStatesEverySpecialRange(t *testing.T) {
	page := readPage(t, "configuration.md")
	for key, s := range spans {
		like := func(n int64) string { return format(reflect.ValueOf(n).Convert(configKeys[key]).Interface()) }
		if row := fmt.Sprintf("\n| `%s` | `%s` | `%s` |", key, like(s.least), like(s.most)); !strings.Contains(page, row) {
			t.Errorf("no row starts with %s", row)
		}
	}
}

func TestStreamThatCouldLoseAnEntryIsRefused(t *testing.T) {
	cluster := []string{"TIDEGATE_CLUSTER_NATS_URLS=a", "TIDEGATE_AUTH_SECRET=" + strings.Repeat("x", 32)}
	for text, words := range map[string]string{
		"cluster: {max_bytes: 2MiB}":                                 "cluster.max_bytes: 2MiB",
		"cluster: {max_bytes: 15MiB}":                                "give 16MiB or more",
		"cluster: {max_bytes: 100MiB}\nlimits: {batch_bytes: 30MiB}": "give 120MiB or more",
		"limits: {batch_bytes: 31MiB}":                               "give 30MiB or less",
		"cluster: {max_age: 5s}":                                     "give 30s or more",
		"cluster: {max_age: 1m, timeout: 31s}":                       "twice cluster.timeout",
		"cluster: {timeout: 1s}":                                     "give 2s or more",
	} {
		_, err := Load(writeFile(t, text), cluster, nil)
		wantError(t, text, err, words)
	}
	mustLoad(t, "cluster: {max_bytes: 120MiB, max_age: 30s}\nlimits: {batch_bytes: 30MiB}", cluster...)
	mustLoad(t, "limits: {batch_bytes: 512MiB}") // a single node has no stream
}

func TestDefaultLimitsFitTheMemory(t *testing.T) {
	for memory := 128 * MiB; memory <= ampleMemory; memory += memory / 2 {
		c, err := load(memory, "", nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		l := c.Limits
		held := l.InboundBytes*5/4 + l.OutboundBytes + l.SubscriptionBytes + l.QueryBytes + l.TailBytes + l.SnapshotBytes*11/8 + Bytes(l.Connections)*5*KiB
		if store := min(memory/3, 160*MiB); held+store > memory {
			t.Errorf("with %s of memory, the limits allow %s: %+v", memory, held, l)
		}
	}
}

func TestDefaultBudgetOfKeysFitsTheMemory(t *testing.T) {
	for memory, want := range map[Bytes]Bytes{512 * MiB: GiB, 2 * GiB: 4 * GiB, 2*GiB - MiB: 4 * GiB, 3 * GiB: 8 * GiB} {
		c, err := load(memory, "", nil, nil)
		wantEqual(t, err, nil)
		wantEqual(t, c.History.IdempotencyBytes, want)
	}
	c, err := load(512*MiB, "", []string{"TIDEGATE_HISTORY_IDEMPOTENCY_BYTES=9GiB"}, nil)
	wantEqual(t, err, nil)
	wantEqual(t, c.History.IdempotencyBytes, 9*GiB)
}

func TestGivenLimitsBeatTheMemory(t *testing.T) {
	c, err := load(512*MiB, writeFile(t, "limits: {snapshot_bytes: 2GiB, batch_bytes: 20MiB}"), []string{"TIDEGATE_LIMITS_CONNECTIONS=1000000"}, nil)
	wantEqual(t, err, nil)
	want := defaultLimits()
	want.BatchBytes, want.InboundBytes, want.OutboundBytes, want.TailBytes = 20*MiB, 40*MiB, 20*MiB, 5*MiB
	want.SubscriptionBytes, want.QueryBytes = 20*MiB, 40*MiB
	wantEqual(t, c.Limits, want)
}
