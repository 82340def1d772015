package job

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"time"

	"biller/keys"
	"biller/stripeclient"
)

// How far a clock may be from Stripe's before doctor warns, and before it fails. The catch-up lists with ten
// minutes of overlap, so it tolerates a clock that is off by less than that.
const (
	clockSkewWarn = 30 * time.Second
	clockSkewFail = 5 * time.Minute
)

const reachStripe = "check STRIPE_API_BASE, HTTPS_PROXY and the firewall, and that a proxy passes this endpoint"

func (d *doctor) checkStripe(ctx context.Context, payers bool) {
	client, err := stripeclient.New(d.Stripe, stripeclient.Charge)
	if d.recordError("key", err, "") {
		return
	}
	defer client.Close()
	d.checkDailyCap(ctx)
	if !d.checkAccess(ctx, client) {
		return
	}
	d.checkRefunds(ctx)
	d.checkPortal(ctx)
	if !d.checkKey(ctx, client) || d.state == nil {
		return
	}
	d.checkStripeBilling(ctx, client)
	if payers {
		d.checkPayers(ctx, client)
	}
}

func (d *doctor) checkDailyCap(ctx context.Context) {
	if d.recordError("settings", d.Check(), "") || d.state == nil || len(d.DailyCaps) == 0 {
		return
	}
	currencies, err := d.Ledger.Currencies(ctx)
	if d.recordError("daily cap", err, reachDatabase) {
		return
	}
	var uncapped []string
	for _, currency := range currencies {
		if _, capped := d.DailyCaps[currency]; !capped {
			uncapped = append(uncapped, currency.Code())
		}
	}
	verdict := Warned
	if d.Stripe.Key.Live() {
		verdict = Failed
	}
	if uncapped == nil {
		d.add("daily cap", Passed, d.DailyCaps.String(), "")
	} else {
		d.add("daily cap", verdict,
			"it has no amount for "+strings.Join(uncapped, ", ")+", which a live run does not charge",
			"add them to BILLER_DAILY_CAP")
	}
}

// checkAccess probes each endpoint. The first probe reads the Stripe account, and the result is whether it could.
func (d *doctor) checkAccess(ctx context.Context, client *stripeclient.Client) (accountRead bool) {
	for i, probe := range stripeclient.Probes {
		reply := client.Probe(ctx, probe, keys.ForPeriod("doctor", rand.Text(), ""))
		f := reply.Failure
		if i == 0 && f != nil && f.Status == 0 {
			d.add("Stripe", Unanswered, f.Error(), reachStripe)
			return false
		}
		if i == 0 {
			d.checkClocks(reply.Date)
			accountRead = f == nil
		}
		switch {
		case f == nil:
			d.add("access", Passed, probe.String(), "")
		case f.Status == http.StatusUnauthorized:
			d.add("key", Failed, f.Error(), "put a key that is neither revoked nor expired in STRIPE_API_KEY")
			return false
		case probe.StandIn:
			const fix = "give the key %q, which reconcile needs; a proxy need not pass this endpoint"
			d.add("access", Warned, f.Error(), fmt.Sprintf(fix, probe.Permission))
		case f.Status/100 == 4 && f.Status != http.StatusTooManyRequests:
			const fix = "give the key %q, or let the proxy pass this endpoint"
			d.add("access", Failed, f.Error(), fmt.Sprintf(fix, probe.Permission))
		default:
			d.add("access", Unanswered, f.Error(), reachStripe)
		}
	}
	return accountRead
}

// checkClocks compares this machine's clock and the database's with Stripe's, and reports on the one that is
// further off. The database's matters because it dates the edits that are made in plain SQL.
func (d *doctor) checkClocks(stripeNow time.Time) {
	if stripeNow.IsZero() {
		d.add("clock", Warned, "the reply has no Date header to compare with", "let the proxy pass that header")
		return
	}
	name := "this machine's"
	lead := d.Ledger.Now().Sub(stripeNow)
	if database := lead + d.clockLead; database.Abs() > lead.Abs()+time.Second {
		name = "the database's"
		lead = database
	}
	detail := fmt.Sprintf("%s is %s ahead of Stripe's", name, lead.Round(time.Second))
	if lead < 0 {
		detail = fmt.Sprintf("%s is %s behind Stripe's", name, -lead.Round(time.Second))
	}
	const fix = "synchronise it with NTP"
	switch {
	case lead.Abs() < clockSkewWarn:
		d.add("clock", Passed, fmt.Sprintf("within %s of Stripe's", clockSkewWarn), "")
	case d.Ledger.Rehearsal:
		d.add("clock", Warned, detail, "unset BILLER_CLOCK once the rehearsal is over")
	case lead.Abs() < clockSkewFail:
		d.add("clock", Warned, detail, fix)
	default:
		d.add("clock", Failed, detail, fix)
	}
}

func (d *doctor) checkKey(ctx context.Context, client *stripeclient.Client) (fits bool) {
	key := d.Stripe.Key
	account, _, err := client.Account(ctx, d.Ledger.Now())
	if err == nil && d.state != nil {
		err = d.state.Fits(account, key.Live())
	}
	if d.recordError("key", err, reachStripe) {
		return false
	}
	detail := "a test key of " + account
	if key.Live() {
		detail = "a LIVE key of " + account
	}
	if d.state != nil && d.state.Account == "" {
		detail += "; the first run ties this ledger to that account and mode for good"
	}
	if strings.HasPrefix(string(key), "sk_live_") {
		d.add("key", Warned, detail,
			"it can also refund and pay out: use a restricted key, as docs/deploying.md describes")
	} else {
		d.add("key", Passed, detail, "")
	}
	return true
}
