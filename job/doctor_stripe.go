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

// The catch-up reads with ten minutes' overlap, and so bears a clock that is off by less.
const (
	clockDrifts = 30 * time.Second
	clockIsOff  = 5 * time.Minute
)

const reachStripe = "check STRIPE_API_BASE, HTTPS_PROXY and the firewall, and that a proxy passes this endpoint"

func (d *doctor) checkStripe(ctx context.Context, payers bool) {
	client, err := stripeclient.New(d.Stripe, stripeclient.Charge)
	if d.stumbled("key", err, "") {
		return
	}
	defer client.Close()
	d.checkDailyCap(ctx)
	if !d.checkAccess(ctx, client) {
		return
	}
	if d.checkKey(ctx, client) && payers && d.state != nil {
		d.checkPayers(ctx, client)
	}
}

func (d *doctor) checkDailyCap(ctx context.Context) {
	if d.stumbled("settings", d.Check(), "") || d.state == nil || len(d.DailyCaps) == 0 {
		return
	}
	currencies, err := d.Ledger.Currencies(ctx)
	if d.stumbled("daily cap", err, reachDatabase) {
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
		d.find("daily cap", Passed, d.DailyCaps.String(), "")
	} else {
		d.find("daily cap", verdict, "it has no amount for "+strings.Join(uncapped, ", ")+", which a live run refuses", "add them to BILLER_DAILY_CAP")
	}
}

// checkAccess reports whether the account, which is the first probe, can be read.
func (d *doctor) checkAccess(ctx context.Context, client *stripeclient.Client) (accountRead bool) {
	for i, probe := range stripeclient.Probes {
		reply := client.Probe(ctx, probe, keys.ForPeriod("doctor", rand.Text(), ""))
		f := reply.Failure
		if i == 0 && f != nil && f.Status == 0 {
			d.find("Stripe", Unanswered, f.Error(), reachStripe)
			return false
		}
		if i == 0 {
			d.checkClocks(reply.Date)
			accountRead = f == nil
		}
		switch {
		case f == nil:
			d.find("access", Passed, probe.String(), "")
		case f.Status == http.StatusUnauthorized:
			d.find("key", Failed, f.Error(), "put a key that is neither revoked nor expired in STRIPE_API_KEY")
			return false
		case probe.StandIn:
			d.find("access", Warned, f.Error(), fmt.Sprintf("give the key %q, which reconcile needs; a proxy need not pass this endpoint", probe.Permission))
		case f.Status/100 == 4 && f.Status != http.StatusTooManyRequests:
			d.find("access", Failed, f.Error(), fmt.Sprintf("give the key %q, or let the proxy pass this endpoint", probe.Permission))
		default:
			d.find("access", Unanswered, f.Error(), reachStripe)
		}
	}
	return accountRead
}

// checkClocks takes in the database's, which dates the edits that are made in plain SQL.
func (d *doctor) checkClocks(stripeNow time.Time) {
	if stripeNow.IsZero() {
		d.find("clock", Warned, "the reply has no Date header to compare with", "let the proxy pass that header")
		return
	}
	name, lead := "this machine's", d.Ledger.Now().Sub(stripeNow)
	if database := lead + d.clockLead; database.Abs() > lead.Abs()+time.Second {
		name, lead = "the database's", database
	}
	detail := fmt.Sprintf("%s is %s ahead of Stripe's", name, lead.Round(time.Second))
	if lead < 0 {
		detail = fmt.Sprintf("%s is %s behind Stripe's", name, -lead.Round(time.Second))
	}
	const fix = "synchronise it with NTP"
	switch {
	case lead.Abs() < clockDrifts:
		d.find("clock", Passed, fmt.Sprintf("within %s of Stripe's", clockDrifts), "")
	case d.Ledger.Rehearsal:
		d.find("clock", Warned, detail, "unset BILLER_CLOCK once the rehearsal is over")
	case lead.Abs() < clockIsOff:
		d.find("clock", Warned, detail, fix)
	default:
		d.find("clock", Failed, detail, fix)
	}
}

func (d *doctor) checkKey(ctx context.Context, client *stripeclient.Client) (fits bool) {
	key := d.Stripe.Key
	account, _, err := client.Account(ctx, d.Ledger.Now())
	if err == nil && d.state != nil {
		err = d.state.Fits(account, key.Live())
	}
	if d.stumbled("key", err, reachStripe) {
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
		d.find("key", Warned, detail, "it can also refund and pay out: use a restricted key, as docs/deploying.md describes")
	} else {
		d.find("key", Passed, detail, "")
	}
	return true
}
