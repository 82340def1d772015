package job

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"biller/ledger"
	"biller/stripeclient"
)

// PayerProblem is why a subscription could not be charged.
type PayerProblem string

// The problems.
const (
	NoSuchCustomer  PayerProblem = "there is no such customer"
	NoDefaultMethod PayerProblem = "the customer has no default payment method"
	NoSuchMethod    PayerProblem = "there is no such payment method"
	OthersMethod    PayerProblem = "the payment method is another customer's"
	DetachedMethod  PayerProblem = "the payment method is attached to no customer"
)

// MaxPayerFaults is how many a diagnosis names. It counts them all. More would mean a wrong account or a wrong column.
const MaxPayerFaults = 100_000

// PayerFault is a subscription that a run would hold.
type PayerFault struct {
	ledger.Payer
	Problem PayerProblem `json:"problem"`
}

func (d *doctor) checkPayers(ctx context.Context, client *stripeclient.Client) {
	var stripeErr error
	checked, atFault := 0, 0
	verdict := Warned // a method that is not attached may still pay once
	err := d.Ledger.Payers(ctx, func(payers []ledger.Payer) error {
		var problems []PayerProblem
		problems, stripeErr = d.lookUpPayers(ctx, client, payers, checked)
		checked += len(payers)
		for i, problem := range problems {
			if problem == "" || stripeErr != nil {
				continue
			}
			atFault++
			if problem != DetachedMethod {
				verdict = Failed
			}
			if len(d.Payers) < MaxPayerFaults {
				d.Payers = append(d.Payers, PayerFault{payers[i], problem})
			}
		}
		return stripeErr
	})
	if d.recordError("customers", stripeErr, reachStripe) || d.recordError("customers", err, reachDatabase) {
		return
	}
	if atFault == 0 {
		detail := fmt.Sprintf("%d of %[1]d subscriptions have a customer and a payment method", checked)
		d.add("customers", Passed, detail, "")
		return
	}
	detail := fmt.Sprintf("%d of %d subscriptions have no sure way to pay", atFault, checked)
	const fix = "correct them at Stripe, or with `biller subscription change`; " +
		"a run holds those that cannot pay, and bills the rest"
	d.add("customers", verdict, detail, fix)
}

// lookUpPayers reads each customer once, since Stripe rations reads.
func (d *doctor) lookUpPayers(
	ctx context.Context, client *stripeclient.Client, payers []ledger.Payer, before int,
) ([]PayerProblem, error) {
	problems := make([]PayerProblem, len(payers))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(d.Stripe.Concurrency)
	var done atomic.Int64
	for next := 0; next < len(payers) && groupCtx.Err() == nil; {
		from := next
		for next < len(payers) && payers[next].Customer == payers[from].Customer {
			next++
		}
		ofCustomer := payers[from:next]
		found := problems[from:next]
		group.Go(func() error {
			defer func() {
				total := done.Add(int64(len(ofCustomer)))
				d.progress("looking up customers", before+int(total), 0)
			}()
			return lookUpCustomer(groupCtx, client, ofCustomer, found)
		})
	}
	return problems, cmp.Or(group.Wait(), context.Cause(ctx))
}

func lookUpCustomer(
	ctx context.Context, client *stripeclient.Client, payers []ledger.Payer, problems []PayerProblem,
) error {
	defaultMethod, exists, err := client.DefaultMethod(ctx, payers[0].Customer)
	for i, p := range payers {
		switch {
		case err != nil:
			return err
		case !exists:
			problems[i] = NoSuchCustomer
		case i > 0 && p.Method == payers[i-1].Method:
			problems[i] = problems[i-1]
		case p.Method == "" && defaultMethod == "":
			problems[i] = NoDefaultMethod
		case p.Method != defaultMethod && strings.HasPrefix(p.Method, "pm_"):
			// Only pm_ IDs are looked up: the payment methods endpoint lacks some older kinds of source.
			problems[i], err = lookUpMethod(ctx, client, p)
		}
	}
	return err
}

func lookUpMethod(ctx context.Context, client *stripeclient.Client, p ledger.Payer) (PayerProblem, error) {
	switch owner, exists, err := client.MethodOwner(ctx, p.Method); {
	case err != nil:
		return "", err
	case !exists:
		return NoSuchMethod, nil
	case owner == "":
		return DetachedMethod, nil
	case owner != p.Customer:
		return OthersMethod, nil
	default:
		return "", nil
	}
}
