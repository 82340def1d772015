package cli

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/view"
	"biller/keys"
	"biller/ledger/books"
)

// What fits on one screen. A period that is owed, or was asked for, is shown however old it is.
const (
	periodsShown = 3
	changesShown = 6
)

type showOptions struct {
	ids    idsFlag
	all    bool
	format format
}

func (a *app) showCommand() *cobra.Command {
	var o showOptions
	cmd := &cobra.Command{
		Use:   "show ID...",
		Short: "Say why a customer was charged, or was not",
		Long: "Show a subscription's terms, what happens next, " +
			`its latest periods with their lines and attempts, and who changed what.
The ID may be that of a subscription, a customer, a charge or a payment intent. It needs no Stripe key.`,
		Example: `  biller subscription show sub_0042
  biller subscription show cus_NffrFeUfNV2Hib --all
  biller subscription show ch_3MmlLrLkdIwHu7ix0snN0B15 --json`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.show(cmd.Context(), &o, args) },
	}
	dataFlags(cmd, func(f *pflag.FlagSet) {
		f.BoolVar(&o.all, "all", false, "show the whole history, as the JSON form always does")
	})
	o.ids.register(cmd)
	o.format.register(cmd)
	return cmd
}

func (a *app) show(ctx context.Context, o *showOptions, args []string) error {
	ids, err := o.ids.read(args, a.stdin)
	if err != nil {
		return err
	}
	subscriptions, err := a.lookUp(ctx, ids)
	if err != nil {
		return err
	}
	result := struct {
		Subscriptions []*view.Subscription `json:"subscriptions"`
	}{subscriptions}
	return a.print(&o.format, result, func(p *page) {
		for i, s := range result.Subscriptions {
			if i > 0 {
				p.row()
			}
			printSubscription(p, s, o.all)
		}
	})
}

// lookUp finds the subscriptions that some IDs lead to, and works out what happens next to each.
func (a *app) lookUp(ctx context.Context, ids []string) (subscriptions []*view.Subscription, err error) {
	l, err := a.openLedger(ctx, use{dryRun: true})
	if err != nil {
		return nil, err
	}
	return view.ReadSubscriptions(ctx, l, a.rules, ids...)
}

func printSubscription(p *page, s *view.Subscription, all bool) {
	printOverview(p, s)
	if s.Items != "" || s.Coupon != "" || len(s.Usage) > 0 {
		printUsage(p, s)
	}
	sought := s.Sought
	isShown := func(fromLast int, id string, state collect.State) bool {
		return all || fromLast <= periodsShown || !state.Closed() || id == sought || strings.HasPrefix(id, sought+".")
	}
	hidden := 0
	for i, inv := range slices.Backward(s.Invoices) {
		if !isShown(len(s.Invoices)-i, inv.ID, inv.State) {
			hidden++
			continue
		}
		printHeading(p, inv.ID, &inv.Collection)
		printCollection(p, &inv.Collection, inv.Key, inv.WithBalance(), inv.Events)
	}
	for i, period := range slices.Backward(s.Periods) {
		if !isShown(len(s.Periods)-i, period.InvoiceID, period.State) {
			hidden++
			continue
		}
		printHeading(p, describeDays(period.Start, period.End), &period.Collection)
		printCollection(p, &period.Collection, period.Key, period.Lines, period.Events)
	}
	changes := s.Events
	if !all {
		changes = changes[max(0, len(changes)-changesShown):]
	}
	p.row()
	p.linef("Changes (times are UTC)")
	printEvents(p, changes)
	if older := len(s.Events) - len(changes); hidden > 0 || older > 0 {
		p.linef("--all adds %s and %s.", plural(hidden, "earlier period"), plural(older, "earlier change"))
	}
}

