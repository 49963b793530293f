package cli

import (
	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/grant"
)

func newCallers() *cobra.Command {
	var t target
	var limit int
	cmd := &cobra.Command{
		Use:   "callers",
		Short: "List the callers who take most of a node",
		Long: `List the users, the addresses of callers without a token, and the bridges that take most of
the node that answers. SHARE is the largest part that one has of any limit. Rates are for each
second, and CORES is the time spent on its long requests and searches.
In a pipe each caller is a line of JSON.`,
		Example: `  tidegate callers
  tidegate callers --limit 100 --url https://push-2.example.com --token "$ADMIN_TOKEN"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			server, out, err := t.open(cmd, grant.Grant{Admin: true})
			if err != nil {
				return err
			}
			callers, err := server.Admin().Callers(cmd.Context(), limit)
			if err != nil {
				return err
			}
			return out.Callers(callers)
		},
	}
	t.addFlags(cmd)
	cmd.Flags().IntVar(&limit, "limit", 20, "how many to list")
	return cmd
}
