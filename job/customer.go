package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/keys"
	"biller/ledger"
	"biller/ledger/books"
	"biller/stripeclient"
)

// This file holds what customers can do for themselves, on their page.

// randomKey is for a request that moves no money, and so need never be known again.
func randomKey(purpose string) keys.Key { return keys.ForPeriod(purpose, rand.Text(), "") }

func forCustomer(command, customer string, access stripeclient.Access) purpose {
	return purpose{command: command, scope: Scope{Customers: []string{customer}}.String(), access: access}
}

// OpenPortal returns the address at which a customer can change their default payment method at Stripe.
// They come back to backURL if they give up, and otherwise to what doneURL makes of their default before the visit.
// The visit's ID is that of the run which records it.
func (j *Job) OpenPortal(
	ctx context.Context, customer, backURL string, doneURL func(visitID, before string) string,
) (address stripeclient.Secret, err error) {
	p := forCustomer("page portal", customer, stripeclient.Portal)
	err = j.inSession(ctx, p, func(ctx context.Context, s *session) error {
		before, _, err := s.stripe.DefaultMethod(ctx, customer)
		if err != nil {
			return err
		}
		visit := stripeclient.PortalVisit{Customer: customer, BackURL: backURL, DoneURL: doneURL(s.run.ID, before)}
		address, err = s.stripe.OpenPortal(ctx, visit, randomKey("portal"))
		return err
	})
	return address, err
}

// UseNewDefault ends a visit to the portal. If the customer's default is no longer the one from before, it takes the
// place of any method that their accounts name, and a run for that customer tries it.
//
// The choice is recorded once for each visit, so a reload does not undo what an operator has set since.
// If it is recorded, chosen is true beside any error, and later runs go on with it.
func (j *Job) UseNewDefault(ctx context.Context, customer, visitID, before string) (chosen bool, err error) {
	var method string
	p := forCustomer("page default", customer, stripeclient.Read)
	err = j.inSession(ctx, p, func(ctx context.Context, s *session) (err error) {
		method, _, err = s.stripe.DefaultMethod(ctx, customer)
		return err
	})
	if err != nil || method == "" || method == before {
		return false, err
	}
	scope := Scope{Customers: []string{customer}}
	accounts, err := scope.resolve(ctx, j.Ledger)
	if err != nil && OutcomeOf(err) != ledger.Refused { // a refusal means that there is nothing to bill yet
		return false, err
	}
	choice := billing.ChooseMethod{Customer: customer, Method: method}
	if err := j.chooseOnce(ctx, choice, accounts, visitID); err != nil {
		return false, err
	}
	if len(accounts) == 0 {
		return true, nil
	}
	_, err = j.Run(ctx, scope)
	return true, err
}

// chooseOnce does nothing if the same choice has been made since the visit began, by that visit or a later one.
func (j *Job) chooseOnce(ctx context.Context, choice billing.ChooseMethod, accounts []string, visitID string) error {
	const command = "page choice"
	scope := choice.Customer + " " + choice.Method
	if done, err := j.Ledger.DoneSince(ctx, command, scope, visitID); done || err != nil {
		return err
	}
	// Each account has a request ID of its own, since a customer's accounts in several currencies share theirs.
	for _, account := range accounts {
		_, err := j.Operate(ctx, Operation{
			Accounts:  []string{account},
			Edit:      choice,
			RequestID: "page-" + string(keys.ForPeriod(visitID, account, choice.Method)),
		})
		if err != nil {
			return err
		}
	}
	run, err := j.Ledger.Start(ctx, command, scope)
	if err != nil {
		return err
	}
	return run.Finish(ctx, ledger.Done, nil, nil)
}

// Authentication is what Stripe.js needs to complete an intent.
type Authentication struct {
	ClientSecret stripeclient.Secret
	Method       string
}

