package customerpage

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net"
	"net/http"
	"net/url"
	"strings"

	"biller/internal/billing"
)

// The style and the script are put into each page, and the policy allows them by their hashes.
var (
	//go:embed assets/pages.html
	pagesText string
	//go:embed assets/page.css
	style string
	//go:embed assets/page.js
	script string
)

var pages = template.Must(template.New("").Funcs(template.FuncMap{
	"style":  func() template.CSS { return template.CSS(style) }, //nolint:gosec // it is embedded
	"script": func() template.JS { return template.JS(script) },  //nolint:gosec // it is embedded
}).Parse(pagesText))

const (
	htmlType     = "text/html; charset=utf-8"
	policyHeader = "Content-Security-Policy"
)

// message is a page that only says something.
type message struct{ Title, Text, Home string }

func (q *request) render(status int, name string, data any) {
	var body bytes.Buffer
	if err := pages.ExecuteTemplate(&body, name, data); err != nil {
		q.Log.Error("render the customer's page", "error", err)
		http.Error(q.w, "The page could not be shown.", http.StatusInternalServerError)
		return
	}
	q.w.Header().Set("Content-Type", htmlType)
	q.w.WriteHeader(status)
	_, _ = body.WriteTo(q.w) // this fails only if the browser has left
}

func hashSource(content string) string {
	sum := sha256.Sum256([]byte(content))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// ownPolicy allows nothing from anywhere else. It ends in script-src, so that sources can be added to that.
var ownPolicy = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'; form-action 'self'; " +
	"style-src " + hashSource(style) + "; script-src " + hashSource(script)

// withPrivateHeaders keeps the link, which is in every URL, out of caches, search engines and other sites' logs.
func withPrivateHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(policyHeader, ownPolicy)
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("X-Robots-Tag", "noindex")
		next.ServeHTTP(w, r)
	})
}

// stripeJS is where Stripe.js comes from, and the policy of the one page that loads it.
type stripeJS struct{ url, policy string }

func newStripeJS(publishableKey, standIn string) (stripeJS, error) {
	if publishableKey != "" && !strings.HasPrefix(publishableKey, "pk_") {
		return stripeJS{}, billing.Refuse("STRIPE_PUBLISHABLE_KEY is shown to customers, and must begin with pk_")
	}
	if standIn == "" {
		const hosts = "https://js.stripe.com https://*.js.stripe.com"
		policy := ownPolicy + " " + hosts +
			"; frame-src " + hosts + " https://hooks.stripe.com; connect-src https://api.stripe.com"
		return stripeJS{"https://js.stripe.com/v3/", policy}, nil
	}
	address, err := url.Parse(standIn)
	if err != nil || !net.ParseIP(address.Hostname()).IsLoopback() {
		return stripeJS{}, billing.Refuse("STRIPE_JS_URL is for a simulator, and must be on 127.0.0.1")
	}
	origin := address.Scheme + "://" + address.Host
	return stripeJS{standIn, ownPolicy + " " + origin + "; connect-src " + origin}, nil
}
