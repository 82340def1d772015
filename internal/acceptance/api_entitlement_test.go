package acceptance

import (
	"strings"
	"testing"

	"biller/internal/billertest"
)

// wantEntitlements checks the API and the view at the world's time. Each is "ID entitled reason [paid_through]".
func wantEntitlements(w *billertest.World, tokenName string, want ...string) {
	w.T.Helper()
	s := serveAPI(w, tokenName)
	defer s.stop()
	for _, line := range want {
		fields := append(strings.Fields(line), "")
		s.get("/v1/subscriptions/"+fields[0]+"/entitlement").
			want(200, "entitled="+fields[1], "reason="+fields[2], "paid_through="+fields[3])
		s.get("/v1/customers/cus_"+fields[0]+"/entitlements").want(200, "entitled="+fields[1], "entitlements.#=1")
	}
}

func TestAPIEntitlementsFollowEachStoryToItsEnd(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	for _, id := range strings.Fields("plain dunning held jump paused leaving credited canceled skipped") {
		w.Subscribe(id)
	}
	for _, id := range []string{"failed", "waived", "elsewhere"} {
		w.Subscribe(id, "payment_method=pm_insufficientFunds")
	}
	w.Subscribe("later", "start=2027-03-10")
	w.Subscribe("east", "start=2027-03-02", "timezone=Pacific/Kiritimati")
	w.Subscribe("trial", "trial_end=2027-03-15")
	w.Subscribe("badtrial", "trial_end=2027-04-01", "payment_method=pm_insufficientFunds")
	w.Subscribe("rejected", "payment_method=pm_missing")
	w.Subscribe("debit", "payment_method=pm_sepa")
	w.Subscribe("returned", "payment_method=pm_sepa_2", "interval=year")
	w.Subscribe("transfer", "collection=transfer", "net_days=14")
	w.Subscribe("migrated", "start=2026-01-20", "next_billing_date=2027-03-20")
	w.At("2027-03-01T11:00:00Z")
	wantEntitlements(w, "before-any-run",
		"plain true first_payment_due", "later false scheduled", "east true first_payment_due", "trial true trialing",
		"migrated true paid_elsewhere 2027-03-20")

	w.OK("run")
	for _, command := range []string{
		"waive waived", "mark-paid elsewhere", "pause paused", "cancel leaving --at period-end", "cancel canceled",
		"cancel credited --at 2027-03-16 --prorate", "hold held skipped", "change jump --amount 900",
		"change dunning --payment-method pm_insufficientFunds",
	} {
		w.OK(strings.Fields("subscription " + command)...)
	}
	wantEntitlements(w, "first-day",
		"plain true paid 2027-04-01", "failed false first_payment_failed", "rejected false first_payment_failed",
		"waived true waived 2027-04-01", "elsewhere true paid_elsewhere 2027-04-01", "debit true pending",
		"transfer true awaiting_transfer", "paused true paid 2027-04-01", "leaving true paid 2027-04-01",
		"credited true paid 2027-03-16", "canceled false canceled 2027-04-01", "migrated true paid_elsewhere 2027-03-20")

	w.At("2027-03-15")
	wantEntitlements(w, "last-day-to-pay", "transfer true awaiting_transfer", "trial true first_payment_due")
	w.OK("run")
	_, err := w.Sim.ReturnDebit(w.Value(`SELECT charge_id FROM invoices WHERE account_id = 'returned'`))
	w.Must(err)
	w.At("2027-03-16")
	w.Start("reconcile").Wait()
	wantEntitlements(w, "mid-month",
		"transfer false overdue", "debit true paid 2027-04-01", "returned false returned", "trial true paid 2027-04-15",
		"credited false ended 2027-03-16")

	w.At("2027-04-01")
	wantEntitlements(w, "before-renewal",
		"plain true renewal_due 2027-04-01", "migrated true renewal_due 2027-03-20", "paused false paused 2027-04-01",
		"leaving false ended 2027-04-01", "held true held 2027-04-01")
	w.OK("run")
	w.OK("subscription", "release", "skipped", "--skip")
	wantEntitlements(w, "after-renewal",
		"plain true paid 2027-05-01", "dunning true dunning 2027-04-01", "jump true held 2027-04-01",
		"badtrial false first_payment_failed", "skipped true not_billed 2027-04-01", "debit true pending 2027-04-01")

	w.At("2027-04-25")
	w.OK("run")
	wantEntitlements(w, "past-retries", "dunning false unpaid 2027-04-01", "failed false unpaid")
	w.WantValue("unpaid", `SELECT reason FROM entitlements WHERE subscription_id = 'dunning'`)
	w.OK("subscription", "change", "dunning", "--payment-method", "pm_card")
	w.OK("run")
	wantEntitlements(w, "recovered", "dunning true paid 2027-05-01")
}

func TestAPauseLeavesAPeriodThatIsBeingCollectedEntitled(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("debit", "payment_method=pm_sepa")
	w.Subscribe("transfer", "collection=transfer", "net_days=45")
	w.Subscribe("failed", "payment_method=pm_insufficientFunds")
	w.OK("run")
	w.OK(sub("pause debit transfer failed")...)
	wantEntitlements(w, "march",
		"debit true pending", "transfer true awaiting_transfer", "failed false first_payment_failed")
	w.At("2027-04-01")
	wantEntitlements(w, "april", "debit false paused", "transfer false paused", "failed false paused")
}
