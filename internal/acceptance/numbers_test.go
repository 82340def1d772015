package acceptance

import (
	"strings"
	"testing"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

// wantEachIntentNumbered demands that no two invoices at Stripe have one number, and that the ledger has each.
func wantEachIntentNumbered(w *billertest.World) {
	w.T.Helper()
	keyOf := map[string]string{}
	for _, in := range w.Sim.Intents() {
		number, key := in.Metadata["biller_number"], in.Metadata["biller_key"]
		if number == "" || keyOf[number] != "" && keyOf[number] != key {
			w.T.Errorf("%s has the number %q, which is none or is taken", in.ID, number)
		}
		keyOf[number] = key
		if got := w.Value(`SELECT min(number) FROM invoices WHERE intent_id = $1`, in.ID); in.Status == stripesim.Succeeded && got != number {
			w.T.Errorf("%s has the number %s, and its invoice %s", in.ID, number, got)
		}
	}
}

func TestNumbersHaveNoGapHoweverManyRun(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	w.SubscribeMany(1500)
	w.At("2027-03-01")
	for _, run := range []*billertest.Process{w.Start("run"), w.Start("run"), w.Start("run")} {
		run.Wait().WantCode(0)
	}
	w.WantSettled(1500)
	wantNumbersWithoutGap(w)
	if last := w.Value(`SELECT max(number) FROM invoices`); last != "2027-001500" {
		t.Errorf("the last number is %s", last)
	}
}

func TestASeriesIsAYearInTheZoneOfTheBooks(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	w.Env["BILLER_TIMEZONE"] = "Asia/Tokyo"
	w.Subscribe("a", "start=2027-12-30", "interval=day")
	play(w, "2027-12-30T16:00:00Z", "2027-12-31T16:00:00Z")
	wantInvoice(w, "a:2027-12-30", "2027-000001 paid 2399+600 0")
	wantInvoice(w, "a:2027-12-31", "2028-000001 paid 2399+600 0")
}

func TestNothingIsNumberedDuringAHalt(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	w.Subscribe("a", "amount=119")
	play(w, "2027-03-01", "biller halt", "adjust a --amount 11.90 --now --request-id r1",
		"biller invoice credit 2027-000001 --amount 1.19")
	wantInvoice(w, "a:2027-03-01", "2027-000001 paid 10000+1900 0", " 100+19")
	play(w, "biller resume", "2027-03-02")
	wantNumbersWithoutGap(w)
	wantEachIntentNumbered(w)
}

func TestNoNumberIsUsedTwiceAfterARestore(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	w.Subscribe("a", strings.Fields(plusTax)...)
	w.Subscribe("b", "collection=transfer")
	runOn(w, "2027-03-01")
	backup := w.Backup()
	runOn(w, "2027-04-01")
	lost := []string{showInvoice(w, "a:2027-04-01").Number, showInvoice(w, "b:2027-04-01").Number}

	w.Restore(backup)
	w.Exec(`UPDATE tax_rates SET percent = 7`)
	play(w, "at 2027-04-02", "biller halt", "biller reconcile", "biller resume --restored", "2027-04-02", "2027-05-01")
	wantPaid(w, "2027-03-01 11900", "2027-04-01 11900", "2027-05-01 10700")
	wantInvoice(w, "a:2027-04-01", lost[0]+" paid 10000+1900 0")
	if again := showInvoice(w, "b:2027-04-01").Number; strings.HasPrefix(again, "2027-") || !strings.HasSuffix(again, "-000001") {
		t.Errorf("the invoice that left no trace was %s, and is now %s", lost[1], again)
	}
	wantEachIntentNumbered(w)
}

func TestALostCreditNoteIsGivenOnce(t *testing.T) {
	t.Parallel()
	for _, editsFirst := range []bool{true, false} {
		w := sellerWorld(t)
		w.Subscribe("a", "amount=100", "payment_method=pm_InsufficientFunds")
		runOn(w, "2027-03-01")
		backup := w.Backup()
		lost := []string{"biller invoice credit 2027-000001 --amount 30", useGoodCard}
		play(w, append(lost, "2027-03-02")...)
		restoreByRunbook(w, backup, editsFirst, lost...)
		if !editsFirst {
			play(w, "release a --guard intent") // the ledger had not yet been told why its intent was canceled
		}
		runOn(w, "2027-04-01")
		wantPaid(w, "2027-03-01 7000", "2027-04-01 10000")
		wantEachIntentNumbered(w)
	}
}
