package main

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// These were the fastest of five settings, from 100 to 1,000 workers and 8 to 45 connections.
const (
	riverWorkers     = 500
	riverConnections = 20
	riverCooldown    = 5 * time.Millisecond
)

// prepareRivals makes their tables, outside the measured time.
func prepareRivals(t *trial) {
	t.exec(`CREATE TABLE charges (subscription_id text COLLATE "C", period_start date, amount bigint NOT NULL, intent_id text, charge_id text,
		PRIMARY KEY (subscription_id, period_start))`)
	pool := get(pgxpool.New(t.ctx, t.server.URL(t.database)))
	defer pool.Close()
	migrator := get(rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)}))
	get(migrator.Migrate(t.ctx, rivermigrate.DirectionUp, nil))
}

// Kind implements river.JobArgs.
func (charge) Kind() string { return "charge" }

// runRiver inserts a job for each charge in bulk, and works them off.
func runRiver(ctx context.Context, stripe payer) error {
	config := get(pgxpool.ParseConfig(os.Getenv("DATABASE_URL")))
	config.MaxConns = riverConnections
	pool := get(pgxpool.NewWithConfig(ctx, config))
	defer pool.Close()

	var left sync.WaitGroup
	jobs := river.NewWorkers()
	river.AddWorker(jobs, river.WorkFunc(func(ctx context.Context, job *river.Job[charge]) error {
		defer left.Done()
		c := job.Args
		intent := get(stripe.create(ctx, c))
		get(pool.Exec(ctx, `INSERT INTO charges (subscription_id, period_start, amount, intent_id) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			c.Subscription, periodStart, c.Amount, intent))
		paid := get(stripe.confirm(ctx, c, intent))
		get(pool.Exec(ctx, `UPDATE charges SET charge_id = $3 WHERE subscription_id = $1 AND period_start = $2`, c.Subscription, periodStart, paid))
		return nil
	}))
	client := get(river.NewClient(riverpgxv5.New(pool), &river.Config{
		Queues:  map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: riverWorkers}},
		Workers: jobs, FetchCooldown: riverCooldown, FetchPollInterval: 2 * riverCooldown, MaxAttempts: 1,
	}))

	var charges []charge
	must(pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) (err error) {
		charges, err = loadCharges(ctx, conn.Conn())
		return err
	}))
	left.Add(len(charges))
	enqueue(ctx, client, charges)
	// Without statistics on the new rows, River's fetch sorts the whole queue each time.
	get(pool.Exec(ctx, `ANALYZE river_job`))
	must(client.Start(ctx))
	left.Wait()
	return client.Stop(ctx)
}

func enqueue(ctx context.Context, client *river.Client[pgx.Tx], charges []charge) {
	for chunk := range slices.Chunk(charges, 10_000) {
		params := make([]river.InsertManyParams, len(chunk))
		for i, c := range chunk {
			params[i].Args = c
		}
		get(client.InsertManyFast(ctx, params))
	}
}
