package config

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Bytes is a size, written as 4096, 512KiB or 10GB.
type Bytes int64

// Binary units of [Bytes].
const (
	KiB Bytes = 1 << (10 * (iota + 1))
	MiB
	GiB
)

// String returns b exactly, in the largest unit that divides it.
func (b Bytes) String() string {
	for _, unit := range []struct {
		size Bytes
		name string
	}{{1 << 40, "TiB"}, {1e12, "TB"}, {GiB, "GiB"}, {1e9, "GB"}, {MiB, "MiB"}, {1e6, "MB"}, {KiB, "KiB"}} {
		if b != 0 && b%unit.size == 0 {
			return fmt.Sprintf("%d%s", b/unit.size, unit.name)
		}
	}
	return strconv.FormatInt(int64(b), 10)
}

// ParseBytes reads a size above zero.
func ParseBytes(text string) (Bytes, error) {
	size, err := humanize.ParseBytes(text)
	// The library drops commas, and so would read 1,5GB as 15GB.
	if err != nil || size == 0 || size > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, fmt.Errorf("%.40q is not a size above zero; write it like 4096, 512KiB or 10GB", text)
	}
	return Bytes(size), nil
}

const day = 24 * time.Hour

var leadingDays = regexp.MustCompile(`^([\d.]+)d(\d.*)?$`)

// ParseDuration reads a duration above zero. It takes what [time.ParseDuration] takes,
// and days of 24 hours before that, as in 7d or 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	if n, err := strconv.ParseUint(text, 10, 64); err == nil && n > 0 {
		return 0, fmt.Errorf("%d has no unit; add one of ms, s, m, h and d, as in %ds", n, n)
	}
	inHours := text
	parts := leadingDays.FindStringSubmatch(text)
	if parts != nil {
		if days, err := strconv.ParseFloat(parts[1], 64); err == nil {
			inHours = strconv.FormatFloat(days*24, 'f', -1, 64) + "h" + parts[2]
		}
	}
	d, err := time.ParseDuration(inHours)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%.40q is not a duration above zero and under 292 years; write it like 500ms, 90s, 1h30m or 7d", text)
	}
	return d, nil
}

// formatDuration writes d as a person would: 7d and 1h30m, not 168h0m0s and 1h30m0s.
func formatDuration(d time.Duration) string {
	switch {
	case d <= 0 || d%time.Minute != 0:
		return d.String()
	case d > day && d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return strings.TrimSuffix(d.String(), "0s")
	}
}
