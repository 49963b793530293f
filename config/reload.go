package config

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
)

// Each setting is in one of these lists, by its key or by that of its section.
var (
	// reloadable settings are read from [Live] at each use, or are handed on by the server's reloader.
	reloadable = []string{
		"allowed_origins", "log_level", "trusted_proxies", "pprof",
		"auth.secret", "auth.previous_secret", "auth.public_key_file", "auth.jwks_url", "auth.issuer", "auth.audience",
		"auth.permissions_claim", "auth.anonymous", "auth.grants", "auth.authorize_secret",
		"history.max_age", "history.max_bytes", "history.idempotency_window", "history.idempotency_bytes", "history.report_age", "history.report_bytes",
		"subjects", "budgets", "consumer_templates", "webhooks.allowed_urls", "bridges",
		"limits.message_bytes", "limits.json_depth", "limits.subscriptions", "limits.patterns", "limits.ephemeral_values",
		"limits.connections", "limits.user_connections", "limits.unauthenticated_connections",
		"limits.publish_rate", "limits.subscribe_rate", "limits.watch_rate",
		"limits.inbound_bytes", "limits.outbound_bytes", "limits.subscription_bytes", "limits.query_bytes", "limits.tail_bytes",
		"limits.snapshot_bytes", "limits.free_disk_bytes",
		"mqtt.max_in_flight", "mqtt.max_keep_alive", "mqtt.session_expiry", "mqtt.queue_bytes", "mqtt.total_queue_bytes",
		"mqtt.sessions", "mqtt.user_sessions", "mqtt.session_bytes",
	}

	// needRestart are those on which a socket, the store, the cluster or every open client has been set up.
	needRestart = []string{
		"listen", "data_dir", "delivery", "heartbeat", "log_format", "presence", "tls",
		"auth.token_bytes", "auth.authorize_url", "auth.authorize_timeout", "auth.authorize_concurrency",
		"limits.batch_bytes", "limits.header_timeout", "limits.body_timeout",
		"mqtt.listen", "mqtt.tls_listen", "cluster",
	}
)

func listed(list []string, key string) bool {
	return slices.ContainsFunc(list, func(entry string) bool { return key == entry || strings.HasPrefix(key, entry+".") })
}

// Reloaded returns what a server that runs with c can make of the wanted settings: all of them but those that
// need a restart, which keep their values. It also returns the keys of those, if they differ.
func (c Config) Reloaded(wanted Config) (next Config, needsRestart []string, _ error) {
	for key, values := range differences("", reflect.ValueOf(c), reflect.ValueOf(&wanted).Elem()) {
		if listed(needRestart, key) {
			values.next.Set(values.running)
			needsRestart = append(needsRestart, key)
		}
	}
	if len(needsRestart) == 0 {
		return wanted, nil, nil
	}
	if err := wanted.Validate(); err != nil {
		return c, nil, fmt.Errorf("only a restart changes %s, and the other settings do not fit the running values: %w", strings.Join(needsRestart, ", "), err)
	}
	return wanted, needsRestart, nil
}

// Changes returns the keys of the settings in which next differs from c.
func (c Config) Changes(next Config) (keys []string) {
	for key := range differences("", reflect.ValueOf(c), reflect.ValueOf(next)) {
		keys = append(keys, key)
	}
	return keys
}

// A Change is a setting's value before and after a reload.
type Change struct{ Key, From, To string }

// PlainChanges returns those that may be logged: of single values, but for secrets and for URLs, which may hold one.
func (c Config) PlainChanges(next Config) (changes []Change) {
	secrets := c.secrets()
	for key, values := range differences("", reflect.ValueOf(c), reflect.ValueOf(next)) {
		if values.next.Kind() != reflect.Slice && secrets[key] == nil && !strings.HasSuffix(key, "_url") {
			changes = append(changes, Change{key, format(values.running.Interface()), format(values.next.Interface())})
		}
	}
	return changes
}

type difference struct{ running, next reflect.Value }

// differences yields, by their keys, the settings in which two sections differ.
func differences(prefix string, running, next reflect.Value) iter.Seq2[string, difference] {
	return func(yield func(string, difference) bool) {
		for field, before := range running.Fields() {
			key, after := prefix+field.Tag.Get("config"), next.FieldByIndex(field.Index)
			switch {
			case before.Kind() == reflect.Struct:
				for inner, d := range differences(key+".", before, after) {
					if !yield(inner, d) {
						return
					}
				}
			case before.Kind() == reflect.Slice && before.Len()+after.Len() == 0:
			case !reflect.DeepEqual(before.Interface(), after.Interface()) && !yield(key, difference{before, after}):
				return
			}
		}
	}
}
