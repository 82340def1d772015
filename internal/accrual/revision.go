package accrual

import (
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
)

// Revision is an invoice as it was issued once, with all that was taken back of it before the cut-off.
type Revision struct {
	Source
	IssuedAt   time.Time
	Total, Tax money.Minor
	TaxOnTop   bool
	TaxPercent money.Decimal
	Lines      []Line
	Reversals  []Reversal
	Prorations []Proration // of its period. They are earned on other invoices

	Corrections []Correction // needed only if it is disputed
}

// Reversal takes back a part of an invoice, tax included. A dispute that is won is a negative one.
type Reversal struct {
	At       time.Time
	Movement Movement // Credited, Refunded or Disputed
	Against  Account  // which the customer has it from
	Total    money.Minor

	// A credit note states its tax. Any other reversal has its share of what the notes have left.
	IsNote bool
	Tax    money.Minor
}

var contraAccounts = map[Movement]Account{Credited: CreditNotes, Refunded: Refunds, Disputed: Disputes}

// earning follows a revision through a window.
type earning struct {
	*Revision
	journal *Journal

	credited, creditedTax money.Minor // by credit notes
	disputed, disputedTax money.Minor // by all other reversals
	corrections           []Line      // that had credited a part of it when it was disputed

	// What stands is a fraction of basis, whose lines come to whole.
	basis []Line
	whole money.Minor

	standing   []Line        // the lines without tax, and without what was taken back
	earned     []money.Minor // of each of those so far
	recognized []money.Minor // of each in this window
}

// PostRevision books a revision's revenue and tax. It must have been issued before the cut-off.
func (j *Journal) PostRevision(r *Revision) {
	e := earning{Revision: r, journal: j, basis: r.withoutTax(r.Lines), whole: r.Total - r.Tax}
	byTime := func(a, b Reversal) int { return a.At.Compare(b.At) }
	slices.SortStableFunc(r.Reversals, byTime)
	reversals := slices.Concat(r.Reversals, r.redivisions())
	slices.SortStableFunc(reversals, byTime)

	for len(reversals) > 0 && reversals[0].At.Before(j.begin) {
		e.takeBack(reversals[0])
		reversals = reversals[1:]
	}
	e.restate()
	if r.IssuedAt.Before(j.begin) {
		e.resumeOn(j.from)
		e.postItems(Opening, j.from)
	} else {
		day := j.Day(r.IssuedAt)
		e.enter(day, Invoiced, Receivables, Deferred, r.Total-r.Tax)
		e.enter(day, Invoiced, Receivables, Tax, r.Tax)
	}
	for _, reversal := range reversals {
		e.reverse(reversal)
	}
	e.earnUntil(j.to)
	for i, l := range e.standing {
		j.Post(Entry{r.Source, j.LastDay(), Earned, Deferred, Revenue, e.recognized[i], l})
	}
	e.postItems(Closing, j.to)
}

// linesTotal is what the invoice says that its lines come to, so lines that do not will break the roll-forward.
func (r *Revision) linesTotal() money.Minor {
	if r.TaxOnTop {
		return r.Total - r.Tax
	}
	return r.Total
}

// withoutTax takes out of some lines the tax that the invoice's prices include. It goes by the rate, which the
// invoice's rounded tax does not show where its lines nearly cancel out. The running sum is what is rounded.
func (r *Revision) withoutTax(lines []Line) []Line {
	if r.TaxOnTop {
		return lines
	}
	taxation := pricing.Taxation{TaxPercent: r.TaxPercent}
	lines = slices.Clone(lines)
	var sum, taken money.Minor
	for i, l := range lines {
		sum += l.Amount
		tax := r.Tax
		if sum != r.Total {
			tax, _ = taxation.Split(sum, r.Currency)
		}
		lines[i].Amount -= tax - taken
		taken = tax
	}
	return lines
}

func (e *earning) enter(day calendar.Date, movement Movement, debit, credit Account, amount money.Minor) {
	e.journal.Post(Entry{Source: e.Source, Day: day, Movement: movement, Debit: debit, Credit: credit, Amount: amount})
}

// postItems leaves out the tax of invoices and credit notes, which is brought forward as one sum.
func (e *earning) postItems(end Movement, day calendar.Date) {
	for _, l := range e.standing {
		e.journal.Item(e.Source, end, Deferred, l.DeferredOn(day, e.Currency), l)
	}
	e.journal.Item(e.Source, end, Tax, -e.disputedTax, Line{})
}

func (e *earning) takeBack(r Reversal) {
	if r.IsNote {
		e.credited += r.Total
		e.creditedTax += r.Tax
		e.spareProratedDays(r)
	} else {
		e.disputed += r.Total
	}
	if r.Movement != Disputed || r.Total <= 0 || e.linesTotal() <= 0 {
		return
	}
	if credits := e.creditedBy(r.At); sumOf(credits) < 0 || e.corrections != nil {
		e.corrections = credits
	}
}

// restate works out what stands of each line. The lines only ever grow in number.
func (e *earning) restate() {
	total := e.Total - e.credited
	tax := e.Tax - e.creditedTax
	if e.corrections != nil {
		e.disputeTheRest(total-tax, tax)
	} else {
		e.disputeAFraction(total, tax)
	}
	added := make([]money.Minor, len(e.standing)-len(e.earned))
	e.earned = append(e.earned, added...)
	e.recognized = append(e.recognized, added...)
}

// disputeAFraction takes the disputes out of the total and the tax that the credit notes have left.
func (e *earning) disputeAFraction(total, tax money.Minor) {
	disputed := max(0, min(e.disputed, total))
	e.disputedTax = 0
	if disputed > 0 {
		e.disputedTax = e.Currency.Share(tax, int64(disputed), int64(total))
	}
	net := (total - disputed) - (tax - e.disputedTax)
	e.standing = scale(e.basis, net, e.whole, e.Currency)
}

// resumeOn takes the days before one as earned already.
func (e *earning) resumeOn(day calendar.Date) {
	for i, l := range e.standing {
		e.earned[i] = l.EarnedBefore(day, e.Currency)
	}
}

func (e *earning) earnUntil(day calendar.Date) {
	for i, l := range e.standing {
		e.recognized[i] += l.EarnedBefore(day, e.Currency) - e.earned[i]
	}
	e.resumeOn(day)
}

// reverse cancels a reversal's fraction of what is deferred on its day. The rest of it is tax, or contra revenue.
func (e *earning) reverse(r Reversal) {
	day := e.journal.Day(r.At)
	until := min(day, e.journal.to)
	e.earnUntil(until)
	deferredBefore := deferredOn(e.standing, until, e.Currency)
	disputedTaxBefore := e.disputedTax

	e.takeBack(r)
	e.restate()
	e.resumeOn(until)

	canceled := deferredBefore - deferredOn(e.standing, until, e.Currency)
	disputedTax := e.disputedTax - disputedTaxBefore
	if r.IsNote {
		// A note has the tax that it states. It leaves less to an earlier dispute, whose rest is contra revenue.
		e.enter(day, Disputed, Tax, Disputes, disputedTax)
		disputedTax = 0
	}
	e.enter(day, r.Movement, Deferred, r.Against, canceled)
	e.enter(day, r.Movement, Tax, r.Against, r.Tax+disputedTax)
	e.enter(day, r.Movement, contraAccounts[r.Movement], r.Against, r.Total-r.Tax-disputedTax-canceled)
}
