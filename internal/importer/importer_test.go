package importer_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"biller/internal/calendar"
	"biller/internal/importer"
	"biller/internal/pricing"
)

type result struct {
	terms    []pricing.Terms
	problems []string
	ignored  []string
}

// read takes the rows for new subscriptions, apart from those that are known.
func read(t *testing.T, content string, options importer.Options, known ...pricing.Terms) (r result) {
	t.Helper()
	refused := func(err error) bool {
		if _, ok := errors.AsType[*importer.Problem](err); ok {
			r.problems = append(r.problems, err.Error())
		} else if err != nil {
			t.Fatal(err)
		}
		return err != nil
	}
	file, err := importer.Open(strings.NewReader(content), options)
	if refused(err) {
		return r
	}
	defer file.Close()
	for row, err := range file.Rows() {
		if refused(err) {
			continue
		}
		var current *pricing.Terms
		if at := slices.IndexFunc(known, func(k pricing.Terms) bool { return k.ID == row.ID }); at >= 0 {
			current = &known[at]
		}
		terms, problems := row.Over(current)
		for _, p := range problems {
			refused(p)
		}
		if problems == nil {
			r.terms = append(r.terms, terms)
		}
	}
	r.ignored = file.Ignored()
	return r
}

func (r result) want(t *testing.T, terms ...pricing.Terms) {
	t.Helper()
	if r.problems != nil || !slices.Equal(r.terms, terms) {
		t.Errorf("got  %+v\nwant %+v\nproblems: %q", r.terms, terms, r.problems)
	}
}

func (r result) wantRefusal(t *testing.T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(r.problems, "\n"), part) {
			t.Errorf("want a refusal with %q, got %q and %+v", part, r.problems, r.terms)
		}
	}
}

var (
	monthly = pricing.Terms{
		ID: "0042", Customer: "cus_a", Amount: 2999, Currency: "usd", Interval: calendar.Month, IntervalCount: 1,
		Start: calendar.NewDate(2026, 11, 21), Timezone: "UTC", Quantity: 1, Status: pricing.Active, Discount: 1250, Plan: "Café",
		TaxIncluded: true, CollectBy: pricing.Automatic, NetDays: 30,
	}
	yearly = pricing.Terms{
		ID: "43", Customer: "cus_b", Amount: 123450, Currency: "eur", Interval: calendar.Year, IntervalCount: 1,
		Start: calendar.NewDate(2026, 12, 2), Timezone: "UTC", Quantity: 1, Status: pricing.Canceled,
		TaxIncluded: true, CollectBy: pricing.Automatic, NetDays: 30,
	}
)

const (
	header = "id,customer,amount,currency,interval,start,discount_percent,status,plan\n"
	first  = "0042,cus_a,29.99,usd,month,2026-11-21,12.5,,Café\n"
	second = "43,cus_b,1234.50,eur,year,2026-12-02,,canceled,\n"
	clean  = header + first + second
)

func TestFilesAsPeopleSaveThemGiveTheCleanResult(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	for name, content := range map[string]string{
		"clean":            clean,
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"old Mac":          strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16 with tabs": utf16,
		"split accents":    strings.ReplaceAll(clean, "é", "e\u0301"),
		"spaces":           strings.ReplaceAll(clean, ",", "\u00a0, "),
		"title and gaps":   "sep=,\nOur \"best\" subscribers\n,Customer,,,,,,,Plan\n\n" + header + first + ",,,,,,,,\n  \n" + second + "\n\n",
		"German": "Subscription ID;Customer ID;Price;Currency;Billing Period;Start Date;Discount %;Status;Plan Name\n" +
			"0042;cus_a;29,99 $;USD;Monthly;21.11.2026;12,5 %;Active;Café\n43;cus_b;1.234,50 €;EUR;Annual;02.12.2026;-;Cancelled;",
		"American": "PLAN,Status,Discount,startDate,Interval,Currency,Amount,Customer,ID\n" +
			`Café,,12.5%,"Nov 21st, 2026",1 month,usd,US$29.99,cus_a,"=""0042"""` + "\n" + `,ended,0,2-Dec-26,per year,eur,"EUR 1,234.50",cus_b,43`,
		"JSON array": `[
			{"id": "0042", "customer": "cus_a", "amount": 29.99, "currency": "usd", "interval": "month",
			 "start": "2026-11-21", "discount_percent": 12.5, "plan": "Café"},
			{"id": 43, "customer": "cus_b", "amount": 1234.5, "currency": "eur", "interval": "year",
			 "start": "2026-12-02", "status": "canceled"}
		]`,
		"JSON Lines": `{"id":"0042","customer":"cus_a","amount":2.999e1,"currency":"usd","interval":"month","start":1795262400,"discount_percent":12.5,"plan":"Caf\u00e9"}

{"id":43,"customer":"cus_b","amount_cents":123450,"currency":"eur","interval":"year","start":"2026-12-02","status":"canceled","plan":null,"tags":[1]}`,
	} {
		t.Run(name, func(t *testing.T) { read(t, content, importer.Options{}).want(t, monthly, yearly) })
	}
}

