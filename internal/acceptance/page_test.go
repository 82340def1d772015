package acceptance

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

func TestPageEndsTheWayFromSignUpThroughADeclineToThePaidInvoice(t *testing.T) {
	t.Parallel()
	w := pricedWorld(t)
	setUpPage(w)
	addSellerAndCustomers(w)
	box := receiveMail(w)
	w.At("2027-03-01")
	s := serveAPI(w, "shop")
	s.post("/v1/customers/cus_a", "", `{"name": "Globex SARL", "email": "ap@globex.example"}`).want(200)
	s.post("/v1/subscriptions", "s1", signUpBody("a", `"items": "calls", `+collectByCard)).want(200)
	s.post("/v1/usage", "", `{"events": [{"id": "e1", "subscription": "a", "meter": "calls", "quantity": "7",
		"at": "2027-03-01T08:00:00Z"}]}`).want(200, "accepted=1")
	s.post("/v1/subscriptions/a/change", "c1", `{"amount_minor": 6200, "prorate": true, "now": true}`).want(200)
	s.stop()
	w.OK("run")
	wantCharged(w, 3100, 3100)
	box.take()

	w.Sim.SetMethod("pm_card", stripesim.Method{DeclineCode: "insufficient_funds"})
	runOnEach(w, "2027-04-01")
	mailed := regexp.MustCompile(`https://\S+`).FindString(box.want(w, "payment_failed")[0].text)
	v := visitor{serveAPI(w, "shop-2"), mailed}
	v.open("GET", v.home, nil).want(200, "Globex SARL", "Amount due", "$69.00", "We will try again on 2 Apr 2027")

	paid := v.comeBack(v.chooseCard("visa")).want(200, "is saved", "Nothing is due")
	wantCharged(w, 3100, 3100, 6900)
	wantIntentsAndAttempts(w, 3, 4)
	pdf := v.open("GET", paid.find(`href="([^"]+/invoice\?[^"]+)"`), nil).want(200)
	if pdf.body != download(w, "a:2027-04-01", "pdf") {
		t.Error("the newest PDF is not April's invoice")
	}
	if log := v.stop(); strings.Contains(log, mailed[strings.LastIndex(mailed, ".")+1:]) {
		t.Errorf("the log has the link:\n%s", log)
	}

	runOnEach(w, "2027-05-01")
	wantCharged(w, 3100, 3100, 6900, 6200)
}

func TestPageRoutesRefuseEveryLinkButTheCustomersOwn(t *testing.T) {
	w := declinedWorld(t, "authentication_required")
	beforeServer := w.Sim.Now() // the server's clock starts no earlier, but lags by as long as it takes to start
	v := visit(w)
	returning := v.chooseCard("visa")
	inAnHour := w.Sim.Now().Add(time.Hour)
	stranger := pageLinks.URL("cus_b", inAnHour)
	links := map[string]int{
		v.home[:len(v.home)-3]:                         404,
		strings.Replace(stranger, "cus_b", "cus_a", 1): 404,
		pageLinks.URL("cus_a", beforeServer):           410,
	}
	requests := w.Sim.Stats().Total
	for _, route := range []struct {
		method, path string
		form         url.Values // what it names of the customer's own
	}{
		{"GET", "", nil},
		{"POST", "/card", nil},
		{"GET", "/invoice", firstInvoice},
		{"GET", "/invoice", url.Values{"invoice": {"2027-000001"}}},
		{"GET", "/card/done", returning},
		{"POST", "/card/done", returning},
		{"POST", "/authenticate", firstInvoice},
		{"POST", "/authenticate/done", firstInvoice},
	} {
		path := route.path + "?" + route.form.Encode()
		for address, status := range links {
			v.open(route.method, address+path, nil).want(status)
		}
		if route.form != nil {
			v.open(route.method, stranger+path, nil).want(404)
		}
	}
	if page := v.open("GET", stranger, nil).want(200, "Nothing is due"); strings.Contains(page.body, "29.99") {
		t.Error("a stranger sees the customer's invoice")
	}
	if sent := w.Sim.Stats().Total - requests; sent != 0 {
		t.Errorf("refused requests made %d to Stripe", sent)
	}

	v.open("POST", stranger+"/card", nil).want(200)
	if whose := w.Sim.Requests(stripesim.PortalSessions)[1].Params.Get("customer"); whose != "cus_b" {
		t.Errorf("a stranger's link opens the portal of %s", whose)
	}
	v.open("GET", v.home+"/invoice?invoice=%00%ff", nil).want(404)
}

