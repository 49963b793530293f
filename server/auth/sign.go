package auth

import (
	"crypto/rand"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
)

// Sign returns an HS256 token that gives g to user for ttl, with the issuer and the
// audience of cfg.
func Sign(cfg config.Auth, secret []byte, user string, g grant.Grant, ttl time.Duration) (string, error) {
	if user == "" || !utf8.ValidString(user) {
		return "", fmt.Errorf("%.40q cannot be a token's user; give a name in UTF-8, such as alice", user)
	}
	cfg = withDefaults(cfg)
	now := time.Now()
	expires := now.Add(ttl)
	if ttl >= time.Minute { // whole seconds are the custom, but would cut much from a short life
		expires = expires.Truncate(time.Second)
	}
	c := jwt.MapClaims{
		"sub": user,
		"iat": now.Unix(),
		"exp": float64(expires.UnixMilli()) / 1000,
		"jti": rand.Text(),
		cfg.PermissionsClaim: struct {
			Subscribe subject.Set `json:"subscribe,omitempty"`
			Publish   subject.Set `json:"publish,omitempty"`
			Consume   []string    `json:"consume,omitempty"`
			Metrics   bool        `json:"metrics,omitempty"`
			Admin     bool        `json:"admin,omitempty"`
		}(g),
	}
	if cfg.Issuer != "" {
		c["iss"] = cfg.Issuer
	}
	if cfg.Audience != "" {
		c["aud"] = cfg.Audience
	}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, c).SignedString(secret)
	if err != nil {
		return "", fmt.Errorf("sign the token: %w", err)
	}
	if len(token) > int(cfg.TokenBytes) {
		return "", fmt.Errorf("the token would be %d bytes long and the limit is %d; grant fewer, wider patterns", len(token), cfg.TokenBytes)
	}
	return token, nil
}
