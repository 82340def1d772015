package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/ledger/books"
)

type listOptions struct {
	ids    idsFlag
	filter books.ListFilter
	limit  int
	format format
}

func (a *app) listCommand() *cobra.Command {
	var o listOptions
	cmd := &cobra.Command{
		Use:   "list [ID...]",
		Short: "List subscriptions, or those in some standing",
		Long: "List subscriptions in the order of their IDs. " +
			"--format ids writes what the other commands take as --ids.",
		Example: `  biller subscription list --standing past-due,unpaid
  biller subscription list --standing needs-authentication --json
  biller subscription list --plan Basic --interval month --format ids |
      biller subscription change --ids - --amount 12`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.list(cmd.Context(), &o, args) },
	}
	dataFlags(cmd, func(f *pflag.FlagSet) {
		namesFlag(f, &o.filter.Standings, books.Standings(), "standing",
			"only those in this `STANDING`, or in any of several: "+strings.Join(books.Standings(), ", "))
		f.StringArrayVar(&o.filter.Customers, "customer", nil,
			"only those of the customer with this `ID`; may be repeated")
		f.StringArrayVar(&o.filter.Plans, "plan", nil, "only those with this `LABEL`; may be repeated")
		intervals := []calendar.Interval{calendar.Day, calendar.Week, calendar.Month, calendar.Year}
		namesFlag(f, &o.filter.Intervals, intervals, "interval",
			"only those billed by this `UNIT`: day, week, month or year")
		column(f, &o.filter.IntervalCount, asCount, "interval-count", "only those with `N` such units in a period")
		column(f, &o.filter.Currency, money.ParseCurrency, "currency", "only those billed in this ISO 4217 `CODE`")
		limitFlag(f, &o.limit, "list at most `N`")
	})
	o.ids.register(cmd)
	o.format.register(cmd, "jsonl", "ids")
	completeWith(cmd, "standing", books.Standings())
	return cmd
}

func (a *app) list(ctx context.Context, o *listOptions, args []string) (err error) {
	if len(args) > 0 || o.ids.file != "" {
		o.filter.IDs, err = o.ids.read(args, a.stdin)
	}
	err = cmp.Or(err, checkText(slices.Concat(o.filter.Customers, o.filter.Plans)))
	if err != nil {
		return err
	}
	l, err := a.openLedger(ctx, use{dryRun: true})
	if err != nil {
		return err
	}
	out := newListWriter(a.stdout, o.format.String(), listLayout[books.Listed]{
		noun:    "subscriptions",
		heading: []string{"SUBSCRIPTION", "CUSTOMER", "STANDING", "PRICE", "OWES", "NEXT PERIOD", "PLAN"},
		id:      func(s *books.Listed) string { return s.ID },
		cells:   listCells,
	})
	after := ""
	for {
		n := min(o.limit-out.rows, StreamPage)
		page, err := books.Of(l).Under(a.rules).List(ctx, o.filter, after, n)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(page, func(s books.Listed) bool { return s.Hold != "" }) {
			out.footnote = "Nothing is charged while held: `biller subscription show ID` says why, and how to go on."
		}
		if err := out.write(page); err != nil {
			return err
		}
		if len(page) < n || out.rows == o.limit {
			return out.end()
		}
		after = page[n-1].ID
	}
}

func listCells(s *books.Listed) []string {
	owes := "-"
	if s.Debt() > 0 {
		owes = s.Currency.Format(s.Debt())
	}
	next := max(s.BilledThrough, s.FirstBilledDay())
	if s.Status != pricing.Active || s.CancelAt != 0 && s.CancelAt <= next {
		next = 0
	}
	return []string{
		s.ID, s.Customer, describeStanding(s), describePrice(&s.Terms), owes,
		cmp.Or(next.String(), "-"), cmp.Or(s.Plan, "-"),
	}
}

func describeStanding(s *books.Listed) string {
	text := strings.Join(s.Standing, ", ")
	if s.Hold != "" {
		text = strings.Replace(text, "held", "held ("+string(s.Hold)+")", 1)
	}
	return text
}
