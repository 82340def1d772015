// Package demo bills a book on a private PostgreSQL and a simulated Stripe, crashes in mid-charge, and recovers.
package demo

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/stripesim"
)

// The sample: a seller and a price list, subscriptions, and a month of one's usage.
var (
	//go:embed prices.yaml
	samplePrices string
	//go:embed sample.csv
	sample string
	//go:embed usage.csv
	sampleUsage string
)

// The sample's invoice with seats, usage and a coupon, and the customer to whom it goes.
const (
	sampleInvoice = "sub_1001:2027-03-01"
	sampleBuyer   = `id,name,address,postal_code,city,country
cus_uxYl4Ee4JeZWTO,Globex SARL,1 rue de la Paix,75002,Paris,FR`
)

// sampleDay is when most of the sample falls due.
var sampleDay = time.Date(2027, time.March, 1, 9, 0, 0, 0, time.UTC)

// keysExpire is longer than Stripe remembers an idempotency key.
const keysExpire = 25 * time.Hour

// Options say what a demo bills, and where its words go.
type Options struct {
	File        string // to import: "-" is Stdin, and empty is the sample
	ImportFlags []string
	Prices      string    // the file to apply before File, if any
	Report      string    // the file to write the finance report to
	Now         time.Time // when the demo of a File starts
	Stdin       io.Reader
	Narrate     func(line string) // a line can quote the file, control characters included
}

// Result is what the demo billed. Due comes from the plan made before anything was sent, and the other
// figures from the simulator's own record.
type Result struct {
	Due        billing.Sum `json:"due"`
	Charged    billing.Sum `json:"charged"`
	Pending    billing.Sum `json:"pending"`
	Declined   billing.Sum `json:"declined"`
	NotSent    int         `json:"not_sent"`
	Duplicates int         `json:"duplicates"`
	Report     string      `json:"report"`
	Invoice    string      `json:"invoice,omitempty"` // a PDF, of the sample only
}

// Run plays the demo. The running executable must be biller.
func Run(ctx context.Context, o Options) (Result, error) {
	start := o.Now
	if o.File == "" {
		start = sampleDay
	}
	o.Narrate("Starting a private PostgreSQL and a simulated Stripe.")
	stage, err := newStage(ctx, start)
	if err != nil {
		return Result{}, err
	}
	defer stage.close()

	d := &demo{stage: stage, Options: o}
	acts := []func(context.Context) error{d.load, d.plan, d.crash, d.recover, d.repeat, d.closeBooks, d.writeInvoice}
	for _, act := range acts {
		if err := act(ctx); err != nil {
			return Result{}, err
		}
	}
	d.count()
	return d.result, nil
}

// demo holds what the acts of one demo share. Each act runs this very binary, as an operator would.
type demo struct {
	*stage
	Options
	acts     int
	dueNow   int
	firstDay calendar.Date // of the report
	result   Result
}

func (d *demo) tell(format string, args ...any) {
	d.acts++
	d.Narrate(fmt.Sprintf("%d. %s", d.acts, fmt.Sprintf(format, args...)))
}

func (d *demo) load(ctx context.Context) error {
	if err := d.biller(ctx, nil, "migrate"); err != nil {
		return err
	}
	if err := d.applyPrices(ctx); err != nil {
		return err
	}
	// Nothing real is billed, so days that are past can be rehearsed too.
	args := append([]string{"import", "--bill-past"}, d.ImportFlags...)
	args = append(args, "--", cmp.Or(d.File, "-"))
	cmd := d.command(ctx, args...)
	cmd.Stdin = d.Stdin
	if d.File == "" {
		cmd.Stdin = strings.NewReader(sample)
	}
	said, err := d.say(cmd)
	if err != nil {
		return err
	}
	summary, _, _ := strings.Cut(said, " `biller run --dry-run`")
	flagNote := ""
	if d.File != "" {
		flagNote = ", with --bill-past"
	}
	d.tell("Import%s: %s", flagNote, summary)
	if d.File != "" {
		return nil
	}
	if err := d.feed(ctx, sampleBuyer, "customer", "import", "-"); err != nil {
		return err
	}
	return d.feed(ctx, sampleUsage, "usage", "import", "-")
}

func (d *demo) applyPrices(ctx context.Context) (err error) {
	switch {
	case d.Prices != "":
		_, err = d.say(d.command(ctx, "apply", "--", d.Prices))
	case d.File == "":
		err = d.feed(ctx, samplePrices, "apply", "-")
	}
	return err
}

// feed runs a command on a part of the sample.
func (d *demo) feed(ctx context.Context, input string, args ...string) error {
	cmd := d.command(ctx, args...)
	cmd.Stdin = strings.NewReader(input)
	_, err := d.say(cmd)
	return err
}

