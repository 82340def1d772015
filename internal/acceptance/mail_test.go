package acceptance

import (
	"crypto/tls"
	"encoding/pem"
	"mime"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"biller/internal/billertest"
	"biller/internal/stripesim"
)

func addSellerAndCustomers(w *billertest.World) {
	w.Exec(`
		INSERT INTO sellers (definition) VALUES ('{"name":"Acme GmbH","country":"DE","currency":"eur",
			"tax_id":"DE123456789","iban":"DE89370400440532013000"}');
		INSERT INTO customers (id, name, email)
		SELECT customer, 'Globex SARL', id || '@globex.example' FROM subscriptions`)
}

// mailWorld has a seller, and the subscription a with a customer who has an address.
func mailWorld(t *testing.T, terms ...string) (*billertest.World, *mailbox) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", append([]string{"currency=eur", "plan=Pro"}, terms...)...)
	addSellerAndCustomers(w)
	return w, receiveMail(w)
}

func TestAReceiptHasItsDocumentsAndACreditNoteItsOwn(t *testing.T) {
	w, box := mailWorld(t)
	w.OK("run")
	receipt := box.want(w, "receipt")[0]
	receipt.says(w, "Globex SARL", "€29.99", "To cancel", "1 March 2027 to 31 March 2027")
	if receipt.files["2027-000001.pdf"] != download(w, "2027-000001", "pdf") ||
		receipt.files["2027-000001.xml"] != download(w, "2027-000001", "ubl") {
		t.Error("the attachments are not the invoice")
	}
	if !slices.Equal(receipt.to, []string{"staging@acme.example"}) {
		t.Errorf("it went to %v", receipt.to)
	}

	w.OK("invoice", "refund", "2027-000001", "--amount", "10")
	w.OK("deliver")
	note := box.want(w, "credit_note")[0]
	note.says(w, "€10.00", "2027-000001", "refunded")
	if note.files["2027-000002.pdf"] == "" {
		t.Error("the credit note is not attached")
	}
	w.OK("charge", "cus_a", "--amount", "5", "--currency", "eur", "--description", "Setup", "--request-id", "r1")
	w.OK("deliver")
	box.want(w, "receipt")[0].says(w, "Setup", "€5.00")
}

func TestDunningIsMailedWithTheLink(t *testing.T) {
	w, box := mailWorld(t)
	w.Env["BILLER_PUBLIC_URL"] = "https://billing.acme.example"
	w.Env["BILLER_LINK_SECRET"] = strings.Repeat("k", 32)
	w.Env["BILLER_RETRY_DAYS"] = "1,3"
	w.Env["BILLER_CANCEL_AFTER_UNPAID"] = "10"
	const link = "https://billing.acme.example/billing/cus_a."
	w.Sim.SetMethod("pm_a", stripesim.Method{DeclineCode: "insufficient_funds"})
	runOnEach(w, "2027-03-01")
	box.want(w, "payment_failed")[0].says(w, link, "try again on 2 March 2027")
	runOnEach(w, "2027-03-02T10:00:00Z", "2027-03-04T11:00:00Z")
	box.want(w, "last_notice", "payment_failed")[0].says(w, link, "canceled on 14 March 2027")

	w.Sim.SetMethod("pm_b", stripesim.Method{DeclineCode: "authentication_required"})
	w.OK(sub("change a --payment-method pm_b")...)
	runOnEach(w, "2027-03-05")
	box.want(w, "authentication")[0].says(w, link, "confirm")
}

func TestATransferGetsItsInvoiceAndAReminder(t *testing.T) {
	w, box := mailWorld(t, "collection=transfer", "net_days=10")
	w.OK("run")
	box.want(w, "invoice")[0].says(w, "by 11 March 2027", "DE89370400440532013000")
	w.OK("invoice", "pay", "2027-000001", "--amount", "10", "--on", "2027-03-01", "--reference", "line 1")
	runOnEach(w, "2027-03-12")
	box.want(w, "overdue")[0].says(w, "€19.99")

	w.OK("halt")
	w.OK(sub("adjust a --amount 5 --now --request-id r1")...)
	w.OK("deliver")
	box.want(w)
	w.OK("deliver", "list").Says("waiting", "biller resume")
	w.OK("resume")
	w.OK("deliver")
	box.want(w, "invoice")[0].says(w, "2027-000002")
}

func TestRemindersAndNewPricesAreMailedOnce(t *testing.T) {
	w, box := mailWorld(t, "trial_end=2027-03-15", "interval=year")
	w.Env["BILLER_MAIL_OFF"] = "receipt"
	runOnEach(w, "2027-03-08", "2027-03-15")
	box.want(w, "trial_ending")[0].says(w, "15 March 2027", "€29.99", "To cancel")
	w.OK(sub("change a --amount 35")...)
	w.OK("deliver")
	box.want(w, "price_change")[0].says(w, "€35.00")
	w.OK(sub("change a --amount 40 --at period-end")...)
	runOnEach(w, "2028-02-20", "2028-03-15")
	mails := box.want(w, "price_change", "renewal")
	mails[0].says(w, "€40.00", "from 15 March 2028")
	mails[1].says(w, "€40.00", "renews on 15 March 2028")
}

