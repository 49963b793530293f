package config

import (
	"fmt"
	"reflect"
	"time"

	"github.com/tidegate/tidegate/internal/wire"
)

// The range of any duration. Times are stored in milliseconds, and a century can be
// doubled, or added to the present in nanoseconds, without overflowing.
const (
	MinDuration = time.Millisecond
	MaxDuration = 36500 * day
)

// Sums of these stay far from overflowing, and JavaScript reads them exactly.
const (
	maxSize  = 1 << 50
	maxCount = 1_000_000_000_000
)

// A span is the values that a number may have, both ends included.
type span struct{ least, most int64 }

func between[N ~int64](least, most N) span {
	return span{int64(least), int64(most)}
}

// spans has the settings whose range is not that of their type.
var spans = map[string]span{
	"heartbeat":                  between(10*time.Millisecond, day), // clients' timers take multiples of it, in 31 bits
	"auth.token_bytes":           between(KiB, MiB),
	"auth.authorize_timeout":     between(10*time.Millisecond, time.Minute),
	"auth.authorize_concurrency": {1, 1024},
	"history.max_bytes":          between[Bytes](100, maxSize), // one small message
	"history.idempotency_bytes":  between[Bytes](100, maxSize), // one key
	"limits.message_bytes":       between(KiB, maxBatch),
	"limits.batch_bytes":         between(KiB, maxBatch),
	"limits.json_depth":          {1, wire.MaxDepth},
	"limits.header_timeout":      between(100*time.Millisecond, day),
	"limits.body_timeout":        between(100*time.Millisecond, day),
	"mqtt.max_in_flight":         {1, 8192}, // well within the packet ids of a session's queue
	"mqtt.max_keep_alive":        between(time.Second, longestKeepAlive),
	"mqtt.session_expiry":        between(time.Second, MaxDuration), // clients are told it in seconds
	"cluster.election_timeout":   between(500*time.Millisecond, 10*time.Second),
	"cluster.max_age":            between(30*time.Second, MaxDuration), // entries must outlast NATS's elections
	"cluster.max_bytes":          between(streamBatches*MiB, maxSize),  // a sweep's entry takes about 1 MiB
	"cluster.timeout":            between(2*time.Second, day),          // a node takes 1.5 s to notice silence
}

// spanOf returns the range of a setting, unless it is no number.
func spanOf(key string, value any) (s span, ok bool) {
	if s, ok = spans[key]; ok {
		return s, true
	}
	switch value.(type) {
	case time.Duration:
		return between(MinDuration, MaxDuration), true
	case Bytes:
		return between(KiB, maxSize), true
	case int, uint64:
		return span{1, maxCount}, true
	}
	return s, false
}

// addRanges checks every number in value, which is the setting or the section that key names.
func (f *faults) addRanges(key string, value reflect.Value) {
	switch value.Kind() {
	case reflect.Struct:
		if key != "" {
			key += "."
		}
		for field, inner := range value.Fields() {
			if !inner.IsZero() || !isListItem(value) {
				f.addRanges(key+field.Tag.Get("config"), inner)
			}
		}
	case reflect.Slice:
		for i := range value.Len() {
			f.addRanges(fmt.Sprintf("%s[%d]", key, i), value.Index(i))
		}
	default:
		if s, ok := spanOf(key, value.Interface()); ok {
			f.add(key, s.check(value))
		}
	}
}

func (s span) check(value reflect.Value) error {
	like := func(n int64) string { return format(reflect.ValueOf(n).Convert(value.Type()).Interface()) }
	n := value.Convert(reflect.TypeFor[int64]()).Int()
	switch {
	case n < s.least:
		return fmt.Errorf("%s is too small; give %s or more", like(n), like(s.least))
	case n > s.most:
		return fmt.Errorf("%s is too large; give %s or less", like(n), like(s.most))
	}
	return nil
}

// CheckDuration returns an error unless d is from [MinDuration] to [MaxDuration].
func CheckDuration(d time.Duration) error {
	return between(MinDuration, MaxDuration).check(reflect.ValueOf(d))
}

const day = 24 * time.Hour
