package billing

import (
	"fmt"
	"slices"
	"time"

	"biller/internal/collect"
	"biller/internal/pricing"
)

// CanceledUnpaid says that a run has canceled a subscription, by Rules.CancelAfterUnpaid.
const CanceledUnpaid EventType = "subscription.canceled_unpaid"

// CancelsUnpaidAt is from when a run cancels the subscription for a period that stays unpaid, or zero if none does.
func (a *Account) CancelsUnpaidAt() time.Time {
	inv := a.oldestUnpaid()
	if inv == nil || a.pass.CancelAfterUnpaid == 0 || a.Status == pricing.Canceled {
		return time.Time{}
	}
	at := inv.UnpaidAt.Add(a.pass.CancelAfterUnpaid)
	if a.endsBy(max(a.dayOf(at), a.dayOf(a.pass.AsOf))) {
		return time.Time{}
	}
	return at
}

func (a *Account) oldestUnpaid() *Invoice {
	return a.oldestCycle(func(inv *Invoice) bool { return inv.State == collect.Unpaid && inv.Closing == "" })
}

// cancelIfLongUnpaid does what `subscription cancel` does, unless money may still come. A try that is due, as on a
// new payment method, comes first.
func (a *Account) cancelIfLongUnpaid(now time.Time) {
	if !a.due(a.CancelsUnpaidAt()) || a.Held() || a.pass.Halted() {
		return
	}
	inv := a.oldestUnpaid()
	mayBePaid := func(inv *Invoice) bool { return inv.State == collect.Unknown || inv.State == collect.Pending }
	if slices.ContainsFunc(a.Invoices, mayBePaid) || a.due(a.sendAt(inv)) {
		return
	}
	// The customer can complete the intent until Stripe has canceled it, and must not end up paid and canceled.
	if inv.AwaitsAuthentication() && !a.pass.isForecast {
		a.replaceIntent(inv, now)
		return
	}
	e := a.recordAbout(CanceledUnpaid, inv, inv.Amount, now)
	e.Detail = fmt.Sprintf("unpaid since %s", a.dayOf(inv.UnpaidAt))
	_, _ = Cancel{}.apply(a, "", now) // only a cancellation with options can be refused
}
