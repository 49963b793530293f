package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/server/auth"
)

// defaultUser is whom the commands act as, which also scopes their idempotency keys.
const defaultUser = "cli"

type tokenCommand struct {
	settings  settings
	user      string
	subscribe []subject.Pattern
	publish   []subject.Pattern
	consume   []string
	metrics   bool
	admin     bool
	bare      bool
	ttl       time.Duration
}

func newToken() *cobra.Command {
	c := tokenCommand{user: defaultUser}
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Print a signed token",
		Long: `Print a token, and nothing else, signed with auth.secret or with the secret that the server
keeps in its data directory. It allows only what the flags name, and what the back end at
auth.authorize_url does.`,
		Example: `  tidegate token --user alice --subscribe '/stocks/**' --publish /orders/alice
  tidegate token --user worker-1 --consume billing
  tidegate token --user prometheus --metrics --ttl 365d
  export TIDEGATE_TOKEN=$(tidegate token --admin --ttl 7d)`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.Var(textFlag(&c.user, "NAME"), "user", "whom the token speaks for (default "+defaultUser+")")
	flags.Var(patternsFlag(&c.subscribe), "subscribe", "allow reading these subjects; may be repeated")
	flags.Var(patternsFlag(&c.publish), "publish", "allow publishing to these subjects; may be repeated")
	flags.StringArrayVar(&c.consume, "consume", nil, "allow working for the consumer with this `NAME`; may be repeated")
	flags.BoolVar(&c.metrics, "metrics", false, "allow reading /metrics")
	flags.BoolVar(&c.admin, "admin", false, "allow everything")
	flags.BoolVar(&c.bare, "bare", false, "allow nothing, and leave the rights to auth.grants and auth.authorize_url")
	flags.Var(durationFlag(&c.ttl, "1h"), "ttl", "how long the token lasts")
	c.settings.addFlags(cmd)
	return cmd
}

func (c *tokenCommand) run(cmd *cobra.Command, _ []string) error {
	for _, name := range c.consume {
		if err := consume.CheckName(name); err != nil {
			return usageError{err}
		}
	}
	cfg, err := c.settings.load()
	if err != nil {
		return err
	}
	switch grants := c.admin || c.metrics || len(c.subscribe)+len(c.publish)+len(c.consume) > 0; {
	case grants && c.bare:
		return usagef("a token with --bare allows nothing; leave out that flag, or the grants")
	case !grants && !c.bare && cfg.Auth.AuthorizeURL == "":
		return usagef("say what the token allows: --subscribe '/stocks/**', --publish /orders/alice, --consume billing, --metrics, --admin, or --bare for nothing")
	}
	secret, err := auth.Secret(cfg.Auth, cfg.DataDir)
	if err != nil {
		return err
	}
	allowed := grant.Grant{Subscribe: c.subscribe, Publish: c.publish, Consume: c.consume, Metrics: c.metrics, Admin: c.admin}
	token, err := auth.Sign(cfg.Auth, secret, c.user, allowed, c.ttl)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), token)
	return err
}
