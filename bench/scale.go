package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"biller/internal/stripesim"
)

// scale times each command on one large, mixed book.
func scale(l *lab) {
	t := l.newTrial(stripesim.Config{})
	defer t.close()
	file, output := filepath.Join(l.dir, "book.csv"), filepath.Join(l.dir, "report")
	paying := writeBook(file, *book)

	header(fmt.Sprintf("Command, with %d subscriptions", *book), "Seconds", "Peak MB")
	timed := func(name string, args ...string) {
		u := t.run(args...)
		fmt.Printf("| %s | %.2f | %d |\n", name, u.wall.Seconds(), u.peakMB)
		t.printStatements()
	}
	timed("`import`, CSV", "import", file)
	t.exec(`CHECKPOINT`) // or the disk is still busy with the import
	timed("`status`, all due", "status")
	timed("`run --dry-run`, all due", "run", "--dry-run")
	timed("`run`, all due", "run")
	t.wantCharged(paying)
	t.sim.Advance(time.Hour)
	timed("`reconcile`", "reconcile", "--month=2027-03")
	t.settle()
	for _, format := range []string{"csv", "text", "html", "xlsx"} {
		timed("`report`, "+format, "report", "--month=2027-03", "--format="+format, "--output="+output)
	}
	timed("`subscription list`", "subscription", "list")
	timed("`events`", "events")
	t.wantCharged(paying)
}

// writeBook writes subscriptions that are all due, in several zones and currencies, with one in ten on
// its customer's default method and one in twenty declining. It returns how many will pay.
func writeBook(path string, n int) (paying int) {
	f := get(os.Create(path))
	defer f.Close()
	w := bufio.NewWriter(f)
	random := rand.New(rand.NewPCG(1, 1))
	zones := []string{"UTC", "Europe/Berlin", "America/New_York", "Asia/Tokyo", "Australia/Sydney", "America/Los_Angeles"}
	prices := []string{"29.99,usd", "9.99,usd", "49.00,eur", "19.50,gbp", "2000,jpy"}
	fmt.Fprintln(w, "id,customer,payment_method,amount,currency,interval,start,next_billing_date,timezone,quantity,plan")
	for _, i := range random.Perm(n) {
		method := fmt.Sprintf("pm_%016x", random.Uint64())
		switch paying++; i % 20 {
		case 0:
			method, paying = "pm_InsufficientFunds_"+method, paying-1
		case 1, 2:
			method = ""
		}
		fmt.Fprintf(w, "sub_%07d,cus_%014x,%s,%s,month,2026-03-01,2027-03-01,%s,%d,Team\n",
			i, random.Uint64()>>8, method, prices[random.IntN(len(prices))], zones[random.IntN(len(zones))], 1+random.IntN(3))
	}
	must(w.Flush())
	return paying
}
