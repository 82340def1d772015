package main

import (
	"flag"
	"fmt"
)

var statements = flag.Bool("statements", false, "after each trial, list PostgreSQL's costliest statements (needs pg_stat_statements)")

func statementSettings() map[string]string {
	if !*statements {
		return nil
	}
	return map[string]string{"shared_preload_libraries": "pg_stat_statements", "pg_stat_statements.track": "all"}
}

func (t *trial) forgetStatements() {
	if *statements {
		t.exec(`CREATE EXTENSION IF NOT EXISTS pg_stat_statements; SELECT pg_stat_statements_reset()`)
	}
}

func (t *trial) printStatements() {
	if !*statements {
		return
	}
	rows := get(t.db.QueryContext(t.ctx, `
		SELECT sum(total_exec_time)::bigint, sum(calls), sum(shared_blks_hit + shared_blks_read), sum(wal_bytes), text
		FROM pg_stat_statements, LATERAL regexp_replace(trim(query), '\s+', ' ', 'g') AS flat, LATERAL concat(left(flat, 50), ' … ', right(flat, 50)) AS text
		GROUP BY text ORDER BY 1 DESC LIMIT 14`))
	defer rows.Close()
	for rows.Next() {
		var ms, calls, blocks, wal int64
		var text string
		must(rows.Scan(&ms, &calls, &blocks, &wal, &text))
		fmt.Printf("    %6d ms %6d calls %9d blocks %10d WAL bytes  %s\n", ms, calls, blocks, wal, text)
	}
	must(rows.Err())
	t.forgetStatements()
}
