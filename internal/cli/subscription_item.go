package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/internal/billing"
)

func (a *app) itemCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "item",
		Aliases: []string{"items"},
		Short:   "Add, change and remove items: seats, add-ons and metered prices",
		Long: `An item is a price of the price list that a subscription has beside its own amount.

Like any change of terms, it applies to the periods that begin from today on, or from --at, and --prorate settles the
rest of the present one. A meter that had no price is billed from the day on which it gets one.`,
		Example: `  biller subscription item set sub_0042 --price seats --quantity 9 --prorate
  biller subscription item remove sub_0042 --price backups --at period-end`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.setItemCommand(), a.removeItemCommand())
	return cmd
}

func (a *app) setItemCommand() *cobra.Command {
	var change billing.Change
	cmd := &cobra.Command{
		Use:   "set ID...",
		Short: "Add an item, or change its quantity",
		Long:  "Add an item, or change its quantity. The other items stay as they are." + cancelsFirst,
		Example: `  biller subscription item set sub_0042 --price seats --quantity 9 --prorate --now --request-id order-7731
  biller subscription item set sub_0042 --price api-calls`,
	}
	dataFlags(cmd, func(f *pflag.FlagSet) {
		column(f, &change.SetItem, asText, "price", "the price's `ID`")
		column(f, &change.ItemQuantity, asCount, "quantity", "`N` units (default: as it has, or 1)")
		changeFlags(f, &change)
	})
	return a.itemEditCommand(cmd, &change)
}

func (a *app) removeItemCommand() *cobra.Command {
	var change billing.Change
	cmd := &cobra.Command{
		Use:   "remove ID...",
		Short: "Remove an item",
		Long: "Remove an item. A metered one is billed to the end of its window, or with --prorate up to today." +
			cancelsFirst,
		Example: `  biller subscription item remove sub_0042 --price backups --prorate`,
	}
	dataFlags(cmd, func(f *pflag.FlagSet) {
		column(f, &change.RemoveItem, asText, "price", "the price's `ID`")
		changeFlags(f, &change)
	})
	return a.itemEditCommand(cmd, &change)
}

func (a *app) itemEditCommand(cmd *cobra.Command, change *billing.Change) *cobra.Command {
	_ = cmd.MarkFlagRequired("price")
	return a.editCommand(cmd, &edit{build: func() billing.Edit { return *change }, say: sayChanged, failsIfPaid: true})
}
