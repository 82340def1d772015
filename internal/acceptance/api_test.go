package acceptance

import (
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"biller/internal/billertest"
	"biller/internal/link"
)

func TestAPIExamplesInTheDocsWork(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		billertest.Lacks(t, "curl", "curl")
	}
	page, err := os.ReadFile("../../docs/integrating.md")
	w := pricedWorld(t)
	w.Must(err)
	w.At("2027-03-01")
	s := serveAPI(w, "shop")
	for _, block := range regexp.MustCompile("(?s)```sh\n(curl .*?)```").FindAllStringSubmatch(string(page), -1) {
		shell := exec.CommandContext(t.Context(), "sh", "-ec", block[1])
		shell.Env = []string{"PATH=" + os.Getenv("PATH"), "API=" + s.url, "TOKEN=" + s.token}
		output, err := shell.CombinedOutput()
		_, shown, _ := strings.Cut(block[1], "\n# ")
		if err != nil || shown != "" && shown != string(output) {
			t.Errorf("%s\ngave %v: %s", block[1], err, output)
		}
	}
	w.OK("run")
	wantCharged(w, 3100, 12000, 3100)
}

func TestAPIEditsASubscriptionWithAnyID(t *testing.T) {
	t.Parallel()
	w := pricedWorld(t)
	w.At("2027-03-01")
	s := serveAPI(w, "shop")
	const id = "acme/../eu %41?é#:1"
	path := "/v1/subscriptions/" + url.PathEscape(id)
	s.post("/v1/subscriptions", "s1", signUpBody(id, collectByCard)).want(200, "invoices.0.state=paid")
	s.post("/v1/subscriptions", "s2", signUpBody(id, collectByCard)).want(409)
	s.get("/v1/invoices/"+url.PathEscape(id+":2027-03-01")).want(200, "subscription="+id, "state=paid")

	shown := gjson.Get(w.OK("subscription", "show", id, "--json").Stdout, "subscriptions.0")
	answer := s.get(path).want(200, "entitled=true", "paid_through=2027-04-01")
	for field, value := range shown.Map() {
		answer.want(200, field+"="+value.String())
	}

	s.post(path+"/preview", "", `{"amount_minor": 6200, "prorate": true}`).
		want(200, "balance_minor=3100", "dry_run=true")
	s.post(path+"/items/set", "i1", `{"price": "seats", "quantity": 2}`).want(200, "items=seats:2", "amount_minor=3100")
	s.post(path+"/items/remove", "i2", `{"price": "seats"}`).want(200, "items=")
	s.post(path+"/change", "c1", `{"discount_percent": 12.5, "at": "period-end"}`).
		want(200, "scheduled_changes.0.on=2027-04-01", "scheduled_changes.0.terms.discount_percent=12.5")
	s.post(path+"/adjust", "a1", `{"amount_minor": -500, "description": "Outage"}`).want(200, "balance_minor=-500")
	s.post(path+"/pause?reason=away", "p1", "").want(200, "status=paused")
	s.post(path+"/resume", "p2", "{}").want(200, "status=active")
	s.post(path+"/cancel", "x1", `{"at": "period-end"}`).want(200, "cancel_at=2027-04-01")
	s.post(path+"/resume", "x2", `{"undo_cancel": true}`).want(200, "cancel_at=")
	s.post(path+"/cancel", "x3", "").want(200, "status=canceled")
	s.post(path+"/resume", "x4", "").want(422, "detail~undo")
	w.WantValue("shop", `SELECT coalesce(e.author, r.author) FROM events e LEFT JOIN runs r ON r.id = run_id
		WHERE coalesce(e.reason, r.reason) = 'away'`)
}