func TestMailThatIsNoLongerTrueOrHasNoAddressIsDropped(t *testing.T) {
	w, box := mailWorld(t, "payment_method=pm_InsufficientFunds")
	w.Subscribe("trial", "trial_end=2027-03-05", "customer=cus_a", "currency=eur")
	w.Subscribe("nameless", "currency=eur")
	box.isBusy.Store(true)
	w.OK("run")
	box.isBusy.Store(false)
	w.OK(sub("change a --payment-method pm_new")...)
	w.OK(sub("cancel trial")...)
	runOn(w, "2027-03-02")
	w.OK("deliver").Says("1 sent", "2 dropped")
	box.want(w, "receipt")
	w.OK("deliver", "list", "--state", "dropped").Says("no longer true", "has no address")

	w.Exec(`INSERT INTO customers (id, email) VALUES ('cus_nameless', 'ap@initech.example')`)
	delete(w.Env, "BILLER_MAIL_REDIRECT")
	w.OK("deliver", "resend", "--state", "dropped").Says("a test ledger mails nobody")
	box.want(w)
}

func TestALiveLedgerMailsItsCustomersAndKeepsNoAddress(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	start := "start=" + w.GoLive("sk_live_0123456789")
	const plan, name = `<b>Pro</b> =?utf-8?q?=0D=0ABcc:_x?=`, `株式会社 "Globex", <x@initech.example>`
	w.Subscribe("a", start, "currency=eur", "plan="+plan)
	w.Subscribe("unknown", start, "currency=eur")
	addSellerAndCustomers(w)
	w.Exec(`UPDATE customers SET name = $1`, name)
	box := receiveMail(w)
	delete(w.Env, "BILLER_MAIL_REDIRECT")
	log := w.OK("run", "--daily-cap", "none").Stderr

	receipt := box.want(w, "receipt")[0]
	to, err := receipt.header.AddressList("To")
	w.Must(err)
	if len(to) != 1 || to[0].Name != name || !slices.Equal(receipt.to, []string{"a@globex.example"}) {
		t.Errorf("it went to %v, as %v", receipt.to, to)
	}
	subject, err := new(mime.WordDecoder).DecodeHeader(receipt.header.Get("Subject"))
	if err != nil || strings.Contains(subject, "\n") || strings.Contains(receipt.html, "<b>Pro") {
		t.Errorf("the plan did not stay text in %q, or in:\n%s", subject, receipt.html)
	}
	number := w.Value(`SELECT number FROM invoices WHERE account_id = 'a'`) // it has the real year
	if !strings.Contains(receipt.files[number+".html"], "株式会社") {
		t.Error("no HTML stands in for the PDF")
	}
	listed := w.OK("deliver", "list").Says("failed", "SMTP 550").Stdout
	if strings.Contains(log+listed, "globex") {
		t.Errorf("an address was kept:\n%s%s", log, listed)
	}
}

func TestARestoredLedgerDeliversNothingUntilResumedAndMailsNoAdoptedPayment(t *testing.T) {
	w, box := mailWorld(t)
	hooks := receiveWebhooks(w)
	w.OK("run")
	backup := w.Backup()
	runOnEach(w, "2027-04-01")
	box.want(w, "receipt", "receipt")
	_, before := hooks.seen()

	w.Restore(backup)
	w.Exit(3, "run")
	w.Exit(3, "deliver").Says("biller resume")
	if _, now := hooks.seen(); now != before {
		t.Error("a restored ledger sent webhooks")
	}
	w.OK("resume")
	w.OK("run")
	box.want(w)
	w.OK("deliver", "list").Says("dropped", "adopted")
	if _, now := hooks.seen(); now == before {
		t.Error("a resumed ledger sent no webhooks")
	}
}

func TestTemplatesCanBeReplacedAndABrokenOneIsRefused(t *testing.T) {
	w, box := mailWorld(t)
	folder := filepath.Join(t.TempDir(), "mail")
	w.OK("deliver", "templates", folder)
	w.Exit(2, "deliver", "templates", folder).Says("exists")
	w.Env["BILLER_MAIL_TEMPLATES"] = folder
	for name, text := range map[string]string{
		"renewal.txt": "Subject: x\n\n{{if .Link}}{{.Lnik}}{{end}}", "overdue.txt": "No subject",
		"receipt.html": "{{if}}", "receipts.txt": "Subject: x\n\nx",
	} {
		w.Must(os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
		w.Exit(2, "run").Says(name)
		w.Must(os.Remove(filepath.Join(folder, name)))
	}
	const french = "Subject: Merci\r\n\r\nReçu : {{.Amount}}"
	w.Must(os.WriteFile(filepath.Join(folder, "receipt.txt"), []byte(french), 0o600))
	w.OK("run")
	box.want(w, "receipt")[0].says(w, "Reçu : €29.99")
}

func TestMailGoesOverTLSOnlyToAServerThatIsTrusted(t *testing.T) {
	w, _ := mailWorld(t)
	issuer := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	defer issuer.Close()
	box := receiveMailOver(w, &tls.Config{Certificates: issuer.TLS.Certificates})
	w.OK("run").Says("certificate")
	box.want(w)

	trusted := filepath.Join(t.TempDir(), "ca.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw})
	w.Must(os.WriteFile(trusted, certificate, 0o600))
	w.Env["SSL_CERT_FILE"] = trusted
	w.OK("deliver", "resend", "--state", "waiting")
	box.want(w, "receipt")
}
