package document

import (
	"bytes"
	"flag"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"biller/internal/money"
	"biller/internal/pricing"
	"biller/internal/property"
)

var (
	allFormats = []Format{HTML, PDF, UBL}
	march      = property.Date("2027-03-01")
	april      = property.Date("2027-04-01")
	may        = property.Date("2027-05-01")
)

var sharedWriter = sync.OnceValues(func() (*Writer, error) { return NewWriter(nil) })

func tryWrite(d *Document, f Format) (string, error) {
	w, err := sharedWriter()
	if err != nil {
		return "", err
	}
	var file strings.Builder
	err = w.Write(&file, d, f)
	return file.String(), err
}

func write(t testing.TB, d *Document, f Format) string {
	t.Helper()
	file, err := tryWrite(d, f)
	if err != nil {
		t.Fatalf("write %s: %v", f, err)
	}
	return file
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.6000s", part, text)
		}
	}
}

// invoice is a German seller's to a German firm, with 19% on top, after some changes to it.
func invoice(changes ...func(*Document)) *Document {
	d := &Document{
		Number: "2027-000142", IssuedOn: april, CustomerID: "cus_globex", SubscriptionID: "sub_1042", Currency: "eur",
		Seller: &pricing.Seller{
			Party: pricing.Party{
				Name: "Acme GmbH", Address: "Musterstraße 12", PostalCode: "10115", City: "Berlin", Country: "DE",
				TaxID: "DE123456789", Email: "billing@acme.example",
			},
			Currency: "eur", IBAN: "DE89370400440532013000", BIC: "ACMEDEFFXXX",
			Footer: "Acme GmbH · Registered in Berlin, HRB 000000 · Share capital €25,000",
		},
		Buyer: pricing.Buyer{Party: pricing.Party{
			Name: "Globex Logistik AG", Address: "Beispielweg 7", PostalCode: "80331", City: "München", Country: "DE",
			TaxID: "DE987654321", Email: "accounts@globex.example",
		}},
		Lines: []pricing.Line{
			{Description: "Team plan", Quantity: "12", UnitPrice: 2900, Amount: 34800, From: april, To: may},
		},
		Taxation: pricing.Taxation{Treatment: pricing.Taxed, TaxCountry: "DE", TaxPercent: "19", TaxOnTop: true},
	}
	for _, change := range changes {
		change(d)
	}
	d.Tax, d.Total = d.Split(pricing.Sum(d.Lines), d.Currency)
	if d.Total < 0 {
		d.Balance = -d.Total
	}
	return d
}

func tiered(d *Document) {
	price := pricing.Price{Name: "API calls", Currency: d.Currency, Model: pricing.Graduated, Tiers: []pricing.Tier{
		{UpTo: 10_000}, {UpTo: 100_000, UnitAmount: "0.002"}, {UnitAmount: "0.0015", FlatAmount: "25"},
	}}
	for _, l := range price.Lines("284317") {
		l.From, l.To = march, april
		d.Lines = append(d.Lines, l)
	}
}

func prorated(d *Document) {
	d.Lines = append(d.Lines, pricing.Line{
		Description: "Added seats", Quantity: "2", UnitPrice: 2900, Amount: 2619, From: april - 14, To: april,
	})
}

func discounted(d *Document) {
	d.Lines = append(d.Lines, pricing.Line{Description: "Coupon: 10% off the plan", Quantity: "1", Amount: -3480})
}

func unusedDays(d *Document) {
	d.Lines = append(d.Lines,
		pricing.Line{Description: "Unused days", Quantity: "30", UnitPrice: 2900, Amount: -43500, From: april, To: may})
}

func included(d *Document)   { d.TaxOnTop = false }
func byTransfer(d *Document) { d.PayBy = april + 14 }
func withLogo(d *Document)   { d.Seller.Logo = sampleLogo() }
func noSellerID(d *Document) { d.Seller.TaxID = "" }

func only(amount money.Minor) func(*Document) {
	return func(d *Document) { d.Lines = []pricing.Line{{Description: "Service", Amount: amount}} }
}

func in(currency money.Currency, rate money.Decimal) func(*Document) {
	return func(d *Document) { d.Currency, d.ExchangeRate = currency, rate }
}

func treated(treatment pricing.Treatment, country, taxID string) func(*Document) {
	return func(d *Document) {
		d.Taxation = pricing.Taxation{Treatment: treatment, TaxCountry: country}
		d.Buyer.Country, d.Buyer.TaxID = country, taxID
	}
}

func credited(d *Document) {
	d.Corrects = &Reference{d.Number, d.IssuedOn}
	d.Number, d.IssuedOn, d.Reason = "2027-000187", april+9, "Outage, tickets #12 #13"
}

