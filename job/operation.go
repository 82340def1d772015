package job

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"biller/internal/billing"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/ledger"
)

// operation collects what an edit does to each account.
type operation struct {
	Operation
	work        ledger.Work
	fingerprint string
	committedAt time.Time // of the same command, if that never reported success

	results        *Results // nil while the edit is only tried
	cancelsIntents bool

	// What the edit's amount is in, and the interval that it is for, in the accounts so far.
	currency  money.Currency
	pricedPer string
}

// prepare is newOperation for a command that may repeat an unfinished one.
func (j *Job) prepare(ctx context.Context, op Operation) (o *operation, err error) {
	if named, ok := op.Edit.(billing.SelfNamed); ok && op.RequestID == "" {
		op.RequestID = named.RequestID()
	}
	op.Accounts = billing.SortedIDs(op.Accounts)
	o = j.newOperation(op)
	o.fingerprint, err = billing.Fingerprint(op.Edit, op.Accounts)
	if err != nil {
		return nil, billing.Refuse("%w", err)
	}
	if op.RequestID == "" {
		o.committedAt, err = j.Ledger.LeftUnfinished(ctx, op.Edit.Command(), o.fingerprint, op.Accounts)
	}
	return o, err
}

func (j *Job) newOperation(op Operation) *operation {
	o := &operation{Operation: op}
	_, isCharge := op.Edit.(billing.Charge)
	o.work = ledger.Work{
		Accounts:  op.Accounts,
		Pass:      billing.Pass{Rules: j.Rules, AsOf: j.Ledger.Now()},
		Reach:     billing.ReachOf(op.Edit, op.RequestID),
		RequestID: op.RequestID,
		MayCreate: isCharge,
		Begin:     o.reset,
		Apply:     o.apply,
	}
	return o
}

func (o *operation) reset() {
	if o.results != nil {
		o.results.reset()
	}
	o.cancelsIntents = false
	o.currency = ""
}

func (o *operation) apply(a *billing.Account) error {
	if err := o.checkAmountFits(a); err != nil {
		return err
	}
	waiting := a.Waiting()
	applied, err := o.applyOnce(a)
	if err != nil {
		return err
	}
	result := Result{Invoices: applied.Invoices, Repeated: applied.Repeated, Forgone: forgone(a, waiting)}
	result.describe(a)
	result.Transfers = a.Transfers
	for _, e := range a.Events {
		if e.Type == billing.LineAlreadyBilled {
			result.AlreadyBilled = append(result.AlreadyBilled, e)
		}
	}
	switch edit := o.Edit.(type) {
	case billing.Resume:
		result.ToBeIssued = a.ToBeIssued()
	case billing.Change:
		result.JumpAhead = a.JumpAhead(o.work.Pass.AsOf)
		if edit.Restart {
			result.ToBeIssued = a.ToBeIssued()
		}
	}
	isConcerned := len(applied.Invoices) > 0 || applied.Repeated || a.Status == pricing.Canceled
	result.CancelsIntent = isConcerned && a.HasIntentsToCancel()
	o.cancelsIntents = o.cancelsIntents || result.CancelsIntent
	if o.results == nil {
		return nil
	}
	return o.results.add(result)
}

// checkAmountFits refuses one --amount for accounts that would read it differently: 5 dollars and 5 yen cannot both
// be meant, nor can 14 a month and 14 a year.
func (o *operation) checkAmountFits(a *billing.Account) error {
	per := a.PricedPer(o.Edit, o.work.Pass.AsOf)
	switch {
	case o.currency == "":
		o.currency = a.Currency
		o.pricedPer = per
	case billing.TypesAmountFor(o.Edit) && o.currency != a.Currency:
		const text = "it is billed in %s and others in %s, and --amount cannot be both"
		return fmt.Errorf(text, a.Currency.Code(), o.currency.Code())
	case per != o.pricedPer:
		const text = "it is billed every %s and others every %s, and --amount cannot be the price of both: " +
			"`biller subscription list --interval` tells them apart"
		return fmt.Errorf(text, per, o.pricedPer)
	}
	return nil
}

func (o *operation) applyOnce(a *billing.Account) (billing.Applied, error) {
	now := o.work.Pass.AsOf
	if !o.committedAt.IsZero() {
		repeated, err := a.IsRepeat(o.Edit, o.committedAt, now)
		if repeated || err != nil {
			return billing.Applied{Repeated: repeated}, err
		}
	}
	return a.Apply(o.Edit, o.RequestID, now)
}

// forgone adds up what an edit has just given up: those of the lines that waited before it that are now voided,
// and any amount too small to charge that it wrote off. A write-off that names an invoice is about that one's credit.
func forgone(a *billing.Account, waited []*billing.Line) (sum money.Minor) {
	for _, line := range waited {
		if !line.VoidedAt.IsZero() {
			sum += line.Amount
		}
	}
	for _, entry := range a.BalanceEntries {
		if entry.Cause == billing.WrittenOff && entry.Amount < 0 && entry.InvoiceID == "" {
			sum -= entry.Amount
		}
	}
	return sum - a.Unforgiven()
}

// describe fills in how the account stands.
func (r *Result) describe(a *billing.Account) {
	r.Terms = a.Terms
	r.Holds = a.Holds
	r.Scheduled = a.ScheduledChanges()
	r.Unbilled = a.Unbilled()
	r.HasEnded = a.HasEnded()
	r.Owed = 0
	for _, inv := range a.Owed() {
		r.Owed += inv.Amount
	}
}

// refresh reloads a page's results for the given accounts, which Stripe's answers may have changed since the edit.
func (o *operation) refresh(ctx context.Context, l *ledger.Ledger, page []Result, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	work := ledger.Work{Accounts: ids, Pass: o.work.Pass}
	byID := map[string]*Result{}
	for i, r := range page {
		byID[r.Terms.ID] = &page[i]
		for _, inv := range r.Invoices {
			work.Reach.Since = min(inv.DueOn, cmp.Or(work.Reach.Since, inv.DueOn))
		}
	}
	work.Apply = func(a *billing.Account) error {
		result := byID[a.ID]
		fresh := *result
		fresh.describe(a)
		fresh.Invoices = nil
		for _, was := range result.Invoices {
			inv := cmp.Or(a.Invoice(was.Name), was)
			fresh.Invoices = append(fresh.Invoices, inv)
			if inv.IntentID != "" && inv.IntentID == was.IntentID && inv.TookMoney() && !was.TookMoney() {
				fresh.Overtaken = append(fresh.Overtaken, inv)
			}
		}
		*result = fresh
		return nil
	}
	return l.Preview(ctx, work)
}
