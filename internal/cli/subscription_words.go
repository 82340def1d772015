package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/internal/view"
)

// describePrice writes "3 × $10.00 every 2 months".
func describePrice(t *pricing.Terms) string {
	price := t.Currency.Format(t.Amount)
	if t.Quantity > 1 {
		price = fmt.Sprintf("%d × %s", t.Quantity, price)
	}
	if t.IntervalCount > 1 {
		return price + " every " + plural(t.IntervalCount, string(t.Interval))
	}
	return price + " a " + string(t.Interval)
}

func describeTerms(t *pricing.Terms) string {
	parts := []string{describePrice(t) + " from " + t.Start.String() + " (" + t.Timezone + ")"}
	parts = append(parts, labelled("with ", string(t.Items)), labelled("coupon ", t.Coupon))
	if !t.TaxIncluded {
		parts = append(parts, "plus tax")
	}
	if t.Discount > 0 {
		parts = append(parts, t.Discount.String()+"% off"+labelled(" until ", t.DiscountUntil.String()))
	}
	return joinNonEmpty(", ", append(parts,
		labelled("trial until ", t.TrialEnd.String()),
		labelled("paid elsewhere until ", t.NextBillingDate.String()),
		labelled("anchored on ", t.Anchor.String()),
		labelled("ends on ", t.CancelAt.String()),
	)...)
}

// describeInvoice writes "2027-03-01 to 2027-03-31, $29.99, is waived".
func describeInvoice(inv *billing.Invoice) string {
	state := "is " + words(inv.State)
	switch {
	case inv.State == collect.Pending:
		state = "has a bank debit under way, which cannot be called back"
	case inv.Closing == collect.Replace:
		state = "gets that price once Stripe has canceled " + inv.IntentID
	case inv.Closing != "":
		state = "is to be " + words(inv.Closing) + " once Stripe has canceled " + inv.IntentID
	case inv.State == collect.Paid && inv.ChargeID != "":
		state = "is paid by " + inv.ChargeID
	case !inv.State.Closed():
		state = "is owed"
	}
	amount := inv.AmountToCome()
	if inv.State.Closed() {
		amount += inv.Settled
	}
	return nameInvoice(inv) + ", " + inv.Currency.Format(amount) + ", " + state
}

// describeScheduled writes "from 2027-04-01: amount 49, plan Pro, prorated".
func describeScheduled(s view.ScheduledChange) string {
	var columns map[string]json.RawMessage
	_ = json.Unmarshal(s.Terms, &columns) // the ledger wrote it
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(columns)) {
		parts = append(parts, name+" "+describeValue(columns[name]))
	}
	if s.Prorate {
		parts = append(parts, "prorated")
	}
	if s.Restart {
		parts = append(parts, "as a new cycle")
	}
	return "from " + s.On.String() + ": " + strings.Join(parts, ", ")
}

func describeValue(value json.RawMessage) string {
	text := string(value)
	_ = json.Unmarshal(value, &text) // a number stays as it is written
	return cmp.Or(text, "none")
}

// describeBalance is empty for none.
func describeBalance(currency money.Currency, balance money.Minor) string {
	switch {
	case balance > 0:
		return currency.Format(balance) + " of charges"
	case balance < 0:
		return currency.Format(-balance) + " of credit"
	}
	return ""
}

// words turns a name such as paid_elsewhere into prose.
func words[Name ~string](name Name) string { return strings.ReplaceAll(string(name), "_", " ") }

// labelled is empty if value is.
func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + value
}

// joinNonEmpty joins the parts that are not empty.
func joinNonEmpty(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

func describeMethod(t *pricing.Terms) string {
	if t.CollectBy == pricing.ByTransfer {
		return "a transfer within " + plural(t.NetDays, "day")
	}
	return cmp.Or(t.PaymentMethod, "the customer's default")
}
