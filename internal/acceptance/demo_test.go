package acceptance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"biller/internal/billertest"
	"biller/internal/demo"
)

// runDemo runs the demo in an empty folder, with a ledger and a key in the environment that it must leave alone.
func runDemo(t *testing.T, stdin string, args ...string) (result billertest.Result, dir string) {
	t.Helper()
	w := billertest.New(t)
	w.Subscribe("real")
	p := w.Command(append([]string{"demo"}, args...)...)
	p.Dir, p.Stdin = t.TempDir(), strings.NewReader(stdin)
	w.Must(p.Start())
	result = p.Wait()
	if runs := w.Value(`SELECT count(*) FROM runs`); runs != "0" || w.Sim.Stats().Total != 0 {
		t.Errorf("the demo made %s runs in the user's ledger, and %d requests with their key", runs, w.Sim.Stats().Total)
	}
	return result, p.Dir
}

func TestDemoCrashesRecoversAndAccountsForEveryPeriod(t *testing.T) {
	t.Parallel()
	result, dir := runDemo(t, "", "--json")
	var r demo.Result
	result.WantCode(0).Says("killed with SIGKILL", "0 new charges", "balanced").JSON(&r)
	if r.Due.Count < 200 || r.Declined.Count == 0 || r.Duplicates != 0 || r.Charged.Count+r.Pending.Count+r.Declined.Count != r.Due.Count {
		t.Errorf("the demo ended on %+v", r)
	}
	for currency, due := range r.Due.Amounts {
		if sent := r.Charged.Amounts[currency] + r.Pending.Amounts[currency] + r.Declined.Amounts[currency]; sent != due {
			t.Errorf("%s was due, and %s was sent", currency.Format(due), currency.Format(sent))
		}
	}
	if report, err := os.ReadFile(filepath.Join(dir, r.Report)); err != nil || !strings.Contains(string(report), "<html") {
		t.Errorf("the demo left no report: %v", err)
	}
	if invoice, err := os.ReadFile(filepath.Join(dir, r.Invoice)); err != nil || !strings.HasPrefix(string(invoice), "%PDF") {
		t.Errorf("the demo left no invoice: %v", err)
	}
}

func TestDemoRehearsesAFileOnTheDayThatItFallsDue(t *testing.T) {
	t.Parallel()
	const file = "id;customer;Fee per seat;currency;interval;start\na;cus_1;9,50;EUR;month;04/05/2027\nb;cus_chargeDeclined;12;EUR;month;04/05/2027\n"
	result, _ := runDemo(t, file, "-", "--date-order", "dmy", "--map", "Fee per seat=amount", "--json")
	var r demo.Result
	result.WantCode(0).Says("May 2027").JSON(&r)
	if r.Charged.Amounts.String() != "€9.50" || r.Declined.Amounts.String() != "€12.00" || r.Duplicates != 0 {
		t.Errorf("the demo ended on %+v", r)
	}
}

func TestDemoPassesOnWhatIsWrongWithAFile(t *testing.T) {
	t.Parallel()
	result, _ := runDemo(t, "id,customer,amount,currency,interval,start\na,cus_1,lots,usd,month,2027-03-01\n", "-")
	result.WantCode(2).Says("line 2", `"lots"`)
}
