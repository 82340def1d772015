package acceptance

import (
	"strings"
	"testing"

	"biller/internal/stripesim"
)

func TestACreditGivesBackTheTaxThatWasBilled(t *testing.T) {
	const (
		free     = "change a --amount 0 --prorate"
		inFrance = "sql INSERT INTO customers (id, country, tax_id) VALUES ('cus_a', 'FR', 'FR12345678901')"
		atHome   = "sql UPDATE customers SET country = 'DE', tax_id = NULL"
		onTop    = "amount=310 tax_included=false"
	)
	playEachTaxed(t, map[string]scenario{
		"though the rate has risen": {
			onTop + " start=2027-05-01",
			[]string{"2027-05-01", "at 2027-05-22", free, "change a --amount 200 --at 2027-06-01", "2027-06-01"},
			[]string{"2027-05-01 36890", "2027-06-01 13100"},
		},
		"none after a reverse charge": {
			onTop,
			[]string{inFrance, "2027-03-01", "at 2027-03-22", free, atHome, "change a --amount 200", "2027-04-01"},
			[]string{"2027-03-01 31000", "2027-04-01 13800"},
		},
		"though a reverse charge has begun": {
			onTop,
			[]string{"2027-03-01", "at 2027-03-22", free, inFrance, "change a --amount 200", "2027-04-01"},
			[]string{"2027-03-01 36890", "2027-04-01 8100"},
		},
		"though tax is on top from a restart": {
			"amount=310",
			[]string{"2027-03-01", "at 2027-03-22", "change a --amount 200 --tax-included=false --restart",
				"2027-03-22"},
			[]string{"2027-03-01 31000", "2027-03-22 13800"},
		},
	})
}

func TestTheCreditOfACancellationIsPaidOutWithTheTaxThatWasBilled(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	w.Subscribe("a", "amount=310", "tax_included=false", "start=2027-05-01")
	play(w, "2027-05-01", "at 2027-05-10", "cancel a --at 2027-05-22 --prorate", "2027-06-02")
	wantInvoice(w, "a:final-2027-05-22", "2027-000002 paid -10000+-1900 0")
	w.OK("invoice", "refund", "a:2027-05-01").Says("$119.00 of it pays out credit")
}

func TestACreditWithItsOwnTaxIsGivenOnceAfterARestore(t *testing.T) {
	t.Parallel()
	edits := []string{"change a --amount 0 --prorate --at 2027-05-22", "change a --amount 200 --at 2027-05-23"}
	for _, order := range []string{"kept", "entered first", "entered last"} {
		w := sellerWorld(t)
		w.Subscribe("a", "amount=310", "tax_included=false", "start=2027-05-01")
		play(w, "2027-05-01")
		backup, lost := w.Backup(), edits
		play(w, "at 2027-05-22", edits[0], "at 2027-05-23", edits[1])
		if order == "kept" {
			backup, lost = w.Backup(), nil
		}
		play(w, "2027-06-01", "at 2027-06-02")
		restoreByRunbook(w, backup, order == "entered first", lost...)
		play(w, "2027-07-01")
		wantPaid(w, "2027-05-01 36890", "2027-06-01 13100", "2027-07-01 25000")
	}
}

func TestAPriceWithoutTaxIsNotProratedAgainstOneWithIt(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	w.Subscribe("a", "amount=119")
	runOn(w, "2027-03-01")
	for how := range strings.SplitSeq("--prorate,--prorate --at 2027-03-16,--restart --request-id r", ",") {
		w.Exit(2, sub("change a --amount 100 --tax-included=false "+how)...).Says("billed with tax_included true")
	}
}

func TestAReversalTakesBackTheTaxThatWasCredited(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	w.Subscribe("a", "amount=310", "tax_included=false", "start=2027-05-01", "payment_method=pm_chargeDeclined")
	play(w, "2027-05-01", "at 2027-05-02", "change a --amount 200 --prorate --now --request-id r --at 2027-05-02")
	play(w, "at 2027-06-01", "waive a", "change a --payment-method pm_a", "2027-06-01", "2027-06-02")
	wantPaid(w, "2027-06-01 25000")
}

func TestAReversalWithItsOwnTaxKeepsItsKeyThroughARestore(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	w.Subscribe("a", "amount=310", "tax_included=false", "start=2027-05-01", "payment_method=pm_chargeDeclined")
	play(w, "2027-05-01", "at 2027-05-22", "change a --amount 0 --prorate --now --request-id down",
		"adjust a --amount 100 --now --request-id fee", "change a --amount 200 --payment-method pm_a", "at 2027-06-01")
	backup := w.Backup()

	// The reprice takes some numbers of lines, and nobody enters it again.
	play(w, "reprice a --amount 1", "waive a")
	w.Sim.SetFault(func(r stripesim.Request) stripesim.Fault {
		if r.Params.Has("metadata[biller_name]") {
			return stripesim.DropRequest()
		}
		return stripesim.Fault{}
	})
	w.Exit(1, "run", "--attempts=1")
	w.Sim.SetFault(nil)
	restoreByRunbook(w, backup, true, "waive a")
	play(w, "2027-07-01")
	names := map[string]bool{}
	for _, create := range w.Sim.Requests(stripesim.Create) {
		if name := create.Params.Get("metadata[biller_name]"); name != "" {
			names[name] = true
		}
	}
	if len(names) != 1 {
		t.Fatalf("one reversal was sent as %v", names)
	}

	paid := w.Payments()
	for _, editsFirst := range []bool{true, false} {
		restoreByRunbook(w, backup, editsFirst, "waive a")
		play(w, "2027-07-02")
		w.WantPayments(paid...)
	}
	wantCharged(w, 25000, 25000, 11900)
}
