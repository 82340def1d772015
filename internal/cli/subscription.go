package cli

import (
	"github.com/spf13/cobra"
)

func (a *app) subscriptionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "subscription",
		Aliases: []string{"subscriptions", "sub"},
		Short:   "Look at subscriptions, and change them",
		Long: `Look at subscriptions, and change them. None of these commands charges anything: the next run does.

A command takes IDs, or --ids FILE with one on each line, and changes all of them or none.
Each change is recorded with its time, --author and --reason.`,
		Example: `  biller subscription show sub_0042
  biller subscription list --standing past-due
  biller subscription waive sub_0042 --reason "ticket 1187"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		a.listCommand(), a.showCommand(),
		a.addCommand(), a.changeCommand(), a.itemCommand(),
		a.pauseCommand(), a.unpauseCommand(), a.cancelCommand(),
		a.adjustCommand(), a.retryCommand(), a.repriceCommand(), a.waiveCommand(), a.markPaidCommand(),
		a.holdCommand(), a.releaseCommand(),
	)
	return cmd
}
