package mqtt

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/topic"
)

// checkText refuses what the standard forbids in a name, and what it lets a broker hang up for.
func checkText(name string) error {
	switch {
	case name == "" || len(name) > math.MaxUint16:
		return errors.New("it must have 1 to 65535 bytes")
	case !topic.Portable(name):
		return errors.New("it must be UTF-8 text without control characters")
	}
	return nil
}

func checkTopic(name string) error {
	err := checkText(name)
	if strings.ContainsAny(name, "+#") {
		err = errors.New("+ and # are wildcards")
	}
	if err != nil {
		return fmt.Errorf("%.80q cannot be an MQTT topic: %w", name, err)
	}
	return nil
}

// A filter is a topic filter. A topic is one without wildcards.
type filter struct {
	share  string // such as $share/group/, which is no part of the topics
	levels []string
}

func parseFilter(text string) (filter, error) {
	f, err := filter{levels: strings.Split(text, "/")}, checkText(text)
	switch {
	case f.levels[0] == "$share" && len(f.levels) > 2:
		f = filter{"$share/" + f.levels[1] + "/", f.levels[2:]}
	case f.levels[0] == "$queue" && len(f.levels) > 1: // some brokers' short form
		f = filter{"$queue/", f.levels[1:]}
	}
	if err = cmp.Or(topic.CheckWildcards(strings.Join(f.levels, "/")), err); err != nil {
		return f, fmt.Errorf("%.80q in read is no topic filter: %w", text, err)
	}
	return f, nil
}

func (f filter) String() string {
	return f.share + strings.Join(f.levels, "/")
}

func wild(level string) bool { return level == "+" || level == "#" }

// overlaps reports whether some topic matches both.
func (f filter) overlaps(g filter) bool {
	a, b := f.levels, g.levels
	if wild(a[0]) && strings.HasPrefix(b[0], "$") || wild(b[0]) && strings.HasPrefix(a[0], "$") {
		return false
	}
	for ; len(a) > 0 && len(b) > 0; a, b = a[1:], b[1:] {
		if a[0] == "#" || b[0] == "#" {
			return true
		}
		if a[0] != b[0] && a[0] != "+" && b[0] != "+" {
			return false
		}
	}
	return len(a) == len(b) || len(a) > 0 && a[0] == "#" || len(b) > 0 && b[0] == "#"
}

// join returns the narrowest filter that covers two that overlap.
func (f filter) join(g filter) filter {
	joined := filter{share: f.share}
	for i := range max(len(f.levels), len(g.levels)) {
		switch {
		case i >= len(f.levels) || i >= len(g.levels) || f.levels[i] == "#" || g.levels[i] == "#":
			joined.levels = append(joined.levels, "#")
			return joined
		case f.levels[i] == g.levels[i]:
			joined.levels = append(joined.levels, f.levels[i])
		default:
			joined.levels = append(joined.levels, "+")
		}
	}
	return joined
}

// subscriptions covers the filters with ones that do not overlap, since a broker may send a
// copy of a message for each subscription that matches it. They may match more than the filters do.
func subscriptions(filters []filter) (names []string) {
	var apart []filter
	for _, f := range filters {
		for {
			i := slices.IndexFunc(apart, func(g filter) bool { return g.share == f.share && g.overlaps(f) })
			if i < 0 {
				break
			}
			f = f.join(apart[i])
			apart = slices.Delete(apart, i, i+1)
		}
		apart = append(apart, f)
	}
	for _, f := range apart {
		names = append(names, f.String())
	}
	return names
}
