package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/internal/view"
	"biller/job"
)

type refundOptions struct {
	edit
	terms     billing.RefundTerms
	sendAgain bool
	fromBank  bool // --reference was given, even if it is empty
	reference string
	on        dateFlag
}

func (a *app) refundCommand() *cobra.Command {
	var o refundOptions
	cmd := &cobra.Command{
		Use:   "refund INVOICE",
		Short: "Pay money back, through Stripe or from the bank",
		Long: `Refund an amount of an invoice's payment, tax included, or all that is left of it. Any credit that the
account has is paid out first, and the rest gets a credit note. The key needs the permission to refund.

Without --request-id, the invoice and the amount are the ID, so a repeat refunds nothing more. It exits 0 once
Stripe has the refund, 1 if the outcome is unknown (repeat it), and 2 if it is refused. It exits 3 if Stripe
may still carry the refund out, after an error or 23 hours without an outcome: a repeat then only looks,
unless it has --send-again. It also exits 3, and sends nothing, while billing is halted after a restore.
For a week after that, a small part of an older payment needs --send-again, since it may have been sent before.

With --reference it asks nothing of Stripe, and records money that you have paid back from the bank.`,
		Example: `  biller invoice refund 2027-000042 --reason "ticket 1187"
  biller invoice refund sub_0042:2027-03-01 --amount 10 --request-id ticket-1187
  biller invoice refund 2027-000042 --amount 47.60 --reference "statement 14, line 2" --on 2027-03-25`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.fromBank = cmd.Flags().Changed("reference")
			return a.refund(cmd.Context(), &o, args[0])
		},
	}
	dataFlags(cmd, func(f *pflag.FlagSet) {
		amountFlag(f, &o.terms.Amount, "`AMOUNT` to pay back, tax included (default: all that is left)")
		f.BoolVar(&o.terms.KeepCredit, "keep-credit", false, "pay out none of the account's credit")
		f.BoolVar(&o.sendAgain, "send-again", false,
			"send a refund that has stalled, or may have before a restore: Stripe may then carry out both")
		f.StringVar(&o.reference, "reference", "", "record a refund from the bank, with this `TEXT` on its statement")
		f.Var(&o.on, "on", "with --reference, the day on which the money left (default today)")
	})
	o.registerCommon(cmd)
	return cmd
}

func (a *app) refund(ctx context.Context, o *refundOptions, id string) error {
	switch {
	case o.fromBank && o.sendAgain:
		return billing.Refuse("--send-again is for a refund through Stripe, and --reference for one from the bank")
	case !o.fromBank && o.on.Date != 0:
		return billing.Refuse("--on is for a refund from the bank, and needs --reference")
	}
	j, inv, err := a.openInvoice(ctx, &o.edit, id)
	if err != nil {
		return err
	}
	o.terms.Target = billing.Target{Invoice: inv.Name}
	if o.fromBank {
		return a.refundFromBank(ctx, j, o, inv)
	}
	refund := j.Refund
	if o.dryRun {
		refund = j.PreviewRefund
	}
	request := job.Refund{Account: inv.AccountID, Terms: o.terms, RequestID: o.requestID, SendAgain: o.sendAgain}
	result, err := refund(ctx, request)
	if result == nil {
		return err
	}
	return cmp.Or(a.printRefund(o, result), err)
}

func (a *app) refundFromBank(ctx context.Context, j *job.Job, o *refundOptions, inv *billing.Invoice) error {
	o.say = sayRefundedFromBank
	o.build = func() billing.Edit {
		return billing.RefundByTransfer{RefundTerms: o.terms, On: o.on.Date, Reference: o.reference}
	}
	return a.editInvoice(ctx, j, &o.edit, inv)
}

func sayRefundedFromBank(r job.Result) (text string) {
	for _, t := range r.Transfers {
		text += "A refund of " + t.Currency.Format(-t.Amount) + " from the bank is recorded"
		if t.Credit != 0 {
			text += ", of which " + t.Currency.Format(-t.Credit) + " pays out credit"
		}
		text += ". "
	}
	return text + saySettled(r)
}

func (a *app) printRefund(o *refundOptions, r *job.Refunded) error {
	result := view.OfRefunded(r, a.zone)
	result.DryRun = o.dryRun
	return a.print(&o.format, result, func(p *page) {
		if o.dryRun {
			p.linef(dryRunNotice)
		}
		p.linef("%s: %s%s", billing.OwnerOf(r.Terms.ID), sayRepeated(r.Result), sayRefund(r.Refund, o.dryRun))
		p.linef("%s", saySettled(r.Result))
	})
}

func sayRefund(r *billing.Refund, dryRun bool) string {
	format := r.Currency.Format
	text := joinNonEmpty(" ", "The refund", r.StripeID, "of", format(r.Amount), describeRefundState(r, dryRun)) + "."
	switch {
	case r.State == collect.RefundFailed:
		return text
	case r.Payout == 0:
		text += " None of it pays out credit."
	default:
		text += " " + format(r.Payout) + " of it pays out credit."
	}
	if r.State.Unresolved() && r.Amount > r.Payout {
		text += " " + format(r.Amount-r.Payout) + " gets a credit note once Stripe has accepted it."
	}
	return text
}

func describeRefundState(r *billing.Refund, dryRun bool) string {
	switch {
	case r.State == collect.RefundUnsent && dryRun:
		return "is sent, unless Stripe has it already"
	case r.State == collect.RefundUnsent:
		return "has no outcome yet"
	case r.State == collect.RefundSucceeded, r.State == collect.RefundFailed:
		return "has " + string(r.State)
	default:
		return "is " + string(r.State)
	}
}