func TestDamagedFilesAreRefusedWithTheCause(t *testing.T) {
	for name, c := range map[string]struct{ content, want string }{
		"empty":                {" \n", "is empty"},
		"only a header":        {header, "no rows"},
		"no header":            {first + second, "no header"},
		"no id":                {strings.Replace(clean, "id,", "ref,", 1), "--map HEADER=id"},
		"cut short":            {clean[:len(clean)-20], "line 3: the header has 9 values"},
		"unquoted comma":       {strings.Replace(clean, "1234", "1,234", 1), "needs quotes"},
		"unclosed quote":       {strings.Replace(clean, "Café", `"Café`, 1), "line 2: a quote"},
		"sorted with header":   {first + header + second, "line 1: a subscription stands above the header"},
		"totals":               {clean + "Total,,1264.49,,,,,,\n", "line 4: looks like a total"},
		"two prices":           {"id,price,amount_cents\n", `"price" and "amount_cents" both stand for amount`},
		"Windows-1252":         {strings.Replace(clean, "é", "\xe9", 1), "not UTF-8"},
		"rounded ID":           {strings.Replace(clean, "0042", "1.23E+15", 1), `line 2, column "id", value "1.23E+15": has been turned into a number`},
		"formula error":        {strings.Replace(clean, "0042", "#N/A", 1), "spreadsheet's error"},
		"endless row":          {header + `"` + strings.Repeat("x\n", importer.MaxRowBytes), "line 2: a"},
		"endless JSON":         {`{"id":"` + strings.Repeat("x", 2*importer.MaxRowBytes), "limit of 1 MB"},
		"cut JSON":             {`{"id":"1","amount":29.9`, "line 1: not valid JSON Lines"},
		"JSON key twice":       {`{"id":"1","amount":1,"amount":2}`, "stands twice"},
		"cut JSON array":       {`[{"id":"1"},{"id":"2"}`, "line 3: not one whole JSON array"},
		"cut JSON element":     {`[{"id":"1"},{"id":"2`, "line 2: not one whole JSON array"},
		"two JSON arrays":      {`[{"id":"1"}] [{"id":"2"}]`, "not one whole JSON array"},
		"JSON array of others": {`[{"id":"1"},2]`, "line 2: not one whole JSON array"},
		"empty JSON array":     {`[]`, "no rows"},
		"endless JSON array":   {`[{"id":"` + strings.Repeat("x", 2*importer.MaxRowBytes), "limit of 1 MB"},
		"old XLS":              {"\xd0\xcf\x11\xe0\xa1\xb1", "save it as .xlsx"},
	} {
		t.Run(name, func(t *testing.T) { read(t, c.content, importer.Options{}).wantRefusal(t, c.want) })
	}
}

func TestEveryBadCellIsListedAndControlCharactersStayText(t *testing.T) {
	content := header + "1,cus_a,free,usd,often,2026-11-21,,,\n" + second + "3,cus_\x1b[2J,1,usd,month,2026-11-21,,,\n"
	read(t, content, importer.Options{}).wantRefusal(t,
		`line 2, column "amount", value "free"`, `line 2, column "interval", value "often"`, `line 4, column "customer", value "cus_\x1b[2J"`)
}

func TestMapNamesAColumnAndWinsOverASynonym(t *testing.T) {
	content := "ID,Vertrag,Kunde," + strings.TrimPrefix(header, "id,customer,") + "7," + first + "8," + second
	read(t, content, importer.Options{Map: []string{"vertrag=id", "customer=Kunde"}}).want(t, monthly, yearly)
	read(t, content, importer.Options{Map: []string{"Vertag=id"}}).wantRefusal(t, `"Vertag", which is not a header`)
	read(t, content, importer.Options{Map: []string{"Vertrag"}}).wantRefusal(t, "is not HEADER=COLUMN")
}

func TestAnUpdateIsReadAgainstTheSubscriptionsOwnTerms(t *testing.T) {
	tokyo := monthly
	tokyo.Currency, tokyo.Timezone = "jpy", "Asia/Tokyo"
	want := tokyo
	want.Amount, want.CancelAt, want.Discount = 2000, calendar.NewDate(2027, 4, 1), 0
	read(t, "id,amount,cancel_at,discount_percent\n0042,¥2000,2027-03-31T15:00:00Z,\n", importer.Options{}, tokyo).want(t, want)
	read(t, "id,amount\n42,2000\n", importer.Options{}, tokyo).wantRefusal(t, "no known subscription", "customer, currency, interval, start")
	read(t, "id,currency\n0042,usd\n", importer.Options{}, tokyo).wantRefusal(t, "needs the amount")
}

func FuzzWhatIsAcceptedIsValid(f *testing.F) {
	f.Add(clean)
	f.Add("id;amount;start;discount %;interval\n0042;1.234,5e1 $;Mon 03/02/27 9:05 PM +01:00;0,5%;every 2 weeks")
	f.Add(`{"id":"0042","amount":2.9e1,"start":1795262400,"quantity":"1,000"}`)
	f.Add("id,Customer ID,amount,currency,interval,interval_count,start,period start,Current Period End (UTC),x\n" +
		"1,cus_a,1,usd,month,,2027-01-01,2027-01-01,2027-01-09 10:00 PST,y")
	f.Add(`[{"id":"0042","period start":"2027-01-01","period end":"2027-02-01","interval_count":1}]`)
	f.Fuzz(func(t *testing.T, content string) {
		r := read(t, content, importer.Options{}, monthly)
		if r.terms == nil && r.problems == nil {
			t.Error("neither rows nor a refusal")
		}
		for _, terms := range r.terms {
			check(t, terms.Validate())
		}
	})
}
