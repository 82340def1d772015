package main

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	_ "github.com/lib/pq"

	"biller/internal/localpg"
	"biller/internal/stripesim"
)

// today is when every trial takes place.
var today = time.Date(2027, time.March, 1, 9, 0, 0, 0, time.UTC)

// lab is what the trials share.
type lab struct {
	ctx    context.Context
	dir    string
	biller string
	server *localpg.Server
}

func newLab(ctx context.Context) *lab {
	l := &lab{ctx: ctx, dir: get(os.MkdirTemp("", "biller-bench-"))}
	l.biller = filepath.Join(l.dir, "biller")
	build := exec.CommandContext(ctx, "go", "build", "-C", "..", "-o", l.biller, "./cmd/biller")
	build.Stderr = os.Stderr
	must(build.Run())
	l.server = get(localpg.Start(ctx, localpg.Options{Durable: true, Settings: statementSettings()}))
	return l
}

func (l *lab) close() {
	_ = l.server.Stop()
	_ = os.RemoveAll(l.dir)
}

func (l *lab) version() (version string) {
	db := get(sql.Open("postgres", l.server.URL("postgres")))
	defer db.Close()
	must(db.QueryRow(`SELECT split_part(current_setting('server_version'), ' ', 1)`).Scan(&version))
	return version
}

// trial is a new ledger and a new Stripe account.
type trial struct {
	*lab
	database string
	db       *sql.DB
	sim      *stripesim.Sim
	stripe   *httptest.Server
	env      []string
}

// newTrial lifts biller's rate limit unless the simulator has one.
func (l *lab) newTrial(config stripesim.Config) *trial {
	config.Start = today
	t := &trial{lab: l, database: get(l.server.CreateDatabase(l.ctx, "")), sim: stripesim.New(config)}
	t.db, t.stripe = get(sql.Open("postgres", l.server.URL(t.database))), httptest.NewServer(t.sim)
	t.env = []string{
		"DATABASE_URL=" + l.server.URL(t.database), "STRIPE_API_BASE=" + t.stripe.URL, "STRIPE_API_KEY=sk_test_bench",
		"BILLER_RATE=" + strconv.Itoa(config.Limits.PerEndpoint), "TMPDIR=" + l.dir,
	}
	t.run("migrate")
	t.forgetStatements()
	return t
}

func (t *trial) close() {
	t.printStatements()
	t.stripe.Close()
	_ = t.db.Close()
	must(t.server.DropDatabase(t.ctx, t.database))
}

func (t *trial) exec(statement string, args ...any) { get(t.db.ExecContext(t.ctx, statement, args...)) }

func (t *trial) number(query string) (n int64) {
	must(t.db.QueryRowContext(t.ctx, query).Scan(&n))
	return n
}

// subscribe adds n monthly subscriptions that are due today. Their IDs are as scattered as Stripe's.
func (t *trial) subscribe(prefix string, n int, method string) {
	t.exec(`INSERT INTO subscriptions (id, customer, payment_method, amount, currency, interval, start, plan)
		SELECT $1 || left(md5(i::text), 16), 'cus_' || right(md5(i::text), 14), $3 || left(md5('m' || i), 24),
		       9.99 + i % 7 * 10, 'usd', 'month', '2027-03-01', 'Team'
		FROM generate_series(1, $2::int) i`, prefix, n, method)
	t.settle()
}

// settle keeps the set-up's own writes out of the measurement.
func (t *trial) settle() {
	t.exec(`VACUUM ANALYZE`)
	t.exec(`CHECKPOINT`)
	t.forgetStatements()
	runtime.GC()
}

// wantCharged checks, by the simulator's record, that n periods were charged once each.
func (t *trial) wantCharged(n int) {
	if paid, twice := t.sim.Stats().Payments, len(t.sim.Duplicates()); paid != n || twice != 0 {
		must(fmt.Errorf("%d payments, %d of them duplicates; want %d", paid, twice, n))
	}
}

// usage is what a process cost.
type usage struct {
	wall, cpu time.Duration
	peakMB    int64
}

// run runs biller to its end.
func (t *trial) run(args ...string) usage {
	return t.measure(exec.CommandContext(t.ctx, t.biller, args...))
}

// measure accepts exit code 3, which is a finding and no failure.
func (t *trial) measure(cmd *exec.Cmd) usage {
	log := get(os.CreateTemp(t.dir, "log-"))
	defer func() { _ = os.Remove(log.Name()) }()
	defer log.Close()
	cmd.Env, cmd.Stderr = append(append(cmd.Env, t.env...), "BILLER_CLOCK="+t.sim.Now().Format(time.RFC3339Nano)), log

	started := time.Now()
	must(cmd.Start())
	peak := watchMemory(cmd.Process.Pid)
	err := cmd.Wait()
	u := usage{time.Since(started), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), <-peak}
	if err != nil && cmd.ProcessState.ExitCode() != 3 {
		output := get(os.ReadFile(log.Name()))
		must(fmt.Errorf("%v: %w\n%s", cmd.Args, err, output[max(0, len(output)-2000):]))
	}
	return u
}

// watchMemory yields a process's peak resident size once it has ended, or 0 where there is no /proc.
// The peak that wait reports will not do: on Linux it starts from the parent's, which holds the simulator.
func watchMemory(pid int) <-chan int64 {
	peak := make(chan int64, 1)
	go func() {
		var kB int64
		for wait := time.Millisecond; ; wait = min(2*wait, 20*time.Millisecond) {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			_, rest, found := bytes.Cut(status, []byte("VmHWM:"))
			if !found {
				peak <- kB / 1024
				return
			}
			kB = get(strconv.ParseInt(strings.Fields(string(rest))[0], 10, 64))
			time.Sleep(wait)
		}
	}()
	return peak
}
