package acceptance

import (
	"testing"

	"biller/internal/billertest"
)

func TestImportAsksWhetherStripesAmountIsForOneUnitOrForAll(t *testing.T) {
	t.Parallel()
	const (
		header = "id,Customer ID,Quantity,Amount,Currency,Interval,Start Date (UTC)," +
			"Current Period Start (UTC),Current Period End (UTC)"
		rest = ",usd,month,2026-06-14,2027-02-14,2027-03-14"
	)
	for reading, payments := range map[string][]string{
		"unit":  {"even 2027-03-14 9000 usd", "odd 2027-03-14 3000 usd", "one 2027-03-14 500 usd"},
		"total": {"even 2027-03-14 3000 usd", "odd 2027-03-14 1000 usd", "one 2027-03-14 500 usd"},
	} {
		t.Run(reading, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			file := importFile(t, header, "even,cus_a,3,30.00"+rest, "odd,cus_b,3,10.00"+rest, "one,cus_c,1,5.00"+rest)
			w.Exit(2, "import", file).
				Says("--amount-is unit to charge $90.00", "--amount-is total to charge $30.00", "has 2 problems")
			w.OK("import", file, "--amount-is", reading)
			w.OK("import", file, "--amount-is", reading).Says("left 3 unchanged")
			runOnEach(w, "2027-03-15")
			w.WantPayments(payments...)
		})
	}
}
