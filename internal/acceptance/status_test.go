package acceptance

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/collect"
	"biller/internal/stripesim"
	"biller/job"
	"biller/ledger"
	"biller/ledger/books"
)

func statusOf(w *billertest.World) *books.Status {
	w.T.Helper()
	s, err := books.Of(w.Job().Ledger).Status(w.T.Context())
	w.Must(err)
	return s
}

func TestStatusShowsTheSameNumbersInEveryForm(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	const migrated = "next_billing_date=2027-03-01" // so that their first attempts count
	w.Subscribe("paid", migrated)
	w.Subscribe("declined", "payment_method=pm_chargeDeclined", migrated)
	w.Subscribe("debit", "payment_method=pm_sepa", "currency=eur", migrated)
	w.Subscribe("later", "start=2027-03-02")
	w.OK("status").Says("has not run yet", "3 subscriptions, the oldest for 9 h", "never")

	w.OK("run", "--daily-cap", "usd=1000")
	w.At("2027-03-02T05:00:30Z")
	w.OK("status").Says("acct_simulator in test mode", "(20 h ago)", "1 pending, 1 dunning", "1 of the last 3 first attempts", "the oldest for 5 h")
	w.At("2027-03-01T10:00:00Z")
	w.OK("status").Says("$29.99 of a cap of $1,000.00", "€29.99, with no cap")
	w.OK("status", "--format", "prometheus").Says(
		"biller_owed_periods{state=\"dunning\"} 1\n", "biller_first_attempts_declined 1\n", "biller_due_subscriptions 0\n", "biller_last_run_paid_periods 1\n",
		"biller_daily_cap_used_minor{currency=\"usd\"} 2999\n", "biller_daily_cap_minor{currency=\"usd\"} 100000\n", "biller_oldest_due_timestamp_seconds 0\n")
	var s books.Status
	w.OK("status", "--json").JSON(&s)
	if s.Owed[collect.Pending].N != 1 || s.Declined != 1 || len(s.Runs) != 1 || s.Runs[0].Paid != 1 || !s.LastSuccess.Equal(s.Runs[0].Finished) {
		t.Errorf("the JSON form has %+v", s)
	}
}

func TestStatusExits3WhileAPersonIsNeeded(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	delete(w.Env, "STRIPE_API_KEY")
	w.OK("halt", "--reason", "a drill")
	w.Exit(3, "status").Says("a drill", "biller resume")
	w.Exit(3, "status", "--format", "prometheus").Says("biller_halted 1\n")
	w.OK("resume")

	w.Exec(`INSERT INTO exceptions (id, kind, amount_minor, stripe_ids, detail, occurred_at, found_at) VALUES ('x', 'duplicate', 1, '{}', '', now(), now())`)
	w.Exit(3, "status").Says("1 exception open")
	w.Exec(`UPDATE exceptions SET closed_at = now(), reason = 'refunded'`)
	w.OK("status")

	w.Subscribe("a", "customer=cus_missing")
	_, err := w.Job().Run(t.Context(), job.Scope{})
	w.Must(err)
	w.Exit(3, "status").Says("1 rejected", "1 subscription held")
}

func TestOnlyARunOverTheWholeBookIsARecentSuccess(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.SubscribeMany(3)
	for _, scope := range []job.Scope{{Limit: 1}, {Subscriptions: []string{"sub_00002"}}} {
		_, err := w.Job().Run(t.Context(), scope)
		w.Must(err)
	}
	if s := statusOf(w); !s.LastSuccess.IsZero() || len(s.Runs) != 2 {
		t.Errorf("after %d ad-hoc runs the last success is %v", len(s.Runs), s.LastSuccess)
	}
}

func TestAnEditIsDueButNotLate(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a", "start=2027-04-01")
	w.Exec(`UPDATE subscriptions SET payment_method = 'pm_new'`)
	if s := statusOf(w); s.Due.N != 1 || !s.Due.Since.IsZero() {
		t.Errorf("due: %+v", s.Due)
	}
}

