package cli

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/internal/view"
	"biller/job"
)

const mandateUsage = "the `ID` of the mandate to send with each payment, as Canadian debits and Indian cards need"

// termsFlags adds the columns of a subscription as flags, which fill in a patch.
func termsFlags(f *pflag.FlagSet, p *pricing.Patch, billPast *bool) {
	column(f, &p.Customer, asText, "customer", "the Stripe customer's `ID`")
	column(f, &p.PaymentMethod, asText, "payment-method", "the payment method's `ID`; empty for the customer's default")
	column(f, &p.Mandate, asText, "mandate", mandateUsage)
	amountFlag(f, &p.Amount, "`PRICE` of one unit for one period, such as 29.99")
	column(f, &p.Currency, money.ParseCurrency, "currency", "ISO 4217 `CODE`")
	column(f, &p.Interval, asInterval, "interval", "`UNIT` of a period: day, week, month or year")
	column(f, &p.IntervalCount, asCount, "interval-count", "`N` such units in a period")
	column(f, &p.Quantity, asCount, "quantity", "`N` units")
	column(f, &p.Discount, asPercent, "discount-percent", "`PERCENT` off, such as 12.5")
	column(f, &p.DiscountUntil, asDate, "discount-until",
		"the discount applies to periods that begin before this `DATE`")
	column(f, &p.Start, asDate, "start", "`DATE` of the first day of service")
	column(f, &p.TrialEnd, asDate, "trial-end", "`DATE` of the first day that is billed")
	column(f, &p.NextBillingDate, asDate, "next-billing-date", "all before this `DATE` was paid elsewhere")
	column(f, &p.Anchor, asDate, "anchor", "a `DATE` on which a period begins")
	column(f, &p.Timezone, asText, "timezone", "the subscription's IANA `ZONE`")
	column(f, &p.Plan, asText, "plan", "`LABEL` for descriptions and reports")
	column(f, &p.Items, pricing.ParseItems, "items", "the whole `LIST` of items, such as \"seats:5 api-calls\"")
	column(f, &p.Coupon, asText, "coupon", "the `ID` of a coupon in the price list")
	column(f, &p.TaxIncluded, strconv.ParseBool, "tax-included", "prices include tax; =false puts it on top")
	f.Lookup("tax-included").NoOptDefVal = "true"
	column(f, &p.CollectBy, asCollection, "collection", "`HOW` invoices are paid: automatic or transfer")
	column(f, &p.NetDays, asCount, "net-days", "`N` days in which to pay a transfer")
	f.BoolVar(billPast, "bill-past", false, "bill from a day that is over a day past")
}

// column adds a flag that leaves its field nil unless it is given.
func column[T any](f *pflag.FlagSet, field **T, parse func(string) (T, error), name, usage string) {
	f.Func(name, usage, func(text string) error {
		value, err := parse(strings.TrimSpace(text))
		*field = &value
		return err
	})
}

func asText(text string) (string, error) { return text, nil }

func asInterval(text string) (calendar.Interval, error) {
	return calendar.Interval(strings.ToLower(text)), nil
}

func asCollection(text string) (pricing.Collection, error) {
	return oneOf(text, []pricing.Collection{pricing.Automatic, pricing.ByTransfer})
}

func asCount[N int | int64](text string) (N, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, errors.New("it is not a whole number")
	}
	return N(n), nil
}

func asPercent(text string) (pricing.Percent, error) {
	return pricing.ParsePercent(cmp.Or(strings.TrimSuffix(text, "%"), "0"))
}

// asDate takes the empty text for no date.
func asDate(text string) (d calendar.Date, err error) {
	err = d.UnmarshalText([]byte(text))
	return d, err
}

type addOptions struct {
	edit
	patch    pricing.Patch
	billPast bool
	cancelAt dateFlag
	status   string
}

func (a *app) addCommand() *cobra.Command {
	var o addOptions
	cmd := &cobra.Command{
		Use:   "add ID",
		Short: "Add a subscription",
		Long: "Add a subscription. " +
			`The flags are the columns of an import. The first run after its first billed day begins
charges it.`,
		Example: "  biller subscription add sub_0042 --customer cus_NffrFeUfNV2Hib " +
			`--amount 29.99 --currency usd --interval month --start 2027-03-01
  biller subscription add sub_0043 --customer cus_NffrFeUfNV2Hib --amount 9 --currency eur --interval month \
      --start 2027-03-10 --trial-end 2027-03-24 --anchor 2027-04-01 --quantity 5 --timezone Europe/Paris`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.add(cmd.Context(), &o, args) },
	}
	dataFlags(cmd, func(f *pflag.FlagSet) {
		termsFlags(f, &o.patch, &o.billPast)
		f.Var(&o.cancelAt, "cancel-at", "bill nothing for this day or later ones")
		f.StringVar(&o.status, "status", string(pricing.Active), "`STATUS`: active, paused or canceled")
	})
	for _, name := range []string{"customer", "amount", "currency", "interval", "start"} {
		_ = cmd.MarkFlagRequired(name)
	}
	o.register(cmd)
	o.say = func(r job.Result) string { return "added: " + describeTerms(&r.Terms) + "." }
	return cmd
}

