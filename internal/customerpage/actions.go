package customerpage

import (
	"context"
	"net/http"
	"time"

	"biller/internal/link"
	"biller/job"
	"biller/ledger"
)

// actionTimeout bounds an action, which goes on if the browser hangs up, as it does on a double click.
const actionTimeout = time.Minute

// action gives a handler its turn, and a job that is recorded in the customer's name.
func action(handle func(*request, context.Context, *job.Job) error) func(*request) error {
	return func(q *request) error {
		release, err := q.actions.take(q.r.Context(), q.customer)
		if err != nil {
			return err
		}
		defer release()
		j, err := q.NewJob(q.Ledger.As("customer "+q.customer, ""))
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(q.r.Context()), actionTimeout)
		defer cancel()
		return handle(q, ctx, j)
	}
}

// goHome ends an action with a redirect, so that a reload only reads.
func (q *request) goHome(n notice) {
	http.Redirect(q.w, q.r, q.home()+"?notice="+string(n), http.StatusSeeOther)
}

// openPortal answers with a page that moves on to the portal. A browser would check a redirect against the policy's
// form-action, and the portal can be on a domain of the merchant's own.
func (q *request) openPortal(ctx context.Context, j *job.Job) error {
	doneURL := func(visitID, before string) string {
		visit := link.Visit{ID: visitID, Before: before}
		return q.publicHome() + "/card/done?visit=" + q.Links.SignVisit(q.customer, visit, q.Ledger.Now())
	}
	address, err := j.OpenPortal(ctx, q.customer, q.publicHome(), doneURL)
	if err != nil {
		return err
	}
	q.w.Header().Set("Refresh", "0; url="+string(address))
	q.render(http.StatusOK, "portal", string(address))
	return nil
}

func (q *request) visit() (link.Visit, error) {
	return q.Links.Visit(q.customer, q.r.FormValue("visit"), q.Ledger.Now())
}

// showReturn meets a customer who comes back from the portal. That is a GET, so it only gives them a form to post.
func (q *request) showReturn() error {
	if _, err := q.visit(); err != nil {
		return err
	}
	q.render(http.StatusOK, "return", struct{ Home, Visit string }{q.home(), q.r.FormValue("visit")})
	return nil
}

func (q *request) useNewCard(ctx context.Context, j *job.Job) error {
	visit, err := q.visit()
	if err != nil {
		return err
	}
	chosen, err := j.UseNewDefault(ctx, q.customer, visit.ID, visit.Before)
	switch {
	case err != nil && !chosen:
		return err
	case err != nil:
		q.logError(err)
		q.goHome(cardSavedForLater)
	case chosen:
		q.goHome(cardSaved)
	default:
		q.goHome(cardUnchanged)
	}
	return nil
}

// challenge is the page that hands an intent to Stripe.js.
type challenge struct {
	Home, Script, Key, Secret, Method string
	Invoice                           row
}

func (q *request) authenticate(ctx context.Context, j *job.Job) error {
	inv, err := q.invoice()
	if err != nil {
		return err
	}
	if q.PublishableKey == "" || !inv.AwaitsAuthentication() {
		q.goHome(cannotConfirm)
		return nil
	}
	auth, err := j.BeginAuthentication(ctx, q.customer, inv)
	if job.OutcomeOf(err) == ledger.Unfinished {
		return err
	}
	if err != nil {
		q.logError(err)
		q.goHome(cannotConfirm)
		return nil
	}
	q.w.Header().Set(policyHeader, q.stripeJS.policy)
	q.render(http.StatusOK, "challenge", challenge{
		Home: q.home(), Script: q.stripeJS.url, Key: q.PublishableKey,
		Secret: string(auth.ClientSecret), Method: auth.Method, Invoice: q.rowOf(inv),
	})
	return nil
}

// pollInvoice asks Stripe how an authentication ended. The browser's word for that counts for nothing.
func (q *request) pollInvoice(ctx context.Context, j *job.Job) error {
	inv, err := q.invoice()
	if err != nil {
		return err
	}
	if err := j.PollInvoice(ctx, inv); err != nil {
		return err
	}
	inv, err = q.invoice()
	switch {
	case err != nil:
		return err
	case inv.TookMoney() && inv.IntentID != "": // one that was settled in another way has no intent
		q.goHome(confirmed)
	case inv.AwaitsAuthentication():
		q.goHome(notConfirmed)
	default:
		q.goHome(cannotConfirm)
	}
	return nil
}
