package job

import (
	"context"
	"fmt"

	"biller/stripeclient"
)

const refundsCheck = "refunds"

// checkRefunds says whether the key may list and make refunds. Billing needs neither, so this never fails.
func (d *doctor) checkRefunds(ctx context.Context) {
	client, err := stripeclient.New(d.Stripe, stripeclient.Refund)
	if d.recordError(refundsCheck, err, "") {
		return
	}
	defer client.Close()

	list := stripeclient.ListRefundsProbe
	if f := client.Probe(ctx, list, "").Failure; f != nil {
		const fix = "give the key %q, or let the proxy pass this endpoint: " +
			"without it, reconcile issues no credit note for a refund"
		d.add("access", Warned, f.Error(), fmt.Sprintf(fix, list.Permission))
	} else {
		d.add("access", Passed, list.String(), "")
	}

	create := stripeclient.RefundProbe
	f := client.Probe(ctx, create, randomKey("doctor")).Failure
	switch {
	case f == nil:
		d.add(refundsCheck, Passed, "the key may refund: the one that scheduled runs use should not", "")
	case f.Forbids():
		const text = "the key may not refund, which only `biller invoice refund` needs (%q)"
		d.add(refundsCheck, Passed, fmt.Sprintf(text, create.Permission), "")
	default:
		d.add(refundsCheck, Warned, "it is not known whether the key may refund: "+f.Error(), reachStripe)
	}
}
