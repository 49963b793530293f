package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/spelling"
)

const variablePrefix = "TIDEGATE_"

// clientVariables are read by the commands, and so may share a server's environment.
var clientVariables = []string{"TIDEGATE_CONFIG", "TIDEGATE_TOKEN", "TIDEGATE_TOKEN_FILE", "TIDEGATE_URL"}

// serviceLink matches a NAME=value that Kubernetes or Docker sets for a service whose name starts with tidegate.
var serviceLink = regexp.MustCompile(`^\w+_(?:SERVICE_HOST=|SERVICE_PORT(?:_\w+)?=\d+$|PORT=(?:tcp|udp|sctp)://|PORT_\d+_(?:TCP|UDP|SCTP)(?:_\w+)?=|NAME=/|ENV_\w+=)`)

func (l *loader) environment(environ []string) error {
	keys := make(map[string]string) // by variable
	for key := range l.known {
		keys[variableFor(key)] = key
	}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		key, known := keys[name]
		if base, ok := strings.CutSuffix(name, "_FILE"); !known && ok && keys[base] != "" {
			key, known = keys[base]+fileSuffix, true
		}
		switch {
		case known:
			if err := l.setInline(key, value); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		case strings.HasPrefix(name, variablePrefix) && !slices.Contains(clientVariables, name) && !serviceLink.MatchString(entry):
			return fmt.Errorf("unknown variable %.80q; did you mean %s? If not, unset it", name, nearestVariable(name, keys))
		}
	}
	return l.endSource()
}

func variableFor(key string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
}

// nearestVariable prefers a variable that name only lacks the section of.
func nearestVariable(name string, keys map[string]string) string {
	if name == variablePrefix+"PORT" || name == variablePrefix+"HOST" {
		return variableFor("listen")
	}
	known := slices.Concat(slices.Sorted(maps.Keys(keys)), clientVariables)
	for _, key := range slices.Sorted(maps.Keys(new(Config).secrets())) {
		known = append(known, variableFor(key+fileSuffix))
	}
	slices.SortStableFunc(known, func(a, b string) int { return len(a) - len(b) })
	for i, other := range known {
		if strings.HasSuffix(other, "_"+strings.TrimPrefix(name, variablePrefix)) {
			return other
		}
		known[i] = strings.ToLower(other)
	}
	return strings.ToUpper(spelling.Nearest(name, known))
}
