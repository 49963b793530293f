package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidegate/tidegate/internal/placeholder"
)

// secrets returns the settings that are secrets as a whole, by key.
func (c *Config) secrets() map[string]*string {
	return map[string]*string{
		"auth.secret":           &c.Auth.Secret,
		"auth.previous_secret":  &c.Auth.PreviousSecret,
		"auth.authorize_secret": &c.Auth.AuthorizeSecret,
		"cluster.secret":        &c.Cluster.Secret,
		"cluster.nats_password": &c.Cluster.NATSPassword,
		"cluster.nats_token":    &c.Cluster.NATSToken,
	}
}

func (f *faults) addPlaceholders(c Config) {
	secrets := c.secrets()
	for _, key := range slices.Sorted(maps.Keys(secrets)) {
		f.add(key, placeholder.Check(*secrets[key]))
	}
	f.add("auth.jwks_url", placeholder.CheckURL(c.Auth.JWKSURL))
	f.add("auth.authorize_url", placeholder.CheckURL(c.Auth.AuthorizeURL))
	for i, address := range c.Cluster.NATSURLs {
		f.add(fmt.Sprintf("cluster.nats_urls[%d]", i), placeholder.CheckURL(address))
	}
	for i, address := range c.Cluster.NATSMonitorURLs {
		f.add(fmt.Sprintf("cluster.nats_monitor_urls[%d]", i), placeholder.CheckURL(address))
	}
}