func manyLines(d *Document) {
	for i := range 70 {
		text := fmt.Sprintf("Workspace-%03d", i) + strings.Repeat(" with storage and support", i%7)
		d.Lines = append(d.Lines, pricing.Line{Description: text, Quantity: "3", UnitAmount: "1.5", Amount: 450})
	}
}

const hostile = `<script>alert("x")</script> ]]> &amp; {{.}} ) Tj (\ endstream %%EOF`

func hostileText(d *Document) {
	for _, text := range []*string{
		&d.Buyer.Name, &d.Buyer.Address, &d.Seller.Name, &d.Seller.Footer, &d.Lines[0].Description, &d.TaxName,
	} {
		*text = hostile + " \x00\x1b\xff\uffff"
	}
}

// samples are a document of each kind.
func samples() map[string]*Document {
	reverse := treated(pricing.ReverseCharge, "FR", "FR40303265045")
	untaxed := treated(pricing.Untaxed, "US", "12-3456789")
	balance := func(amount money.Minor) func(*Document) { return func(d *Document) { d.Balance = amount } }
	return map[string]*Document{
		"plain":            invoice(),
		"showcase":         invoice(prorated, tiered, discounted, byTransfer, withLogo, balance(-5000)),
		"tiered":           invoice(tiered),
		"discounted":       invoice(discounted),
		"included":         invoice(prorated, tiered, discounted, included),
		"included-9.99":    invoice(only(999), included),
		"zero-rated":       invoice(treated(pricing.Taxed, "DE", "")),
		"reverse":          invoice(tiered, prorated, discounted, reverse, byTransfer),
		"reverse-no-id":    invoice(reverse, noSellerID),
		"exempt":           invoice(treated(pricing.Exempt, "DE", "DE987654321")),
		"untaxed":          invoice(untaxed),
		"untaxed-no-id":    invoice(untaxed, noSellerID),
		"foreign":          invoice(in("usd", "0.9215")),
		"credit-applied":   invoice(balance(-5000)),
		"brought-forward":  invoice(balance(30)),
		"negative":         invoice(unusedDays),
		"zero":             invoice(only(0)),
		"no-lines":         invoice(func(d *Document) { d.Lines = nil }),
		"jpy":              invoice(in("jpy", "0.0061"), tiered),
		"jpy-included":     invoice(in("jpy", "0.0061"), tiered, included),
		"kwd":              invoice(in("kwd", "3.01"), tiered, discounted, included),
		"isk":              invoice(in("isk", "0.0067"), tiered, included),
		"no-details":       invoice(func(d *Document) { d.Buyer = pricing.Buyer{} }),
		"reconstructed":    invoice(func(d *Document) { d.Reconstructed = true }),
		"credit-whole":     invoice(tiered, discounted, credited),
		"credit-part":      invoice(only(1000), included, credited),
		"credit-reverse":   invoice(reverse, credited),
		"long":             invoice(manyLines, included, byTransfer),
		"hostile":          invoice(hostileText),
		"american-seller":  invoice(americanSeller),
		"peppol-with-rate": invoice(tiered, included, dutchSeller),
	}
}

func dutchSeller(d *Document) { d.Seller.Country, d.Seller.TaxID = "NL", "NL123456789B01" }

func americanSeller(d *Document) {
	d.Seller.Party = pricing.Party{Name: "Initech", City: "Austin", Region: "TX", Country: "US", TaxID: "12-3456789"}
	d.Buyer.Party = pricing.Party{Name: "Hooli", Country: "US"}
	d.Seller.Currency, d.Currency = "usd", "usd"
	d.TaxCountry, d.TaxRegion, d.TaxPercent = "US", "TX", "8.25"
}

// sampleLogo is a transparent PNG of three rising bars.
func sampleLogo() []byte {
	picture := image.NewNRGBA(image.Rect(0, 0, 200, 200))
	for bar := range 3 {
		for x := bar * 68; x < bar*68+52; x++ {
			for y := 120 - bar*55; y < 190; y++ {
				picture.Set(x, y, color.NRGBA{0x33, 0x50, 0x9e, uint8(115 + bar*70)})
			}
		}
	}
	var file bytes.Buffer
	_ = png.Encode(&file, picture)
	return file.Bytes()
}

var samplesDir = flag.String("samples", "", "write the sample documents to this directory, to look at or validate")

func TestEverySampleIsWrittenInEveryFormat(t *testing.T) {
	for name, d := range samples() {
		for _, f := range allFormats {
			file := write(t, d, f)
			if *samplesDir == "" {
				continue
			}
			if err := os.WriteFile(filepath.Join(*samplesDir, name+f.Extension()), []byte(file), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
}
