package acceptance

import (
	"testing"

	"biller/internal/billertest"
)

// A tenth of the quarter is paid back, and the cancellation then credits its last 51 days in full.
func TestRefundBeforeAProrationLeavesNoRevenueAfterTheEnd(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"refund", "credit"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.Subscribe("a", "amount=92", "interval_count=3")
			play(w, "2027-03-01", "at 2027-04-01", "biller invoice "+command+" a:2027-03-01 --amount 9.20",
				"at 2027-04-11", "cancel a --at 2027-04-11 --prorate", "2027-04-11", "at 2027-06-01", "biller reconcile")
			wantReportRows(w, "2027-04", "revenue", revenueColumns, "61.00 9.00 8.20 0.00 0.00")
			wantReportRows(w, "2027-05", "revenue", revenueColumns, "0.00 0.00 0.00 0.00 0.00")
			w.OK("report", "--month", "2027-04").Says("BALANCED")
		})
	}
}
