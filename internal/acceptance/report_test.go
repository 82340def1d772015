package acceptance

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"biller/internal/billertest"
	"biller/internal/money"
	"biller/internal/report"
	"biller/internal/stripesim"
)

type reportJSON struct {
	Verdict      string
	Reasons      []string
	Exceptions   []exceptionJSON
	Closed       []exceptionJSON `json:"closed_exceptions"`
	Completeness []struct {
		Currency, Class string
		Periods         int
		Amount          int64 `json:"amount_minor"`
	}
}

func reportOn(w *billertest.World, args ...string) (r reportJSON) {
	w.T.Helper()
	w.OK(append([]string{"report", "--json"}, args...)...).JSON(&r)
	return r
}

// classes lists those that have any period, as "usd collected 1 2999".
func (r reportJSON) classes() string {
	var rows []string
	for _, row := range r.Completeness {
		if row.Periods > 0 {
			rows = append(rows, fmt.Sprint(row.Currency, " ", row.Class, " ", row.Periods, " ", row.Amount))
		}
	}
	return strings.Join(rows, ", ")
}

// csvRows reads a table of the report, with each row by column name.
func csvRows(w *billertest.World, args ...string) (rows []map[string]string) {
	w.T.Helper()
	records, err := csv.NewReader(strings.NewReader(w.OK(append([]string{"report", "--format", "csv"}, args...)...).Stdout)).ReadAll()
	w.Must(err)
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

// sumBy adds up a column of amounts by currency and by the other columns named.
func sumBy(w *billertest.World, rows []map[string]string, column string, by ...string) map[string]int64 {
	w.T.Helper()
	sums := map[string]int64{}
	for _, row := range rows {
		key := strings.ToLower(row["currency"])
		amount, err := money.Currency(key).Parse(row[column])
		w.Must(err)
		for _, name := range by {
			key += " " + row[name]
		}
		sums[key] += int64(amount)
	}
	return sums
}

// busyAccount has every kind of balance transaction, on both sides of Los Angeles's and UTC's ends of March.
func busyAccount(t *testing.T) *billertest.World {
	w := billertest.New(t, func(c *stripesim.Config) {
		c.BookPendingDebits = true
		c.Settlements = map[string]stripesim.Settlement{"gbp": {Currency: "eur", RateMillionths: 1_170_000, FeeBasisPoints: 325, FixedFee: 25, DisputeFee: 2000}}
	})
	must := func(id string, err error) string { w.Must(err); return id }
	w.SubscribeMany(3)
	w.Subscribe("pounds", "currency=gbp", "amount=12.34")
	w.Subscribe("yen", "currency=jpy", "amount=2000")
	w.Subscribe("debit", "currency=eur", "payment_method=pm_sepa")
	w.Subscribe("bounces", "currency=eur", "payment_method=pm_sepa_fail", "start=2027-03-29")
	w.OK("run")
	w.At("2027-03-10")
	w.OK("run")
	refund := refundOf(w, paymentOf(w, "sub_00001").Charge, 1000)
	dispute := must(w.Sim.Dispute(paymentOf(w, "pounds").Charge))
	refundOf(w, w.Sim.PlantForeign(7000, "usd").ID, 2000)
	plantLike(w, paymentOf(w, "sub_00002"), "namespace=staging")
	w.Sim.PlantTransaction(stripesim.Transaction{Category: "fee", Amount: -250})
	w.Sim.PlantTransaction(stripesim.Transaction{Category: "invented_next_year", Amount: 333, Fee: 3})
	must(w.Sim.Payout("usd", 1500))
	w.At("2027-03-29")
	w.OK("run")
	w.At("2027-04-01T03:00:00Z")
	w.OK("run")
	w.At("2027-04-12")
	w.Must(w.Sim.FailRefund(refund))
	w.Must(w.Sim.WinDispute(dispute))
	must(w.Sim.ReturnDebit(w.Value(`SELECT charge_id FROM periods WHERE subscription_id = 'debit' AND period_start = '2027-03-01'`)))
	w.At("2027-05-02")
	acceptFailedRefund(w)
	return w
}

func TestTotalsAreTheSimulatorsOwnInAnyZone(t *testing.T) {
	t.Parallel()
	w := busyAccount(t)
	for _, name := range []string{"UTC", "America/Los_Angeles"} {
		zone, err := time.LoadLocation(name)
		w.Must(err)
		for _, month := range []time.Month{time.March, time.April} {
			from := time.Date(2027, month, 1, 0, 0, 0, 0, zone)
			window := []string{"--month", from.Format("2006-01"), "--timezone", name}
			wantOurTotals(w, window, w.Sim.Totals(from, from.AddDate(0, 1, 0), "biller"))
			wantWholeAccount(w, window, w.Sim.Totals(from, from.AddDate(0, 1, 0), ""))
		}
	}
	w.OK("report", "--month", "2027-03").Says("BALANCED", "invented_next_year", "Other products")
}

func wantOurTotals(w *billertest.World, window []string, want map[string]stripesim.Totals) {
	w.T.Helper()
	var got struct {
		Verdict string
		Totals  []json.RawMessage
	}
	w.OK(append([]string{"report", "--json"}, window...)...).JSON(&got)
	if got.Verdict != "balanced" || len(got.Totals) != len(want) {
		w.T.Fatalf("%v is %s with the totals %s, want %v", window, got.Verdict, got.Totals, want)
	}
	lines := sumBy(w, csvRows(w, window...), "net")
	for currency, t := range want {
		entry := fmt.Sprintf(`{"currency":%q,"collected_minor":%d,"refunded_minor":%d,"disputed_minor":%d,"fees_minor":%d,"net_minor":%d}`,
			currency, t.Collected, t.Refunded, t.Disputed, t.Fees, t.Net)
		if !slices.ContainsFunc(got.Totals, func(raw json.RawMessage) bool { return string(raw) == entry }) || lines[currency] != t.Net {
			w.T.Errorf("%v has the totals %s and lines of %v, want %s", window, got.Totals, lines, entry)
		}
	}
}

func wantWholeAccount(w *billertest.World, window []string, want map[string]stripesim.Totals) {
	w.T.Helper()
	bridge := csvRows(w, append(window, "--table", "bridge")...)
	journal := csvRows(w, append(window, "--table", "journal", "--accounts", "clearing=1210")...)
	for entry, sum := range sumBy(w, journal, "amount", "journal_no") {
		if sum != 0 {
			w.T.Errorf("%v: the entry %s is out by %d", window, entry, sum)
		}
	}
	activity, change, accounts := sumBy(w, bridge, "balance_activity"), sumBy(w, bridge, "balance_change"), sumBy(w, journal, "amount", "account_code")
	for c, t := range want {
		if activity[c] != t.Net || change[c] != t.Net-t.PaidOut || accounts[c+" 1210"] != change[c] || accounts[c+" 1000"] != t.PaidOut {
			w.T.Errorf("%v: the bridge is %v and the journal %v, but the simulator has %s %+v", window, bridge, accounts, c, t)
		}
	}
}

func TestCashTiesToThePeriods(t *testing.T) {
	t.Parallel()
	w := busyAccount(t)
	var got []string
	for _, row := range csvRows(w, "--month", "2027-03", "--timezone", "America/Los_Angeles", "--table", "tie") {
		got = append(got, strings.Join([]string{row["currency"], row["collected"], row["moved_outside_window"], row["other_periods"], row["not_collected"], row["charged"]}, " "))
	}
	// April's periods began, and were charged, while it was still March in Los Angeles. One debit was pending.
	want := []string{"eur 29.99 0.00 29.99 29.99 89.97", "gbp 12.34 0.00 12.34 0.00 24.68", "jpy 2000 0 2000 0 4000", "usd 89.97 0.00 89.97 0.00 179.94"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEveryPeriodHasOneClassAndAPastMonthNeverChanges(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	const declines = "payment_method=pm_InsufficientFunds"
	for id, terms := range map[string][]string{
		"paid": nil, "free": {"amount=0"}, "tiny": {"amount=0.10"}, "paused": {"status=paused"}, "held": {"amount=40"},
		"unpaid": {"payment_method=pm_LostCard"}, "waived": {declines}, "elsewhere": {declines}, "voided": {declines}, "recovers": {declines},
		"returned": {"payment_method=pm_sepa"}, "pending": {"payment_method=pm_sepa", "start=2027-03-29"},
		"dunning": {declines, "start=2027-03-29"}, "unknown": {"start=2027-03-30"},
		"missed": {"start=2027-03-31", "amount=10"}, "missed_then_canceled": {"start=2027-03-31", "amount=1"}, "april": {"start=2027-04-01"},
		"missed_then_postponed": {"start=2027-03-31", "amount=2"},
	} {
		w.Subscribe(id, terms...)
	}
	w.OK("subscription", "hold", "held", "--reason", "contract")
	w.OK("run")
	w.At("2027-03-09")
	w.OK("subscription", "waive", "waived", "--reason", "goodwill")
	w.OK("subscription", "mark-paid", "elsewhere", "--reason", "wire")
	w.OK("subscription", "adjust", "missed", "--amount", "5", "--reason", "setup")
	w.Exec(`UPDATE subscriptions SET status = 'canceled' WHERE id = 'voided'; UPDATE subscriptions SET payment_method = 'pm_new' WHERE id = 'recovers'`)
	w.OK("run")
	w.At("2027-03-29")
	_, err := w.Sim.ReturnDebit(paymentOf(w, "returned").Charge)
	w.Must(err)
	w.OK("run")
	w.At("2027-03-30")
	w.Sim.SetFault(stripesim.FirstN(100, stripesim.Confirm, stripesim.Stored500()))
	w.Exit(1, "run", "--subscription", "unknown")
	w.Sim.SetFault(nil)

	w.At("2027-04-01T01:00:00Z")
	w.Exit(3, "reconcile", "--month", "last")
	want := "usd collected 3 5998, usd paid_elsewhere 1 2999, usd pending 1 2999, usd unknown 1 2999, usd in_dunning 1 2999, usd unpaid 1 2999, " +
		"usd returned 1 2999, usd waived 1 2999, usd voided 1 2999, usd carried 1 10, usd skipped 1 2999, usd held 1 4000, usd not_yet_attempted 3 1800"
	if got := reportOn(w, "--month", "last").classes(); got != want {
		t.Errorf("March has\n%s, want\n%s", got, want)
	}
	closed := figuresOfMarch(w)
	for _, figure := range []string{`"subscription_id":"missed"`, `"age":"0-30 days","periods":9,"amount_minor":20795`, `"recovered_periods":1,"recovered_minor":2999`} {
		if !strings.Contains(fmt.Sprint(closed), figure) {
			t.Errorf("March lacks %s:\n%v", figure, closed)
		}
	}

	w.Exec(`UPDATE subscriptions SET amount = 12, "interval" = 'week' WHERE id = 'missed'; UPDATE subscriptions SET amount = 14 WHERE id = 'missed';
		UPDATE subscriptions SET cancel_at = '2027-03-31' WHERE id = 'missed_then_canceled'; UPDATE subscriptions SET status = 'active' WHERE id = 'paused';
		UPDATE subscriptions SET payment_method = 'pm_new' WHERE id IN ('dunning', 'unpaid'); UPDATE subscriptions SET discount_percent = 50 WHERE id = 'held';
		UPDATE subscriptions SET start = '2027-04-05' WHERE id = 'missed_then_postponed'`)
	w.Subscribe("backdated", "start=2027-03-15")
	w.OK("subscription", "adjust", "held", "--amount", "7", "--reason", "late")
	w.OK("subscription", "release", "held", "--reason", "signed")
	w.OK("subscription", "waive", "returned", "--reason", "lost cause")
	refundOf(w, paymentOf(w, "paid").Charge, 0)
	w.At("2027-04-08")
	w.OK("run")
	w.At("2027-05-01")
	w.OK("run")
	wantNoException(w)
	for table, rows := range figuresOfMarch(w) {
		if rows != closed[table] {
			t.Errorf("March's %s was\n%s\nand is now\n%s", table, closed[table], rows)
		}
	}
}

// figuresOfMarch is every table but those of exceptions, which are meant to close.
func figuresOfMarch(w *billertest.World) map[string]string {
	var all map[string]json.RawMessage
	w.OK("report", "--json", "--month", "2027-03").JSON(&all)
	figures := map[string]string{}
	for _, table := range report.TableNames() {
		if !strings.HasSuffix(table, "exceptions") {
			figures[table] = string(all[table])
		}
	}
	return figures
}

func TestUsersTextStaysTextInEveryFormat(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	const formula, markup = `=HYPERLINK("x","y")`, "<img src=x onerror=alert(1)>"
	w.Subscribe(formula, "customer=cus_1", "payment_method=pm_1")
	w.Subscribe("0042", "currency=jpy", "amount=2000")
	w.Subscribe(markup, "customer=cus_2", "payment_method=pm_LostCard")
	w.OK("run")
	plantLike(w, paymentOf(w, "0042"), "subscription=\x1b[2Jwiped")
	w.Exit(3, "reconcile")

	for format, unsafe := range map[string]string{"text": "\x1b", "json": "\x1b", "csv": "\x1b", "html": "<img"} {
		if out := w.OK("report", "--format", format).Stdout; strings.Contains(out, unsafe) || !strings.Contains(out, "wiped") {
			t.Errorf("the %s has %q, or lacks the subscription:\n%s", format, unsafe, out)
		}
	}
	if !slices.ContainsFunc(csvRows(w), func(row map[string]string) bool { return row["subscription_id"] == "'"+formula }) {
		t.Errorf("the formula is live in %v", csvRows(w))
	}

	book, err := excelize.OpenReader(strings.NewReader(w.OK("report", "--format", "xlsx").Stdout))
	w.Must(err)
	rows, err := book.GetRows("Lines")
	w.Must(err)
	for i, row := range rows[1:] {
		at := fmt.Sprint(i + 2)
		live, _ := book.GetCellFormula("Lines", "J"+at)
		gross, _ := book.GetCellType("Lines", "F"+at)
		want := map[string]string{formula: "29.99", "0042": "2,000"}[row[9]]
		if live != "" || gross != excelize.CellTypeUnset || row[10] != "2027-03-01" || row[5] != want && !strings.HasSuffix(row[9], "wiped") {
			t.Errorf("the workbook has the line %q, with the formula %q and a gross of type %v", row, live, gross)
		}
	}
	if panes, _ := book.GetPanes("Lines"); len(rows) != 4 || !panes.Freeze || len(book.GetSheetList()) != len(report.TableNames()) {
		t.Errorf("the workbook has %d lines, the panes %+v and the sheets %q", len(rows)-1, panes, book.GetSheetList())
	}
}

func TestReportNamesItsFileAndNeverLeavesHalfOfOne(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	w.At("2027-04-01T00:30:00Z")
	delete(w.Env, "STRIPE_API_KEY")
	dir := t.TempDir()
	w.Env["TMPDIR"] = filepath.Join(dir, "missing")
	w.OK("report", "--month", "last", "--format", "xlsx", "--output", dir).Says("biller-2027-03.xlsx", "incomplete")
	w.OK("report", "--month", "last", "--timezone", "America/Chicago", "--table", "journal", "--output", dir)
	path, link := filepath.Join(dir, "close.html"), filepath.Join(t.TempDir(), "latest.html")
	w.Must(errors.Join(os.WriteFile(path, nil, 0o600), os.Symlink(path, link)))
	w.OK("report", "--output", link)
	written, err := os.ReadFile(path)
	w.Must(err)

	w.Exec(`ALTER TABLE balance_transactions RENAME TO gone`)
	w.Exit(1, "report", "--output", path)
	kept, err := os.ReadFile(path)
	w.Must(err)
	entries, err := os.ReadDir(dir)
	w.Must(err)
	if got := fmt.Sprint(entries); got != "[- biller-2027-02-journal.csv - biller-2027-03.xlsx - close.html]" || string(kept) != string(written) || !strings.HasPrefix(string(kept), "<!doctype") {
		t.Errorf("the directory has %s, and close.html is %.50q", got, kept)
	}
}

func TestWrongWindowOrOutputIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	for args, cause := range map[string]string{
		"report --month 2027-13":                       "such as 2027-03",
		"reconcile --month 2027-04":                    "today is 2027-03-01",
		"reconcile --month last --from 2027-01-01":     "month",
		"report --to 2027-03-01":                       "--to needs --from",
		"report --from 2027-02-10 --to 2027-02-09":     "is before",
		"report --from 01/02/2027":                     "--from",
		"report --from 2001-01-01":                     "ten years",
		"report --table line":                          "lines",
		"report --table journal --format html":         "--format csv",
		"report --accounts sales=4000":                 "revenue",
		"report --output " + t.TempDir() + "/missing/": "cannot write in",
	} {
		w.Exit(2, strings.Fields(args)...).Says(cause)
	}
}
