package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/auth"
)

func newRecheck() *cobra.Command {
	var t target
	var user string
	var patterns []subject.Pattern
	cmd := &cobra.Command{
		Use:   "recheck",
		Short: "Ask the back end again about some rights",
		Long: `Have every node forget what auth.authorize_url has answered for a user, for some subjects, or
for that user and those subjects. Running subscriptions are asked for again at once, and those
that are no longer allowed end.`,
		Example: `  tidegate recheck --user alice
  tidegate recheck --subject '/rooms/7/**'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if user == "" && len(patterns) == 0 {
				return usagef("say what has changed: --user alice, --subject '/rooms/7/**', or both")
			}
			server, _, err := t.open(cmd, grant.Grant{Admin: true})
			if err != nil {
				return err
			}
			if err := server.Admin().Recheck(cmd.Context(), wire.Recheck{User: user, Patterns: patterns}); err != nil {
				return err
			}
			server.Notify("every node asks the back end again")
			return nil
		},
	}
	t.addFlags(cmd)
	cmd.Flags().Var(textFlag(&user, "NAME"), "user", "only this user's rights")
	cmd.Flags().Var(patternsFlag(&patterns), "subject", "only the rights that overlap these subjects; may be repeated")
	return cmd
}

func newAuthorizeSecret() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:   "authorize-secret",
		Short: "Print the secret that signs the requests to auth.authorize_url",
		Long: `Print the secret, and nothing else, with which a back end verifies the server's questions about
rights. It is auth.authorize_secret if that is set. It cannot be used to make a token.`,
		Example: "  export AUTHORIZE_SECRET=$(tidegate config authorize-secret --config tidegate.yaml)",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := s.load()
			if err != nil {
				return err
			}
			secret, err := auth.AuthorizeSecret(cfg.Auth, cfg.DataDir)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), secret)
			return err
		},
	}
	s.addFlags(cmd)
	return cmd
}
