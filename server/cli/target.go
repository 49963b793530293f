package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/server/auth"
	"github.com/tidegate/tidegate/server/cli/client"
	"github.com/tidegate/tidegate/server/cli/display"
	"github.com/tidegate/tidegate/server/cli/local"
)

const mintedTTL = 5 * time.Minute

// target holds the flags of the commands that talk to a server.
type target struct {
	settings settings
	url      string
	token    string
	retryFor time.Duration
	json     bool

	signAs func(*config.Auth) // changes the settings by which a token is made; may be nil
}

func (t *target) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(textFlag(&t.url, "URL"), "url", "the server (or TIDEGATE_URL; default: the one of the data directory)")
	flags.Var(textFlag(&t.token, "JWT"), "token", "the token (or TIDEGATE_TOKEN or TIDEGATE_TOKEN_FILE; none is needed beside the data directory)")
	flags.BoolVar(&t.json, "json", false, "print JSON Lines on a terminal too")
	t.settings.addFlags(cmd)
}

func (t *target) addRetryFlag(cmd *cobra.Command) {
	cmd.Flags().Var(durationFlag(&t.retryFor, "30s"), "retry-for", "how long to retry while the server is away")
}

// open returns a client for a command that needs no more than need, and where it prints.
func (t *target) open(cmd *cobra.Command, need grant.Grant) (*client.Client, *display.Output, error) {
	locate, err := t.locator(need)
	c := &client.Client{Locate: locate, Notify: display.New(cmd.ErrOrStderr(), false).Status, RetryFor: t.retryFor}
	return c, display.New(cmd.OutOrStdout(), t.json), err
}

// locator decides once whether the server is the local one, for which alone tokens are minted.
func (t *target) locator(need grant.Grant) (func() (client.Endpoint, error), error) {
	token, err := t.givenToken()
	if err != nil {
		return nil, err
	}
	if strings.ContainsFunc(token, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		return nil, usagef(`the token has a space or a control character in it; give the JWT alone, without "Bearer"`)
	}
	named, err := parseURL(cmp.Or(t.url, os.Getenv("TIDEGATE_URL")))
	if err != nil {
		return nil, err
	}
	remote := func() (client.Endpoint, error) { return client.Endpoint{URL: named, Token: token}, nil }
	if named != nil && token != "" {
		return remote, nil
	}

	cfg, err := t.settings.load()
	if err != nil {
		return nil, fmt.Errorf("%w\nThe server was not asked. With both --url and --token, this command reaches it without reading the settings", err)
	}
	if t.signAs != nil {
		t.signAs(&cfg.Auth)
	}
	server := localServer{cfg: cfg, token: token, need: need}
	if named != nil {
		if at, _, err := server.find(); err != nil || !local.Same(named, at) {
			return remote, nil
		}
	}
	return server.locate, nil
}

// givenToken returns the user's own, if there is one.
func (t *target) givenToken() (string, error) {
	token, path := cmp.Or(t.token, os.Getenv("TIDEGATE_TOKEN")), os.Getenv("TIDEGATE_TOKEN_FILE")
	if token != "" || path == "" {
		return strings.TrimSpace(token), nil
	}
	token, err := config.ReadValue(path)
	if err != nil {
		return "", fmt.Errorf("TIDEGATE_TOKEN_FILE: %w; name a file that holds the token", err)
	}
	return token, nil
}

// parseURL returns nil for no text.
func parseURL(text string) (*url.URL, error) {
	if text == "" {
		return nil, nil
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err == nil {
		u.Scheme = map[string]string{"http": "http", "ws": "http", "https": "https", "wss": "https"}[u.Scheme]
		u.Path = strings.TrimSuffix(u.Path, "/v1/ws")
	}
	if err != nil || u.Scheme == "" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		// The text is not repeated, since it may hold a password or a token.
		return nil, usagef("the server's URL is invalid; give one such as https://push.example.com, with no password or query")
	}
	return u, nil
}

// A localServer is the one that the configuration and its data directory describe.
type localServer struct {
	cfg   config.Config
	token string // the user's own, if any
	need  grant.Grant
}

// find returns the server's URL. It is a guess if nothing but defaults leads there.
func (s localServer) find() (_ *url.URL, guess bool, _ error) {
	at, err := local.Find(s.cfg.DataDir)
	neverRan := errors.Is(err, local.ErrNeverRan)
	switch {
	case err == nil:
		return at, false, nil
	case neverRan && (s.cfg.Auth.Secret != "" || s.cfg.DataDir == config.Default().DataDir):
		return local.URL(s.cfg.Listen, s.cfg.TLS.Enabled()), s.cfg.Auth.Secret == "", nil
	}
	explained := fmt.Errorf("data directory %q: %w (--url names another)", s.cfg.DataDir, err)
	if neverRan || errors.Is(err, local.ErrStopped) {
		return nil, false, &client.OutageError{Err: explained}
	}
	return nil, false, explained
}

func (s localServer) locate() (client.Endpoint, error) {
	at, guess, err := s.find()
	found := client.Endpoint{URL: at, Token: s.token, CertFile: s.cfg.TLS.CertFile}
	if err != nil || guess || s.token != "" {
		return found, err
	}
	secret, err := auth.Secret(s.cfg.Auth, s.cfg.DataDir)
	if errors.Is(err, fs.ErrNotExist) {
		return found, nil
	} else if err != nil {
		return client.Endpoint{}, fmt.Errorf("%w; or give a token with --token", err)
	}
	found.Minted = true
	found.Token, err = auth.Sign(s.cfg.Auth, secret, defaultUser, s.need, mintedTTL)
	return found, err
}