func TestUnknownOutcomeAgesThoughItIsTriedAgain(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	w.Sim.SetFault(stripesim.FirstN(100, stripesim.Confirm, stripesim.Stored500()))
	for _, at := range []string{"2027-03-01T09:00:00Z", "2027-03-01T11:00:00Z", "2027-03-02T12:00:00Z"} {
		w.At(at)
		_, _ = w.Job().Run(t.Context(), job.Scope{})
	}
	if s := statusOf(w); s.Unknown.N != 1 || s.Unknown.Since.Sub(billertest.Start) > time.Minute {
		t.Errorf("unknown: %+v, want 1 since %v", s.Unknown, billertest.Start)
	}
}

func TestPaymentInFlightIsNoUnknownOutcome(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	l, during := w.Job().Ledger, make(chan *books.Status, 1)
	w.Sim.SetAfter(func(r stripesim.Request) {
		if r.Endpoint == stripesim.Confirm {
			s, _ := books.Of(l).Status(t.Context())
			during <- s
		}
	})
	_, err := w.Job().Run(t.Context(), job.Scope{})
	w.Must(err)
	if s := <-during; s.Unknown.N != 0 || s.Owed[collect.Unknown].N != 1 || s.Running != 1 || !s.Runs[0].Alive {
		t.Errorf("in mid-run the status is %+v", s)
	}
}

func TestLargeBookIsEstimatedAndHidesNoUnknownOutcome(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("z")
	w.Sim.SetFault(stripesim.FirstN(100, stripesim.Confirm, stripesim.Stored500()))
	_, _ = w.Job().Run(t.Context(), job.Scope{})
	w.ExpectDamage = true // accounts and invoices alone are much quicker to make than a book
	w.Exec(`INSERT INTO accounts (id, due_at, barred) SELECT i, '2027-03-01', ARRAY[repeat('x', 300)] FROM generate_series(1, 40000) i`)
	w.Exec(`
		INSERT INTO invoices (account_id, name, revision, kind, title, period_start, period_end, due_on, state,
			currency, customer, total_minor, balance_minor, amount_minor, issued_at, opened_at, changed_at,
			creates, confirms, declines, creating, superseded, reconstructed)
		SELECT i, '2027-03-01', 1, 'cycle', 'Subscription', '2027-03-01', '2027-04-01', '2027-03-01', 'open',
			'usd', 'cus_1', 1, 0, 1, now(), now(), now(), 0, 0, 0, false, false, false
		FROM generate_series(1, 11000) i`)

	s := statusOf(w)
	if !s.Due.Estimated || s.Due.N < 36_000 || s.Due.N > 44_000 || s.Owed[collect.Open] != (books.Count{N: 11_000}) || s.Unknown.N != 1 {
		t.Errorf("due %+v, owed %+v, unknown %+v; want about 40000, 11000 and 1", s.Due, s.Owed, s.Unknown)
	}
	w.OK("status").Says("Due           about ")
}

func TestRunExportsItsMetricsEvenWhenHalted(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	pushes := make(chan string, 2)
	gateway := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		body, _ := io.ReadAll(r.Body)
		pushes <- strings.Join([]string{r.Method, r.URL.Path, user, password, string(body)}, " ")
	}))
	defer gateway.Close()
	file := filepath.Join(t.TempDir(), "biller.prom")
	w.Env["BILLER_METRICS_FILE"], w.Env["BILLER_PUSHGATEWAY"] = file, strings.Replace(gateway.URL, "//", "//ann:hunter2@", 1)

	w.OK("run")
	w.OK("halt")
	w.Exit(3, "run")
	for _, want := range []string{"PUT /metrics/job/biller/", "/ledger/biller", "/mode/test", " ann hunter2 ", "biller_halted"} {
		if len(pushes) != 2 {
			t.Fatalf("two runs pushed %d times", len(pushes))
		}
		push := <-pushes
		if pushes <- push; !strings.Contains(push, want) {
			t.Errorf("the push lacks %q: %.100q", want, push)
		}
	}
	text, err := os.ReadFile(file)
	w.Must(err)
	if left, _ := filepath.Glob(file + "*"); len(left) != 1 || !strings.Contains(string(text), "biller_halted 1\n") {
		t.Errorf("the files are %v, with:\n%s", left, text)
	}
}

