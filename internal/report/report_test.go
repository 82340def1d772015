package report

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"
	"pgregory.net/rapid"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/ledger/books"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// asWorkbook writes a table, and opens the file again.
func asWorkbook(t *testing.T, rowsPerSheet int, table Table) *excelize.File {
	t.Helper()
	var file bytes.Buffer
	book := newWorkbook(&file)
	book.rowsPerSheet = rowsPerSheet
	s := &sheet{workbook: book, table: table}
	must(t, table.rows(s.add))
	must(t, s.finish())
	must(t, book.save())
	opened, err := excelize.OpenReader(&file)
	must(t, err)
	return opened
}

func TestTablePastTheRowLimitContinuesOnFurtherSheets(t *testing.T) {
	var want []string
	for i := range 500 {
		want = append(want, fmt.Sprintf("%04d", i))
	}
	file := asWorkbook(t, 181, Table{"lines", "Lines", columns("id"), func(emit emitter) error {
		return emitEach(want, emit, func(id string) []Cell { return []Cell{text(id)} })
	}})
	var got []string
	for _, name := range []string{"Lines", "Lines 2", "Lines 3"} {
		rows, err := file.GetRows(name)
		must(t, err)
		if panes, _ := file.GetPanes(name); len(rows) > 181 || rows[0][0] != "id" || !panes.Freeze {
			t.Errorf("%s has %d rows under %q, and the panes %+v", name, len(rows), rows[0], panes)
		}
		got = append(got, slices.Concat(rows[1:]...)...)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the sheets have %q", got)
	}
}

func TestWorkbookHasNumbersAndTheWallClockOfTheBooks(t *testing.T) {
	tokyo, err := calendar.Zone("Asia/Tokyo")
	must(t, err)
	row := []Cell{
		amount("usd", -123456), amount("jpy", 2000), amount("kwd", 1250), amount("isk", 50000),
		date(calendar.NewDate(2027, 3, 1)), instant(time.Date(2027, 3, 1, 6, 0, 0, 0, tokyo)), text("_x0041_"),
	}
	file := asWorkbook(t, 10, Table{"t", "T", columns(strings.Fields("a b c d e f g")...),
		func(emit emitter) error { return emit(row...) }})
	for raw, want := range map[bool]string{
		true:  "[-1234.56 2000 1.250 500 46447 46447.25 _x0041_]",
		false: "[-1,234.56 2,000 1.250 500 2027-03-01 2027-03-01 06:00:00 _x0041_]",
	} {
		rows, err := file.GetRows("T", excelize.Options{RawCellValue: raw})
		must(t, err)
		if fmt.Sprint(rows[1]) != want {
			t.Errorf("got %v, want %s", rows[1], want)
		}
	}
}

func TestJournalBalancesAndClearingFollowsStripeWhateverMoved(t *testing.T) {
	others := []billing.Category{billing.CategoryFee, billing.CategoryPayout, billing.CategoryPayoutReversal, "new"}
	categories := slices.Concat(others, billing.PaymentCategories)
	rapid.Check(t, func(t *rapid.T) {
		var day cash
		var atStripe, entry, clearing money.Minor
		for range rapid.IntRange(1, 12).Draw(t, "movements") {
			a := books.Activity{
				Ours: rapid.Bool().Draw(t, "ours"), Category: rapid.SampledFrom(categories).Draw(t, "category"),
				Gross: money.Minor(rapid.Int32().Draw(t, "gross")), Fee: money.Minor(rapid.Int16().Draw(t, "fee")),
			}
			a.Tax = money.Minor(rapid.Int16().Draw(t, "tax"))
			day.add(a)
			atStripe += a.Gross - a.Fee
		}
		for _, p := range day.postings() {
			entry += p.amount
			if p.role == "clearing" {
				clearing += p.amount
			}
			if DefaultAccounts()[p.role] == "" {
				t.Fatalf("%s has no account", p.role)
			}
		}
		if entry != 0 || clearing != atStripe {
			t.Fatalf("the entry is out by %d, and clearing moves by %d where Stripe's balance does by %d",
				entry, clearing, atStripe)
		}
	})
}

func TestEveryCurrencyIsShownHoweverManyThereAre(t *testing.T) {
	all := sums{}
	for _, c := range money.Currencies() {
		all.add(c, "collected", 1_000_000, 99_999_999_999_00)
	}
	var g Grid
	table := new(Report).completenessTable()
	table.rows = func(emit emitter) error { return all.emit([]string{"collected", "held"}, emit) }
	must(t, asPivot(Room{Width: 100}, "All")(&g, table))
	shown := 0
	for _, part := range g.Parts {
		shown += len(part.Head) / 2
		if len(part.Head) > 7 {
			t.Errorf("%q would not fit in 100 characters", part.Head)
		}
	}
	if shown != len(all) || g.Footnote != "None: held." {
		t.Errorf("%d of %d currencies are shown, over the footnote %q", shown, len(all), g.Footnote)
	}
}

func TestCountsAreHeadedByWhatTheyCount(t *testing.T) {
	r := new(Report)
	one := sums{}
	one.add("usd", "any", 1, 100)
	for _, c := range []struct {
		table Table
		want  string
	}{
		{r.unbilledTable(), "Items"},
		{r.completenessTable(), "Invoices"},
		{r.ageingTable(), "Invoices"},
	} {
		c.table.rows = func(emit emitter) error { return one.emit([]string{"any"}, emit) }
		var g Grid
		must(t, asPivot(Room{Width: 100}, "All")(&g, c.table))
		if got := g.Parts[0].Head[1]; got != c.want {
			t.Errorf("the count of %s is headed %q, want %q", c.table.Name, got, c.want)
		}
	}
}
