package billing

import (
	"cmp"
	"fmt"
	"math/bits"
	"time"

	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
)

// guards says whether holds and guards apply, and invoices wait for the last usage. They do not once an operator has
// released the account, nor in a forecast.
type guards bool

const (
	withGuards guards = true
	pastGuards guards = false
)

// guard holds the account if a period looks more like bad data than a debt, and reports whether it did.
func (a *Account) guard(next *upcomingPeriod, now time.Time) bool {
	if next.Kind != Invoiced {
		return false
	}
	days := next.End - next.Start
	switch {
	case a.pass.AsOf.Sub(a.begins(next.Start)) > a.pass.MaxBacklog:
		const text = "its oldest unbilled period began on %s, over %d days ago"
		a.hold(Hold{Reason: HoldBacklog, Detail: fmt.Sprintf(text, next.Start, a.pass.MaxBacklog/day)}, now)
	case a.guardInvoice(a.priceUsage(next.Start), next.price.Net()+sumOf(a.Waiting()), next.Start, now):
	case a.jumps(next.price.Base, days):
		detail := fmt.Sprintf("the price went from %s for %d days to %s for %d days",
			a.Currency.Format(a.LastBase), a.LastDays, a.Currency.Format(next.price.Base), days)
		a.hold(Hold{Reason: HoldPriceJump, Detail: detail}, now)
	}
	return a.Held()
}

// guardInvoice holds the account if an invoice for a day could not be issued or collected, and reports whether it did.
// others is what its lines come to beside the usage.
func (a *Account) guardInvoice(usage []UsageCharge, others money.Minor, on calendar.Date, now time.Time) (held bool) {
	lines := sumOfCharges(usage) + others
	return a.guardUsage(usage, others, on, now) ||
		a.guardAmount(a.withTax(lines, on)+a.Balance, now) ||
		a.guardExchangeRate(lines, on, now)
}

func (a *Account) guardAmount(amount money.Minor, now time.Time) (held bool) {
	if a.CollectBy == pricing.ByTransfer {
		return false // neither Stripe nor its caps have a say
	}
	err := cmp.Or(checkChargeable(amount, a.Currency), a.pass.DailyCaps.check(amount, a.Currency))
	if err != nil {
		a.hold(Hold{Reason: HoldAmount, Detail: err.Error()}, now)
	}
	return err != nil
}

func checkChargeable(amount money.Minor, currency money.Currency) error {
	if amount > currency.Maximum() {
		return fmt.Errorf("%s is more than Stripe takes in one payment", currency.Format(amount))
	}
	return nil
}

// jumps compares base ÷ days with PriceJump × LastBase ÷ LastDays, exactly.
func (a *Account) jumps(base money.Minor, days calendar.Date) bool {
	isAccepted := a.AcceptedBase > 0 && !priceJumps(a.AcceptedBase, a.AcceptedDays, base, int(days), a.pass.PriceJump)
	return !isAccepted && priceJumps(a.LastBase, a.LastDays, base, int(days), a.pass.PriceJump)
}

func priceJumps(oldBase money.Minor, oldDays int, base money.Minor, days int, times int64) bool {
	newHigh, newLow := bits.Mul64(uint64(base), uint64(oldDays))
	oldHigh, oldLow := bits.Mul64(uint64(oldBase), uint64(days)*uint64(times))
	return oldBase > 0 && cmp.Or(cmp.Compare(newHigh, oldHigh), cmp.Compare(newLow, oldLow)) >= 0
}

// refuseJump is for a price that is billed without passing the guard. The guard would hold a mistyped
// price at the next period, but what was worked out from it would outlive the correction.
func (a *Account) refuseJump(terms *pricing.Terms, on calendar.Date) error {
	if price := a.cyclePriceOn(*terms, on); !a.jumps(price.base, calendar.Date(price.days)) {
		return nil
	}
	const text = "the price per day would be %d times the last one paid, or more: " +
		"if that is meant, pass --accept-price or a higher --price-jump"
	return fmt.Errorf(text, a.pass.PriceJump)
}

// acceptPrice makes a cycle invoice's price the one that a jump is measured from. A free period is no measure.
func (a *Account) acceptPrice(inv *Invoice) {
	if base := inv.price().Base; base > 0 && inv.isCycle() {
		a.LastBase = base
		a.LastDays = int(inv.End - inv.Start)
		if !priceJumps(base, a.LastDays, a.AcceptedBase, a.AcceptedDays, 2) {
			a.AcceptedBase = 0
		}
	}
}

// StormWindow is how many first attempts the decline storm guard looks back over.
const StormWindow = 200

// IsStorm reports whether so many of the last StormWindow first attempts were declined that the
// fault is more likely ours than the customers'.
func IsStorm(declined, percent int) bool { return declined*100 > StormWindow*percent }

// isFirstPayment reports whether an invoice is the first that a new subscription has to pay, as when a trial
// converts. Half of those can fail on an ordinary day, so they are no sign of a storm. A migrated subscription is
// not new: its card paid the other system.
func (a *Account) isFirstPayment(inv *Invoice) bool {
	isMigrated := a.NextBillingDate > a.TrialEnd
	return inv.isCycle() && a.LastBase == 0 && !isMigrated
}
