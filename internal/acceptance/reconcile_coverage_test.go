package acceptance

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

func TestReconcileReadsInPagesAndGoesOnFromWhereItEnded(t *testing.T) {
	t.Parallel()
	w := billertest.New(t, func(c *stripesim.Config) { c.BookPendingDebits = true })
	w.At("2027-03-30")
	w.SubscribeMany(250, "start=2027-03-30", "payment_method=pm_sepa")
	w.OK("run")
	w.At("2027-04-08")
	w.OK("run") // finds them paid, with nothing new in April's lists to show for it
	for _, args := range [][]string{{"--month", "2027-04"}, {"--month", "2027-03"}, nil} {
		before := w.Sim.Stats().Total
		wantNoException(w, args...)
		if n := w.Sim.Stats().Total - before; n > 40 {
			t.Errorf("reconcile %v made %d requests for 250 payments", args, n)
		}
	}
	lists := w.Sim.Requests(stripesim.BalanceTransactions)
	if from := lists[len(lists)-1].Params.Get("created[gte]"); from < fmt.Sprint(w.Sim.Now().Add(-time.Hour).Unix()) {
		t.Errorf("with no window, reconcile began at %s", from)
	}
}

func TestFailedFetchIsIncompleteAndNeverZero(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	w.OK("run")
	w.At("2027-04-02")
	wantVerdict := func(want, why string, args ...string) {
		t.Helper()
		if r := reportOn(w, append(args, "--month", "last")...); r.Verdict != want || !strings.Contains(strings.Join(r.Reasons, " "), why) {
			t.Fatalf("the report is %s (%s), want %s (%s)", r.Verdict, r.Reasons, want, why)
		}
	}
	wantVerdict("incomplete", "biller reconcile --month 2027-03")
	w.OK("report", "--month", "last", "--format", "csv").Says("incomplete")
	wantNoException(w, "--from", "2027-03-01", "--to", "2027-03-30")
	wantVerdict("incomplete", "from 2027-03-31 00:00 to 2027-04-01 00:00")
	wantNoException(w, "--month", "last")
	wantVerdict("balanced", "agree")
	wantVerdict("incomplete", "--timezone Asia/Tokyo", "--timezone", "Asia/Tokyo")

	for _, fault := range []stripesim.Fault{stripesim.Refuse(http.StatusServiceUnavailable), stripesim.EmptyOK()} {
		w.Sim.SetFault(stripesim.FirstN(100, stripesim.BalanceTransactions, fault))
		w.Exit(1, "reconcile", "--month", "last", "--attempts", "1")
		wantVerdict("incomplete", "list balance transactions")
		w.Sim.SetFault(nil)
		wantNoException(w, "--month", "last")
		wantVerdict("balanced", "agree")
	}
}

func TestMonthSoFarIsBalancedUntilMoreIsPaid(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	w.Subscribe("later", "start=2027-03-20")
	w.OK("run")
	wantNoException(w)
	w.Sim.Advance(time.Hour)
	if r := reportOn(w); r.Verdict != "balanced" || r.classes() != "usd collected 1 2999" {
		t.Errorf("the report is %s, with %s", r.Verdict, r.classes())
	}
	w.Subscribe("b")
	w.OK("run")
	if r := reportOn(w); r.Verdict != "incomplete" {
		t.Errorf("the report is %s, though a payment has not been reconciled", r.Verdict)
	}
}

func TestReconcileFindsADisputeThatShowedLate(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	w.At("2027-03-05T09:09:00Z")
	wantNoException(w)
	w.At("2027-03-05T09:00:00Z") // the date of what Stripe shows only now
	_, err := w.Sim.Dispute(w.Sim.Intents()[0].ID)
	w.Must(err)

	w.At("2027-03-06")
	w.OK("reconcile")
	w.WantValue("3100", `SELECT disputed_minor FROM invoices`)
}
