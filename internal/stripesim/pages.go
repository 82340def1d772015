package stripesim

import (
	_ "embed"
	"html/template"
	"io"
	"net/http"
	"strings"
)

// pagesPrefix is where the stand-ins for Stripe's own pages are served.
const pagesPrefix = "/pages/"

// ScriptPath is where the stand-in for Stripe.js is served.
const ScriptPath = pagesPrefix + "stripe.js"

var (
	//go:embed stripe.js
	script string
	//go:embed portal.html
	portalText string
	portalPage = template.Must(template.New("portal").Parse(portalText))
)

func (s *Sim) pages() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+ScriptPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
		_, _ = io.WriteString(w, script)
	})
	mux.HandleFunc(pagesPrefix+"portal/{id}", s.servePortal)
	mux.HandleFunc("POST "+pagesPrefix+"authenticate", s.serveAuthentication)
	return mux
}

// servePortal offers cards, and makes the one that is posted the customer's default.
func (s *Sim) servePortal(w http.ResponseWriter, r *http.Request) {
	session, found := s.portalSession(r.PathValue("id"))
	switch {
	case !found:
		http.NotFound(w, r)
	case r.Method != http.MethodPost:
		_ = portalPage.Execute(w, session.backURL)
	default:
		// Stripe gives each card that is entered an ID of its own. The word in it decides how it behaves.
		method := "pm_" + r.PostFormValue("card") + "_" + r.PathValue("id")
		s.SetCustomer(session.customer, Customer{DefaultMethod: method})
		http.Redirect(w, r, session.doneURL, http.StatusSeeOther)
	}
}

// serveAuthentication pays the intent of a client secret, as at the end of 3-D Secure.
func (s *Sim) serveAuthentication(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Access-Control-Allow-Origin", "*")
	id, _, isSecret := strings.Cut(r.PostFormValue("client_secret"), "_secret_")
	if !isSecret || !strings.HasPrefix(r.PostFormValue("key"), "pk_") || r.PostFormValue("payment_method") == "" {
		http.Error(w, "it needs a client secret, a publishable key and a payment method", http.StatusBadRequest)
		return
	}
	if err := s.CompleteIntent(id); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
}
