package wire

import (
	"regexp"
	"strings"
)

// Libraries add parameters of their own to a URL, which their users often cannot turn off.
// They are known by name, so that any other parameter stays an error, and is never silently without effect.

var (
	cacheBuster = regexp.MustCompile(
		`^([\d.]+|[rtv]|cb|ts|timestamp|rnd|rand|random|nonce|bust|nocache|cachebust(er)?|(dojo\.|request\.)?preventcache|ngswbypass)$`)
	polyfillSetting = regexp.MustCompile(`^(padding|evspreamble|evsbuffersizelimit)$`)
	separators      = strings.NewReplacer("-", "", "_", "")
)

// fold makes lastEventId, Last-Event-ID and last_event_id one name.
func fold(name string) string {
	return separators.Replace(strings.ToLower(name))
}

// ignores reports whether a parameter that is not in the table asks nothing of the server.
// A leading underscore marks one such, unless an option's name follows.
func (set setters[T]) ignores(name string) bool {
	if strings.HasPrefix(name, "_") {
		return set[strings.TrimLeft(name, "_")] == nil
	}
	return cacheBuster.MatchString(fold(name)) || polyfillSetting.MatchString(fold(name))
}

// cutLastEventID takes out of a query the parameter that a polyfill of EventSource sends
// in place of the Last-Event-ID header. Of several, the last is the newest.
func cutLastEventID(query string) (id, rest string) {
	var others []string
	for parameter := range strings.SplitSeq(query, "&") {
		name, value, err := parseParameter(parameter)
		switch {
		case err != nil || strings.TrimPrefix(fold(name), "evs") != "lasteventid":
			others = append(others, parameter)
		case value != "":
			id = value
		}
	}
	return id, strings.Join(others, "&")
}
