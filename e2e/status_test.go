//go:build e2e

package e2e

import (
	"testing"

	"biller/internal/billertest"
)

// BenchmarkStatus times the whole command, from its start to its exit, on a million subscriptions and
// twelve million periods, of which one subscription in twenty owes the last. It needs 4 GB of disk:
//
//	go test -tags e2e -run '^$' -bench Status -benchtime 10x -timeout 30m ./e2e
func BenchmarkStatus(b *testing.B) {
	w := billertest.New(b)
	w.ExpectDamage = true // status reads only these two tables of the book
	w.Exec(`
		SET LOCAL session_replication_role = replica;
		INSERT INTO accounts (id, due_at, troubled)
		SELECT 'sub_' || lpad(i::text, 7, '0'), '2027-03-01'::timestamptz + (i % 28) * interval '1 day', i % 20 = 0 FROM generate_series(1, 1000000) i;
		INSERT INTO periods (subscription_id, period_start, period_end, state, closed_at, first_declined_at, intent_id, charge_id, currency, customer,
			price_minor, base_minor, discount_minor, adjustments_minor, total_minor, opened_at, changed_at, quantity, creates, confirms, declines, creating)
		SELECT id, start, start + 28, CASE WHEN paid THEN 'paid' ELSE 'dunning' END, CASE WHEN paid THEN now() END, now(), 'pi_' || start || id,
			CASE WHEN paid THEN 'ch_' || start || id END, 'usd', 'cus_' || id, 2999, 2999, 0, 0, 2999, now(), now(), 1, 1, 1, 0, false
		FROM generate_series(1, 12) n, accounts, LATERAL (SELECT '2026-03-01'::date + 28 * n, n < 12 OR NOT troubled) AS p (start, paid) ORDER BY n`)
	w.Exec(`ANALYZE`)
	measure := func(name string) {
		b.Log(w.OK("status").Stdout)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				w.OK("status")
			}
		})
	}
	measure("OneDayDue")
	w.At("2027-04-01")
	measure("AllDue")
	w.Exec(`
		SET LOCAL session_replication_role = replica;
		UPDATE periods SET state = 'pending', closed_at = NULL, charge_id = NULL WHERE period_start = '2026-03-01'::date + 28 * 12 AND state = 'paid'`)
	measure("AllDueAndAllOwing")
}
