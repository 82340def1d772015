package main

import (
	"fmt"

	"biller/internal/stripesim"
)

// upgrade times `migrate` on a ledger of the first release that has a year of paid periods, written by SQL.
func upgrade(l *lab) {
	if *earlier == "" {
		fmt.Println("Left out: it needs the first release's binary as -earlier.")
		return
	}
	first := &lab{ctx: l.ctx, dir: l.dir, biller: *earlier, server: l.server}
	t := first.newTrial(stripesim.Config{})
	defer t.close()
	t.subscribe("sub_", *book, "pm_")
	t.exec(`
		BEGIN;
		SET LOCAL session_replication_role = replica;
		UPDATE subscriptions SET start = '2026-03-01';
		UPDATE accounts SET billed_through = '2027-03-01';
		INSERT INTO periods (subscription_id, period_start, period_end, state, currency, customer, plan, quantity,
			price_minor, base_minor, discount_minor, adjustments_minor, total_minor, creates, confirms, declines, creating,
			intent_id, payment_method, charge_id, last_charge, opened_at, changed_at, closed_at)
		SELECT id, month, month + interval '1 month', 'paid', currency, customer, plan, 1,
			cents, cents, 0, 0, cents, 1, 1, 0, false,
			'pi_' || made, payment_method, 'ch_' || made, 'ch_' || made, month, month, month
		FROM generate_series(timestamp '2026-03-01', '2027-02-01', '1 month') month, subscriptions,
			LATERAL (SELECT amount * 100, to_char(month, 'YYYYMM') || id) AS p (cents, made)
		ORDER BY month, id;
		INSERT INTO events (type, at, subscription_id, customer, period_start, period_end, state, amount_minor, currency,
			intent_id, charge_id)
		SELECT 'period.paid', closed_at, subscription_id, customer, period_start, period_end, state, total_minor, currency,
			intent_id, charge_id
		FROM periods;
		COMMIT`)
	t.settle()

	t.lab = l
	u := t.run("migrate")
	if n := t.number(`SELECT count(*) FROM invoices`); n != 12*int64(*book) {
		must(fmt.Errorf("the ledger has %d invoices", n))
	}
	header(fmt.Sprintf("With %d subscriptions and a year of history", *book), "Seconds", "Peak MB")
	fmt.Printf("| `migrate` from schema 1 | %.0f | %d |\n", u.wall.Seconds(), u.peakMB)
}
