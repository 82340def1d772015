package document

import (
	"math/big"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"biller/internal/money"
	"biller/internal/pricing"
	"biller/internal/property"
)

// anyDocument draws an invoice or a credit note with lines of every shape.
func anyDocument(t *rapid.T) *Document {
	return invoice(func(d *Document) {
		d.Currency = rapid.SampledFrom([]money.Currency{"eur", "jpy", "kwd", "isk"}).Draw(t, "currency")
		d.TaxPercent = rapid.SampledFrom([]money.Decimal{"19", "8.875", "27", "0"}).Draw(t, "percent")
		d.TaxOnTop = rapid.Bool().Draw(t, "on top")
		d.Lines = rapid.SliceOfN(anyLine(d.Currency), 0, 12).Draw(t, "lines")
		if rapid.Bool().Draw(t, "credit note") {
			credited(d)
		}
	})
}

func anyLine(currency money.Currency) *rapid.Generator[pricing.Line] {
	return rapid.Custom(func(t *rapid.T) pricing.Line {
		l := pricing.Line{
			Quantity:   rapid.SampledFrom([]money.Decimal{"", "0", "1", "-3", "0.333", "184317"}).Draw(t, "quantity"),
			UnitAmount: rapid.SampledFrom([]money.Decimal{"", "0", "9.99", "0.0015", "-2"}).Draw(t, "unit"),
			FlatAmount: rapid.SampledFrom([]money.Decimal{"", "25", "0.125"}).Draw(t, "flat"),
		}
		exact := currency.Exact(l.UnitAmount)
		exact.Mul(exact, l.Quantity.Rat())
		l.Amount = currency.Round(exact.Add(exact, currency.Exact(l.FlatAmount)))
		other := money.Minor(rapid.Int64Range(-99_999, 99_999).Draw(t, "other")) * currency.Step()
		l.Amount = rapid.SampledFrom([]money.Minor{l.Amount, -l.Amount, other}).Draw(t, "amount")
		return l
	})
}

func TestNetLinesAddUpAndStayNearTheirShare(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		d := anyDocument(t)
		step := d.Currency.Step()
		var sum money.Minor
		for _, it := range d.items() {
			sum += it.net
			off := big.NewRat(int64(it.amount), 1)
			if !d.TaxOnTop {
				off = d.withoutTax(off)
			}
			off.Sub(off, big.NewRat(int64(it.net), 1))
			if it.net%step != 0 || off.Abs(off).Cmp(big.NewRat(int64(step), 1)) >= 0 {
				t.Fatalf("a line of %d has a net of %d", it.amount, it.net)
			}
		}
		if sum+d.Tax != d.Total {
			t.Fatalf("net lines of %d and tax of %d are not the total of %d", sum, d.Tax, d.Total)
		}
	})
}

func TestLargestRemainderTakesTheOddCent(t *testing.T) {
	d := invoice(included, func(d *Document) {
		d.Lines = []pricing.Line{{Amount: 0}, {Amount: 500}, {Amount: 999}} // exactly 0, 420.17 and 839.50
	})
	if got, want := d.netAmounts(), []money.Minor{0, 420, 840}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLinesFollowACreditNoteWhoseTaxIsRoundedWithEarlierOnes(t *testing.T) {
	for _, tax := range []money.Minor{158, 159, 161} {
		d := invoice(only(999), included, credited)
		d.Tax = tax
		if got := d.netAmounts(); got[0] != d.Net() {
			t.Errorf("got %v, want %d", got, d.Net())
		}
	}
}