// maxAdded is how many one command adds. They all have one customer, and are kept in memory.
const maxAdded = 20_000

func (a *app) add(ctx context.Context, o *addOptions, args []string) error {
	ids, err := o.ids.read(args, a.stdin)
	if err != nil {
		return err
	}
	if len(ids) > maxAdded {
		return billing.Refuse("%d IDs are more than the %d that one command adds: use `biller import`", len(ids), maxAdded)
	}
	terms, err := o.patch.Over(pricing.DefaultTerms())
	if err != nil {
		return billing.Refuse("%w", err)
	}
	terms.CancelAt = o.cancelAt.Date
	terms.Status = pricing.Status(o.status)
	addition := job.Addition{RequestID: o.requestID, BillPast: o.billPast, DryRun: o.dryRun}
	addition.Terms = view.Each(ids, func(id string) pricing.Terms {
		terms.ID = id
		return terms
	})
	j, err := a.openJob(ctx, o.use())
	if err != nil {
		return err
	}
	addition.Report = func(results *job.Results) error { return a.printEdit(&o.edit, results) }
	_, err = j.Add(ctx, addition)
	return err
}

func (a *app) changeCommand() *cobra.Command {
	var change billing.Change
	cmd := &cobra.Command{
		Use:   "change ID...",
		Short: "Change the price, the payment method or other terms",
		Long: `Change the terms that the flags name, and leave the others. An empty value clears one.

A period is priced on the terms of its first day, so a new price applies to the periods that begin from today on,
or from --at. reprice corrects one that is open already. A new payment method is tried at the next run.` + cancelsFirst,
		Example: `  biller subscription change sub_0042 --amount 49 --plan Pro --prorate --reason "upgrade"
  biller subscription change sub_0042 --quantity 9 --prorate --now --request-id order-7731
  biller subscription change sub_0042 --amount 19 --plan Basic --at period-end
  biller subscription change sub_0042 --amount 490 --interval year --restart
  biller subscription change sub_0042 --payment-method pm_1MqLiJLkdIwHu7ix
  biller subscription change --ids nonprofits.txt --discount-percent 20 --discount-until 2028-01-01`,
		PreRunE: func(*cobra.Command, []string) error {
			if change.IsEmpty() {
				return billing.Refuse("say what to change, such as --amount 49 " +
					"(see `biller subscription change --help`)")
			}
			return nil
		},
	}
	dataFlags(cmd, func(f *pflag.FlagSet) {
		termsFlags(f, &change.Patch, &change.BillPast)
		changeFlags(f, &change)
		f.BoolVar(&change.Restart, "restart", false, "end the period, credit its unused days, and begin a new cycle")
		f.BoolVar(&change.Unschedule, "unschedule", false, "take back the changes that are scheduled")
	})
	return a.editCommand(cmd, &edit{build: func() billing.Edit { return change }, say: sayChanged, failsIfPaid: true})
}

// changeFlags adds the flags that say when a change holds, and how it is billed.
func changeFlags(f *pflag.FlagSet, change *billing.Change) {
	whenFlag(f, &change.At, "the `DATE` from which it holds, as early as the first unopened day")
	f.BoolVar(&change.Prorate, "prorate", false,
		"put the difference for the days left of the period on the next invoice")
	f.BoolVar(&change.InvoiceNow, "now", false, "with --prorate, issue an invoice for it now; needs --request-id")
	f.BoolVar(&change.AcceptPrice, "accept-price", false,
		"confirm the price, so that it is not held however far it jumps")
}

func sayChanged(r job.Result) string {
	text := describeTerms(&r.Terms) + ", paying with " + describeMethod(&r.Terms) + "."
	for _, s := range view.Each(r.Scheduled, view.OfScheduled) {
		text += " Scheduled " + describeScheduled(s) + "."
	}
	if r.JumpAhead > 0 {
		text += " A price of " + r.Terms.Currency.Format(r.JumpAhead) + " is so far above the last that it will be " +
			"held (price_jump), and not charged. " +
			"If it is meant, confirm it with `biller subscription change ID --accept-price`."
	}
	return text + sayUnbilled(r)
}
