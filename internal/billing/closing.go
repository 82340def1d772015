package billing

import (
	"slices"
	"time"

	"biller/internal/money"
)

// closeAs closes p without payment. If it has an intent, that happens only once Stripe has canceled
// it: until then the intent could still succeed.
func (a *Account) closeAs(p *Period, state State, now time.Time) {
	p.Closing = state
	if !p.liveIntent() {
		a.completeClosing(p, now)
	}
}

// replace gives p new lines, and a new intent in place of any that it has.
func (a *Account) replace(p *Period, base, discount money.Minor, now time.Time) {
	p.NewBase, p.NewDiscount = base, discount
	a.closeAs(p, Open, now)
}

func (a *Account) completeClosing(p *Period, now time.Time) {
	if p.State == Returned {
		a.retire(p, TakenBack)
	}
	if p.Closing != Open {
		a.close(p, p.Closing, now)
		return
	}
	a.giveBack(p)
	repriced := p.Base != p.NewBase || p.Discount != p.NewDiscount
	p.Base, p.Discount, p.Total = p.NewBase, p.NewDiscount, p.NewBase-p.NewDiscount+p.Adjustments
	p.Closing, p.NewBase, p.NewDiscount, p.Creating = "", 0, 0, false
	p.rest(now)
	if repriced {
		p.ChangedAt = now
		a.record(PeriodRepriced, p, now).Amount = max(p.Total, 0)
		a.reverseProrations(p, now)
	} else {
		a.record(PeriodReopened, p, now)
	}
	a.settleIfTrivial(p, now)
}

func (a *Account) close(p *Period, state State, now time.Time) {
	a.endUnpaid(p, now)
	p.enter(state, now)
	a.record(closingEvents[state], p, now).Detail = p.Note
	if state.forgone() {
		a.reverseProrations(p, now)
	}
	switch {
	case state == Carried:
		a.adjust(CarriedOver, p.Total, "Too small to charge on "+p.Start.String(), now)
	case state == Skipped, state == Voided && p.Adjustments < 0:
		a.adjust(CarriedOver, p.Adjustments, "Not used on "+p.Start.String(), now)
	}
	if a.Hold == HoldRejected && a.head() == nil {
		a.lift("the period was closed", now)
	}
}

// void gives up what is not paid of a canceled subscription, or from its end date on. A bank debit under way runs its course.
func (a *Account) void(now time.Time) {
	for _, p := range a.Periods {
		if a.voids(p) {
			a.closeAs(p, Voided, now)
		}
	}
	if a.Status == Canceled && a.Held() && a.Hold != HoldAdopted {
		a.lift("the subscription was canceled", now)
	}
}

// HasIntentsToCancel reports whether closing or repricing a period waits on Stripe.
func (a *Account) HasIntentsToCancel() bool {
	return slices.ContainsFunc(a.Periods, func(p *Period) bool {
		return p.liveIntent() && (p.awaitsCancel() || a.voids(p))
	})
}

func (a *Account) voids(p *Period) bool {
	return p.voidable() && (a.Status == Canceled || a.CancelAt != 0 && p.Start >= a.CancelAt)
}

func (p *Period) awaitsCancel() bool { return p.Closing != "" && p.State != Pending }

func (p *Period) voidable() bool {
	return !p.State.Closed() && p.State != Pending && !p.Closing.Closed()
}
