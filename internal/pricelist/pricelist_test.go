package pricelist

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"biller/internal/pricing"
)

func read(t *testing.T, content string) *File {
	t.Helper()
	file, err := Read(strings.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// price is a file with one price, whose further fields begin on line 5.
func price(fields ...string) string {
	return "prices:\n- id: a\n  currency: eur\n  interval: month\n  " + strings.Join(fields, "\n  ") + "\n"
}

func tiers(list ...string) string {
	return price("model: volume", "tiers:", "- "+strings.Join(list, "\n  - "))
}

func TestEverySpellingOfAPriceIsTheSamePrice(t *testing.T) {
	want := []pricing.Price{{
		ID: "a", Name: "a", Currency: "eur", Interval: "month", IntervalCount: 1, Model: pricing.Volume,
		Tiers: []pricing.Tier{{UpTo: 1000, UnitAmount: "0.002"}, {FlatAmount: "5"}},
	}}
	plain := tiers("{up_to: 1000, unit_amount: 0.002}", "{flat_amount: 5}")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	for name, content := range map[string]string{
		"plain":    plain,
		"quoted":   tiers(`{up_to: "1000", unit_amount: "0.0020"}`, `{flat_amount: "5.00"}`),
		"inf":      tiers("{up_to: 1000, unit_amount: .002}", "{up_to: inf, flat_amount: 5}"),
		"null":     tiers("{up_to: 1000, unit_amount: 2e-03}", "{up_to: null, flat_amount: 5}"),
		"point":    tiers("{up_to: 1000.0, unit_amount: 0.002}", "{flat_amount: 5.0}"),
		"capitals": strings.Replace(plain, "eur", "EUR", 1),
		"BOM":      "\ufeff" + plain,
		"CRLF":     strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":   utf16,
		"markers":  "---\n" + plain + "---\n",
		"JSON": "\t" + `{"prices":[{"id":"a","currency":"eur","interval":"month","model":"volume","meter":null,` +
			"\n\t" + `"tiers":[{"up_to":1000,"unit_amount":0.002},{"flat_amount":5}]}]}`,
	} {
		file := read(t, content)
		if len(file.Problems) > 0 || !reflect.DeepEqual(file.Prices, want) {
			t.Errorf("%s: got %+v and %v", name, file.Prices, file.Problems)
		}
	}
}

func TestEntriesAreReadExactly(t *testing.T) {
	for _, c := range []struct{ content, want string }{
		{price("unit_amount: 123456789012345678.123456789012"), `"unit_amount":"123456789012345678.123456789012"`},
		{price("unit_amount: 010"), `"model":"per_unit","unit_amount":"10"`},
		{price("unit_amount: 1", "meter: m"), `"aggregate":"sum"`},
		{price("unit_amount: 1", "name: 1.10"), `"name":"1.10"`},
		{`{"coupons":[{"id":"c","percent_off":12.5,"name":"\ud83d\ude00 \/ \\u \u00e9"}]}`, `"😀 / \\u é"`},
		{"coupons:\n- &c {id: c, percent_off: 5, periods: 2}\n- {<<: *c, id: d, percent_off: 6}",
			`{"id":"d","name":"d","percent_off":6,"periods":2}`},
		{price("unit_amount: 1") + "coupons: [{id: a, percent_off: 100}]", `"percent_off":100`},
	} {
		got, _ := json.Marshal(read(t, c.content))
		if !strings.Contains(string(got), c.want) || !strings.Contains(string(got), `"Problems":null`) {
			t.Errorf("%s\ngot %s, want %s", c.content, got, c.want)
		}
	}
}

func TestEachMistakeIsListedOnceWithItsLine(t *testing.T) {
	const last = "{unit_amount: 1}"
	for _, c := range []struct{ content, want string }{
		{"", "line 1: the file is empty"},
		{"# nothing\n---\n", "line 1: the file is empty"},
		{"{}", "line 1: the file is empty"},
		{"- id: a", "line 1: the file must have the fields coupons, exchange_rates, prices, seller, tax_rates, and is"},
		{"prices: []\n---\ncoupons: []", "line 2: a second YAML document"},
		{"prices: []\nbuyer: {}", "line 2: buyer is an unknown field"},
		{"prices: []\nprices: []", "line 2: prices is given twice: it is also on line 1"},
		{"prices: {id: a}", "line 1: prices must be a list"},
		{"prices:\n- seats", "line 2: price: must have fields"},
		{"prices:\n- {id: a\n- id: b", "line 2: the YAML or JSON is broken"},
		{"prices:\n\t- id: a", "line 2: the YAML or JSON is broken"},
		{price("name: *none"), "line 5: the YAML or JSON is broken"},
		{price("name: caf\xe9"), "line 5: this is not UTF-8"},
		{price("unit_amont: 1"), "line 5: price a: unit_amont is an unknown field: did you mean unit_amount?"},
		{price("unit_amount: 1", "unit_amount: 2"), "line 6: price a: unit_amount is given twice"},
		{price("unit_amount: [1]"), "line 5: price a: unit_amount must be a number"},
		{price("unit_amount: 1,5"), "line 5: price a: unit_amount must be a number"},
		{price("unit_amount: 0x10"), "line 5: price a: unit_amount must be a number"},
		{price("unit_amount: 1e-13"), "line 5: price a: unit_amount must be a number"},
		{price("unit_amount: -1"), "line 5: price a: unit_amount must not be negative"},
		{price("name: A"), "line 2: price a: unit_amount is required"},
		{price("unit_amount: 1", "meter: false", "aggregate: max"), "line 6: price a: meter must be text"},
		{price("unit_amount: 1", `meter: ""`), "line 6: price a: meter must be text"},
		{price("unit_amount: 1", "interval_count: 0"), "line 6: price a: interval_count must be between"},
		{price("tiers: [" + last + "]"), "line 2: price a: model is required"},
		{tiers("{up_to: 9, unit_amount: 1}", "{up_to: 9, unit_amount: 1}", last),
			"line 8: price a: tiers[1].up_to must be more than 9"},
		{tiers("{up_to: 0, unit_amount: 1}"), "line 7: price a: tiers[0].up_to must be 1 or more"},
		{tiers("{up_to: inf, unit_amount: 1}", last), "line 7: price a: tiers[0].up_to is required"},
		{tiers("{up_to: 1.000, unit_amount: 1}", last), "line 7: price a: tiers[0].up_to must be a whole number"},
		{tiers("{up_to: 1,000, unit_amount: 1}", last), "line 7: price a: tiers[0].000 is an unknown field: write"},
		{tiers("{flat_amount: x}"), "line 7: price a: tiers[0].flat_amount must be a number"},
		{"coupons:\n- {id: c, percent_off: 5, periods: 0}", "line 2: coupon c: periods must be 1 or more"},
		{"coupons:\n- {id: c, percent_off: 5%}", "line 2: coupon c: percent_off must be a number"},
		{"coupons:\n- {id: c, amount_off: 5}", "line 2: coupon c: currency is required"},
		{"coupons:\n- {percent_off: 5}", "line 2: coupon: id is required"},
		{"coupons:\n- {id: c, percent_off: 5}\n- {id: c, percent_off: 5}", "line 3: coupon c: id is used twice"},
		{"coupons:\n- &c {id: c, percent_off: 5, <<: *c}", "line 2: coupon c: << takes in itself"},
		{strings.Repeat(" ", MaxFileBytes+1), "the file is larger than 2 MiB"},
	} {
		got := read(t, c.content).Problems
		if len(got) != 1 || !strings.HasPrefix(got[0].String(), c.want) {
			t.Errorf("%.200s\ngot %q, want %q", c.content, got, c.want)
		}
	}
}

func TestRefusalNamesACauseThatIsHardToSee(t *testing.T) {
	for content, want := range map[string]string{
		"prices:\n\t- id: a":                                  "line 2 is indented with a tab",
		"```yaml\nprices: []\n```":                            "line 1 has a Markdown fence",
		"// exported\n{\n \"prices\": []\n}":                  "line 1 has a // comment",
		"prices:\n- id:\u00a0a\n  name: A":                    "line 2 has a no-break space",
		`coupons: [{id: c, amount_off: 1, currency: "eur "}]`: `(it is "eur ")`,
	} {
		if got := fmt.Sprint(read(t, content).Problems); !strings.Contains(got, want) {
			t.Errorf("%s\ngot %s, want %q", content, got, want)
		}
	}
}

func TestAllMistakesAreListedAtOnce(t *testing.T) {
	file := read(t, `prices:
- id: a
  currency: euro
  interval: monthly
  unit_amount: x
- {id: b, currency: eur, interval: month, unit_amount: 1}
coupons:
- {id: c, percent_off: 101}`)
	var got []string
	for _, p := range file.Problems {
		got = append(got, fmt.Sprint(p.Line, " ", p.Field))
	}
	if strings.Join(got, ", ") != "3 currency, 4 interval, 5 unit_amount, 8 percent_off" || len(file.Prices) != 1 {
		t.Errorf("got %v, and the prices %v", file.Problems, file.Prices)
	}
}

func TestAliasesCannotMakeASmallFileLarge(t *testing.T) {
	doubling := "coupons:\n- &a0 {id: c, percent_off: 5}\n"
	for i := 1; i < maxMergeDepth; i++ {
		doubling += fmt.Sprintf("- &a%d {id: c%[1]d, <<: [*a%d, *a%[2]d, *a%[2]d, *a%[2]d]}\n", i, i-1)
	}
	repeating := "coupons:\n- &a {name: " + strings.Repeat("x", 1<<20) + "}\n" + strings.Repeat("- *a\n", 100)
	for _, content := range []string{doubling, repeating, "coupons: [&a {<<: [*a, *a, *a]}]"} {
		got := read(t, content).Problems
		if len(got) != 1 || !strings.Contains(got[0].Reason, "aliases expand") {
			t.Errorf("%.60s: got %.300v", content, fmt.Sprint(got))
		}
	}
}
