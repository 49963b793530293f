package config

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Webhooks says where consumers may deliver by HTTP.
type Webhooks struct {
	AllowedURLs []string `config:"allowed_urls"`
}

// Check returns an error unless an entry of AllowedURLs covers target.
// No error quotes the target, which may hold a password.
func (w Webhooks) Check(target string) error {
	wanted, err := parseEndpoint(target)
	if err != nil {
		return err
	}
	for _, entry := range w.AllowedURLs {
		if allowed, err := parseEndpoint(entry); err == nil && allowed.covers(wanted) {
			return nil
		}
	}
	return errors.New("no entry of webhooks.allowed_urls covers it; add one with its scheme, host and port to the configuration of every node")
}

// An endpoint is what counts of a URL when it is compared.
type endpoint struct {
	scheme, host string
	port         uint64
	segments     []string // decoded
}

func parseEndpoint(text string) (endpoint, error) {
	u, err := url.Parse(text)
	if err != nil || defaultPorts[u.Scheme] == "" || u.Hostname() == "" || strings.ContainsAny(text, " #") {
		return endpoint{}, errors.New("it is not an http or https URL without spaces or a fragment; write it like https://billing.example.com/hooks")
	}
	if strings.ContainsFunc(u.Host, func(r rune) bool { return r == '*' || r > unicode.MaxASCII }) {
		return endpoint{}, errors.New("its host has a wildcard or is not ASCII; name one host, an international one in its xn-- form")
	}
	e := endpoint{scheme: u.Scheme, host: strings.ToLower(u.Hostname())}
	if e.port, err = strconv.ParseUint(cmp.Or(u.Port(), defaultPorts[u.Scheme]), 10, 16); err != nil || e.port == 0 {
		return endpoint{}, errors.New("its port is out of range; give one from 1 to 65535")
	}
	if hasDotSegment(u.Path) {
		return endpoint{}, errors.New("its path has a . or .. segment; write the path without")
	}
	for segment := range strings.SplitSeq(strings.TrimSuffix(u.EscapedPath(), "/"), "/") {
		segment, _ = url.PathUnescape(segment) // Parse has refused what cannot be decoded
		e.segments = append(e.segments, segment)
	}
	return e, nil
}

// hasDotSegment reads a decoded path as the most lenient receiver would: some split at a
// backslash too, and some drop what follows a semicolon.
func hasDotSegment(path string) bool {
	return slices.ContainsFunc(strings.Split(strings.ReplaceAll(path, `\`, "/"), "/"), func(segment string) bool {
		segment, _, _ = strings.Cut(segment, ";")
		return segment == "." || segment == ".."
	})
}

func (e endpoint) covers(target endpoint) bool {
	return e.scheme == target.scheme && e.host == target.host && e.port == target.port &&
		len(e.segments) <= len(target.segments) && slices.Equal(e.segments, target.segments[:len(e.segments)])
}

// checkAllowedURL refuses the parts that would seem to narrow an entry, and do not.
func checkAllowedURL(entry string) error {
	if _, err := parseEndpoint(entry); err != nil {
		return err
	}
	u, _ := url.Parse(entry)
	if u.User != nil || strings.Contains(entry, "?") || strings.Contains(u.Path, "*") {
		return errors.New("it has a user, a query or a wildcard; give only a scheme, a host, a port and the start of a path")
	}
	return nil
}
