package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/ledger"
	"biller/stripeclient"
)

// Refund is money that a caller asks to be paid back through Stripe.
type Refund struct {
	Account   string
	Terms     billing.RefundTerms
	RequestID string // that of the terms, unless it is given
	SendAgain bool   // a stalled refund is sent under a new key, although Stripe may yet carry out the first
}

// Refunded is an account after a refund. Its one invoice is the one that was refunded.
type Refunded struct {
	Result
	Refund *billing.Refund
}

// refunding is one use of the command. It keeps the account as the last edit or preview left it.
type refunding struct {
	Refund
	result   Refunded
	intentID string // the payment whose refunds are listed
}

func newRefunding(r Refund) *refunding {
	r.RequestID = cmp.Or(r.RequestID, r.Terms.RequestID())
	return &refunding{Refund: r}
}

// PreviewRefund returns the refund that Refund would commit, or has made under the request ID.
// It asks nothing of Stripe.
func (j *Job) PreviewRefund(ctx context.Context, r Refund) (*Refunded, error) {
	f := newRefunding(r)
	if err := f.preview(ctx, j); err != nil {
		return nil, err
	}
	return &f.result, nil
}

// Refund pays money back through Stripe, once however often it is repeated. The error is nil only if Stripe has
// the refund, as succeeded or pending. A refund that the ledger has is returned beside any error.
func (j *Job) Refund(ctx context.Context, r Refund) (*Refunded, error) {
	f := newRefunding(r)
	err := f.preview(ctx, j)
	if err != nil && !errors.Is(err, billing.ErrMayRepeatLostRefund) && !f.stripeMayKnowBetter() {
		return nil, err
	}
	f.result = Refunded{}
	p := purpose{command: r.Terms.Command(), scope: r.Account + " " + f.RequestID, access: stripeclient.Refund}
	err = j.inSession(ctx, p, f.carryOut)
	if f.result.Refund == nil {
		return nil, err
	}
	return &f.result, err
}

func (f *refunding) preview(ctx context.Context, j *Job) error {
	pass := billing.Pass{Rules: j.Rules, AsOf: j.Ledger.Now()}
	return j.Ledger.Preview(ctx, f.work(pass, func(a *billing.Account, inv *billing.Invoice) error {
		f.intentID = inv.IntentID
		if earlier := a.Refund(f.RequestID); earlier != nil && earlier.InvoiceName == inv.Name {
			f.intentID = earlier.IntentID
		}
		_, err := a.RequestRefund(f.Terms, f.RequestID, f.SendAgain, pass.AsOf)
		f.result = f.describe(a, inv)
		return err
	}))
}

// stripeMayKnowBetter reports whether the preview's refusal may rest on a refund that has ended since.
func (f *refunding) stripeMayKnowBetter() bool {
	if len(f.result.Invoices) == 0 {
		return false
	}
	return slices.ContainsFunc(f.result.Invoices[0].Refunds, func(r *billing.Refund) bool {
		return r.IntentID == f.intentID && (r.State.Unresolved() || r.State == collect.RefundPending)
	})
}

func (f *refunding) work(pass billing.Pass, apply func(*billing.Account, *billing.Invoice) error) ledger.Work {
	return ledger.Work{
		Accounts:  []string{f.Account},
		Pass:      pass,
		Reach:     billing.ReachToPayBack(f.Terms.Invoice),
		RequestID: f.RequestID,
		Apply: func(a *billing.Account) error {
			inv := a.Invoice(f.Terms.Invoice)
			if inv == nil {
				return fmt.Errorf("it has no invoice %q", f.Terms.Invoice)
			}
			return apply(a, inv)
		},
	}
}

func (f *refunding) describe(a *billing.Account, inv *billing.Invoice) Refunded {
	result := Refunded{Result: Result{Invoices: []*billing.Invoice{inv}}, Refund: a.Refund(f.RequestID)}
	result.describe(a)
	result.Repeated = result.Refund != nil && result.Refund.StripeID != ""
	return result
}

// edit commits a change of the account, and only then takes it for the result.
func (f *refunding) edit(ctx context.Context, s *session, change func(*billing.Account, *billing.Invoice)) error {
	var result Refunded
	err := s.run.Edit(ctx, f.work(*s.newPass(billing.ToEdit), func(a *billing.Account, inv *billing.Invoice) error {
		change(a, inv)
		result = f.describe(a, inv)
		return nil
	}))
	if err == nil {
		f.result = result
	}
	return err
}