func TestFailedExportNeverFailsBilling(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	gateway := httptest.NewServer(http.NotFoundHandler())
	defer gateway.Close()
	w.Env["BILLER_METRICS_FILE"] = filepath.Join(t.TempDir(), "no", "such", "folder")
	for _, address := range []string{strings.Replace(gateway.URL, "//", "//ann:hunter2@", 1), "ann:hunter2@%"} {
		w.Env["BILLER_PUSHGATEWAY"] = address
		if r := w.OK("run").Says("the metrics were not exported", "--pushgateway", "--metrics-file"); strings.Contains(r.Stderr, "hunter2") {
			t.Errorf("the log has the password:\n%s", r.Stderr)
		}
	}
	w.WantSettled(1)
	w.Exit(2, "status").Says("--pushgateway")
}

// terminationLimit is how many bytes of the message the kubelet keeps.
const terminationLimit = 4096

func TestTerminationMessageHoldsTheSummaryOrTheError(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	file := filepath.Join(t.TempDir(), "termination-log")
	w.Env["BILLER_TERMINATION_LOG"] = file
	read := func() (message struct {
		Outcome ledger.Outcome
		Error   string
		Result  job.Summary
	}) {
		text, err := os.ReadFile(file)
		w.Must(err)
		w.Must(json.Unmarshal(text[:min(len(text), terminationLimit)], &message))
		return message
	}
	w.OK("run")
	if m := read(); m.Outcome != ledger.Done || m.Result.Paid.Count != 1 {
		t.Errorf("after a run: %+v", m)
	}
	w.Exit(2, "run", "--subscription", strings.Repeat("é<", 5000))
	if m := read(); m.Outcome != ledger.Refused || !strings.HasPrefix(m.Error, "there is no subscription") {
		t.Errorf("after a refusal: %+v", m)
	}
}

func TestBinaryOlderThanTheSchemaRefusesToRun(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	var b struct{ Schema int64 }
	w.OK("version", "--json").JSON(&b)
	w.Exec(`INSERT INTO biller_migrations (version_id, is_applied) VALUES ($1, true)`, b.Schema+1)
	for _, args := range [][]string{{"run"}, {"run", "--schedule", "@hourly"}, {"migrate"}, {"status"}, {"doctor"}} {
		w.Exit(2, args...).Says("use a newer biller")
	}
	w.Exec(`DELETE FROM biller_migrations WHERE version_id > $1`, b.Schema)
	w.WantSettled(0)
}

// The steps are those of docs/runbook.md.
func TestRunbooksRestoreChargesNobodyTwiceAndNobodyWhoCanceled(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("stays")
	w.Subscribe("leaves")
	w.OK("run")
	backup := w.Backup()
	w.At("2027-04-01")
	w.Subscribe("joins", "start=2027-04-01")
	w.OK("run")
	w.OK("subscription", "cancel", "leaves")

	w.At("2027-05-01")
	w.Restore(backup)
	w.OK("migrate")
	w.OK("halt", "--reason", "restore")
	w.Start("reconcile").Wait().Says("adopted")
	w.Exit(3, "status", "--json").Says(`"lost_rows"`)
	w.OK("subscription", "cancel", "leaves")
	w.Subscribe("joins", "start=2027-04-01")
	w.Start("reconcile").Wait().WantCode(0)
	w.OK("run", "--dry-run").Says("would charge 2 periods")
	w.OK("resume")
	w.OK("run")
	w.WantSettled(2 + 3 + 2)
	w.OK("reconcile")
	w.OK("status")
}

func TestStatusKeepsTheWholeBooksRunInSight(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Subscribe("a")
	w.OK("run")
	for range 6 {
		w.OK("run", "--customer", "cus_a")
	}
	if runs := statusOf(w).Runs; runs[0].Scope == "" || runs[len(runs)-1].Scope != "" {
		t.Errorf("the runs are %+v", runs)
	}
}
