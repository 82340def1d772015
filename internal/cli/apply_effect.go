package cli

import "biller/internal/billing"

// printTaxEffect says whose next charge the seller and the rates change.
func printTaxEffect(p *page, e *billing.TaxEffect, dryRun bool) {
	will := "will"
	if dryRun {
		will = "would"
	}
	p.row()
	if c := &e.Changed; c.Subscriptions > 0 {
		const text = "Tax %s change the next charge of %s, in all from %s to %s:"
		p.linef(text, will, plural(c.Subscriptions, "subscription"), c.From, c.To)
		printChargeChanges(p, c)
	} else {
		p.linef("Tax %s change the amount of no subscription's next charge.", will)
	}
	if c := &e.Held; c.Subscriptions > 0 {
		const text = "%s, of %s in all, %s be held for want of an exchange rate; add it under exchange_rates:"
		p.linef(text, plural(c.Subscriptions, "subscription"), c.To, will)
		printChargeChanges(p, c)
	}
	if c := &e.Released; c.Subscriptions > 0 {
		const text = "%s, of %s in all, %s no longer lack an exchange rate."
		p.linef(text, plural(c.Subscriptions, "subscription"), c.To, will)
	}
	if e.Unreadable > 0 {
		p.linef("%s could not be read, and a run would set them aside.", plural(e.Unreadable, "subscription"))
	}
	p.row()
}

func printChargeChanges(p *page, changes *billing.ChargeChanges) {
	for _, c := range changes.First {
		amount := c.Currency.Format(c.To)
		if c.From != c.To {
			amount = c.Currency.Format(c.From) + " → " + amount
		}
		p.row("  "+c.Subscription, c.On.String(), amount)
	}
	if more := changes.Subscriptions - len(changes.First); more > 0 {
		p.linef("  and %d more", more)
	}
}