func TestAPIRefusesBadRequests(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	s := serveAPI(w, "shop")
	for _, path := range []string{
		"subscriptions/b", "subscriptions/cus_a", "subscriptions/b/entitlement", "subscriptions/b/usage",
		"invoices/b:2027-03-01", "invoices/2027-000001/document",
	} {
		s.get("/v1/"+path).want(404, "code=not_found")
	}
	for _, path := range []string{
		"subscriptions/a%00", "subscriptions/%ff", "subscriptions?limit=1001", "subscriptions?limit=0",
		"subscriptions?after=!", "subscriptions?standing=nice", "invoices?state=nice", "invoices?after=YQ",
		"events?after=x", "invoices/a/document?format=doc",
	} {
		s.get("/v1/" + path).want(422)
	}
	s.post("/v1/subscriptions/b/pause", "k", "").want(404)
	for body, says := range map[string]string{
		`{}`:                                 "detail~amount_minor",
		`{"currency": "eur"}`:                "detail~a new currency needs its amount_minor",
		`{"currency": "xyz"}`:                "errors.0.message~xyz",
		`{"amount_minor": 1.5}`:              "code=invalid",
		`{"amount_minor": -1}`:               "code=refused",
		`{"amount": 5}`:                      "errors.0.location=body.amount",
		`{"at": "soon", "plan": "Pro"}`:      "errors.0.message~soon",
		`{"items": "a:b"}`:                   "errors.0.message~items",
		`{"coupon": "a\u0000"}`:              "status=422",
		`{"quantity": 9223372036854775807}`:  "code=refused",
		`{"interval_count": 99999999999999}`: "code=refused",
	} {
		s.post("/v1/subscriptions/a/change", "k", body).want(422, says)
	}
	for _, amount := range []string{"0", "-100", "1", "9223372036854775807", `"100"`} {
		s.post("/v1/charges", "k", chargeBody("cus_a", amount)).want(422)
	}
	s.post("/v1/charges", "k", `{"customer":`).want(400)
	s.post("/v1/charges", "k", strings.Repeat(" ", 65<<10)+"{}").want(413)
	wantCharged(w)
}

func TestAPIRecordsUsageOnce(t *testing.T) {
	t.Parallel()
	w := pricedWorld(t)
	w.Subscribe("a", "items=calls")
	w.At("2027-03-01")
	w.OK("run")
	s := serveAPI(w, "shop")
	event := func(id, subscription, quantity string) string {
		return `{"id": "` + id + `", "subscription": "` + subscription + `", "meter": "calls", "quantity": ` + quantity +
			`, "at": "2027-03-01T08:00:00Z"}`
	}
	record := func(events ...string) apiAnswer {
		return s.post("/v1/usage", "", `{"events": [`+strings.Join(events, ",")+`]}`)
	}
	good := event("e1", "a", `"2.5"`)
	record(good, event("e2", "b", `"1"`), event("e3", "a", `"many"`)).
		want(200, "accepted=1", "duplicates=0", "refused=2", "problems.0.index=1", "problems.1.id=e3")
	record(slices.Repeat([]string{good}, 1000)...).want(200, "accepted=0", "duplicates=1000")
	record(slices.Repeat([]string{good}, 1001)...).want(422)
	record(event("e4", "a", "3")).want(422, "errors.0.location=body.events[0].quantity")
	s.get("/v1/subscriptions/a/usage").want(200, "usage.0.quantity=2.5", "usage.0.amount_minor=250")
	w.At("2027-04-01")
	w.OK("run")
	wantCharged(w, 2999, 3249)
}

func TestAPISettlesInvoicesAndGivesTheirDocuments(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	w.Subscribe("a", "collection=transfer")
	w.Subscribe("b", "payment_method=pm_insufficientFunds")
	w.At("2027-03-01")
	w.OK("run")
	s := serveAPI(w, "shop")
	for range 2 {
		s.post("/v1/invoices/a:2027-03-01/credit", "c1", `{"amount_minor": 999}`).want(200, "due_minor=2000")
	}
	s.post("/v1/invoices/a:2027-03-01/pay", "p1", `{"amount_minor": 2000, "on": "2027-03-01", "reference": "line 4"}`).
		want(200, "state=paid")
	s.post("/v1/invoices/b:2027-03-01/retry", "r1", "").want(200, "state=dunning")
	kinds := map[string]string{"pdf": "application/pdf", "html": "text/html", "ubl": "application/xml"}
	for format, kind := range kinds {
		answer := s.get("/v1/invoices/2027-000001/document?format=" + format).want(200)
		written := w.OK("invoice", "download", "2027-000001", "--format", format).Stdout
		if answer.body != written || !strings.HasPrefix(answer.header.Get("Content-Type"), kind) {
			t.Errorf("the %s is not the command's: %v", format, answer.header)
		}
	}
}