// BeginAuthentication gives a customer the means to complete the intent that an invoice has, if billing may take
// that money now. It sends Stripe nothing but reads.
//
// The browser can use them at any later time. That is safe because an intent succeeds at most once, and because an
// invoice is closed or revised only after Stripe has canceled its intent.
func (j *Job) BeginAuthentication(
	ctx context.Context, customer string, inv *billing.Invoice,
) (auth Authentication, err error) {
	if err := j.Check(); err != nil {
		return auth, err
	}
	p := forCustomer("page authenticate", customer, stripeclient.Read)
	err = j.inSession(ctx, p, func(ctx context.Context, s *session) error {
		if err := s.catchUp(ctx); err != nil { // this halts billing if a restore has lost payments
			return err
		}
		if err := s.pollAccount(ctx, inv.AccountID); err != nil {
			return err
		}
		auth, err = s.authentication(ctx, customer, inv)
		return err
	})
	return auth, err
}

func (s *session) authentication(ctx context.Context, customer string, shown *billing.Invoice) (Authentication, error) {
	inv, err := s.invoiceToAuthenticate(ctx, customer, shown)
	if err != nil {
		return Authentication{}, err
	}
	if err := s.checkMayTake(ctx, inv); err != nil {
		return Authentication{}, err
	}
	intent, secret, err := s.stripe.IntentWithSecret(ctx, inv.IntentID)
	if err != nil {
		return Authentication{}, err
	}
	isTheInvoices := intent.ID == inv.IntentID && intent.Customer == customer &&
		intent.Amount == inv.Amount && intent.Currency == inv.Currency
	if !isTheInvoices || intent.TookMoney() || intent.Status == collect.StatusCanceled {
		return Authentication{}, billing.Refuse("%s has changed at Stripe", inv.IntentID)
	}
	return Authentication{ClientSecret: secret, Method: cmp.Or(intent.Method, inv.Method)}, nil
}

// invoiceToAuthenticate loads the invoice as it stands now, and refuses it unless its account's rules allow it.
func (s *session) invoiceToAuthenticate(
	ctx context.Context, customer string, shown *billing.Invoice,
) (inv *billing.Invoice, err error) {
	err = s.Ledger.Preview(ctx, ledger.Work{
		Accounts: []string{shown.AccountID},
		Pass:     billing.Pass{Rules: s.Rules, AsOf: s.asOf},
		Apply: func(a *billing.Account) error {
			inv = a.Invoice(shown.Name)
			if inv != nil && inv.Revision != shown.Revision {
				return fmt.Errorf("%s has been revised", shown.Label())
			}
			return a.CheckAuthentication(inv, customer, s.dailyCaps(s.Stripe.Key.Live()))
		},
	})
	return inv, err
}

// checkMayTake refuses while billing is halted, and where today's cap has no room for the invoice.
func (s *session) checkMayTake(ctx context.Context, inv *billing.Invoice) error {
	state, err := s.Ledger.State(ctx)
	if err != nil {
		return err
	}
	if state.Halted() {
		return state.Err()
	}
	limit, capped := s.DailyCaps[inv.Currency]
	if !capped {
		return nil
	}
	reserved, err := books.Of(s.Ledger).ReservedToday(ctx, inv.Currency)
	if err == nil && reserved+inv.Amount > limit {
		return billing.Refuse("%w", ErrDailyCap)
	}
	return err
}

// PollInvoice takes in what has happened to an invoice's intent at Stripe, and changes nothing there.
func (j *Job) PollInvoice(ctx context.Context, inv *billing.Invoice) error {
	if !inv.HasLiveIntent() {
		return nil
	}
	p := forCustomer("page poll", inv.Customer, stripeclient.Read)
	return j.inSession(ctx, p, func(ctx context.Context, s *session) error {
		return s.pollAccount(ctx, inv.AccountID)
	})
}

func (s *session) pollAccount(ctx context.Context, id string) error {
	unread, err := s.poll(ctx, []string{id}, true, func(*billing.Account) {})
	if err == nil && unread > 0 {
		return fmt.Errorf("the payments of %q could not be read from Stripe", billing.OwnerOf(id))
	}
	return err
}
