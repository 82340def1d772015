package acceptance

import (
	"strings"
	"testing"

	"biller/internal/billertest"
)

func wantReconciledAs(w *billertest.World, month, verdict, reason string) {
	w.T.Helper()
	w.Start("reconcile", "--month", month).Wait()
	r := reportOn(w, "--month", month)
	if r.Verdict != verdict || !strings.Contains(strings.Join(r.Reasons, " "), reason) {
		w.T.Errorf("%s is %s (%s), want %s (%s)", month, r.Verdict, r.Reasons, verdict, reason)
	}
}

func TestTaxIsWhatTheDocumentsState(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	w.Exec(`
		INSERT INTO customers (id, name, country, tax_id)
		VALUES ('cus_french', '=Globex', 'FR', 'FR12345678901'), ('cus_swiss', NULL, 'CH', NULL)`)
	subscribeAt119(w, "french")
	subscribeAt119(w, "home")
	subscribeAt119(w, "revised", "payment_method=pm_InsufficientFunds")
	subscribeAt119(w, "swiss", "currency=gbp")
	subscribeAt119(w, "voided", byTransfer)
	w.Subscribe("pounds1", "amount=10", "currency=gbp")
	w.Subscribe("pounds2", "amount=10", "currency=gbp")
	play(w, "2027-03-01", "at 2027-03-02", "reprice revised --amount 59.50", "2027-03-02", "cancel voided",
		"biller invoice credit french:2027-03-01 --amount 19", "at 2027-04-02")
	closed := figuresOfMarch(w)
	play(w, "biller invoice credit home:2027-03-01 --amount 11.90", "biller customer erase cus_french")

	// Each £10.00 has £8.40 and £1.60, which are €9.83 and €1.87.
	const figures = "currency country percent treatment invoices credit_notes net tax seller_net seller_tax"
	wantReportRows(w, "2027-03", "tax", figures,
		"eur DE 19 standard 4 2 150.00 28.50 150.00 28.50", "eur FR 0 reverse_charge 1 1 100.00 0.00 100.00 0.00",
		"gbp CH 0 none 1 0 119.00 0.00 139.23 0.00", "gbp DE 19 standard 2 0 16.80 3.20 19.66 3.74")
	wantReportRows(w, "2027-03", "reverse_charge", "tax_id name net", "FR12345678901 '=Globex 100.00")
	wantReportRows(w, "2027-03", "document_numbers", "first last numbers status", "2027-000001 2027-000011 11 issued")
	wantReportRows(w, "2027-04", "documents", "number type invoice_id net tax total",
		"2027-000012 credit_note home:2027-03-01 -10.00 -1.90 -11.90")
	wantMarchUnchanged(w, closed)
	wantReconciledAs(w, "2027-03", "balanced", "agree")

	for quarter, want := range map[string]int64{"last": 2850, "2027-Q1": 2850, "this": -190} {
		for _, table := range []string{"tax", "documents"} {
			if got := sumBy(w, csvRows(w, "--quarter", quarter, "--table", table), "tax")["eur"]; got != want {
				t.Errorf("%s of the quarter %s has %d of tax, want %d", table, quarter, got, want)
			}
		}
	}
	w.Exit(2, "report", "--quarter", "2027-Q5").Says("2027-Q1")
}

func TestRegisterTellsARestoreFromAMissingNumber(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	subscribeAt119(w, "a", byTransfer)
	subscribeAt119(w, "b", "start=2027-03-02")
	play(w, "2027-03-01", "2027-03-02")
	backup := w.Backup()
	play(w, "2027-04-01", "2027-04-02")
	w.Restore(backup)
	play(w, "at 2027-04-03", "biller halt", "biller reconcile", "biller invoice credit 2027-000001 --amount 1")
	wantReportRows(w, "2027-04", "document_numbers", "first numbers status",
		"2027-000003 1 lost_in_restore", "2027-000004 1 issued", "1 awaiting_number")
	play(w, "biller resume --restored", "2027-04-03", "at 2027-05-01")
	wantReportRows(w, "2027-04", "document_numbers", "numbers status", "1 lost_in_restore", "1 issued", "2 issued")
	wantReconciledAs(w, "2027-03", "balanced", "agree")
	wantReconciledAs(w, "2027-04", "balanced", "agree")

	w.Exec(`UPDATE number_series SET last = last + 2 WHERE name <> '2027'`)
	wantReconciledAs(w, "2027-04", "exceptions_open", "have no document: 2")
}

func TestTaxThatIsNotItsRatesIsNotBalanced(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	subscribeAt119(w, "a")
	play(w, "2027-03-01", "at 2027-04-01")
	w.Exec(`SET LOCAL session_replication_role = replica; UPDATE invoices SET tax_minor = 1899`)
	wantReconciledAs(w, "2027-03", "exceptions_open", "not what their rate gives: 1")
}
