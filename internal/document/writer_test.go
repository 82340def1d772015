package document

import (
	"bytes"
	"html"
	"reflect"
	"strings"
	"sync"
	"testing"

	"codeberg.org/go-fonts/dejavu/dejavuserif"
)

func TestDocumentIsTheSameBytesFromAnyWriterAtAnyTime(t *testing.T) {
	other, err := NewWriter(dejavuserif.TTF) // an extra font that none of them needs
	if err != nil {
		t.Fatal(err)
	}
	all := samples()
	var group sync.WaitGroup
	for _, name := range []string{"showcase", "long", "hostile", "credit-whole"} {
		for _, f := range allFormats {
			want := write(t, all[name], f)
			for range 3 {
				group.Go(func() {
					var got strings.Builder
					if err := other.Write(&got, all[name], f); err != nil || got.String() != want {
						t.Errorf("%s as %s differs (error: %v)", name, f, err)
					}
				})
			}
		}
	}
	group.Wait()
	if !reflect.DeepEqual(all, samples()) {
		t.Error("writing changed a document")
	}
}

func TestContradictoryDocumentWritesNothing(t *testing.T) {
	w, _ := sharedWriter()
	for want, spoil := range map[string]func(*Document){
		"no seller":                  func(d *Document) { d.Seller = nil },
		"€348.00 instead of €348.01": func(d *Document) { d.Total++ },
		"no rate":                    func(d *Document) { d.TaxPercent = "" },
	} {
		d := invoice()
		spoil(d)
		for _, f := range allFormats {
			var out bytes.Buffer
			if err := w.Write(&out, d, f); err == nil || !strings.Contains(err.Error(), want) || out.Len() > 0 {
				t.Errorf("%s: got %d bytes and %v, want only %q", f, out.Len(), err, want)
			}
		}
	}
}

func TestFormatsAreParsedByName(t *testing.T) {
	if f, err := ParseFormat("ubl"); err != nil || f.Extension() != ".xml" || f.MediaType() != "application/xml" {
		t.Errorf("got %q and %v", f, err)
	}
	if _, err := ParseFormat("docx"); err == nil {
		t.Error("docx is taken for a format")
	}
}

func TestPageSaysWhatAnAccountantLooksFor(t *testing.T) {
	all := samples()
	for name, parts := range map[string][]string{
		"showcase": {
			"Invoice 2027-000142", "1 April 2027", "1 Mar – 30 Apr 2027", "Acme GmbH", "10115 Berlin", "Germany",
			"VAT ID DE123456789", "VAT ID DE987654321", "184,317", "€0.0015", "flat amount of €25.00",
			"Prorated from €58.00", "-€34.80", "€820.87", "VAT 19%", "€155.97", "€976.84", "Credit applied", "-€50.00",
			"transfer €926.84", "15 April 2027", "DE89 3704 0044 0532 0130 00", "ACMEDEFFXXX", "Share capital",
			`src="data:image/png;base64,`,
		},
		"plain":           {"€414.12 is charged to your saved payment method."},
		"included":        {"amounts include VAT", "Net unit price €24.3697", "€292.44"},
		"included-9.99":   {"€8.39", "€1.60", "€9.99"},
		"zero-rated":      {"VAT 0%"},
		"reverse":         {"Reverse charge", "FR40303265045"},
		"exempt":          {"Exempt from VAT"},
		"untaxed":         {"Not subject to VAT", "Tax ID 12-3456789"},
		"foreign":         {"$66.12", "VAT in EUR: €60.93, at 1 USD = 0.9215 EUR."},
		"brought-forward": {"brought forward", "€414.42"},
		"negative":        {">-30<", "-€103.53", "Kept as credit", "Nothing is due."},
		"jpy":             {"¥2,900", "¥0.002"},
		"kwd":             {"KWD 2.900"},
		"isk":             {"ISK 348<"},
		"no-details":      {"<b><bdi>cus_globex"},
		"reconstructed":   {"reconstructed from its payment"},
		"credit-part":     {"Credit note 2027-000187", "invoice 2027-000142 of 1 April 2027", "Reason: Outage"},
		"american-seller": {"Tax 8.25% (US-TX)", "Austin, TX", "United States"},
	} {
		t.Run(name, func(t *testing.T) { wantAll(t, html.UnescapeString(write(t, all[name], HTML)), parts...) })
	}
}

func TestNobodyIsAskedToPayWhatIsNotDue(t *testing.T) {
	for _, d := range []*Document{invoice(byTransfer, unusedDays), invoice(byTransfer, credited)} {
		for _, f := range []Format{HTML, UBL} {
			if file := write(t, d, f); strings.Contains(file, "DE89") || strings.Contains(file, "Please") {
				t.Errorf("%s asks for payment:\n%s", f, file)
			}
		}
	}
}

const hostileSpelledOut = hostile + " [U+0000][U+001B][0xFF][U+FFFF]"

func TestUsersTextStaysTextInHTML(t *testing.T) {
	page := write(t, invoice(hostileText), HTML)
	if strings.Contains(page, "<script") {
		t.Errorf("markup got through:\n%s", page)
	}
	wantAll(t, html.UnescapeString(page), hostileSpelledOut)
}
