package auth

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
)

// lookUp returns the claim with the given name, where a dot is part of a name or leads into an object.
func lookUp(object map[string]any, name string) any {
	if value, ok := object[name]; ok {
		return value
	}
	for i, c := range name {
		if c != '.' {
			continue
		}
		if inner, ok := object[name[:i]].(map[string]any); ok {
			value := lookUp(inner, name[i+1:])
			if value != nil {
				return value
			}
		}
	}
	return nil
}

// words returns the strings of the named claims. One that is a single string is split, as a scope is.
func (c claims) words(split func(string) []string, names ...string) (words []string) {
	for _, name := range names {
		switch value := lookUp(c, name).(type) {
		case string:
			words = append(words, split(value)...)
		case json.Number:
			words = append(words, identifier(value))
		case []any:
			for _, item := range value {
				word := identifier(item)
				if word != "" {
					words = append(words, word)
				}
			}
		}
	}
	return words
}

// widen adds to g the configured grants whose conditions the token meets.
func (c claims) widen(g *grant.Grant, cfg config.Auth, user string) {
	if len(cfg.Grants) == 0 {
		return
	}
	scopes := c.words(strings.Fields, "scope", "scp", cfg.PermissionsClaim)
	roles := c.words(func(role string) []string { return []string{role} },
		"roles", "groups", "cognito:groups", "realm_access.roles", "resource_access."+cfg.Audience+".roles")
	meets := func(condition string, held ...string) bool {
		return condition == "" || slices.Contains(held, condition)
	}
	fill := func(text string) string { return strings.ReplaceAll(text, config.UserPlaceholder, grant.Segment(user)) }
	extend := func(set subject.Set, more []subject.Pattern) subject.Set {
		for _, p := range more {
			if filled, err := subject.ParsePattern(fill(string(p))); err == nil { // one that got too long could match nothing
				set = append(set, filled)
			}
		}
		return subject.NewSet(set...)
	}

	for _, rule := range cfg.Grants {
		if !meets(rule.Scope, scopes...) || !meets(rule.Role, roles...) || !meets(rule.User, user) {
			continue
		}
		g.Subscribe, g.Publish = extend(g.Subscribe, rule.Subscribe), extend(g.Publish, rule.Publish)
		g.Metrics, g.Admin = g.Metrics || rule.Metrics, g.Admin || rule.Admin
		for _, name := range rule.Consume {
			g.Consume = append(g.Consume, fill(name))
		}
	}
}
