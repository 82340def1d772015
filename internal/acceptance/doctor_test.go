package acceptance

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
	"biller/job"
	"biller/stripeclient"
)

func TestDoctorPassesAndLeavesNoTrace(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "payment_method=")
	w.OK("doctor", "--customers").Says("Ready to bill", "a test key of acct_simulator", "POST /v1/payment_intents/{id}/confirm", "1 of 1 subscriptions have")
	if written := w.Value(`SELECT (SELECT count(*) FROM runs) + count(account) FROM ledger`); written != "0" || len(w.Sim.Intents()) > 0 {
		t.Errorf("doctor wrote %s rows, and made %d intents", written, len(w.Sim.Intents()))
	}
}

func TestDoctorNamesEachMissingPermission(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	for endpoint, permission := range map[stripesim.Endpoint]string{
		stripesim.Account: "Accounts: read", stripesim.Customers: "Customers: read",
		stripesim.List: "PaymentIntents: write", stripesim.Read: "PaymentIntents: write", stripesim.Create: "PaymentIntents: write",
		stripesim.Confirm: "PaymentIntents: write", stripesim.Cancel: "PaymentIntents: write",
		stripesim.Charges: "Charges and refunds: read", stripesim.BalanceTransactions: "Balance, and Balance transaction sources: read",
	} {
		w.Sim.Deny(billertest.Key, endpoint)
		w.Exit(2, "doctor").Says("HTTP 403", fmt.Sprintf("give the key %q", permission))
		w.Sim.RestoreKey(billertest.Key)
	}
	w.Sim.Deny(billertest.Key, stripesim.Disputes, stripesim.Payouts)
	w.OK("doctor").Says(`"Disputes: read"`, `"Payouts: read"`)
	w.Sim.RevokeKey(billertest.Key)
	w.Exit(2, "doctor").Says("neither revoked nor expired")
}

func TestDoctorTakesNoProxysAnswerForStripes(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	proxy := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/confirm") {
			http.NotFound(out, r)
		} else {
			w.Sim.ServeHTTP(out, r)
		}
	}))
	defer proxy.Close()
	w.Exit(2, "doctor", "--stripe-api-base", proxy.URL).Says("confirm: HTTP 404", "let the proxy pass")
	for _, fault := range []stripesim.Fault{stripesim.EmptyOK(), stripesim.BadGateway()} {
		w.Sim.SetFault(stripesim.FirstN(1, stripesim.Create, fault))
		w.Exit(1, "doctor").Says("no answer")
	}
}

func TestDoctorFindsWhatIsWrongWithTheSettings(t *testing.T) {
	t.Parallel()
	w := billertest.New(t, func(c *stripesim.Config) { c.Start = time.Now().Add(-time.Hour) })
	w.Subscribe("a", "currency=eur")
	w.Env["BILLER_CLOCK"], w.Env["STRIPE_API_KEY"] = "", "sk_live_doctor"
	w.Exit(2, "doctor").Says("needs a daily cap", "ahead of Stripe's", "NTP", "fsync is off", "LIVE", "use a restricted key", "see durable, settings, clock")
	w.Exit(2, "doctor", "--daily-cap", "usd=10").Says("no amount for EUR")
	w.Exec(`UPDATE ledger SET account = 'acct_other', livemode = true, scanned_from = now(), cursor = now()`)
	w.Exit(2, "doctor").Says("belongs to the Stripe account acct_other")
	delete(w.Env, "STRIPE_API_KEY")
	w.Exit(2, "doctor").Says("set STRIPE_API_KEY", "PostgreSQL")
}

func TestDoctorFindsWhatIsWrongWithTheDatabase(t *testing.T) {
	t.Parallel()
	w := billertest.NewAlone(t)
	replica, err := w.Server.Replica(t.Context())
	w.Must(err)
	defer func() { _ = replica.Stop() }()
	w.Exit(2, "doctor", "--database-url", replica.URL(w.Database)).Says("is a replica")
	w.OK("status", "--database-url", replica.URL(w.Database))
	w.Exit(2, "doctor", "--database-url", w.Server.URL("postgres")).Says("biller migrate")

	w.Exec(`ALTER DATABASE ` + w.Database + ` SET default_transaction_read_only = on`)
	w.Exit(2, "doctor").Says("default_transaction_read_only is on")
	w.Server.Crash()
	w.Exit(1, "doctor").Says("that PostgreSQL is up", "a test key of")
	w.Must(w.Server.Restart(t.Context()))
}

func TestDoctorCountsAllWhoCannotPayAndNamesOnlyTheFirst(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Exec(`
		INSERT INTO subscriptions (id, customer, amount, currency, interval, start)
		SELECT i, 'cus_missing', 5, 'usd', 'month', '2027-03-01' FROM generate_series(0, $1::int) i`, job.MaxPayerFaults)
	var d job.Diagnosis
	w.Exit(2, "doctor", "--customers", "--json").Says("100001 of 100001").JSON(&d)
	if len(d.Payers) != job.MaxPayerFaults {
		t.Errorf("it names %d, want %d", len(d.Payers), job.MaxPayerFaults)
	}
}

func TestDoctorListsWhoCannotPayAndReadsEachCustomerOnce(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Sim.SetMethod("pm_own", stripesim.Method{Customer: "cus_1"})
	w.Subscribe("fine", "customer=cus_1", "payment_method=pm_own")
	w.Subscribe("fine_too", "customer=cus_1", "payment_method=")
	w.Subscribe("gone", "customer=cus_missing")
	w.Subscribe("gone_and_canceled", "customer=cus_missing2", "status=canceled")
	w.Subscribe("lost", "customer=cus_2", "payment_method=pm_missing")
	w.Subscribe("loose", "customer=cus_2")
	w.Subscribe("none", "customer=cus_nomethod", "payment_method=")
	w.Subscribe("theirs", "customer=cus_2", "payment_method=pm_own")

	var d job.Diagnosis
	w.Exit(2, "doctor", "--customers", "--json").JSON(&d)
	var got []string
	for _, fault := range d.Payers {
		got = append(got, fault.Subscription+": "+string(fault.Problem))
	}
	want := []string{
		"gone: " + string(job.NoSuchCustomer), "loose: " + string(job.DetachedMethod), "lost: " + string(job.NoSuchMethod),
		"none: " + string(job.NoDefaultMethod), "theirs: " + string(job.OthersMethod),
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if reads := len(w.Sim.Requests(stripesim.Customers)); reads != 1+4 {
		t.Errorf("a probe and four customers took %d reads", reads)
	}
}

// A run or a reconciliation that came to use another endpoint would pass doctor, and then fail on a restricted key.
func TestDoctorProbesEveryEndpointThatIsUsed(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "payment_method=")
	w.Subscribe("b", "payment_method=pm_sepa", "currency=eur")
	w.OK("run")
	w.At("2027-03-09")
	w.OK("run")
	w.OK("reconcile")
	for _, r := range w.Sim.Requests() {
		parts := strings.Split(r.Path, "/")
		if len(parts) > 3 {
			parts[3] = "{id}"
		}
		endpoint := r.Method + " " + strings.Join(parts, "/")
		if !slices.ContainsFunc(stripeclient.Probes, func(p stripeclient.Probe) bool { return p.String() == endpoint }) {
			t.Errorf("doctor does not probe %s", endpoint)
		}
	}
}