func printOverview(p *page, s *view.Subscription) {
	p.row("Subscription", s.ID+labelled(", plan ", s.Plan))
	p.row("Standing", describeStanding(&s.Listed))
	barred := labelled("; barred: ", strings.Join(s.Barred, ", "))
	p.row("Customer", s.Customer+", paying with "+describeMethod(&s.Terms)+barred)
	p.row("Terms", describeTerms(&s.Terms))
	for _, change := range s.Scheduled {
		p.row("Scheduled", describeScheduled(change))
	}
	if s.Debt() > 0 {
		p.row("Owes", s.Currency.Format(s.Debt()))
	}
	if s.Hold != nil {
		p.row("Held", "since "+minute(s.Hold.Since)+": "+s.Hold.Detail)
		p.row("Remedy", s.Hold.Remedy)
	}
	for _, l := range s.Waiting {
		p.row("Not yet billed", s.Currency.Format(l.Amount)+", "+l.Description)
	}
	label := "Next"
	for _, sentence := range s.Next {
		p.row(label, sentence)
		label = ""
	}
}

func printHeading(p *page, name string, c *view.Collection) {
	p.row()
	p.linef("%s  %s  %s", name, c.Currency.Format(c.Amount), words(c.State)+labelled(": ", c.Note))
}

// printCollection writes an invoice's key and IDs at Stripe, its lines, and what has happened to it.
func printCollection(p *page, c *view.Collection, key keys.Key, lines []view.Line, events []books.Entry) {
	p.linef("  %s", joinNonEmpty("  ", "key "+string(key), c.IntentID, c.Method))
	printLines(p, lines, c.Currency)
	printEvents(p, events)
}

// describeLine writes "Pro: 3 × $10.00" for a price.
func describeLine(l *view.Line, currency money.Currency) string {
	var text string
	switch {
	case l.UnitAmount != "":
		text = l.Description + ": " + l.Quantity.Grouped() + " × " + currency.FormatDecimal(l.UnitAmount)
		if !l.FlatAmount.IsZero() {
			text += " + " + currency.FormatDecimal(l.FlatAmount)
		}
	case l.IsPrice():
		text = l.Description + ": " + string(l.Quantity) + " × " + currency.Format(l.UnitPrice)
		if quantity, _ := strconv.ParseInt(string(l.Quantity), 10, 64); l.Amount != l.UnitPrice*money.Minor(quantity) {
			text += ", prorated or repriced"
		}
	default:
		text = l.Description
	}
	if l.IsUsage() {
		text += " (" + describeDays(l.From, l.To) + ")"
	}
	return text
}

func printEvents(p *page, events []books.Entry) {
	for i := range events {
		p.linef("  %s  %s", minute(events[i].At), describeEvent(&events[i]))
	}
}

// describeEvent reads the fields and not the type, so that it serves for types that are added later.
func describeEvent(e *books.Entry) string {
	name := string(e.Type)
	for _, subject := range []string{"period.", "invoice.", "subscription."} {
		name = strings.TrimPrefix(name, subject)
	}
	if !strings.Contains(name, ".") {
		name = words(name)
	}
	var amount, retry string
	if e.Amount != 0 {
		amount = e.Currency.Format(e.Amount)
	}
	if !e.RetryAt.IsZero() {
		retry = "next try " + minute(e.RetryAt)
	}
	detail := e.Detail
	if detail == e.Reason {
		detail = ""
	}
	detail = strings.TrimSuffix(detail, ".")
	facts := joinNonEmpty(", ", amount, e.Code, e.ChargeID, describeChanges(e.Changes), detail, retry)
	who := "(" + e.Author + labelled(": ", e.Reason) + ")"
	if e.Author != "sql:"+e.Role {
		who += labelled(" as ", e.Role)
	}
	return name + labelled(": ", facts) + "  " + who
}

// describeChanges writes "amount 29.99 → 49.00, plan none → Pro".
func describeChanges(changes json.RawMessage) string {
	var columns map[string]struct{ From, To json.RawMessage }
	if json.Unmarshal(changes, &columns) != nil {
		return string(changes)
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(columns)) {
		parts = append(parts, name+" "+describeValue(columns[name].From)+" → "+describeValue(columns[name].To))
	}
	return strings.Join(parts, ", ")
}
