package acceptance

import (
	"archive/zip"
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"biller/internal/billertest"
)

func download(w *billertest.World, id, format string) string {
	w.T.Helper()
	return w.OK("invoice", "download", id, "--format", format).Stdout
}

func TestADocumentStaysAsItWasIssued(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	w.OK("customer", "set", "cus_a", "--name", "Globex <AG> & Co", "--country", "DE", "--city", "München")
	w.Subscribe("a", "amount=0", "items=seats:5", "tax_included=false", "payment_method=pm_InsufficientFunds")
	play(w, "2027-03-01", "biller invoice credit 2027-000001 --amount 11.90")
	w.OK("invoice", "download", "2027-000001", "--format", "html").
		Says("Globex &lt;AG&gt; &amp; Co", "München", "Acme GmbH", "$40.00", "$7.60", "$47.60")
	w.OK("invoice", "download", "2027-000002", "--format", "ubl").Says("<CreditNote", "2027-000001", ">1.90<")
	all := func() (documents []string) {
		for _, format := range []string{"pdf", "html", "ubl"} {
			documents = append(documents, download(w, "a:2027-03-01", format), download(w, "a:2027-03-01:credit-1", format))
		}
		return documents
	}
	issued := all()

	applyText(w, `{seller: {name: Initech GmbH, country: DE, currency: usd, tax_id: DE123456789},
		tax_rates: [{country: DE, percent: 7, from: 2021-01-01}]}`).WantCode(0)
	play(w, "change a --customer cus_b --payment-method pm_b", "biller customer erase cus_a", "2027-03-02", "2027-04-01")
	wantPaid(w, "2027-03-01 3570", "2027-04-01 4280")
	if !slices.Equal(all(), issued) {
		t.Error("a document has changed")
	}
	w.OK("invoice", "download", "a:2027-04-01", "--format", "html").Says("Initech GmbH", "cus_b")
}

func TestExportHasEachDocumentOfTheMonth(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	w.SubscribeMany(205)
	play(w, "2027-03-01", "biller invoice credit 2027-000205", "2027-04-01")

	exported := w.OK("invoice", "export", "--month", "2027-03", "--format", "ubl").Stdout
	archive, err := zip.NewReader(strings.NewReader(exported), int64(len(exported)))
	w.Must(err)
	if n := len(archive.File); n != 206 || archive.File[0].Name != "2027-000001.xml" {
		t.Fatalf("it has %d files, and the first is %s", n, archive.File[0].Name)
	}
	for _, number := range []string{"2027-000205", "2027-000206"} {
		file, err := archive.Open(number + ".xml")
		w.Must(err)
		content, err := io.ReadAll(file)
		w.Must(err)
		if !bytes.Equal(content, []byte(download(w, number, "ubl"))) {
			t.Errorf("%s differs from its download", number)
		}
	}
}

func TestADocumentThatCannotBeWrittenSaysWhy(t *testing.T) {
	t.Parallel()
	w := pricedWorld(t)
	w.Subscribe("a")
	runOn(w, "2027-03-01")
	w.Exit(2, "invoice", "download", "a:2027-03-01").Says("had no seller")

	applyText(w, seller).WantCode(0)
	play(w, "biller customer set cus_a --name 株式会社", "2027-04-01", "biller halt", "adjust a --amount 5 --now --request-id r1")
	w.Exit(2, "invoice", "download", "2027-000001").Says("株", "BILLER_PDF_FONT")
	w.OK("invoice", "download", "2027-000001", "--format", "html").Says("株式会社")
	w.Exit(2, "invoice", "download", "2027-000002").Says("no invoice or credit note")
	w.Exit(2, "invoice", "export", "--month", "2027-04").Says("biller resume")
}

func TestExportHasEachDocumentOnceThoughAFormatIsNamedTwice(t *testing.T) {
	t.Parallel()
	w := sellerWorld(t)
	w.Subscribe("a")
	runOn(w, "2027-03-01")
	file := w.OK("invoice", "export", "--month", "2027-03", "--format", "html,ubl", "--format", "html").Stdout
	archive, err := zip.NewReader(strings.NewReader(file), int64(len(file)))
	w.Must(err)
	if len(archive.File) != 2 {
		t.Errorf("the archive has %d files, want 2", len(archive.File))
	}
}
