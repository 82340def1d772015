package acceptance

import (
	"path/filepath"
	"testing"

	"biller/internal/report"
)

func TestOneTableMakesOnlyThePassThatItComesFrom(t *testing.T) {
	t.Parallel()
	w := booksWorld(t)
	w.ExpectDamage = true
	subscribeAt119(w, "a")
	play(w, "2027-03-01", "at 2027-04-01")
	wantNoException(w)
	w.Exec(`SET LOCAL session_replication_role = replica; UPDATE accounts SET balance_minor = -100`)
	file := filepath.Join(t.TempDir(), "table.csv")
	export := []string{"report", "--month", "2027-03", "--output", file, "--table"}
	for _, table := range report.TableNames() {
		w.OK(append(export, table)...)
	}
	for _, table := range []string{"lines", "journal", "tax", "mrr"} {
		w.OK(append(export, table)...).Says("table.csv: reconciled.")
	}
	for _, table := range []string{"summary", "revenue", "journal"} {
		w.OK(append(export, table, "--basis", "accrual")...).Says("table.csv: exceptions open.")
	}
}
