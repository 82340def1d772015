package acceptance

import (
	"slices"
	"strings"
	"testing"

	"biller/internal/billertest"
	"biller/internal/stripesim"
	"biller/ledger/books"
)

func wantAnnounced(w *billertest.World, want ...string) {
	w.T.Helper()
	types := "subscription.ended,subscription.trial_ending,subscription.renewing"
	got := mapped(readEvents(w, "--type", types), func(e books.Entry) string {
		amount := ""
		if e.Amount != 0 {
			amount = e.Currency.Format(e.Amount)
		}
		verb := strings.TrimPrefix(string(e.Type), "subscription.")
		return joinSet(" ", e.At.Format("2006-01-02"), e.SubscriptionID, verb, e.Start.String(), amount)
	})
	if !slices.Equal(got, want) {
		w.T.Errorf("announced:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestAnEndIsAnnouncedOnceAndAnOldOneNever(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("dated", "cancel_at=2027-03-20")
	w.Subscribe("now")
	w.Subscribe("old", "start=2020-01-01", "cancel_at=2021-01-01")
	w.Subscribe("gone", "start=2020-01-01", "status=canceled")
	w.Subscribe("backdated", "start=2020-01-01", "next_billing_date=2027-06-01")
	runOn(w, "2027-03-01")
	w.OK(sub("cancel now")...)
	w.Exec(`UPDATE subscriptions SET timezone = 'Europe/Paris' WHERE id IN ('old', 'gone')`)
	w.Exec(`UPDATE subscriptions SET cancel_at = '2022-01-01' WHERE id = 'backdated'`)
	runOn(w, "2027-03-02", "2027-03-19", "2027-03-20", "2027-03-21")
	w.OK(sub("resume now --undo-cancel")...)
	w.OK(sub("cancel now")...)
	w.Exec(`UPDATE subscriptions SET status = 'canceled' WHERE id = 'dated'`)
	runOn(w, "2027-03-22", "2027-05-01")
	wantAnnounced(w, "2027-03-02 now ended", "2027-03-20 dated ended", "2027-03-22 now ended")
}

func TestTrialsAndLongRenewalsAreAnnouncedOnceWithTheirPrice(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("monthly")
	w.Subscribe("trial", "trial_end=2027-03-15")
	w.Subscribe("leaves", "trial_end=2027-03-15", "cancel_at=2027-03-15", "interval=year")
	w.Subscribe("half", "interval_count=6", "amount=100")
	w.Subscribe("moved", "interval=year", "start=2025-04-05", "next_billing_date=2027-04-05")
	w.Subscribe("late", "interval=year", "start=2025-03-04", "next_billing_date=2027-03-04")
	runOn(w, "2027-03-01", "2027-03-07", "2027-03-08", "2027-03-09", "2027-03-15", "2027-04-05")
	w.OK(sub("change half --amount 120 --at period-end")...)
	runOn(w, "2027-08-01", "2027-08-02", "2027-08-03", "2027-09-01", "2028-01-31")
	wantAnnounced(w,
		"2027-03-07 moved renewing 2027-04-05 $29.99", "2027-03-08 trial trial_ending 2027-03-15 $29.99",
		"2027-03-15 leaves ended", "2027-08-02 half renewing 2027-09-01 $120.00",
		"2028-01-31 half renewing 2028-03-01 $120.00")
	w.OK(sub("show half")...).Says("renewing: $120.00, on 2028-03-01")
	if n := w.Value(`SELECT count(*) FROM announcements WHERE subscription_id = 'monthly'`); n != "0" {
		t.Error("a plain subscription is watched")
	}
}

func TestASubscriptionThatStaysUnpaidIsCanceledIfAsked(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	for _, id := range []string{"a", "held", "rescued", "debit"} {
		w.Subscribe(id, "interval=year")
		w.Sim.SetMethod("pm_"+id, stripesim.Method{DeclineCode: "lost_card"})
	}
	runOn(w, "2027-03-01", "2027-03-22", "2027-03-25")
	w.OK(sub("hold held")...)
	w.Exit(2, "run", "--cancel-after-unpaid", "0")
	w.Env["BILLER_CANCEL_AFTER_UNPAID"] = "10"
	w.OK(sub("show a")...).Says("it is canceled from 2027-04-01")
	w.OK("run")

	w.At("2027-04-02")
	w.OK(sub("change rescued --payment-method pm_new")...)
	w.OK(sub("change debit --payment-method pm_sepa")...)
	w.OK("halt")
	w.Exit(3, "run")
	if plan := w.OK("run", "--dry-run").Stdout; strings.Contains(plan, "canceled") {
		t.Errorf("a halted run would cancel:\n%s", plan)
	}
	w.OK("resume")
	w.OK("run", "--dry-run").Says("1 subscription would be canceled")
	w.OK(sub("show a")...).Says("The next run cancels it")
	w.OK("run").Says("canceled")
	w.OK("run")

	if got := w.Value(`SELECT string_agg(id, ' ') FROM subscriptions WHERE status = 'canceled'`); got != "a" {
		t.Errorf("canceled: %s", got)
	}
	w.OK(sub("show a")...).Says("canceled unpaid: $29.99, unpaid since 2027-03-22", "voided")
	wantAnnounced(w, "2027-04-02 a ended")
}

func TestAnUpgradeAnnouncesNoEndFromBeforeIt(t *testing.T) {
	t.Parallel()
	w := billertest.Pinned(t)
	w.OK("migrate")
	const ended = `(status = 'canceled' OR cancel_at < (SELECT upgraded_at::date - 1 FROM ledger))`
	if w.Value(`SELECT count(*) FROM subscriptions WHERE `+ended) == "0" {
		t.Fatal("the pinned ledger has no subscription that has ended")
	}
	w.OK("run")
	announced := w.Value(`
		SELECT string_agg(s.id, ' ') FROM subscriptions s JOIN events e ON e.subscription_id = s.id
		WHERE e.type = 'subscription.ended' AND ` + ended)
	if announced != "" {
		t.Errorf("announced: %s", announced)
	}
}
