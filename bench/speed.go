package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"biller/internal/stripesim"
)

type sprint struct {
	usage
	commits, walBytes int64
}

// speed compares whole processes where Stripe has no limit and no latency. The workers take turns,
// so that a slow minute of the machine falls on them all.
func speed(l *lab) {
	header("Due", "Worker", "Charges/s (range)", "× River", "Commits a charge", "WAL bytes a charge", "Own CPU µs a charge", "Peak MB")
	names := strings.Split(*workers, ",")
	for _, n := range numbers(*sizes) {
		results := map[string][]sprint{}
		for range *rounds {
			for _, name := range names {
				if name != "serial" || n <= 20_000 { // its rate does not depend on the size
					results[name] = append(results[name], l.sprint(name, n))
				}
			}
		}
		for _, sprints := range results {
			slices.SortFunc(sprints, func(a, b sprint) int { return cmp.Compare(a.wall, b.wall) })
		}
		for _, name := range names {
			printSprints(name, n, results[name], results["river"])
		}
	}
}

func printSprints(name string, n int, sprints, river []sprint) {
	if len(sprints) == 0 {
		return
	}
	median, ratio := sprints[len(sprints)/2], "–"
	if len(river) > 0 {
		ratio = fmt.Sprintf("%.2f", river[len(river)/2].wall.Seconds()/median.wall.Seconds())
	}
	rate := func(s sprint) float64 { return float64(n) / s.wall.Seconds() }
	fmt.Printf("| %d | %s | %.0f (%.0f–%.0f) | %s | %.3f | %d | %d | %d |\n", n, name, rate(median), rate(sprints[len(sprints)-1]), rate(sprints[0]),
		ratio, float64(median.commits)/float64(n), median.walBytes/int64(n), median.cpu.Microseconds()/int64(n), median.peakMB)
}

func (l *lab) sprint(name string, n int) sprint {
	if name == "earlier" {
		l = &lab{ctx: l.ctx, dir: l.dir, biller: *earlier, server: l.server}
	}
	t := l.newTrial(stripesim.Config{})
	defer t.close()
	cmd := exec.CommandContext(l.ctx, l.biller, "run")
	if rivals[name] != nil {
		prepareRivals(t)
		cmd = exec.CommandContext(l.ctx, get(os.Executable()))
		cmd.Env = []string{rivalVariable + "=" + name, fmt.Sprint(countVariable, "=", n)}
	}
	if name == "invoices" {
		t.subscribeInFull(n)
	} else {
		t.subscribe("sub_", n, "pm_")
	}

	const commits, wal = `SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint`, `SELECT (pg_current_wal_lsn() - '0/0')::bigint`
	commitsBefore, walBefore := t.number(commits), t.number(wal)
	s := sprint{t.measure(cmd), t.number(commits) - commitsBefore, t.number(wal) - walBefore}
	t.wantCharged(n)
	if name == "invoices" {
		t.wantFullInvoices(n)
	}
	return s
}

const fullPriceList = `
seller: {name: Acme GmbH, address: Hauptstr. 1, postal_code: "10115", city: Berlin, country: DE, currency: usd,
  tax_id: DE123456789, email: billing@acme.example}
tax_rates:
  - {country: DE, percent: "19", from: 2021-01-01}
  - {country: FR, percent: "20", from: 2021-01-01}
  - {country: NL, percent: "21", from: 2021-01-01}
prices:
  - {id: seats, name: Seats, currency: usd, interval: month, model: per_unit, unit_amount: "8"}
  - {id: support, name: Support, currency: usd, interval: month, model: per_unit, unit_amount: "19.50"}
`

// subscribeInFull is subscribe where each has two items beside its own amount, tax on top, and a customer with an address.
func (t *trial) subscribeInFull(n int) {
	file := filepath.Join(t.dir, "prices.yaml")
	must(os.WriteFile(file, []byte(fullPriceList), 0o600))
	t.run("apply", file)
	t.exec(`
		INSERT INTO subscriptions (id, customer, payment_method, amount, currency, interval, start, plan, items, tax_included)
		SELECT 'sub_' || left(md5(i::text), 16), 'cus_' || right(md5(i::text), 14), 'pm_' || left(md5('m' || i), 24),
			9.99 + i % 7 * 10, 'usd', 'month', '2027-03-01', 'Team', 'seats:' || 1 + i % 20 || ' support', false
		FROM generate_series(1, $1::int) i`, n)
	t.exec(`
		INSERT INTO customers (id, created_at, name, email, address, postal_code, city, country)
		SELECT customer, now(), 'Customer ' || right(id, 8), right(id, 8) || '@acme.example', '1 Station Road', '75001',
			'Springfield', (ARRAY['DE', 'FR', 'NL'])[1 + abs(hashtext(customer)) % 3]
		FROM subscriptions`)
	t.settle()
}

func (t *trial) wantFullInvoices(n int) {
	full := t.number(`SELECT count(*) FROM invoices WHERE number IS NOT NULL AND tax_minor > 0`)
	if lines := t.number(`SELECT count(*) FROM lines`); full != int64(n) || lines != 3*full {
		must(fmt.Errorf("%d invoices are numbered and taxed, with %d lines; want %d of three lines", full, lines, n))
	}
}
