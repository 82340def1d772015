package billing

import (
	"slices"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

// Unissued is a period that has no invoice in the books: it is skipped, or no run had opened it.
type Unissued struct {
	Start, End calendar.Date
	State      collect.State
	Amount     money.Minor
}

// Past is an account as it stood at a window's cut-off. Nothing that happened later changes what it says.
type Past struct {
	*Account
	window calendar.Window
}

// Rewind takes back all that was recorded from a window's cut-off on. balance is what it was then. The account
// must have been loaded with all that concerns the days from the window's first, and with the redemptions that counted
// at the cut-off. It must not be saved afterwards.
func (a *Account) Rewind(window calendar.Window, balance money.Minor) Past {
	p := Past{a, window}
	cutOff := window.CutOff()
	p.undoBackdating(cutOff)
	p.rewindTerms(cutOff)
	a.Balance = balance
	a.Taxes = Taxes{} // today's rates and customers say nothing of then, so what has no invoice counts without tax on top
	// A cut-over may have ended since. Without its check, a period that credit covers counts as paid either way.
	a.CuttingOver = false
	p.rewindService(cutOff)
	p.rewindPeriods(cutOff)
	p.rewindInvoices(cutOff)
	a.Scheduled = slices.DeleteFunc(a.Scheduled, func(s *ScheduledChange) bool { return !s.CreatedAt.Before(cutOff) })
	for _, s := range a.Scheduled {
		undo(&s.EndedAt, cutOff)
	}
	a.noteNextScheduled()
	return p
}

// undo clears a time that is not before the cut-off, and reports whether it did.
func undo(t *time.Time, cutOff time.Time) bool {
	isLater := !t.Before(cutOff)
	if isLater {
		*t = time.Time{}
	}
	return isLater
}

// undoBackdating takes back the interruptions, and their ends, that have been dated back since the cut-off.
func (p Past) undoBackdating(cutOff time.Time) {
	i := slices.IndexFunc(p.FormerService, func(f FormerService) bool { return !f.ReplacedAt.Before(cutOff) })
	if i < 0 {
		return
	}
	p.Service = p.FormerService[i].Service
	for _, inv := range p.Invoices {
		inv.UnpaidAt = time.Time{}
	}
}

func (p Past) rewindTerms(cutOff time.Time) {
	all := p.History
	p.History = all.Before(cutOff)
	if len(p.History) > 0 {
		p.Terms = p.History[len(p.History)-1].Terms
	}
	// A cancel_at that was backdated after the cut-off, and then taken back, has left an interruption before it.
	for _, entry := range all {
		zone, err := calendar.Zone(entry.Timezone)
		if err == nil && !entry.RecordedAt.Before(cutOff) && entry.CancelAt != p.CancelAt && entry.CancelAt != 0 {
			began := entry.CancelAt.Begin(zone)
			p.SkippedSpans = slices.DeleteFunc(p.SkippedSpans, func(s calendar.Span) bool {
				return s.From.Equal(began) && s.To.After(cutOff)
			})
		}
	}
}

func (p Past) rewindService(cutOff time.Time) {
	p.ResumedAt = slices.DeleteFunc(p.ResumedAt, func(at time.Time) bool { return !at.Before(cutOff) })
	p.SkippedSpans = slices.DeleteFunc(p.SkippedSpans, func(s calendar.Span) bool { return !s.From.Before(cutOff) })
	for i := range p.SkippedSpans {
		undo(&p.SkippedSpans[i].To, cutOff)
	}
}

func (p Past) rewindPeriods(cutOff time.Time) {
	isLater := func(period *Period) bool { return !period.OpenedAt.Before(cutOff) }
	if slices.ContainsFunc(p.Periods, isLater) {
		p.BilledThrough = 0
	}
	p.Periods = slices.DeleteFunc(p.Periods, isLater)
	for _, period := range p.Periods {
		if undo(&period.CutAt, cutOff) {
			period.End = max(period.End, p.window.To)
		}
		if undo(&period.UnbilledAt, cutOff) {
			period.UnbilledFrom = 0
		}
		period.Coupon = p.couponRedeemedOn(period.Start)
		p.BilledThrough = max(p.BilledThrough, period.End)
	}
}

func (p Past) couponRedeemedOn(start calendar.Date) string {
	for _, r := range p.Redemptions {
		if r.Start == start {
			return r.Coupon
		}
	}
	return ""
}

func (p Past) rewindInvoices(cutOff time.Time) {
	p.Lines = slices.DeleteFunc(p.Lines, func(l *Line) bool { return !l.CreatedAt.Before(cutOff) })
	for _, l := range p.Lines {
		undo(&l.VoidedAt, cutOff)
		if l.invoice != nil && !l.invoice.IssuedAt.Before(cutOff) {
			l.InvoiceName = ""
			l.invoice = nil
		}
	}
	for _, inv := range p.Invoices {
		undo(&inv.UnpaidAt, cutOff)
	}
	p.Invoices = slices.DeleteFunc(p.Invoices, func(inv *Invoice) bool { return !inv.OpenedAt.Before(cutOff) })
}

// Unissued returns the periods that had begun by the window's end, or by now if that is earlier, and that the
// books do not count: those that no run had opened, as it would have opened them whatever held the account, and
// the window's cycles that lie inside a stretch of skipped days.
func (p Past) Unissued(pass Pass) (periods []Unissued) {
	p.Begin(&pass)
	lastDay := min(p.window.To-1, p.dayOf(pass.AsOf))
	if !pass.AsOf.Before(p.window.CutOff()) {
		lastDay = p.window.To - 1
	}
	pass.AsOf = p.begins(lastDay)
	// The release before the upgrade billed the period that cancel_at falls in whole, and reported it so.
	billsLastPeriodWhole := !p.window.CutOff().After(pass.UpgradedAt)

	for next := p.nextBegun(pass.AsOf); next != nil; next = p.nextBegun(pass.AsOf) {
		if billsLastPeriodWhole && next.End == p.CancelAt && next.terms != nil {
			_, wholeEnd := next.terms.Cycle(next.Start)
			next.price = next.terms.PriceOf(next.Start, wholeEnd)
			next.End = max(next.End, wholeEnd)
		}
		if next.Kind == Invoiced && next.Start < p.BilledThrough && p.cycleInvoice(next.Start) != nil {
			// The books count the invoice that was given up. Its revision must take no credit and no coupon here,
			// since it takes none once a later run has issued it.
			p.addPeriod(&next.Period, pass.AsOf)
			continue
		}
		last := p.lastPeriod()
		isOpenedAgain := last != nil && last.Kind != Invoiced && next.Kind == last.Kind && next.Start == last.Start
		isCountedWithItsStretch := isOpenedAgain || last != nil && next.continues(last)
		inv := p.open(next, p.nextWaiting(), pass.AsOf)
		if inv == nil {
			inv = p.standIn(next)
		}
		if !isCountedWithItsStretch {
			periods = append(periods, Unissued{inv.Start, inv.End, inv.State, inv.Amount})
		}
	}
	for _, stretch := range p.Periods {
		periods = append(periods, p.laterCycles(stretch, lastDay)...)
	}
	return periods
}

// laterCycles returns the cycles of a stretch of skipped days that begin in the window, but for its first.
func (p Past) laterCycles(stretch *Period, lastDay calendar.Date) (cycles []Unissued) {
	if stretch.FirstCycleEnd == 0 {
		return nil
	}
	start := stretch.FirstCycleEnd
	if start < p.window.From {
		start = p.pricedFrom(p.window.From - 1).End
	}
	for start < stretch.End && start <= lastDay && !p.hadEndedBy(start) {
		cycle := p.pricedFrom(start)
		cycles = append(cycles, Unissued{start, cycle.End, collect.Skipped, cycle.price.Net()})
		start = cycle.End
	}
	return cycles
}

// hadEndedBy reports whether the subscription had ended when a day began. A stretch of skipped days can hold such a
// day once that end has been taken back.
func (p Past) hadEndedBy(d calendar.Date) bool {
	return p.endsBy(d) || p.Status == pricing.Canceled && p.begins(d).After(p.History.CanceledAt())
}
