package job

import (
	"context"
	"fmt"

	"biller/stripeclient"
)

const portalCheck = "portal"

// checkPortal says whether the key may open Stripe's portal. Billing does not need that, so this never fails.
func (d *doctor) checkPortal(ctx context.Context) {
	client, err := stripeclient.New(d.Stripe, stripeclient.Portal)
	if d.recordError(portalCheck, err, "") {
		return
	}
	defer client.Close()

	probe := stripeclient.PortalProbe
	f := client.Probe(ctx, probe, randomKey("doctor")).Failure
	if f == nil {
		d.add(portalCheck, Passed, "the key may open Stripe's portal for the customer's page", "")
		return
	}
	const text = "the key could not open Stripe's portal, which only the customer's page needs (%q): %s"
	d.add(portalCheck, Passed, fmt.Sprintf(text, probe.Permission, f), "")
}
