package billing

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/pricing"
)

// Change puts a subscription on new terms.
type Change struct {
	pricing.Patch
	At         When `json:"at,omitzero"`
	Prorate    bool `json:"prorate,omitempty"`     // settle the rest of the period that is billed already
	Restart    bool `json:"restart,omitempty"`     // end that period, credit its rest, and begin a new cycle
	InvoiceNow bool `json:"invoice_now,omitempty"` // put the proration on an invoice of its own
	Unschedule bool `json:"unschedule,omitempty"`  // first take back the changes that are scheduled
	BillPast   bool `json:"-"`

	AcceptPrice bool `json:"accept_price,omitempty"` // the price is meant, however far it jumps
}

// Command implements Edit.
func (Change) Command() string { return "subscription change" }

var errNeedsRequestID = errors.New("an invoice of its own needs --request-id, by which a repeat is known")

func (c Change) apply(a *Account, requestID string, now time.Time) ([]*Invoice, error) {
	if a.due(a.nextScheduledAt()) && !c.Unschedule {
		// A change that is due comes before this one. A guard's hold stays for this edit to correct.
		a.openUnlessHeld(a.dayOf(now), now)
		if a.Hold.outlastsEdits() {
			a.applyScheduled(now)
		}
	}
	on := a.dayMeant(c.At, now)
	if err := c.check(a, requestID, on, now); err != nil {
		return nil, err
	}
	if c.Unschedule {
		a.unschedule(now)
	}
	switch {
	case on > a.dayOf(now):
		return nil, c.scheduleFor(a, on, now)
	case c.Prorate || c.Restart:
		return c.settle(a, requestID, on, now)
	}
	base := a.Terms
	if c.At != (When{}) {
		base = a.termsOn(on)
	}
	terms, err := c.over(a, base, now)
	if err != nil {
		return nil, err
	}
	if c.At != (When{}) {
		a.setTermsFrom(terms, on, now)
	} else {
		a.setTerms(terms, now)
	}
	if c.namesFirstDay() {
		a.reopenFromFirstDay(now)
	}
	c.confirmPrice(a, a.Terms, now)
	return nil, nil
}

func (c Change) check(a *Account, requestID string, on calendar.Date, now time.Time) error {
	isScheduled := on > a.dayOf(now)
	switch {
	case c.Prorate && c.Restart:
		return errors.New("--restart credits the unused days itself, so leave out --prorate")
	case c.InvoiceNow && !c.Prorate:
		return errors.New("--now bills a proration, and needs --prorate")
	case c.InvoiceNow && isScheduled:
		return errors.New("--now cannot bill a change that is scheduled for a later day")
	case c.InvoiceNow && requestID == "":
		return errNeedsRequestID
	case c.Restart && c.Anchor != nil:
		return errors.New("--restart anchors the cycle on its own day, so leave out --anchor")
	case isScheduled && !c.IsDated():
		return errors.New("only the price, quantity, items, discount, coupon, interval, anchor and plan can be " +
			"scheduled: change the other terms in a command without --at")
	case isScheduled && a.Status == pricing.Canceled:
		return errCanceled
	case isScheduled && a.endsBy(on):
		return fmt.Errorf("it ends on %s, before the change would take effect", a.CancelAt)
	}
	return a.checkBackdating(on, now)
}

// over returns the terms that the change comes to, if they can be had.
func (c Change) over(a *Account, base pricing.Terms, now time.Time) (pricing.Terms, error) {
	if c.Interval != nil && *c.Interval != base.Interval && base.IntervalCount != 1 && c.IntervalCount == nil {
		const text = "it is billed every %d %ss, so another --interval needs its --interval-count"
		return base, fmt.Errorf(text, base.IntervalCount, base.Interval)
	}
	terms, err := c.Over(base)
	if err != nil {
		return base, err
	}
	if err := terms.Validate(); err != nil {
		return base, err
	}
	if err := a.Catalog.Check(&terms); err != nil {
		return base, err
	}
	if err := c.checkCatalogChange(a, &base, now); err != nil {
		return base, err
	}
	if err := a.booked().check(&base, &terms); err != nil {
		return base, err
	}
	if err := c.checkFirstDay(a, &base, &terms, now); err != nil {
		return base, err
	}
	if terms.NextBillingDate > base.NextBillingDate && terms.NextBillingDate == a.firstOpenDay() {
		terms.NextBillingDate = base.NextBillingDate // it is the next billing date already, and biller billed up to it
	}
	return terms, nil
}

