package webhook

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/server/bridge"
)

// A publisher may be any user, and an endpoint may believe what a header says. So these names are never a publisher's
// to give: those of HTTP itself, of credentials and signatures, and those that proxies set or obey.
// Each also stands for the names that go on from it with a hyphen.
var reserved = strings.Fields(`
	accept access-control alt-used cache-control connection content date early-data expect from host http2-settings if keep-alive
	max-forwards origin pragma prefer priority range referer sec te trailer transfer-encoding upgrade user-agent want

	api-key apikey auth authentication authorization cookie cookie2 digest dpop idempotency-key repr-digest set-cookie signature svix webhook

	akamai cdn cf client-cert client-ip cloudfront fastly fly forwarded front-end-https grpc l5d metadata oidc proxy remote ssl
	tailscale true-client-ip via x`)

// tracing are the exceptions among the names with x-, of which every proxy and framework has its own.
var tracing = strings.Fields("x-request-id x-correlation-id x-trace-id x-b3 x-amzn-trace-id x-cloud-trace-context x-datadog")

// Servers differ on other characters, and some take _ and . for a hyphen. They all strip spaces from a value's ends.
var (
	plainName  = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9-]*$`)
	plainValue = regexp.MustCompile(`^([!-~]([ -~]*[!-~])?)?$`)
)

// carrier has half of the 8 KiB that common servers allow for all headers.
var carrier = bridge.Carrier{Room: 4 << 10, Takes: func(h bridge.Header) bool {
	return plainName.MatchString(h.Name) && plainValue.MatchString(h.Value) && (!among(reserved, h.Name) || among(tracing, h.Name))
}}

func among(stems []string, name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(stems, func(stem string) bool {
		rest, found := strings.CutPrefix(name, stem)
		return found && (rest == "" || rest[0] == '-')
	})
}

// headerOf returns those of a publisher's headers that may go into a request. Of names that differ only in case, the last counts.
func headerOf(given message.Headers) http.Header {
	header := http.Header{}
	for _, h := range carrier.Select(given) {
		header.Set(h.Name, h.Value)
	}
	return header
}