func (f *refunding) carryOut(ctx context.Context, s *session) error {
	restored, err := s.haltOfRestore(ctx)
	if err != nil {
		return err
	}
	seen, err := s.stripe.Refunds(ctx, f.intentID)
	if err != nil {
		return fmt.Errorf("list the payment's refunds, before sending any: %w", err)
	}
	if restored.Halted() {
		err := f.edit(ctx, s, func(a *billing.Account, inv *billing.Invoice) { a.SawRefunds(inv, seen, s.asOf) })
		return cmp.Or(err, fmt.Errorf("nothing was sent to Stripe, since %w", restored.Err()))
	}
	request, err := f.commit(ctx, s, seen)
	if err != nil {
		return err
	}
	if f.result.Refund.State != collect.RefundUnsent {
		return f.verdict("")
	}
	return f.send(ctx, s, request)
}

// haltOfRestore returns the halt of a ledger that has moved or lost rows. Such a ledger may show credit that has
// been spent. It catches up first, since only a lost payment gives a restored disk snapshot away.
func (s *session) haltOfRestore(ctx context.Context) (ledger.Halt, error) {
	if err := s.catchUp(ctx); err != nil {
		return ledger.Halt{}, fmt.Errorf("catch up with Stripe: %w", err)
	}
	state, err := s.run.State(ctx)
	if err != nil || !state.Moved && !state.GoesOnReading() {
		return ledger.Halt{}, err
	}
	return state.Halt, nil
}

// commit records what Stripe has and then the refund, and returns its frozen request. What Stripe has is recorded
// even if the refund is refused.
func (f *refunding) commit(
	ctx context.Context, s *session, seen []collect.StripeRefund,
) (request collect.RefundRequest, err error) {
	var refusal error
	err = f.edit(ctx, s, func(a *billing.Account, inv *billing.Invoice) {
		a.SawRefunds(inv, seen, s.asOf)
		// A request that is refused can leave the account half changed, so it is tried on a copy first.
		_, refusal = a.Clone().RequestRefund(f.Terms, f.RequestID, f.SendAgain, s.asOf)
		if refusal == nil {
			refund, _ := a.RequestRefund(f.Terms, f.RequestID, f.SendAgain, s.asOf)
			request = a.RefundRequest(refund, s.state.Namespace)
		}
	})
	if err == nil && refusal != nil {
		f.result = Refunded{}
		return request, billing.Refuse("%w", refusal)
	}
	return request, err
}

func (f *refunding) send(ctx context.Context, s *session, request collect.RefundRequest) error {
	if request.IntentID != f.intentID {
		return errors.New("the invoice has been paid anew meanwhile, so nothing was sent: repeat the command")
	}
	sends := f.result.Refund.Sends
	answer, sendErr := s.stripe.SendRefund(ctx, request)
	s.log.Info("refund", "intent", request.IntentID, "key", request.Key, "amount_minor", request.Amount,
		"currency", request.Currency, "refund", answer.Refund.ID, "code", answer.Code, "request", answer.RequestID)

	err := f.edit(s.recording, s, func(a *billing.Account, _ *billing.Invoice) {
		a.RefundAnswered(a.Refund(f.RequestID), sends, answer, s.Ledger.Now())
	})
	f.result.Repeated = false
	if err != nil {
		return fmt.Errorf("record Stripe's answer; %s: %w", repeatIsSafe, err)
	}
	if sendErr != nil && f.result.Refund.State == collect.RefundUnsent {
		return fmt.Errorf("%w. The refund is recorded and has no outcome yet; %s", sendErr, repeatIsSafe)
	}
	return f.verdict(answer.Message)
}

const repeatIsSafe = "repeat the command, which looks at Stripe before it sends anything"

// verdict is the error that gives each state of the refund its exit code.
func (f *refunding) verdict(stripeSaid string) error {
	r := f.result.Refund
	switch {
	case r.State == collect.RefundUnsent:
		return fmt.Errorf("the refund has no outcome yet (%s): %s", stripeSaid, repeatIsSafe)
	case r.State == collect.RefundStalled:
		return NeedsPerson{errors.New("the refund met an error inside Stripe, or has had no answer for so long " +
			"that its key may have expired. Stripe may still carry it out, " +
			"even days from now. Repeating the command only looks for it, as `biller reconcile` does. " +
			"--send-again sends it anew, and pays the customer twice if Stripe carries out both: " +
			"ask Stripe's support first")}
	case r.State == collect.RefundFailed && r.StripeID == "":
		return billing.Refuse("the refund was refused by Stripe, and nothing was paid back: %s", r.Failure)
	case r.State == collect.RefundFailed:
		return billing.Refuse("the refund %s has failed (%s), and its amount became credit: "+
			"pay that out under another --request-id, or from the bank with --reference", r.StripeID, r.Failure)
	}
	return nil
}