func TestAPIListsHaveEachRowOnce(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.SubscribeMany(7)
	w.OK("run")
	s := serveAPI(w, "shop")
	s.post("/v1/charges", "o1", chargeBody("cus_a", "1200")).want(200)
	for list, id := range map[string]string{
		"subscriptions": "id", "invoices": "id", "customers": "id", "entitlements": "subscription", "events": "cursor",
	} {
		ids := func(a apiAnswer) []string {
			return mapped(gjson.Get(a.body, list+".#."+id).Array(), gjson.Result.String)
		}
		all := ids(s.get("/v1/"+list).want(200, "has_more=false"))
		page := s.get("/v1/" + list + "?limit=1")
		paged := ids(page)
		for page.field("has_more") == "true" && len(paged) <= len(all) {
			page = s.get("/v1/" + list + "?limit=2&after=" + page.field("next_cursor")).want(200)
			paged = append(paged, ids(page)...)
		}
		if len(all) < 7 || !slices.Equal(paged, all) {
			t.Errorf("%s: the pages have %q, and the whole %q", list, paged, all)
		}
	}
	cursor := s.get("/v1/events").field("next_cursor")
	s.get("/v1/events?after="+cursor).want(200, "events=[]", "next_cursor="+cursor)
	s.get("/v1/invoices?customer=cus_a&state=paid,open").want(200, "invoices.#=1")
	s.get("/v1/subscriptions?standing=unpaid").want(200, "subscriptions=[]")
}

func TestAPISignsALinkForOneCustomer(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	serveAPI(w, "before").post("/v1/customers/cus_a/link", "", "").want(503, "code=misconfigured")
	signer := link.Signer{PublicURL: "https://billing.acme.example", Secret: strings.Repeat("s", 32)}
	w.Env["BILLER_PUBLIC_URL"] = signer.PublicURL
	w.Env["BILLER_LINK_SECRET"] = signer.Secret
	s := serveAPI(w, "shop")
	answer := s.post("/v1/customers/cus_a/link", "", "").want(200, "expires_at~2027-03-01T10:0")
	token := strings.TrimPrefix(answer.field("url"), signer.PublicURL+link.PathPrefix)
	if customer, err := signer.Customer(token, w.Sim.Now()); customer != "cus_a" {
		t.Errorf("the link opens %q: %v", customer, err)
	}
	s.post("/v1/customers/cus_a/link?expires_in=99999999", "", "").want(422)
	s.post("/v1/customers/cus.a/link", "", "").want(422)
	s.get(link.PathPrefix + token)
	if log := s.stop(); strings.Contains(log, token) {
		t.Errorf("the log has the link:\n%s", log)
	}
}

func TestAPIKeepsACustomersDetailsOutOfItsLog(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	s := serveAPI(w, "shop", "--log-level", "debug")
	const path, details = "/v1/customers/cus_a", `{"name": "Acme SARL", "email": "pay@acme.example", "country": "FR"}`
	s.post(path+"?dry_run=true", "", details).want(200, "added=true", "dry_run=true")
	s.get(path).want(404)
	s.post(path+"/erase", "", "").want(404)
	s.post(path, "", details).want(200, "added=true", "customer.country=FR")
	s.post(path, "", details).want(200, "added=false", "changed_columns=[]")
	s.post(path, "", `{"email": "Acme SARL"}`).want(422, "detail~email")
	s.post(path, "", `{}`).want(422)
	if shown := w.OK("customer", "show", "cus_a", "--json").Stdout; s.get(path).want(200).body != shown {
		t.Errorf("the API gives %s, and the command %s", s.get(path).body, shown)
	}
	s.post(path+"/erase", "", "").want(200, "customer.name=")
	s.get("/v1/events?customer=cus_a").want(200, "events.0.author=shop")
	if log := s.stop(); strings.Contains(strings.ToLower(log), "acme") {
		t.Errorf("the log has a customer's details:\n%s", log)
	}
}

func TestAPIPreviewOfARestartHasWhatIsThenCharged(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "amount=31")
	w.OK("run")
	w.At("2027-03-16")
	s := serveAPI(w, "shop")
	const yearly = `{"interval": "year", "amount_minor": 31000, "restart": true}`
	s.post("/v1/subscriptions/a/preview", "", yearly).want(200, "to_be_billed.0.amount_minor=29400")
	s.post("/v1/subscriptions/a/change", "c1", yearly).want(200, "to_be_billed.0.amount_minor=29400")
	w.OK("run")
	wantCharged(w, 3100, 29400)
}

func TestAPIPagesThroughAllInvoicesByTheirKey(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("b", "payment_method=pm_insufficientFunds")
	w.Subscribe("a", "start=2027-03-02")
	runOn(w, "2027-03-01", "2027-03-02")
	s := serveAPI(w, "shop")
	w.OK(sub("reprice b --amount 20")...)
	s.get("/v1/invoices").want(200, `invoices.#.id=["a:2027-03-02","b:2027-03-01","b:2027-03-01.2"]`)
	page := s.get("/v1/invoices?limit=2")
	s.get("/v1/invoices?after="+page.field("next_cursor")).want(200, `invoices.#.id=["b:2027-03-01.2"]`)
}
