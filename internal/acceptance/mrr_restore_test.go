package acceptance

import (
	"testing"

	"biller/internal/billertest"
)

// The adopted invoice is March's and has the new price, which the restored ledger records in April.
func TestMRRTiesWhenALostChangeOfPriceIsEnteredAgainInTheNextMonth(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=7", "interval=week", "start=2027-03-22")
	runOn(w, "2027-03-22")
	backup := w.Backup()
	const change = "change a --amount 14 --at 2027-03-29"
	play(w, "at 2027-03-25", change, "2027-03-29")

	restoreHalted(w, backup, "2027-04-02")
	play(w, change, "biller reconcile", "biller resume")
	wantReconciledAs(w, "2027-03", "balanced", "agree")
	wantReportRows(w, "2027-03", "mrr", "closing", "30.42")
	wantReportRows(w, "2027-04", "mrr", "opening expansion closing", "30.42 30.41 60.83")
}
