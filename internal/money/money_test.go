package money

import (
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestAmountsAreReadAndWrittenInStripesUnits(t *testing.T) {
	for _, c := range []struct {
		currency        Currency
		text, formatted string
		minor           Minor
	}{
		{"usd", "29.99", "$29.99", 2999},
		{"usd", "0.05", "$0.05", 5},
		{"usd", "-123456.50", "-$123,456.50", -12345650},
		{"jpy", "2000", "¥2,000", 2000},
		{"mga", "2000", "MGA 2,000", 2000},
		{"isk", "1990", "ISK 1,990", 199000},
		{"huf", "1990.00", "HUF 1,990.00", 199000},
		{"kwd", "5.120", "KWD 5.120", 5120},
	} {
		got, err := c.currency.Parse(c.text)
		if err != nil || got != c.minor || c.currency.Decimal(got) != c.text || c.currency.Format(got) != c.formatted {
			t.Errorf("%s %s is %d (%v), written %s and %s", c.text, c.currency, got, err, c.currency.Decimal(got), c.currency.Format(got))
		}
	}
}

func TestParseNeverRoundsOrGuesses(t *testing.T) {
	for currency, texts := range map[Currency][]string{
		"usd": {"", ".", "-", "29.999", "1,5", "1.2.3", "1e3", "+5", "1-2", "--1", " 1", "99999999999999999999"},
		"jpy": {"0.5"},
		"isk": {"10.50"},
		"kwd": {"5.124"},
	} {
		for _, text := range texts {
			if got, err := currency.Parse(text); err == nil {
				t.Errorf("%q %s was read as %d", text, currency, got)
			}
		}
	}
}

func TestShareRoundsHalfAwayFromZeroToAChargeableAmount(t *testing.T) {
	if up, down := Currency("usd").Share(1, 1, 2), Currency("usd").Share(-1, 1, 2); up != 1 || down != -1 {
		t.Errorf("half a cent is %d, and minus half %d", up, down)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []Currency{"usd", "isk", "kwd"} {
		for range 2000 {
			amount, whole := Minor(random.Int64N(1<<random.IntN(50)))/c.Step()*c.Step(), 1+random.Int64N(400_000)
			part := random.Int64N(whole + 1)
			steps := big.NewRat(int64(amount), whole*int64(c.Step()))
			steps.Mul(steps, big.NewRat(part, 1))
			want, _ := new(big.Int).SetString(steps.FloatString(0), 10)
			if got := c.Share(amount, part, whole); got != Minor(want.Int64())*c.Step() {
				t.Fatalf("%d/%d of %d %s is %d, want %s steps", part, whole, amount, c, got, want)
			}
		}
	}
}
