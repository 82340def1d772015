// Package customerpage serves the page on which customers see their invoices and put a failed payment right.
// It is a door to job, and no rule lives here.
//
// Every route is behind a signed link, which names one customer. A GET changes nothing, in the ledger or at Stripe.
// Start with New, which lists the routes.
package customerpage

import (
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"biller/internal/billing"
	"biller/internal/document"
	"biller/internal/link"
	"biller/job"
	"biller/ledger"
	"biller/ledger/books"
)

// Connections is the size of the pool that the page needs: two for each action, and two for reading.
const Connections = 2*maxActions + 2

// Config is what the page is made of.
type Config struct {
	Ledger    *ledger.Ledger
	NewJob    func(*ledger.Ledger) (*job.Job, error)
	Rules     billing.Rules
	Log       *slog.Logger
	Links     link.Signer
	Documents *document.Writer

	PublishableKey string // without it the page offers no 3-D Secure
	StandInScript  string // the URL of a simulator's Stripe.js, if any
}

type page struct {
	Config
	books    books.Books
	stripeJS stripeJS
	basePath string // of the public URL, which a proxy takes off before the request arrives
	actions  *throttle
}

// New returns the handler of the paths under link.PathPrefix.
func New(config Config) (http.Handler, error) {
	script, err := newStripeJS(config.PublishableKey, config.StandInScript)
	if err != nil {
		return nil, err
	}
	public, err := url.Parse(config.Links.PublicURL)
	if err != nil {
		return nil, err
	}
	p := &page{
		Config: config, books: books.Of(config.Ledger).Under(config.Rules), stripeJS: script,
		basePath: strings.TrimSuffix(public.EscapedPath(), "/"), actions: newThrottle(),
	}

	const home = link.PathPrefix + "{link}"
	mux := http.NewServeMux()
	mux.Handle("GET "+home, p.behindLink((*request).showStatement))
	mux.Handle("GET "+home+"/invoice", p.behindLink((*request).download))
	mux.Handle("POST "+home+"/card", p.behindLink(action((*request).openPortal)))
	mux.Handle("GET "+home+"/card/done", p.behindLink((*request).showReturn))
	mux.Handle("POST "+home+"/card/done", p.behindLink(action((*request).useNewCard)))
	mux.Handle("POST "+home+"/authenticate", p.behindLink(action((*request).authenticate)))
	mux.Handle("POST "+home+"/authenticate/done", p.behindLink(action((*request).pollInvoice)))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		(&request{page: p, w: w, r: r}).fail(billing.ErrNotFound)
	})
	return withPrivateHeaders(mux), nil
}

// request is one that has shown a good link.
type request struct {
	*page
	w        http.ResponseWriter
	r        *http.Request
	token    string
	customer string
}

func (p *page) behindLink(handle func(*request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		q := &request{page: p, w: w, r: r}
		token := r.PathValue("link")
		customer, err := p.Links.Customer(token, p.Ledger.Now())
		if err == nil {
			q.token = token
			q.customer = customer
			err = job.Safely(func() error { return handle(q) })
		}
		if err != nil {
			q.fail(err)
		}
	})
}

// home is the path of the customer's statement, as their browser has it.
func (q *request) home() string { return q.basePath + link.PathPrefix + q.token }

// publicHome is home for Stripe to send the customer back to.
func (q *request) publicHome() string {
	return strings.TrimSuffix(q.Links.PublicURL, "/") + link.PathPrefix + q.token
}

// invoice is the one that the request names. That of another customer is treated like one that does not exist.
func (q *request) invoice() (*billing.Invoice, error) {
	id := q.r.FormValue("invoice")
	if strings.ContainsRune(id, 0) || strings.ToValidUTF8(id, "") != id {
		return nil, billing.ErrNotFound
	}
	detail, err := q.books.Invoice(q.r.Context(), id)
	if err != nil {
		return nil, err
	}
	if detail.Customer != q.customer {
		return nil, billing.ErrNotFound
	}
	return detail.Invoice, nil
}

// fail tells the customer what they can do, and never the cause, which is for the operator's log.
func (q *request) fail(err error) {
	status := http.StatusServiceUnavailable
	m := message{Title: "That did not work", Text: "Please try again in a few minutes."}
	switch {
	case errors.Is(err, link.ErrExpired):
		status = http.StatusGone
		m = message{Title: "This link has expired", Text: "Please use the link in a newer mail, or ask us for one."}
	case errors.Is(err, link.ErrInvalid), errors.Is(err, billing.ErrNotFound):
		status = http.StatusNotFound
		m = message{Title: "There is nothing here", Text: "Please check that the whole link was copied."}
	case errors.Is(err, errTooMany):
		status = http.StatusTooManyRequests
	default:
		q.logError(err)
	}
	if q.token != "" {
		m.Home = q.home()
	}
	q.render(status, "message", m)
}

// logError leaves out the link, which Stripe may quote when it refuses the address to come back to.
func (q *request) logError(err error) {
	text := strings.ReplaceAll(err.Error(), q.token, "[link]")
	q.Log.Warn("customer's page", "route", q.r.Pattern, "customer", q.customer, "error", text)
}
