package billing

import (
	"slices"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// A period that credit pays for leaves no payment at Stripe. Where that credit came from a line, the next intent
// names the line. A credit note or a transfer is no line, so the intent names the periods instead. A restored ledger
// then bills them from its balance, which is short until the lost credit is entered again.

// paidByCreditKind is that of a mark for periods in a row. Its amount is the price of each.
const paidByCreditKind = "credit"

// markPaidByCredit has the next cycle invoice tell of a period that was closed without a charge by using credit.
func (a *Account) markPaidByCredit(inv *Invoice) {
	isCovered := inv.State == collect.Paid || inv.State == collect.Carried
	if !inv.isCycle() || !isCovered || inv.Balance >= 0 || inv.Settled != 0 || !a.HasCreditNotes {
		return
	}
	mark := collect.Mark{
		Kind: paidByCreditKind, Amount: inv.price().Net(), PeriodStart: inv.Start, From: inv.Start, To: inv.End,
	}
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

// creditMarkOn finds the mark that says that credit paid for a day.
func (ad *adoption) creditMarkOn(d calendar.Date) (mark collect.Mark, found bool) {
	i := slices.IndexFunc(ad.paidByCredit, func(m collect.Mark) bool { return m.From <= d && d < m.To })
	if i < 0 {
		return mark, false
	}
	return ad.paidByCredit[i], true
}

// lostPeriodPaidByCredit is the next period at the price that a mark gives it, whatever edits were lost.
func (ad *adoption) lostPeriodPaidByCredit(mark collect.Mark) *upcomingPeriod {
	next := ad.pricedFrom(ad.NextUnbilledDay())
	next.End = min(next.End, mark.To, ad.unlinked.Start)
	if next.price.Net() != mark.Amount {
		next.price = pricing.Cost{Base: mark.Amount}
	}
	return next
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
