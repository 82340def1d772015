//go:build e2e

package e2e

import (
	"io"
	"net/http"
	"path/filepath"
	"testing"

	"biller/internal/billertest"
)

func TestMailpitHasTheReceiptWithItsDocuments(t *testing.T) {
	web, smtp := "127.0.0.1:"+freePort(t), "127.0.0.1:"+freePort(t)
	inCheckout(t).serve("mailpit", "-l", web, "-s", smtp, "--disable-version-check", "--smtp-disable-rdns",
		"--database", filepath.Join(t.TempDir(), "mail.db"))
	get := func(path string) string {
		response, err := http.Get("http://" + web + path)
		if err != nil {
			return ""
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return string(body)
	}
	await(t, "Mailpit", func() bool { return get("/api/v1/messages") != "" })

	w := billertest.New(t)
	w.Subscribe("a", "currency=eur", "plan=Pro")
	w.Exec(`
		INSERT INTO sellers (definition)
		VALUES ('{"name":"Acme GmbH","country":"DE","currency":"eur","tax_id":"DE123456789"}');
		INSERT INTO customers (id, name, email) VALUES ('cus_a', 'Globex SARL', 'ap@globex.example')`)
	w.Env["BILLER_SMTP_URL"] = "smtp://" + smtp
	w.Env["BILLER_MAIL_FROM"] = "Acme <billing@acme.example>"
	w.Env["BILLER_MAIL_REDIRECT"] = "staging@acme.example"
	w.OK("run")
	w.OK("run")

	wantText(t, get("/api/v1/messages"), `"total":1,`)
	wantText(t, get("/api/v1/message/latest"),
		"Your receipt for Pro (2027-000001)", "staging@acme.example", "2027-000001.pdf", "2027-000001.xml")
	wantText(t, get("/view/latest.html"), "Hello Globex SARL", "€29.99", "To cancel")
}
