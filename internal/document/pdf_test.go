package document

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"codeberg.org/go-fonts/dejavu/dejavumathtexgyre"
	"codeberg.org/go-fonts/dejavu/dejavusans"
	"github.com/signintech/gopdf"
)

// run gives a PDF to a program as in.pdf and returns the output. It skips the test if the program is missing.
func run(t *testing.T, pdf, program string, arguments ...string) string {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not installed", program)
	}
	command := exec.CommandContext(t.Context(), program, arguments...)
	command.Dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(command.Dir, "in.pdf"), []byte(pdf), 0o600); err != nil {
		t.Fatal(err)
	}
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
	return string(output)
}

func textOf(t *testing.T, pdf string) string {
	t.Helper()
	return run(t, pdf, "pdftotext", "-raw", "-enc", "UTF-8", "in.pdf", "-")
}

// squeezed has no white space, so that it does not matter where a line was broken.
func squeezed(text string) string { return strings.Join(strings.Fields(text), "") }

func textsOf(l *layout) []string {
	texts := append([]string{l.Title, l.Number, l.Footer, l.Closing.Text, l.Result.Label + l.Result.Value}, l.Notes...)
	for _, party := range l.Parties {
		texts = append(texts, party.Name+strings.Join(party.Lines, ""))
	}
	for _, r := range l.Rows {
		texts = append(texts, r.Text+r.Detail+strings.Join(r.Figures, ""))
	}
	for _, facts := range [][]fact{l.Facts, l.Sums, l.Closing.Facts} {
		for _, f := range facts {
			texts = append(texts, f.Label+f.Value)
		}
	}
	return texts
}

func TestPDFGivesBackEveryFigureAndName(t *testing.T) {
	for name, d := range samples() {
		t.Run(name, func(t *testing.T) {
			got := squeezed(textOf(t, write(t, d, PDF)))
			for _, text := range textsOf(layOut(d.cleaned())) {
				wantAll(t, got, squeezed(text))
			}
		})
	}
}

func TestPDFIsWellFormed(t *testing.T) {
	for name, d := range samples() {
		t.Run(name, func(t *testing.T) { run(t, write(t, d, PDF), "qpdf", "--check", "in.pdf") })
	}
}

func TestUsersTextStaysTextInPDF(t *testing.T) {
	wantAll(t, squeezed(textOf(t, write(t, invoice(hostileText), PDF))), squeezed(hostileSpelledOut))
}

func TestLongInvoiceRepeatsItsHeadingOnNumberedPages(t *testing.T) {
	pages := strings.Split(strings.TrimSuffix(textOf(t, write(t, invoice(manyLines), PDF)), "\f"), "\f")
	if len(pages) < 3 {
		t.Fatalf("got %d pages", len(pages))
	}
	for i, page := range pages {
		wantAll(t, page, "2027-000142", "Share capital", fmt.Sprintf("Page %d of %d", i+1, len(pages)))
		if strings.Contains(page, "Workspace") {
			wantAll(t, page, "DESCRIPTION", "AMOUNT")
		}
	}
}

func TestTextOfAnyLengthStaysOnThePageAndOffOtherText(t *testing.T) {
	w, _ := sharedWriter()
	for _, words := range []int{1, 12, 40, 150, 1500} {
		d := invoice(tiered, byTransfer, included).cleaned()
		d.Lines[1].Quantity = "123456789012345678.123456789012"
		long := strings.Repeat("Ж", words) + strings.Repeat(" Ж word", words)
		fields := []*string{&d.Seller.Name, &d.Seller.Footer, &d.Buyer.Address, &d.CustomerID, &d.Lines[0].Description}
		for _, field := range fields {
			*field = long
		}
		var found int
		for _, s := range typeset(layOut(d), w.fonts, false) {
			found += checkSheet(t, w.fonts, s)
		}
		if want := len(fields) * 2 * words; found < want {
			t.Errorf("%d of %d characters are left", found, want)
		}
	}
}

