package auth

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/spelling"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
)

const (
	// lastDate is the start of the year 2200, in seconds. Later dates count as this one,
	// so that both the date and the time until it fit in 64 bits of nanoseconds.
	lastDate = 7258118400

	// lastSecond ends the year 9999, which is how many issuers write "never".
	lastSecond = message.Never / 1000
)

// claims is the payload of a token whose signature is good. A null claim is an absent one.
type claims map[string]any

// caller checks everything but whether the token has expired.
// An empty issuer or audience accepts any.
func (c claims) caller(cfg config.Auth, now time.Time) (*grant.Caller, error) {
	issuer, audience := cfg.Issuer, cfg.Audience
	iss, _ := c["iss"].(string)
	if issuer != "" && iss != issuer {
		return nil, refuse(`the token's "iss" is %.200q; this server needs %q`, iss, issuer)
	}
	aud, _ := jwt.MapClaims(c).GetAudience()
	if client, ok := c["client_id"].(string); ok && c["aud"] == nil { // as in Cognito's access tokens
		aud = []string{client}
	}
	if audience != "" && !slices.Contains(aud, audience) {
		return nil, refuse(`the token's "aud" does not include %q; ask its issuer for that audience`, audience)
	}
	user := identifier(c["sub"])
	if user == "" {
		return nil, refuse(`the token names no user; set "sub" to a whole number, or a string that is not empty`)
	}
	caller := &grant.Caller{User: user, TokenID: identifier(c["jti"])}
	expires, err := c.lifetime(now)
	if err != nil {
		return nil, caller.Blame(err)
	}
	g, err := c.grant(cfg.PermissionsClaim)
	if err != nil {
		return nil, caller.Blame(err)
	}
	c.widen(&g, cfg, user)
	caller.Expires, caller.Grant = expires, g
	if cfg.AuthorizeURL != "" && !g.Admin {
		caller.Claims = c.forBackEnd()
	}
	if c["iat"] != nil {
		issued, _ := c.date("iat") // lifetime has checked it
		caller.Issued, caller.Early = issued.UnixMilli(), issued.After(now)
	}
	return caller, nil
}

var wholeNumber = regexp.MustCompile(`^(-?\d+)(?:\.0+)?$`)

// identifier returns the text of a value that names something, or nothing if it cannot.
// Issuers that use a database's ids write them as numbers, whose digits are kept exactly.
func identifier(value any) string {
	if number, ok := value.(json.Number); ok {
		parts := wholeNumber.FindStringSubmatch(number.String())
		if parts != nil {
			return parts[1]
		}
	}
	text, _ := value.(string)
	return text
}

// lifetime returns the end of a token whose life has begun.
func (c claims) lifetime(now time.Time) (time.Time, error) {
	for _, name := range []string{"nbf", "iat"} {
		if c[name] == nil {
			continue
		}
		start, err := c.date(name)
		if err != nil {
			return time.Time{}, err
		}
		if start.After(now.Add(grant.ClockSkew)) {
			return time.Time{}, refuse("the token is not valid yet: its %q is %s and the server's time is %s; check both clocks",
				name, stamp(start), stamp(now))
		}
	}
	return c.date("exp")
}

func (c claims) date(name string) (time.Time, error) {
	number, ok := c[name].(json.Number)
	if !ok {
		return time.Time{}, refuse("the token's %q is missing or not a number; give it in seconds since 1970", name)
	}
	seconds, _ := number.Float64() // out of range gives an infinity, which the bounds catch
	// A number that is past lastDate even as nanoseconds, such as the largest integer, can only mean "never".
	if seconds >= lastSecond+1 && seconds <= lastDate*1e9 {
		return time.Time{}, refuse("the token's %q is %.30s, which looks like %s; give it in seconds since 1970", name, number, wire.UnitOfDate(seconds))
	}
	return time.UnixMilli(int64(min(max(seconds, 0), lastDate) * 1000)), nil
}

var permissionNames = []string{"subscribe", "publish", "consume", "metrics", "admin"}

// grant returns what the token itself allows. A list in place of its permissions is scopes, for auth.grants.
func (c claims) grant(claim string) (g grant.Grant, err error) {
	given := lookUp(c, claim)
	permissions, ok := given.(map[string]any)
	_, scopes := given.([]any)
	if !ok && !scopes && given != nil {
		return g, refuse(`the token's %q is not an object; write it like {"subscribe":["/stocks/**"]}, or as a list of scopes`, claim)
	}
	for _, name := range slices.Sorted(maps.Keys(permissions)) {
		value := permissions[name]
		switch name {
		case "subscribe":
			g.Subscribe, err = patterns(name, value)
		case "publish":
			g.Publish, err = patterns(name, value)
		case "consume":
			g.Consume, err = stringList(name, value)
		case "metrics":
			g.Metrics, err = boolean(name, value)
		case "admin":
			g.Admin, err = boolean(name, value)
		default:
			err = refuse("the token's permissions have the unknown field %.40q; did you mean %q?", name, spelling.Nearest(name, permissionNames))
		}
		if err != nil {
			return grant.Grant{}, err
		}
	}
	return g, nil
}

func boolean(name string, value any) (bool, error) {
	given, ok := value.(bool)
	if !ok && value != nil {
		return false, refuse("the token's permissions.%s is not a boolean; write true or false, without quotes", name)
	}
	return given, nil
}

func patterns(name string, value any) (subject.Set, error) {
	texts, err := stringList(name, value)
	if err != nil {
		return nil, err
	}
	list := make([]subject.Pattern, len(texts))
	for i, text := range texts {
		if list[i], err = subject.ParsePattern(text); err != nil {
			return nil, refuse("the token's permissions.%s[%d]: %v", name, i, err)
		}
	}
	return subject.NewSet(list...), nil
}

func stringList(name string, value any) ([]string, error) {
	items, ok := value.([]any)
	if !ok && value != nil {
		return nil, refuse("the token's permissions.%s is not a list; give a list of strings, even for one", name)
	}
	var texts []string
	for i, item := range items {
		text, ok := item.(string)
		if !ok {
			return nil, refuse("the token's permissions.%s[%d] is not a string; give a list of strings", name, i)
		}
		texts = append(texts, text)
	}
	return texts, nil
}
