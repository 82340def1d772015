package main

import (
	"archive/zip"
	"compress/zlib"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"codeberg.org/go-fonts/dejavu/dejavusans"
	"codeberg.org/go-fonts/dejavu/dejavusansbold"
	"github.com/signintech/gopdf"
	"golang.org/x/sync/errgroup"

	"biller/internal/stripesim"
)

var documents = flag.Int("documents", 10_000, "invoices, for export")

const sellerAndRates = `
seller: {name: Acme GmbH, address: Hauptstr. 1, postal_code: "10115", city: Berlin, country: DE, currency: usd,
         tax_id: DE123456789, email: billing@acme.example, iban: DE89370400440532013000}
tax_rates:
  - {country: DE, percent: "19", from: 2021-01-01}
`

// subscribeWithDocuments adds subscriptions whose invoices are numbered and taxed, and have a buyer to be mailed to.
func (t *trial) subscribeWithDocuments(n int) {
	t.run("apply", t.writeFile("seller.yaml", sellerAndRates))
	t.subscribe("sub_", n, "pm_")
	t.exec(`
		INSERT INTO customers (id, name, email, address, postal_code, city, country)
		SELECT customer, 'Globex ' || right(customer, 6) || ' GmbH', customer || '@globex.example',
			'Marktplatz 7', '80331', 'München', 'DE'
		FROM subscriptions`)
}

// export writes a month's invoices as PDF, beside gopdf alone. Both use every core.
func export(l *lab) {
	t := l.newTrial(stripesim.Config{})
	defer t.close()
	t.subscribeWithDocuments(*documents)
	t.run("run")
	t.settle()

	bare := timeBarePDFs(*documents)
	path := filepath.Join(l.dir, "invoices.zip")
	u := t.run("invoice", "export", "--month=2027-03", "--output="+path)
	archive := get(zip.OpenReader(path))
	defer archive.Close()
	if len(archive.File) != *documents {
		must(fmt.Errorf("%d documents were written; want %d", len(archive.File), *documents))
	}
	header("Work", "PDFs a second", "Ratio", "Ratio by CPU time", "Cores used")
	row := func(name string, u usage) {
		fmt.Printf("| %s | %.0f | %.2f | %.2f | %.1f |\n", name, float64(*documents)/u.wall.Seconds(),
			bare.wall.Seconds()/u.wall.Seconds(), bare.cpu.Seconds()/u.cpu.Seconds(), u.cpu.Seconds()/u.wall.Seconds())
	}
	row("Bare gopdf", bare)
	row(fmt.Sprintf("`invoice export`, in %d MB", u.peakMB), u)
}

// invoiceWords are about those of the exported invoices.
var invoiceWords = []string{
	"Invoice", "Acme GmbH", "Hauptstr. 1", "10115 Berlin", "Germany", "billing@acme.example", "VAT ID DE123456789",
	"Bill to", "Globex 4f2a9c GmbH", "Marktplatz 7", "80331 München", "Germany", "Number", "2027-000042",
	"Date of issue", "1 March 2027", "Description", "Quantity", "Unit price", "Amount", "Team",
	"1 March 2027 to 31 March 2027", "1", "$25.20", "$25.20", "Net", "$25.20", "VAT 19%", "$4.79", "Total", "$29.99",
	"Amount due", "$29.99", "Page 1 of 1",
}

// timeBarePDFs draws those words in biller's two fonts, parsed beforehand, with no layout and no database.
func timeBarePDFs(n int) usage {
	// The collector is set as biller sets it, or that would be most of the difference.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	var fonts gopdf.FontContainer
	must(fonts.AddTTFFontData("regular", dejavusans.TTF))
	must(fonts.AddTTFFontData("bold", dejavusansbold.TTF))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	started, cpuBefore := time.Now(), ownCPU()
	for range n {
		group.Go(func() error { return drawBarePDF(&fonts) })
	}
	must(group.Wait())
	return usage{wall: time.Since(started), cpu: ownCPU() - cpuBefore}
}

func ownCPU() time.Duration {
	var used syscall.Rusage
	must(syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

func drawBarePDF(fonts *gopdf.FontContainer) error {
	var pdf gopdf.GoPdf
	pdf.Start(gopdf.Config{PageSize: *gopdf.PageSizeA4})
	pdf.SetCompressLevel(zlib.BestSpeed)
	pdf.AddPage()
	must(pdf.AddTTFFontFromFontContainer("regular", fonts))
	must(pdf.AddTTFFontFromFontContainer("bold", fonts))
	for i, words := range invoiceWords {
		family := "regular"
		if i%4 == 0 {
			family = "bold"
		}
		pdf.SetXY(50, 50+20*float64(i))
		must(pdf.SetFont(family, "", 10))
		must(pdf.Text(words))
	}
	_, err := pdf.WriteTo(io.Discard)
	return err
}