// checkSheet reports text that is off the page or on other text, and counts the letter Ж.
func checkSheet(t *testing.T, f *fonts, s *sheet) (found int) {
	t.Helper()
	for i, a := range s.texts {
		found += strings.Count(a.text, "Ж")
		end := a.x + f.width(a.text, a.style)
		if a.x < margin || end > rightEdge+0.1 || a.baseline > footerBottom {
			t.Errorf("%q is off the page", a.text)
		}
		for _, b := range s.texts[:i] {
			isLevel := a.baseline-a.size < b.baseline && b.baseline-b.size < a.baseline
			if isLevel && b.x < end && a.x < b.x+f.width(b.text, b.style) {
				t.Errorf("%q is on %q", a.text, b.text)
			}
		}
	}
	return found
}

func buyerNamed(name string) *Document { return invoice(func(d *Document) { d.Buyer.Name = name }) }

func TestCharacterThatAPDFCannotShowIsNamed(t *testing.T) {
	for name, want := range map[string]CharacterError{
		"Acme 株式会社":     {"the buyer's name", '株', ErrNoGlyph},
		"Acme שלום":     {"the buyer's name", 'ש', ErrScript},
		"شركة":          {"the buyer's name", 'ش', ErrScript},
		"किताब":         {"the buyer's name", 'क', ErrScript},
		"Acme \u202eAG": {"the buyer's name", '\u202e', ErrScript},
	} {
		d := buyerNamed(name)
		_, err := tryWrite(d, PDF)
		if got, ok := errors.AsType[*CharacterError](err); !ok || *got != want {
			t.Errorf("%q: got %v, want %v", name, err, &want)
		}
		wantAll(t, write(t, d, HTML), name)
		wantAll(t, write(t, d, UBL), name)
	}
}

func TestEuropeanScriptsNeedNoExtraFont(t *testing.T) {
	got := textOf(t, write(t, buyerNamed("Łódź Ελλάς Київ Cafe\u0301"), PDF))
	wantAll(t, got, "Łódź Ελλάς Київ Café")
}

func TestExtraFontFillsInCharacterByCharacter(t *testing.T) {
	const name = "Acme 𝒜𝒞 Київ" // DejaVu Sans lacks the two in the middle, and the extra font the last four
	if _, err := tryWrite(buyerNamed(name), PDF); !errors.Is(err, ErrNoGlyph) {
		t.Fatalf("without the font: got %v", err)
	}
	w, err := NewWriter(dejavumathtexgyre.TTF)
	if err != nil {
		t.Fatal(err)
	}
	var pdf strings.Builder
	if err := w.Write(&pdf, buyerNamed(name), PDF); err != nil {
		t.Fatal(err)
	}
	wantAll(t, textOf(t, pdf.String()), name)
}

func TestUnusableExtraFontIsRefused(t *testing.T) {
	for _, file := range [][]byte{[]byte("not a font"), dejavusans.TTF[:300], dejavusans.TTF[:750_000]} {
		if _, err := NewWriter(file); err == nil {
			t.Errorf("%d bytes were taken for a font", len(file))
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	w, _ := sharedWriter()
	d := samples()["showcase"]
	for _, f := range allFormats {
		b.Run(string(f), func(b *testing.B) {
			for b.Loop() {
				if err := w.Write(io.Discard, d, f); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkBareGopdf draws the same words in the same two fonts, parsed beforehand, with no layout, colour or logo.
func BenchmarkBareGopdf(b *testing.B) {
	w, _ := sharedWriter()
	texts := typeset(layOut(samples()["showcase"]), w.fonts, true)[0].texts
	for b.Loop() {
		var pdf gopdf.GoPdf
		pdf.Start(gopdf.Config{PageSize: *gopdf.PageSizeA4})
		pdf.AddPage()
		err := errors.Join(
			pdf.AddTTFFontFromFontContainer("DejaVuSans", &w.fonts.parsed),
			pdf.AddTTFFontFromFontContainer("DejaVuSans-Bold", &w.fonts.parsed),
		)
		for _, t := range texts {
			family := "DejaVuSans"
			if t.isBold {
				family += "-Bold"
			}
			pdf.SetXY(t.x, t.baseline)
			err = errors.Join(err, pdf.SetFont(family, "", t.size), pdf.Text(t.text))
		}
		_, writeErr := pdf.WriteTo(io.Discard)
		if err := errors.Join(err, writeErr); err != nil {
			b.Fatal(err)
		}
	}
}
