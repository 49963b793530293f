package config

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// AllowsOrigin reports whether an entry of AllowedOrigins matches the value of an Origin
// header. It knows nothing of the server's own origin.
func (c Config) AllowsOrigin(header string) bool {
	if slices.Contains(c.AllowedOrigins, "*") {
		return true
	}
	page, ok := parseOrigin(header)
	if !ok || page.scheme == "" || strings.Contains(header, "*") {
		return false
	}
	return slices.ContainsFunc(c.AllowedOrigins, func(entry string) bool {
		allowed, ok := parseOrigin(entry)
		return ok && allowed.matches(page)
	})
}

// OriginHasHost reports whether the value of an Origin header names the host and port of a Host header.
// The scheme only supplies a default port, since a proxy may have ended TLS.
func OriginHasHost(header, host string) bool {
	page, pageOK := parseOrigin(header)
	server, serverOK := parseOrigin(host)
	if rest, socket := strings.CutPrefix(page.scheme, "ws"); socket {
		page.scheme = "http" + rest // some libraries send the socket's own address
	}
	server.scheme = page.scheme
	return pageOK && serverOK && !strings.Contains(host, "*") && !strings.EqualFold(header, "null") && server.matches(page)
}

// IsSiteOrigin reports whether a web site could make a browser send this Origin header. A sandbox
// gives any site "null". Other values, such as file:// or a URL with a path, come from devices and apps.
func IsSiteOrigin(header string) bool {
	scheme, rest, _ := strings.Cut(strings.ToLower(header), "://")
	_, web := defaultPorts[scheme]
	return scheme == "null" || web && !strings.Contains(strings.TrimRight(rest, "/"), "/")
}

// An origin is a header or an entry of the list, in lower case. In an entry the host may
// start with "*.", the port may be "*", and the scheme may be empty.
type origin struct{ scheme, host, port string }

var (
	originSyntax = regexp.MustCompile(`^(?:([a-z][a-z\d+.-]*)://)?((?:\*\.)?[\w-]+(?:\.[\w-]+)*\.?|\[[\da-f:.]+\])(?::(\*|[1-9]\d*))?/?$`)
	defaultPorts = map[string]string{"http": "80", "https": "443"}
)

func parseOrigin(text string) (origin, bool) {
	parts := originSyntax.FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return origin{}, false
	}
	host := strings.TrimSuffix(parts[2], ".")
	if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		host = address.String() // IPv6 has many spellings
	}
	return origin{scheme: parts[1], host: host, port: parts[3]}, true
}

func (o origin) matches(page origin) bool {
	defaultPort, web := defaultPorts[page.scheme]
	domain, wildcard := strings.CutPrefix(o.host, "*")
	return (o.scheme == page.scheme || o.scheme == "" && web) &&
		(o.host == page.host || wildcard && strings.HasSuffix(page.host, domain)) &&
		(o.port == "*" || cmp.Or(o.port, defaultPort) == cmp.Or(page.port, defaultPort))
}

// checkOrigin refuses an entry that no page could match.
func checkOrigin(entry string) error {
	o, ok := parseOrigin(entry)
	if ok && o.port != "" && o.port != "*" {
		_, err := strconv.ParseUint(o.port, 10, 16)
		ok = err == nil
	}
	switch {
	case entry == "*":
		return nil
	case strings.HasPrefix(strings.ToLower(entry), "file:"):
		return fmt.Errorf("%.80q needs no entry, since a device or an app gets in with its token; remove it", entry)
	case !ok:
		return fmt.Errorf("%.80q is not an origin; write it in ASCII with no path, like https://app.example.com, https://*.example.com or localhost:*", entry)
	case o.scheme == "ws" || o.scheme == "wss":
		return fmt.Errorf("%.80q is a socket's address; give that of the page, which starts with http:// or https://", entry)
	case o == origin{host: "null"}:
		return fmt.Errorf(`%q is an origin that any site can take on; serve the page over HTTP, or allow "*"`, entry)
	}
	return nil
}
