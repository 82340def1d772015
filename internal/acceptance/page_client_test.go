package acceptance

import (
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/link"
	"biller/internal/stripesim"
)

var pageLinks = link.Signer{PublicURL: "https://billing.acme.example", Secret: strings.Repeat("k", 32)}

func setUpPage(w *billertest.World) {
	w.Env["BILLER_PUBLIC_URL"] = pageLinks.PublicURL
	w.Env["BILLER_LINK_SECRET"] = pageLinks.Secret
	w.Env["STRIPE_PUBLISHABLE_KEY"] = "pk_test_page"
}

// declinedWorld has the subscription a, whose first payment on pm_a was declined. Its customer's default is another.
func declinedWorld(t *testing.T, declineCode string, terms ...string) *billertest.World {
	t.Parallel()
	w := billertest.New(t)
	setUpPage(w)
	w.Subscribe("a", terms...)
	addSellerAndCustomers(w)
	w.Sim.SetMethod("pm_a", stripesim.Method{DeclineCode: declineCode})
	w.Sim.SetMethod("pm_default_a", stripesim.Method{DeclineCode: declineCode})
	w.OK("run")
	return w
}

// visitor is a customer with a link, and a browser that runs no script.
type visitor struct {
	*apiServer
	home string
}

func visit(w *billertest.World, flags ...string) visitor {
	return visitor{serveAPI(w, "shop", flags...), pageLinks.URL("cus_a", w.Sim.Now().Add(time.Hour))}
}

type shownPage struct {
	w      *billertest.World
	status int
	header http.Header
	body   string
}

// open follows redirects, and takes the public URL to the server as a proxy would.
func (v visitor) open(method, address string, form url.Values) shownPage {
	v.w.T.Helper()
	address = strings.Replace(address, pageLinks.PublicURL, "", 1)
	if strings.HasPrefix(address, "/") {
		address = v.url + address
	}
	request, err := http.NewRequestWithContext(v.w.T.Context(), method, address, strings.NewReader(form.Encode()))
	v.w.Must(err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultTransport.RoundTrip(request)
	v.w.Must(err)
	defer response.Body.Close()
	if response.StatusCode == http.StatusSeeOther {
		return v.open("GET", response.Header.Get("Location"), nil)
	}
	body, err := io.ReadAll(response.Body)
	v.w.Must(err)
	return shownPage{v.w, response.StatusCode, response.Header, string(body)}
}

func (p shownPage) want(status int, texts ...string) shownPage {
	p.w.T.Helper()
	_, content, _ := strings.Cut(p.body, "<main>")
	if p.status != status {
		p.w.T.Fatalf("got %d, want %d: %.2000s", p.status, status, content)
	}
	for _, text := range texts {
		if !strings.Contains(p.body, text) {
			p.w.T.Errorf("the page does not say %q: %.3000s", text, content)
		}
	}
	return p
}

// find returns the first group of a pattern, or nothing.
func (p shownPage) find(pattern string) string {
	match := regexp.MustCompile(pattern).FindStringSubmatch(p.body)
	if match == nil {
		return ""
	}
	return html.UnescapeString(match[1])
}

func (v visitor) openPortal() (address string) {
	v.w.T.Helper()
	return v.open("POST", v.home+"/card", nil).want(200).find(`href="([^"]+)">Continue to Stripe`)
}

// chooseCard saves a card in the portal, and returns the form that the page then posts.
func (v visitor) chooseCard(card string) url.Values {
	v.w.T.Helper()
	back := v.open("POST", v.openPortal(), url.Values{"card": {card}}).want(200)
	return url.Values{"visit": {back.find(`name="visit" value="([^"]+)"`)}}
}

func (v visitor) comeBack(form url.Values) shownPage {
	return v.open("POST", v.home+"/card/done", form)
}

var firstInvoice = url.Values{"invoice": {"a:2027-03-01"}}

// authenticate presses the button, and returns the intent whose secret the browser is given, if any.
func (v visitor) authenticate() (intent string) {
	v.w.T.Helper()
	return v.open("POST", v.home+"/authenticate", firstInvoice).want(200).find(`data-secret="(\w+?)_secret_`)
}

func (v visitor) endAuthentication() shownPage {
	return v.open("POST", v.home+"/authenticate/done", firstInvoice)
}

func wantIntentsAndAttempts(w *billertest.World, intents, attempts int) {
	w.T.Helper()
	if i, a := len(w.Sim.Intents()), len(w.Sim.Attempts()); i != intents || a != attempts {
		w.T.Errorf("Stripe has %d intents and %d attempts, want %d and %d", i, a, intents, attempts)
	}
}
