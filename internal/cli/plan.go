package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"biller/internal/billing"
	"biller/job"
	"biller/ledger"
)

func (a *app) dryRun(ctx context.Context, j *job.Job, o *runOptions) error {
	plan, err := j.DryRun(ctx, o.scope)
	if err != nil {
		return err
	}
	state, err := j.Ledger.State(ctx)
	if err != nil {
		return err
	}
	result := struct {
		*billing.Plan
		Halt ledger.Halt `json:"halt,omitzero"`
	}{plan, state.Halt}
	return a.print(&o.format, result, func(p *page) {
		printCharges(p, plan)
		printPlan(p, plan)
		for _, currency := range slices.Sorted(maps.Keys(plan.Send.Amounts)) {
			if limit, capped := a.dailyCaps[currency]; capped && plan.Send.Amounts[currency] > limit {
				p.linef("That is over the daily cap of %s: the rest would wait.", currency.Format(limit))
			}
		}
		if plan.Uncapped.Count > 0 {
			p.linef("%s would wait for --daily-cap to have their currency: %s.",
				plural(plan.Uncapped.Count, "invoice"), plan.Uncapped.Amounts)
		}
		printCancels(p, plan)
		for _, fault := range plan.Faults {
			p.linef("%s would be set aside: %s.", fault.Owner, fault.Problem)
		}
		if state.Halted() {
			p.linef("For now, %s.", state.Err())
		}
		p.linef("Nothing was written or sent.")
	})
}

func printCancels(p *page, plan *billing.Plan) {
	if plan.Cancels == 0 {
		return
	}
	p.linef("%s would be canceled for staying unpaid:", plural(plan.Cancels, "subscription"))
	for _, id := range plan.FirstCancels {
		p.linef("  %s", id)
	}
	if more := plan.Cancels - len(plan.FirstCancels); more > 0 {
		p.linef("  and %d more", more)
	}
}

func printCharges(p *page, plan *billing.Plan) {
	if len(plan.First) == 0 {
		return
	}
	p.row("SUBSCRIPTION", "CUSTOMER", "FROM", "TO", "KIND", "STATE", "AMOUNT")
	for _, c := range plan.First {
		from, to := "-", "-"
		if c.Start != 0 {
			from = c.Start.String()
			to = (c.End - 1).String()
		}
		amount := c.Currency.Format(c.Amount)
		p.row(cmp.Or(c.SubscriptionID, "-"), c.Customer, from, to, words(c.Kind), string(c.State), amount)
	}
	if more := plan.Send.Count - len(plan.First); more > 0 {
		p.linef("and %d more", more)
	}
	p.row()
}

// printPlan writes a plan's totals and holds.
func printPlan(p *page, plan *billing.Plan) {
	noun := "period"
	if plan.Others > 0 {
		noun = "invoice"
	}
	p.linef("A run at %s would charge %s: %s.",
		plan.AsOf.UTC().Format(time.RFC3339), plural(plan.Send.Count, noun), plan.Send.Amounts)
	if plan.Retries > 0 {
		p.linef("Of those, %d have been tried before.", plan.Retries)
	}
	held := 0
	for _, n := range plan.Held {
		held += n
	}
	if held == 0 {
		return
	}
	p.linef("%s would be held, with %s: %s.",
		plural(held, "subscription"), plural(plan.Withheld.Count, "period"), plan.Withheld.Amounts)
	for _, h := range plan.Holds {
		p.row("  "+cmp.Or(h.SubscriptionID, h.Customer), string(h.Reason), h.Detail)
	}
	if more := held - len(plan.Holds); more > 0 {
		p.linef("  and %d more", more)
	}
	p.linef("`biller subscription release` ends a hold.")
}
