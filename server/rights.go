package server

import (
	"fmt"
	"log/slog"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/rights"
	"github.com/tidegate/tidegate/server/auth"
	"github.com/tidegate/tidegate/server/bridge/webhook"
)

// rightsOptions returns how the back end is asked about rights, if it is.
func rightsOptions(cfg *config.Config, log *slog.Logger) (options rights.Options, _ error) {
	if cfg.Auth.AuthorizeURL == "" {
		return options, nil
	}
	key, err := authorizeKey(cfg)
	if err != nil {
		return options, err
	}
	if cfg.Cluster.Enabled() && auth.OwnAuthorizeSecret(cfg.Auth) {
		log.Warn("this node signs its requests to auth.authorize_url with a secret of its own; give all nodes the same auth.authorize_secret")
	}
	backEnd, err := webhook.NewAuthorizer(cfg.Auth, key)
	return rights.Options{BackEnd: backEnd, Timeout: cfg.Auth.AuthorizeTimeout, Concurrency: cfg.Auth.AuthorizeConcurrency}, err
}

// authorizeKey returns the key that signs the requests to the back end, or nil if there is none to ask.
func authorizeKey(cfg *config.Config) ([]byte, error) {
	if cfg.Auth.AuthorizeURL == "" {
		return nil, nil
	}
	secret, err := auth.EnsureAuthorizeSecret(cfg.Auth, cfg.DataDir)
	if err != nil {
		return nil, err
	}
	key, err := config.SigningKey(secret)
	if err != nil {
		return nil, fmt.Errorf("the secret for auth.authorize_url: %w", err)
	}
	return key, nil
}

func useAuthorizeKey(options rights.Options, key []byte) {
	backEnd, ok := options.BackEnd.(*webhook.Authorizer)
	if ok {
		backEnd.SetKey(key)
	}
}

func reportRights(report reporter, authority *rights.Authority) {
	if !authority.Asks() {
		return
	}
	s := authority.Stats()
	const requests = "Requests to auth.authorize_url, by their result."
	report(counter, "rights_requests_total", float64(s.Allowed), requests, "result", "allowed")
	report(counter, "rights_requests_total", float64(s.Refused), requests, "result", "refused")
	report(counter, "rights_requests_total", float64(s.Failed), requests, "result", "failed")
	report(counter, "rights_cached_total", float64(s.Cached), "Questions about rights that the cache has answered.")
	report(counter, "rights_postponed_total", float64(s.Postponed), "Requests that were told to retry, for lack of an answer about rights.")
	report(counter, "rights_ended_total", float64(s.Ended), "Subscriptions that have lost the back end's allowance.")
	report(gauge, "rights_questions", float64(s.Open), "Questions that wait for their turn or their answer.")
	report(gauge, "rights_subscriptions", float64(s.Subscriptions), "Subscriptions that rest on the back end's allowance.")
	report(gauge, "rights_cache_bytes", float64(s.CacheBytes), "Memory of the back end's answers.")
	report(gauge, "rights_backing_off", oneIf(s.BackingOff), "1 while the back end counts as down.")
}
