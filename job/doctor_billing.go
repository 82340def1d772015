package job

import (
	"context"
	"fmt"

	"biller/internal/billing"
	"biller/internal/move"
	"biller/ledger"
	"biller/stripeclient"
)

const billingCheck = "Stripe Billing"

// checkStripeBilling reads every subscription that Stripe has, and names those that two systems would bill, or none.
func (d *doctor) checkStripeBilling(ctx context.Context, client *stripeclient.Client) {
	read := 0
	err := client.Subscriptions(ctx, "", "", func(page []*move.Subscription) error {
		read += len(page)
		d.progress("reading Stripe Billing", read, 0)
		return d.findConflicts(ctx, page)
	})
	if read == 0 && OutcomeOf(err) == ledger.Refused {
		d.checkNothingMoves(ctx, err)
		return
	}
	if d.recordError(billingCheck, err, reachStripe) {
		return
	}
	counts := map[move.Conflict]int{}
	for _, c := range d.Conflicts {
		counts[c.Conflict]++
	}
	if n := counts[move.BothBill]; n > 0 {
		d.add(billingCheck, Failed, fmt.Sprintf("Stripe and biller would both bill %d subscriptions", n),
			"cancel each at Stripe for the end of its period, or in biller")
	}
	if n := counts[move.BothMayBill]; n > 0 {
		d.add(billingCheck, Warned, fmt.Sprintf("Stripe renews %d subscriptions that resemble one of biller's", n),
			"where the two are the same, cancel one")
	}
	if n := counts[move.NeitherBills]; n > 0 {
		d.add(billingCheck, Failed, fmt.Sprintf("%d subscriptions were taken over, and this ledger lacks them", n),
			"run `biller import --from-stripe`")
	}
	if n := counts[move.BillsAsItWas]; n > 0 {
		d.add(billingCheck, Failed, fmt.Sprintf("%d subscriptions were edited in biller, and Stripe bills them", n),
			"make the same edit at Stripe, or take it back")
	}
	if len(counts) == 0 {
		d.add(billingCheck, Passed, fmt.Sprintf("biller would bill none of its %d subscriptions as well", read), "")
	}
}

// checkNothingMoves lets a key do without Stripe Billing, unless a run has to see subscriptions end there.
func (d *doctor) checkNothingMoves(ctx context.Context, refusal error) {
	moves, err := d.Ledger.Moves(ctx, ledger.MoveFilter{Holds: billing.MoveHolds})
	switch {
	case d.recordError(billingCheck, err, reachDatabase):
	case len(moves) > 0:
		d.add(billingCheck, Failed, refusal.Error(), `give the key "Subscriptions: read" until the move is over`)
	default:
		d.add(billingCheck, Passed, "not compared, since the key may not read its subscriptions", "")
	}
}

func (d *doctor) findConflicts(ctx context.Context, page []*move.Subscription) error {
	var cases []*move.Case
	var customers []string
	for _, s := range page {
		cases = append(cases, &move.Case{ID: s.ID, Namespace: d.state.Namespace, Stripe: s})
		customers = append(customers, s.Customer.ID)
	}
	siblings, err := d.Ledger.Siblings(ctx, customers)
	if err == nil {
		err = d.Ledger.ReadBooked(ctx, cases)
	}
	if err != nil {
		return err
	}
	for _, c := range cases {
		if found := c.FindConflict(siblings); found != nil {
			d.Conflicts = append(d.Conflicts, found)
		}
	}
	return nil
}