// plan moves the clock on to a day when something is due, and notes what will be due by the end of the demo.
func (d *demo) plan(ctx context.Context) error {
	const step = 7 * 24 * time.Hour
	const steps = 53 // a year of weeks
	var plan billing.Plan
	for range steps {
		plan = billing.Plan{}
		if err := d.biller(ctx, &plan, "run", "--dry-run"); err != nil {
			return err
		}
		if plan.Send.Count > 0 || len(plan.Holds) > 0 {
			break
		}
		d.sim.Advance(step)
	}
	d.dueNow = plan.Send.Count
	d.firstDay = calendar.DateOf(plan.AsOf, time.UTC)
	for _, charge := range plan.First { // the oldest come first
		d.firstDay = min(d.firstDay, cmp.Or(charge.Start, d.firstDay))
	}
	d.tell("Plan for %s: %s due.", plan.AsOf.Format("2 January 2006"), plural(d.dueNow, "period"))
	if len(plan.Holds) > 0 {
		first := plan.Holds[0]
		d.tell("Held: %s, such as %s, since %s.",
			plural(plan.Withheld.Count, "period"), first.SubscriptionID, first.Detail)
	}

	var later billing.Plan
	err := d.biller(ctx, &later, "run", "--dry-run", "--clock", d.sim.Now().Add(keysExpire).Format(time.RFC3339))
	d.result.Due = later.Send
	return err
}

// crash kills a run at the worst moment: Stripe has taken the money, and the reply has not left.
func (d *demo) crash(ctx context.Context) error {
	killed, err := d.killAfter(d.command(ctx, "run"), stripesim.Confirm, d.dueNow/2+1)
	if killed {
		d.tell("Run: killed with SIGKILL in mid-charge, when Stripe had taken %s.",
			plural(len(d.sim.Payments()), "payment"))
	} else if err == nil {
		d.tell("Run: it ended before there was a charge to interrupt.")
	}
	return err
}

func (d *demo) recover(ctx context.Context) error {
	d.sim.Advance(keysExpire)
	d.tell("25 hours pass. Stripe forgets every idempotency key, and more periods may fall due.")
	before := len(d.sim.Payments())
	if err := d.biller(ctx, nil, "run"); err != nil {
		return err
	}
	d.tell("Run: it waits out the dead run's lease, reads back what that had paid, and charges %d more.",
		len(d.sim.Payments())-before)
	return nil
}

func (d *demo) repeat(ctx context.Context) error {
	before := len(d.sim.Attempts())
	if err := d.biller(ctx, nil, "run"); err != nil {
		return err
	}
	d.tell("Run again: %s.", plural(len(d.sim.Attempts())-before, "new charge"))
	return nil
}

func (d *demo) closeBooks(ctx context.Context) error {
	window := []string{"--from", d.firstDay.String(), "--to", calendar.DateOf(d.sim.Now(), time.UTC).String()}
	if err := d.biller(ctx, nil, append([]string{"reconcile"}, window...)...); err != nil {
		return err
	}
	said, err := d.say(d.command(ctx, append([]string{"report", "--output", d.Report}, window...)...))
	if err == nil {
		d.result.Report = d.Report
		d.tell("Reconcile with Stripe, and report. %s", said)
	}
	return err
}

// writeInvoice puts one of the sample's invoices beside the report.
func (d *demo) writeInvoice(ctx context.Context) error {
	if d.File != "" || d.Prices != "" {
		return nil
	}
	file := filepath.Join(filepath.Dir(d.Report), "biller-demo-invoice.pdf")
	if _, err := d.say(d.command(ctx, "invoice", "download", sampleInvoice, "--output", file)); err != nil {
		return err
	}
	d.result.Invoice = file
	d.tell("Write an invoice with seats, usage, a coupon and tax: %s.", file)
	return nil
}

func (d *demo) count() {
	r := &d.result
	latest := map[[2]string]stripesim.Payment{}
	for _, attempt := range d.sim.Attempts() {
		latest[[2]string{attempt.Owner(), attempt.Invoice()}] = attempt
	}
	sums := map[stripesim.Status]*billing.Sum{
		stripesim.Succeeded: &r.Charged,
		stripesim.Pending:   &r.Pending,
		stripesim.Failed:    &r.Declined,
	}
	for _, attempt := range latest {
		sums[attempt.Status].Add(money.Currency(attempt.Currency), money.Minor(attempt.Amount))
	}
	r.NotSent = max(0, r.Due.Count-len(latest))
	r.Duplicates = len(d.sim.Duplicates())
}

// plural writes "1 period" and "2 periods".
func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}
