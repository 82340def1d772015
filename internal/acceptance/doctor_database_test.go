package acceptance

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"biller/internal/billertest"
	"biller/internal/stripesim"
	"biller/job"
)

// wantFinding runs doctor, and fails the test unless it exits with code and a check has this verdict and detail.
func wantFinding(w *billertest.World, code int, check string, verdict job.Verdict, detail string) {
	w.T.Helper()
	var d job.Diagnosis
	w.Exit(code, "doctor", "--json").JSON(&d)
	found := slices.ContainsFunc(d.Findings, func(f job.Finding) bool {
		return f.Check == check && f.Verdict == verdict && strings.Contains(f.Detail, detail)
	})
	if !found {
		w.T.Errorf("want %s to be %q and to say %q, in %+v", check, verdict, detail, d.Findings)
	}
}

// The tests' server has fsync off. A setting of Neon's stands in for Neon.
func TestDoctorFailsFsyncOffExceptOnNeon(t *testing.T) {
	t.Parallel()
	w := billertest.New(t, func(c *stripesim.Config) { c.Start = time.Now() })
	w.Env["BILLER_CLOCK"] = ""
	w.Env["BILLER_DAILY_CAP"] = "none"
	w.Env["STRIPE_API_KEY"] = "rk_live_doctor"
	wantFinding(w, 2, "durable", job.Failed, "fsync is off")

	w.Exec(`ALTER DATABASE ` + w.Database + ` SET neon.timeline_id = '0123456789abcdef0123456789abcdef'`)
	w.Sim.SetClock(time.Now())
	wantFinding(w, 0, "durable", job.Passed, "Neon")
}

// No payment is lost here, so Stripe has nothing that gives the copy away.
func TestCopyThatLacksOnlyACancellationIsNamedAndChargesNobody(t *testing.T) {
	t.Parallel()
	backUps := map[string]func(*billertest.World) (restore func()){
		"template": func(w *billertest.World) func() {
			backup := w.Backup()
			return func() { w.Restore(backup) }
		},
		"pg_dump": func(w *billertest.World) func() {
			dump, err := exec.Command(postgresClient(w, "pg_dump"), w.Server.URL(w.Database)).Output()
			w.Must(err)
			return func() { restoreDump(w, dump) }
		},
	}
	for name, backUp := range backUps {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := billertest.New(t)
			w.Subscribe("canceled")
			w.Subscribe("kept")
			wantFinding(w, 0, "identity", job.Passed, "has not billed")
			w.OK("run")
			home := w.Value(`SELECT this_database()`)
			wantFinding(w, 0, "identity", job.Passed, home+", the database that the ledger last billed from")
			restore := backUp(w)
			w.OK("subscription", "cancel", "canceled")
			restore()
			w.At("2027-04-01")

			posts := w.Posts()
			w.Exit(3, "run").Says("another database")
			w.Exit(3, "run").Says("another database")
			if sent := w.Posts() - posts; sent != 0 {
				t.Errorf("the copy sent %d requests that write", sent)
			}
			w.WantSettled(2)
			wantFinding(w, 0, "identity", job.Warned, "a copy or a restore: the ledger last billed from "+home)
			w.OK("doctor").Says("No check failed, but billing is halted")

			w.OK("subscription", "cancel", "canceled")
			reconcileAndResume(w)
			wantFinding(w, 0, "identity", job.Passed, "the database that the ledger last billed from")
			w.OK("run")
			w.WantPayments("canceled 2027-03-01 2999 usd", "kept 2027-03-01 2999 usd", "kept 2027-04-01 2999 usd")
		})
	}
}

func TestDeniedSystemIdentifierStopsBillingAndDoctorSaysWhy(t *testing.T) {
	t.Parallel()
	w := billertest.NewAlone(t)
	w.Subscribe("a")
	w.Exec(`
		CREATE ROLE worker LOGIN;
		GRANT ALL ON ALL TABLES IN SCHEMA public TO worker;
		REVOKE EXECUTE ON FUNCTION pg_control_system() FROM PUBLIC`)
	w.Env["DATABASE_URL"] = urlAs(w, "worker")
	w.Exit(2, "run").Says("permission denied for function pg_control_system")
	w.Exit(2, "status").Says("permission denied for function pg_control_system")
	w.Exit(2, "subscription", "cancel", "a").Says("permission denied for function pg_control_system")
	wantFinding(w, 2, "identity", job.Failed, "may not call pg_control_system()")
	w.WantPayments()

	w.Exec(`GRANT EXECUTE ON FUNCTION pg_control_system() TO PUBLIC`)
	w.OK("run")
	w.WantSettled(1)
}
