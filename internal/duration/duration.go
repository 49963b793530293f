// Package duration reads and writes durations as people do, with days.
package duration

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var leadingDays = regexp.MustCompile(`^([\d.]+)d(\d.*)?$`)

// Parse reads a duration above zero. It takes what [time.ParseDuration] takes,
// and days of 24 hours before that, as in 7d or 1d12h.
func Parse(text string) (time.Duration, error) {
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

// Format writes d as a person would: 7d and 1h30m, not 168h0m0s and 1h30m0s.
func Format(d time.Duration) string {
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