// checkCatalogChange refuses to remove a price that there never was, and to give a coupon that is used up.
func (c Change) checkCatalogChange(a *Account, base *pricing.Terms, now time.Time) error {
	if c.RemoveItem != nil && a.Catalog.Prices[*c.RemoveItem] == nil {
		return fmt.Errorf("it has no item %q, and nor does the price list", *c.RemoveItem)
	}
	isNewCoupon := c.Coupon != nil && *c.Coupon != "" && *c.Coupon != base.Coupon
	if isNewCoupon && a.hasUsedUp(*c.Coupon, a.periodEnd(now)) {
		return fmt.Errorf("it has had all the periods of the coupon %s: give it another", *c.Coupon)
	}
	return nil
}

// ErrBillsPast refuses terms whose first billed day another system may have billed.
func ErrBillsPast(terms *pricing.Terms) error {
	return fmt.Errorf("billing would begin on %s, over a day ago, and another system may have billed those days: "+
		"give the first unpaid day as --next-billing-date, or pass --bill-past if they are owed",
		terms.FirstBilledDay())
}

func (c Change) scheduleFor(a *Account, on calendar.Date, now time.Time) error {
	base := a.Terms
	if c.SetItem != nil || c.RemoveItem != nil || c.Items != nil || base.Items != "" {
		base = a.scheduledTermsOn(on) // whether items fit depends on the changes before this one
	}
	terms, err := c.over(a, base, now)
	if err != nil {
		return err
	}
	if c.Prorate {
		c.confirmPrice(a, terms, now)
		if err := cmp.Or(a.refuseJump(&terms, on), a.checkSameTaxBasis(&terms, on)); err != nil {
			return err
		}
	}
	patch, err := json.Marshal(c.DatedPatch)
	if err != nil {
		return err
	}
	a.schedule(ScheduledChange{On: on, Patch: string(patch), Prorate: c.Prorate, Restart: c.Restart}, now)
	c.confirmPrice(a, a.Terms, now)
	return nil
}

// settle makes a change that also concerns days which are billed already.
func (c Change) settle(a *Account, requestID string, on calendar.Date, now time.Time) ([]*Invoice, error) {
	if a.Status == pricing.Canceled {
		return nil, errCanceled
	}
	before := on
	if firstOf(a.Lines, func(l *Line) bool { return a.isOfThisRequest(l) && l.PeriodStart == on }) != nil {
		before++ // an adopted payment has prorated the period that begins on this day, so it began on the old terms
	}
	if err := a.openBefore(before, now); err != nil {
		return nil, err
	}
	terms, err := c.over(a, a.termsOn(on), now)
	if err != nil {
		return nil, err
	}
	if terms.Currency != a.Currency {
		return nil, errors.New("a change of currency cannot be prorated")
	}
	c.confirmPrice(a, terms, now)
	if adopted := a.claimAdopted(InvoiceName(collect.Change, requestID)); adopted != nil {
		if c.Restart {
			terms.Anchor = on
			a.setTermsFrom(terms, on, now)
		} else {
			a.setProratedTerms(terms, on, now)
		}
		return []*Invoice{adopted}, nil
	}
	if err := a.checkProratable(on); err != nil {
		return nil, err
	}
	if c.Restart {
		invoices, err := c.restart(a, terms, requestID, on, now)
		a.reconsiderExtras(a.isForUnbilledDays, "its days are those of a restarted cycle", now)
		return invoices, err
	}
	return c.prorate(a, terms, requestID, on, now)
}

// openBefore opens the periods that began before a day, on their own terms, so that there is something to settle.
func (a *Account) openBefore(on calendar.Date, now time.Time) error {
	a.lapse(now)
	a.settleUndoneCancel(now)
	// The holds that a restore brings wait for the lost edits. To release them first would open later periods
	// without those.
	isNotFromRestore := func(h Hold) bool { return h.Reason != HoldAdopted && h.Reason != HoldIntent }
	awaitsLostEdits := a.pass.Halted() && a.Held() && !slices.ContainsFunc(a.Holds, isNotFromRestore)
	for next := a.nextBegun(now); next != nil && next.Start < on; next = a.nextBegun(now) {
		if !awaitsLostEdits && (a.Held() && next.Kind == Invoiced || a.guard(next, now)) {
			return fmt.Errorf("the period from %s has not been billed, and is held (%s): %s",
				next.Start, a.Holds.Detail(), a.Holds.Remedy())
		}
		a.openForEdit(next, now)
	}
	return nil
}

// openUnlessHeld is openBefore for an edit that can do without, and that a hold must not refuse.
func (a *Account) openUnlessHeld(on calendar.Date, now time.Time) {
	if !a.Held() {
		_ = a.openBefore(on, now) // it fails only where a guard has held the account, as a run would have
	}
}

