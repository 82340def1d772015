package billertest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"biller/ledger"
)

// Check fails the test if an invoice was paid twice, or the ledger contradicts itself.
func (w *World) Check() {
	w.T.Helper()
	for _, p := range w.Sim.Duplicates() {
		w.T.Errorf("%s paid a second time for %s, by %s", p.Owner(), p.Invoice(), p.Charge)
	}
	l, err := ledger.Open(context.Background(), ledger.Options{URL: w.Server.URL(w.Database)})
	w.Must(err)
	defer l.Close()
	violations, err := l.Check(context.Background(), 0)
	w.Must(err)
	for _, v := range violations {
		w.T.Errorf("the ledger breaks %s: %s: %s", v.Rule, v.SubscriptionID, v.Detail)
	}
}

// Payments is what the simulator saw paid, sorted, each as "sub_1 2027-03-01 2999 usd", or for an
// invoice that is not a period's as "sub_1 final/2027-04-01 500 usd".
func (w *World) Payments() []string {
	var lines []string
	for _, p := range w.Sim.Payments() {
		lines = append(lines, fmt.Sprintf("%s %s %d %s", p.Owner(), p.Invoice(), p.Amount, p.Currency))
	}
	slices.Sort(lines)
	return lines
}

// WantPayments fails the test unless the simulator saw exactly these payments, written as Payments does.
func (w *World) WantPayments(want ...string) {
	w.T.Helper()
	if got := w.Payments(); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		w.T.Fatalf(
			"the simulator saw these payments:\n\t%s\nwant:\n\t%s",
			strings.Join(got, "\n\t"),
			strings.Join(want, "\n\t"),
		)
	}
}

// WantRefunds fails the test unless the simulator made exactly these refunds, oldest first, each written as
// "sub_1 2027-03-01 1000 succeeded".
func (w *World) WantRefunds(want ...string) {
	w.T.Helper()
	var got []string
	for _, r := range w.Sim.Refunds() {
		got = append(got, fmt.Sprintf("%s %s %d %s", r.Payment.Owner(), r.Payment.Invoice(), r.Amount, r.Status))
	}
	if !slices.Equal(got, want) {
		w.T.Fatalf("the simulator made the refunds %q, want %q", got, want)
	}
}

// WantSettled fails the test unless the simulator saw n payments, and the ledger has just those charges.
func (w *World) WantSettled(n int) {
	w.T.Helper()
	var charges []string
	for _, p := range w.Sim.Payments() {
		charges = append(charges, p.Charge)
	}
	slices.Sort(charges)
	recorded := strings.Fields(w.Value(`SELECT string_agg(charge_id, ' ' ORDER BY charge_id) FROM invoices`))
	if len(charges) != n || !slices.Equal(charges, recorded) {
		w.T.Fatalf(
			"the simulator saw %d payments and the ledger has %d; want the same %d in both",
			len(charges),
			len(recorded),
			n,
		)
	}
}

// WantStates fails the test unless a subscription's periods are in these states, oldest first.
func (w *World) WantStates(id string, want ...string) {
	w.T.Helper()
	got := w.Value(`SELECT string_agg(state, ' ' ORDER BY period_start) FROM periods WHERE subscription_id = $1`, id)
	if got != strings.Join(want, " ") {
		w.T.Fatalf("the periods of %s are %q, want %q", id, got, strings.Join(want, " "))
	}
}
