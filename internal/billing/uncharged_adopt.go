package billing

import (
	"slices"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// A period that credit or a coupon pays for leaves no payment at Stripe, so the next intent names it. A restored ledger
// then counts it among the coupon's periods, and bills it from its balance, which is short until the lost credit is
// entered again. Credit that came from a line needs none of this, since the intent names the line.

// The kinds of mark for periods in a row that were not charged. The amount is the price of each.
const (
	paidByCredit = "credit"
	paidByCoupon = "coupon"
)

// unchargedKind is empty for an invoice that needs no such mark.
func (a *Account) unchargedKind(inv *Invoice) string {
	p := a.periodOn(inv.Start)
	switch {
	case !inv.isCycle() || inv.State.Forgone() || inv.State == collect.PaidElsewhere || inv.Settled != 0:
		return ""
	case inv.Balance < 0 && a.HasCreditNotes:
		return paidByCredit
	case p != nil && p.Coupon != "" && a.Catalog.Coupons[p.Coupon].Periods > 0:
		return paidByCoupon
	default:
		return ""
	}
}

// markUncharged has the next cycle invoice tell of a period that leaves no charge.
func (a *Account) markUncharged(inv *Invoice) {
	kind := a.unchargedKind(inv)
	if kind == "" {
		return
	}
	mark := collect.Mark{Kind: kind, Amount: inv.price().Net(), PeriodStart: inv.Start, From: inv.Start, To: inv.End}
	marks := mustParse(a.EarlierMarks)
	i := slices.IndexFunc(marks, func(m collect.Mark) bool {
		return m.Kind == mark.Kind && m.Amount == mark.Amount && m.To == mark.From
	})
	if i < 0 {
		a.keepMarks([]collect.Mark{mark})
		return
	}
	marks[i].To = mark.To
	a.EarlierMarks = collect.JoinMarks(marks)
}

// unchargedOn returns the mark of the period that holds a day, or else the zero Mark.
func (ad *adoption) unchargedOn(d calendar.Date) collect.Mark {
	for _, mark := range ad.uncharged {
		if mark.From <= d && d < mark.To {
			return mark
		}
	}
	return collect.Mark{}
}

// nextNamedDay is the first day after another on which the intent says that a period began.
func (ad *adoption) nextNamedDay(after calendar.Date) calendar.Date {
	first := ad.unlinked.Start
	for _, mark := range ad.uncharged {
		if mark.From > after {
			first = min(first, mark.From)
		}
	}
	return first
}

// endSkippedDaysAtMark is for a pause that ended within days that the ledger had skipped already. If the intent names
// the period that began then, its days become part of the gap.
func (ad *adoption) endSkippedDaysAtMark() {
	last := ad.lastPeriod()
	if last == nil || last.Kind != SkippedDays {
		return
	}
	if day := ad.nextNamedDay(last.Start); day < min(last.End, ad.unlinked.Start) {
		ad.endLastPeriod(day, ad.at)
	}
}

// resumedIn is the day within a free period on which a lost pause ended, or zero. The intent shows such a pause by
// naming a period from that day, and none from the first. To open the whole would bill the usage of the pause.
func (ad *adoption) resumedIn(p *Period) (day calendar.Date) {
	if ad.unchargedOn(p.Start).Kind != "" {
		return 0
	}
	isOther := func(m collect.Mark) bool { return !m.IsUsage() }
	usage := slices.DeleteFunc(slices.Clone(ad.marks), isOther)
	for _, mark := range slices.Concat(ad.uncharged, ad.earlierUsage, usage) {
		switch {
		case mark.PeriodStart == p.Start:
			return 0
		case p.holds(mark.PeriodStart) && (day == 0 || mark.PeriodStart < day):
			day = mark.PeriodStart
		}
	}
	return day
}

// hasLostUseOfCredit reports whether credit paid for a period that the ledger does not have.
func (ad *adoption) hasLostUseOfCredit() bool {
	return slices.ContainsFunc(ad.uncharged, func(m collect.Mark) bool {
		return m.Kind == paidByCredit && m.To > ad.NextUnbilledDay()
	})
}

// nextInGap is the next period before the adopted one. A mark outweighs a pause whose end was lost, and one for
// credit also a price that was lost.
func (ad *adoption) nextInGap() *upcomingPeriod {
	mark := ad.unchargedOn(ad.NextUnbilledDay())
	if mark.Kind == "" {
		return ad.upcoming()
	}
	next := ad.pricedFrom(ad.NextUnbilledDay())
	switch {
	case mark.Kind == paidByCoupon && next.price.Net() != mark.Amount:
		return ad.upcoming()
	case next.price.Net() != mark.Amount:
		next.price = pricing.Cost{Base: mark.Amount}
		if ad.hasLostCalendar(next.terms, mark) {
			next.End = mark.To // as one period, since the ledger's cycles would each take that price
		}
	}
	next.End = min(next.End, mark.To, ad.unlinked.Start)
	return next
}

// hasLostCalendar reports whether a mark or the adopted period shows other cycles than those of some terms.
func (ad *adoption) hasLostCalendar(terms *pricing.Tariff, mark collect.Mark) bool {
	boundary, _ := terms.Cycle(mark.To)
	_, end := terms.Cycle(ad.unlinked.Start)
	return boundary != mark.To || end < ad.unlinked.End
}

// lendCredit gives the account what it lacks to close a period without a charge, and returns how much that was.
func (ad *adoption) lendCredit(next *upcomingPeriod, waiting []*Line) money.Minor {
	lacking := ad.leftToCharge(next, waiting)
	if lacking < ad.Currency.Minimum() {
		return 0
	}
	ad.setBalance(ad.Balance - lacking)
	return lacking
}

// oweCredit leaves in the balance what the lost periods used beyond the ledger's credit, and tells a person of it.
func (ad *adoption) oweCredit(amount money.Minor) {
	ad.setBalance(ad.Balance + amount)
	if ad.Balance > max(0, ad.intent.Metadata.Balance) {
		ad.differs("follows days that were paid with credit that the ledger does not have")
	}
}

func (ad *adoption) leftToCharge(next *upcomingPeriod, waiting []*Line) money.Minor {
	return ad.withTax(next.price.Net()+sumOf(waiting), next.Start) + ad.Balance
}
