package acceptance

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"biller/internal/billertest"
	"biller/ledger"
)

// wantMigrateToBeRepeatable takes a world whose `migrate` was killed.
func wantMigrateToBeRepeatable(t *testing.T, w *billertest.World) {
	t.Helper()
	w.OK("migrate").Says(fmt.Sprint("version ", ledger.SchemaVersion))
	wantGivenUp(t, readEvents(w, "--type", "subscription.left_unbilled"))
	wantChargesOfTheRelease(w)
	wantFrozenRequestsUnchanged(w)
}

func TestMigrateKilledAtAnyCommitCanBeRepeated(t *testing.T) {
	t.Parallel()
	counted := billertest.Pinned(t)
	var points atomic.Int64
	counted.Wire().OnCommit(func(billertest.Commit) bool {
		points.Add(1)
		return false
	})
	counted.OK("migrate")
	if points.Load() < 4 {
		t.Fatalf("migrate has only %d points before and after a commit", points.Load())
	}

	for point := range points.Load() {
		t.Run(fmt.Sprint(point), func(t *testing.T) {
			t.Parallel()
			w := billertest.Pinned(t)
			started := make(chan *billertest.Process, 1)
			var passed atomic.Int64
			w.Wire().OnCommit(func(billertest.Commit) bool {
				if passed.Add(1) != point+1 {
					return false
				}
				if err := (<-started).Process.Kill(); err != nil {
					t.Error(err)
				}
				return true
			})
			migrate := w.Start("migrate")
			started <- migrate
			migrate.Wait().WantCode(-1)
			wantMigrateToBeRepeatable(t, w)
		})
	}
}

func TestMigrateKilledInMidTransactionCanBeRepeated(t *testing.T) {
	t.Parallel()
	w := billertest.Pinned(t)
	// The migration comes to this table when it has already changed many others.
	reader, err := w.DB.Begin()
	w.Must(err)
	defer func() { _ = reader.Rollback() }()
	_, err = reader.Exec(`LOCK exceptions IN ACCESS SHARE MODE`)
	w.Must(err)

	migrate := w.Start("migrate")
	w.Await("the migration to wait for the table", func() bool {
		return w.Value(`SELECT count(*) FROM pg_stat_activity
			WHERE datname = current_database() AND wait_event = 'relation'`) != "0"
	})
	w.Must(migrate.Process.Kill())
	migrate.Wait().WantCode(-1)
	w.Must(reader.Rollback())
	w.WantValue("1", `SELECT max(version_id) FROM biller_migrations`)
	wantMigrateToBeRepeatable(t, w)
}

func TestRolesOfTheReleaseWorkAfterTheUpgrade(t *testing.T) {
	t.Parallel()
	w := billertest.Pinned(t)
	w.Exec(string(billertest.PinnedFile(t, "roles.sql")))
	// Roles belong to the whole server, so the logins are named after the database.
	for _, role := range []string{"worker", "app", "finance"} {
		w.Exec(fmt.Sprintf(`CREATE ROLE %s_%s LOGIN IN ROLE biller_%[2]s`, w.Database, role))
	}
	// Without these, only the migration can give rights on its tables, as when another role than the owner runs it.
	w.Exec(`ALTER DEFAULT PRIVILEGES IN SCHEMA public REVOKE ALL ON TABLES FROM biller_worker, biller_finance`)
	w.OK("migrate")

	w.Env["DATABASE_URL"] = urlAs(w, w.Database+"_worker")
	w.OK("migrate")
	wantChargesOfTheRelease(w)
	w.OK(sub("adjust paid --amount 5 --description Setup --now --request-id setup")...)
	w.OK(sub("change paid --amount 40 --at period-end")...)
	w.OK(sub("release held_operator")...)
	w.OK("charge", "cus_paid", "--amount=5", "--currency=usd", "--description=Fee", "--payment-method=pm_paid",
		"--request-id=fee")
	w.OK("run")

	w.Env["DATABASE_URL"] = urlAs(w, w.Database+"_finance")
	for _, command := range []string{"run --dry-run", "report", "invoice list", "subscription show paid"} {
		w.OK(strings.Fields(command)...)
	}
	w.Exit(3, "status").Says("a person is needed")
	w.Exit(2, "halt").Says("permission denied")

	w.Env["DATABASE_URL"] = urlAs(w, w.Database+"_app")
	w.OK("events").Says("period.paid")
	asApp := `SET LOCAL SESSION AUTHORIZATION ` + w.Database + `_app; `
	w.Exec(asApp + `
		INSERT INTO subscriptions (id, customer, amount, currency, "interval", start)
		VALUES ('new', 'cus_new', 10, 'usd', 'month', '2027-06-01');
		UPDATE subscriptions SET amount = 20, next_billing_date = '2027-07-01' WHERE id IN ('new', 'quantity');
		SELECT FROM periods, events`)
	err := w.TryExec(asApp + `UPDATE invoices SET note = ''`)
	if err == nil || !strings.Contains(err.Error(), "42501") {
		t.Errorf("the application's update of an invoice gives %v, want it denied", err)
	}
}