func TestPageReadsChangeNothingAndStayPrivate(t *testing.T) {
	w := declinedWorld(t, "stolen_card", "plan=<img src=x>")
	w.Exec(`UPDATE customers SET name = '<b>Globex</b>'`)
	v := visit(w)
	returning := v.chooseCard("visa")
	fingerprint := func() string {
		rows := w.Value(`SELECT (SELECT count(*) FROM runs) || '/' || (SELECT sum(version) FROM accounts)`)
		return fmt.Sprint(rows, " ", w.Sim.Stats().Total)
	}
	before := fingerprint()
	for path, status := range map[string]int{
		"": 200, "?notice=<b>&page=x": 200, "/invoice?invoice=2027-000001": 200, "/card/done?" + returning.Encode(): 200,
		"/card": 404, "/authenticate?" + firstInvoice.Encode(): 404,
	} {
		page := v.open("GET", v.home+path, nil).want(status)
		for name, value := range map[string]string{
			"Cache-Control": "no-store", "Referrer-Policy": "no-referrer",
			"Content-Security-Policy": "default-src 'none'",
		} {
			if !strings.Contains(page.header.Get(name), value) {
				t.Errorf("%q has %s: %s", path, name, page.header.Get(name))
			}
		}
		if page.header.Get("Content-Disposition") == "" && page.find(`(<b>|<img|stolen)`) != "" {
			t.Errorf("%q shows markup or the cause of the decline:\n%s", path, page.body)
		}
	}
	v.open("GET", v.home, nil).want(200, "&lt;b&gt;Globex", "&lt;img src=x&gt;")
	if after := fingerprint(); after != before {
		t.Errorf("runs, versions and requests went from %s to %s", before, after)
	}
}

func TestPageListsEveryPastInvoiceOnce(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	setUpPage(w)
	w.Subscribe("a", "interval=day")
	runOnEach(w, "2027-03-01", "2027-03-26")
	v := visit(w)
	first := v.open("GET", v.home, nil).want(200, "26 Mar 2027")
	second := v.open("GET", first.find(`href="([^"]+)">Older`), nil).want(200, ">1 Mar 2027")
	if paid := strings.Count(first.body+second.body, ">Paid<"); paid != 26 || strings.Contains(second.body, "Older") {
		t.Errorf("the two pages have %d invoices, want 26 and no third page", paid)
	}
}

func TestPageNeverShowsASecretKey(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	setUpPage(w)
	w.Env["STRIPE_PUBLISHABLE_KEY"] = billertest.Key
	w.Exit(2, "serve", "--listen", "127.0.0.1:0").Says("must begin with pk_")
}

func TestDoctorNamesThePortalsPermission(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.OK("doctor").Says("may open Stripe's portal")
	w.Sim.Deny(billertest.Key, stripesim.PortalSessions)
	w.OK("doctor").Says("Customer portal: write")
}

func TestServeSendsAWebhookAndAMailWithNoRun(t *testing.T) {
	w, box := mailWorld(t, "start=2027-06-01")
	hooks := receiveWebhooks(w)
	w.OK("deliver") // each channel takes its place in the trail
	s := serveAPI(w, "shop")
	s.post("/v1/charges", "r1", chargeBody("cus_a", "500")).want(200, "state=paid")

	var mails []*received
	w.Await("the server's deliveries", func() bool {
		mails = append(mails, box.take()...)
		bodies, _ := hooks.seen()
		return len(mails) > 0 && strings.Contains(strings.Join(bodies, ""), `"invoice.paid"`)
	})
	mails[0].says(w, "Setup", "$5.00")
	s.stop()
}

func TestPageGivesNoDocumentThatNamesAnotherCustomer(t *testing.T) {
	w := declinedWorld(t, "insufficient_funds")
	w.OK(sub("change a --customer cus_b --payment-method pm_b")...)
	w.OK("run")
	v := visit(w)
	home := pageLinks.URL("cus_b", w.Sim.Now().Add(time.Hour))
	if v.open("GET", home, nil).want(200, "$29.99", "Paid").find(`(/invoice\?)`) != "" {
		t.Error("the page links to the first customer's invoice")
	}
	v.open("GET", home+"/invoice?"+firstInvoice.Encode(), nil).want(404)
}

func TestPagePromisesNoRetryOnADayThatIsPast(t *testing.T) {
	w := declinedWorld(t, "insufficient_funds")
	w.OK(sub("hold a")...)
	runOnEach(w, "2027-03-10")
	v := visit(w)
	if day := v.open("GET", v.home, nil).want(200, "Payment failed").find(`try again on ([^<]+)`); day != "" {
		t.Errorf("on 10 March the page promises a retry on %s", day)
	}
}
