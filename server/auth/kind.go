package auth

import (
	"slices"
	"strings"
)

// An issuer signs many kinds of token with one key, for one audience and with a "sub".
// Only a bearer token lets its holder in.

// bearerTypes are the values of a header's "typ" that name no other purpose. New kinds of
// token each bring a type of their own, so whatever is not listed is refused.
var bearerTypes = []string{"", "jwt", "jws", "jose", "at+jwt", "at", "access", "access_token", "bearer"}

// Issuers that type every token as JWT put the kind into one of typeClaims. An application
// may use those names for its own ends, so only the values in otherTypes count.
var (
	typeClaims = []string{"typ", "type", "token_type", "token_use"}
	otherTypes = []string{"refresh", "offline", "logout", "dpop", "pop"}
)

// checkBearer returns an error if the token was made for something else than to be shown to this server.
func checkBearer(header map[string]any, c claims) error {
	typ, isText := header["typ"].(string)
	if !isText && header["typ"] != nil || !slices.Contains(bearerTypes, strings.TrimPrefix(strings.ToLower(typ), "application/")) {
		return refuse(`the token's header has the "typ" %.40q, so it is no access token; send one of the type JWT or at+jwt`, typ)
	}
	if c["cnf"] != nil {
		return refuse(`the token is bound to a key by "cnf", and this server cannot check who holds that key; ask its issuer for a bearer token`)
	}
	for _, name := range typeClaims {
		kind, _ := c[name].(string)
		if slices.Contains(otherTypes, strings.TrimRight(strings.TrimSuffix(strings.ToLower(kind), "token"), "_- ")) {
			return refuse("the token's %q is %.40q, so it is no bearer access token; send one of those", name, kind)
		}
	}
	events, _ := c["events"].(map[string]any)
	for name := range events {
		if strings.Contains(name, ":") { // a security event is named by a URI (RFC 8417)
			return refuse(`the token's "events" make it the notice of a logout or another event; send an access token`)
		}
	}
	return nil
}
