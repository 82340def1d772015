package acceptance

import (
	"strings"
	"testing"

	"biller/internal/billertest"
)

func wantOverdue(w *billertest.World, want int) {
	w.T.Helper()
	subscriptions := w.OK(sub("list --standing overdue --format ids")...).Stdout
	invoices := w.OK("invoice", "list", "--overdue", "--format", "ids").Stdout
	var status struct{ Overdue struct{ Count int } }
	w.OK("status", "--json").JSON(&status)
	counted := status.Overdue.Count
	if strings.Count(subscriptions, "\n") != want || strings.Count(invoices, "\n") != want || counted != want {
		w.T.Errorf("%q and %q are overdue, and status counts %d; want %d", subscriptions, invoices, counted, want)
	}
}

func TestInvoiceIsOverdueFromTheDayAfterItsDueDateInTheZoneOfTheBooks(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	w.Env["BILLER_TIMEZONE"] = "America/Los_Angeles"
	subscribeAt119(w, "late", byTransfer, "net_days=10")
	subscribeAt119(w, "in_time", byTransfer)
	w.OK("run")
	recordTransfer(w, "late:2027-03-01", "50")
	w.At("2027-03-12T07:00:00Z")
	wantOverdue(w, 0)
	w.At("2027-03-12T08:00:00Z")
	wantOverdue(w, 1)
	w.OK("invoice", "list", "--overdue").Says("2027-00000", "due 2027-03-11", "€69.00 of €119.00")

	w.OK("run")
	w.OK("status").Says("1 awaiting a transfer, 1 overdue", "biller invoice list --overdue")
	w.OK("status", "--format", "prometheus").Says("biller_overdue_invoices 1\n", "biller_due_subscriptions 0\n",
		"biller_oldest_due_timestamp_seconds 0\n", "biller_owed_periods{state=\"open\"} 0\n")
	recordTransfer(w, "late:2027-03-01", "69")
	wantOverdue(w, 0)
	w.OK("invoice", "list", "--state", "paid").Says("€119.00")
}

func TestHeldSubscriptionWithAnOverdueInvoiceIsNotLate(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	subscribeAt119(w, "a", byTransfer, "net_days=1")
	runOn(w, "2027-03-01")
	w.OK(sub("hold a --reason contract")...)
	runOn(w, "2027-03-05")
	if s := statusOf(w); s.Due.N != 0 || s.Overdue.N != 1 {
		t.Errorf("due: %+v, overdue: %+v", s.Due, s.Overdue)
	}
}

func TestCreditOnAOneOffInvoiceIsShown(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	w.OK("charge", "cus_a", "--amount", "119", "--currency", "eur", "--description", "Setup", "--request-id", "1")
	w.OK("invoice", "credit", "2027-000001", "--amount", "19")
	recordTransfer(w, "2027-000001", "5")
	w.OK("status").Says("€24.00 of credit")
	wantNoException(w)
	wantReportRows(w, "2027-03", "unbilled_lines", "subscription_id customer_id amount", "cus_a -24.00")
	wantJournal(w, "2027-03",
		map[string]int64{"clearing": 11900, "revenue": -10000, "tax": -1900, "bank": 500, "customer_credit": -500})
}

func TestWaitingForUsageIsNotBeingLate(t *testing.T) {
	t.Parallel()
	w := pricedWorld(t)
	w.Env["BILLER_USAGE_GRACE"] = "6h"
	w.Subscribe("a", "items=calls")
	runOnEach(w, "2027-03-01", "2027-04-01T05:00:00Z")
	w.OK("status", "--format", "prometheus").Says("biller_oldest_due_timestamp_seconds 0\n")
	w.At("2027-04-01T09:00:00Z")
	w.OK("status").Says("the oldest for 3 h")
}