// claimAdopted returns the invoice of a request that is entered again after a restore, if Stripe had its payment.
func (a *Account) claimAdopted(name string) *Invoice {
	inv := a.Invoice(name)
	if inv != nil {
		for _, l := range inv.Lines {
			l.Unclaimed = false
		}
	}
	return inv
}

func (c Change) prorate(
	a *Account, terms pricing.Terms, requestID string, on calendar.Date, now time.Time,
) ([]*Invoice, error) {
	if err := a.checkSameTaxBasis(&terms, on); err != nil {
		return nil, err
	}
	line := a.proration(&terms, on)
	if line.Amount > 0 {
		if err := a.refuseJump(&terms, on); err != nil {
			return nil, err
		}
	}
	if max(line.Amount, -line.Amount) > a.Currency.Maximum() {
		return nil, fmt.Errorf("the difference for the days until %s is more than Stripe takes in one payment", line.To)
	}
	a.setProratedTerms(terms, on, now)
	if c.InvoiceNow {
		return a.invoiceNow(requestID, now, line)
	}
	a.addWaiting(line, now)
	return nil, nil
}

// invoiceNow issues a change invoice for some lines, unless nothing is left to bill of them.
func (a *Account) invoiceNow(requestID string, now time.Time, lines ...pricing.Line) ([]*Invoice, error) {
	var added []*Line
	for _, line := range lines {
		added = append(added, a.addWaiting(line, now))
	}
	added = slices.DeleteFunc(added, func(l *Line) bool { return l == nil })
	if len(added) == 0 {
		return nil, nil
	}
	inv := a.draft(collect.Change, requestID, added[len(added)-1].Description, now)
	a.issue(inv, added, now)
	return []*Invoice{inv}, nil
}

func (c Change) restart(
	a *Account, terms pricing.Terms, requestID string, on calendar.Date, now time.Time,
) ([]*Invoice, error) {
	p := a.periodOn(on)
	switch {
	case a.endsBy(on):
		return nil, errCanceled
	case on < max(terms.Start, terms.TrialEnd):
		return nil, errors.New("it has no cycle to restart yet: to bill from today, set --start or --trial-end")
	case a.Status == pricing.Paused || p != nil && p.isUnbilledOn(on) && a.NextUnbilledDay() > on:
		return nil, errors.New(
			"it is not being billed, so it has no cycle to restart: resume it, or settle what is unpaid",
		)
	case p != nil && p.Start == on && p.UnbilledFrom > on:
		return nil, errors.New("the rest of its period is credited: take the cancellation back before you restart it")
	case p != nil && p.Start == on && p.Kind == Invoiced && p.UnbilledFrom == 0:
		return restartOnFirstDay(a, terms, p, requestID, now)
	}
	return nil, a.restartCycle(terms, on, now)
}

// restartOnFirstDay gives a period that is open already its new length and price. The period's key is taken, so
// an unpaid invoice is revised, and a paid one gets a change invoice beside it.
func restartOnFirstDay(
	a *Account,
	terms pricing.Terms,
	p *Period,
	requestID string,
	now time.Time,
) ([]*Invoice, error) {
	terms.Anchor = p.Start
	if err := a.refuseJump(&terms, p.Start); err != nil {
		return nil, err
	}
	a.setTermsFrom(terms, p.Start, now)
	cycle := a.pricedFrom(p.Start)
	inv := a.cycleInvoice(p.Start)
	billed := a.billedFor(p)
	switch {
	case cycle.End == p.End && (billed == nil || pricing.Sum(billed.Lines) == cycle.price.Net()):
		return nil, nil
	case p != a.lastPeriod():
		return nil, nil // later periods were adopted, and so the lost history has settled this one
	case inv.Collectable() && !inv.Closing.Ends():
		if err := checkChargeable(cycle.price.Net(), a.Currency); err != nil {
			return nil, err
		}
		a.reprice(inv, cycle.End, cycle.price, now)
		return []*Invoice{a.cycleInvoice(p.Start)}, nil
	case requestID == "":
		return nil, fmt.Errorf("%s is %s already, and %w", inv.Label(), inv.State, errNeedsRequestID)
	}
	if err := a.checkSameTaxBasis(&terms, p.Start); err != nil {
		return nil, err
	}
	lines := []pricing.Line{{
		Kind: pricing.NewCycle, Description: terms.Title() + ", " + describeDays(p.Start, cycle.End),
		Amount: cycle.price.Net(), PeriodStart: p.Start, From: p.Start, To: cycle.End,
	}}
	if billed != nil {
		lines = slices.Insert(lines, 0, billed.unusedDays(p.Start))
	}
	a.endLastPeriod(cycle.End, now)
	a.redeem(p, cycle.terms)
	return a.invoiceNow(requestID, now, lines...)
}
