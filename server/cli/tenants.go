package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/server/cli/client"
	"github.com/tidegate/tidegate/server/cli/display"
)

func newTenants() *cobra.Command {
	var limit int
	cmd := asAdmin(&cobra.Command{
		Use:   "tenants [NAME]",
		Short: "Show what each tenant of the budgets uses",
		Long: `List the tenants of the setting budgets, those with the most history first, or show one by its
name. Each figure is followed by its limit, if it has one. The rate is that of the last ten seconds,
and the refusals are those of the node that answers. In a pipe each tenant is a line of JSON.`,
		Example: `  tidegate tenants --limit 20
  tidegate tenants acme
  tidegate tenants | jq -r 'select(.refused.publish_rate > 0).tenant'`,
		Args: cobra.MaximumNArgs(1),
	}, func(cmd *cobra.Command, args []string, server *client.Client, out *display.Output) error {
		name := append(args, "")[0]
		list, err := server.Admin().Tenants(cmd.Context(), name, limit)
		if err != nil {
			return err
		}
		if list.Counting {
			server.Notify("the node has just started or got other budgets, and is still counting, so these figures are too low")
		}
		switch {
		case len(list.Tenants) == 0 && name != "":
			return fmt.Errorf("no tenant named %q has any subject; \"tidegate tenants\" shows those that do", name)
		case len(list.Tenants) == 0 && !out.WantsJSON():
			server.Notify("there is no tenant; one appears with its first publish to a subject that the setting budgets matches")
			return nil
		case list.NextPage != nil:
			defer server.Notify(fmt.Sprintf("there are %d in all; raise --limit, or leave it out", list.Total))
		}
		return out.Tenants(list.Tenants)
	})
	cmd.Flags().Var(countFlag(&limit), "limit", "stop after N tenants")
	return cmd
}
