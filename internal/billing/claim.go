package billing

import (
	"cmp"
	"time"

	"biller/internal/money"
	"biller/internal/pricing"
)

// claimWindow is how long after a line was reconstructed a halt can begin, and still be taken for that of its restore.
const claimWindow = 30 * day

// awaitsLostEdit reports whether an edit that is made now may be the one that made a reconstructed line.
func (a *Account) awaitsLostEdit(l *Line) bool {
	return l.Unclaimed && a.pass.Halted() && a.pass.HaltedAt.Sub(l.ReconstructedAt) < claimWindow
}

// isOfThisRequest reports whether a reconstructed line was made under the request ID of the edit at hand.
func (a *Account) isOfThisRequest(l *Line) bool {
	return l.Unclaimed && l.Request != "" && l.Request == a.pass.request
}

// claim reports whether an adopted payment has billed a line that is being entered again. The line is known at any
// time by its request ID, and during the restore's halt by what it says.
func (a *Account) claim(line pricing.Line, now time.Time) bool {
	sameRequest := func(l *Line) bool { return a.isOfThisRequest(l) && l.Kind == line.Kind }
	saysTheSame := func(l *Line) bool { return a.awaitsLostEdit(l) && l.Fingerprint == (&Line{Line: line}).fingerprint() }
	// An adopted period may have cut short the one that was credited, and so the same credit now comes to less.
	creditsTheSameRest := func(l *Line) bool {
		areCredits := l.Kind == pricing.UnusedDays && line.Kind == pricing.UnusedDays
		return areCredits && a.awaitsLostEdit(l) && l.PeriodStart == line.PeriodStart && l.From == line.From
	}
	billed := cmp.Or(firstOf(a.Lines, sameRequest), firstOf(a.Lines, saysTheSame), firstOf(a.Lines, creditsTheSameRest))
	if billed != nil {
		billed.Unclaimed = false
		return true
	}
	return a.claimPartOfDifference(line, now)
}

// openCreditedBeforeRestore opens a lost period whose unused days an adopted payment has credited. A cancellation
// would otherwise cut that period short, and so give those days back a second time.
func (a *Account) openCreditedBeforeRestore(now time.Time) error {
	credit := firstOf(a.Lines, func(l *Line) bool {
		mayBeOwn := a.awaitsLostEdit(l) || a.isOfThisRequest(l)
		return mayBeOwn && l.Kind == pricing.UnusedDays && l.PeriodStart >= a.NextUnbilledDay()
	})
	if credit == nil {
		return nil
	}
	return a.openBefore(credit.PeriodStart+1, now)
}

// claimPartOfDifference is for a payment from before the upgrade, which does not list its lines. Whatever is
// entered counts as part of it until its amount is explained. Each such line is kept, voided, to count them.
func (a *Account) claimPartOfDifference(line pricing.Line, now time.Time) bool {
	difference := firstOf(a.Lines, func(l *Line) bool {
		return l.Kind == pricing.Difference && a.awaitsLostEdit(l) && a.unexplained(l) != 0
	})
	if difference == nil {
		return false
	}
	part := a.newLine(line, now)
	part.Reverses = difference.Number
	part.VoidedAt = now
	difference.Unclaimed = a.unexplained(difference) != 0
	return true
}

// unexplained is the part of an adopted payment that neither its period's terms nor any line accounts for.
func (a *Account) unexplained(difference *Line) money.Minor {
	inv := difference.invoice
	parts := filter(a.Lines, func(l *Line) bool { return l.Reverses == difference.Number })
	return inv.price().Net() - a.tariffOn(inv.Start).PriceOf(inv.Start, inv.End).Net() - sumOf(parts)
}
