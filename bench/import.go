package main

import (
	"fmt"
	"path/filepath"
	"time"

	"biller/internal/stripesim"
)

// importing compares `import` with the least that PostgreSQL could do for the same rows.
func importing(l *lab) {
	t := l.newTrial(stripesim.Config{})
	defer t.close()
	file := filepath.Join(l.dir, "book.csv")
	writeBook(file, *book)
	imported := t.run("import", file)
	t.printStatements()

	t.exec(`
		CREATE TABLE staged AS
			SELECT id::text COLLATE "C", customer::text COLLATE "C", payment_method::text, amount, currency::text, "interval",
				interval_count, start::date, next_billing_date::date, timezone, quantity, status, plan::text
			FROM subscriptions ORDER BY random();
		CREATE TABLE plain (LIKE staged, PRIMARY KEY (id));
		CREATE INDEX ON plain (customer)`)
	header(fmt.Sprintf("%d rows", *book), "Seconds", "`import` takes")
	for _, order := range []struct{ name, clause string }{{"in the file's order", ""}, {"sorted", "ORDER BY id"}} {
		t.exec(`TRUNCATE plain`)
		t.settle()
		started := time.Now()
		t.exec(`INSERT INTO plain SELECT * FROM staged ` + order.clause)
		plain := time.Since(started).Seconds()
		fmt.Printf("| A plain `INSERT` with the same two indexes, %s | %.1f | %.1f × |\n",
			order.name, plain, imported.wall.Seconds()/plain)
	}
	fmt.Printf("| `import`, CSV, in %d MB | %.1f | |\n", imported.peakMB, imported.wall.Seconds())
}
