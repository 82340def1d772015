package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
	"biller/internal/money"
	"biller/ledger/internal/table"
)

// UsageReceipt says what became of a batch of events.
type UsageReceipt struct {
	Accepted   int
	Duplicates int
	Refused    []UsageRefusal // in the order of the batch
}

// UsageRefusal is why an event was not recorded.
type UsageRefusal struct {
	Index  int // in the batch, from 0
	Reason string
}

// RecordUsage records the events of one batch that are not refused, and commits them. Times are kept to the
// microsecond. If the answer to the commit is lost, the batch is sent again and its events count as duplicates.
func (l *Ledger) RecordUsage(
	ctx context.Context, events []billing.UsageEvent, maxBacklog time.Duration,
) (receipt UsageReceipt, err error) {
	err = l.writeIdempotent(ctx, func(tx *sqlx.Tx) error {
		// An import does not take its keys in order, so it can deadlock with a batch of the same events. The batch
		// lets go before PostgreSQL looks for a deadlock, which is after a second, and tries again.
		if _, err := tx.ExecContext(ctx, `SET LOCAL lock_timeout = '300ms'`); err != nil {
			return err
		}
		receipt, err = recordUsage(ctx, tx, events, maxBacklog)
		return err
	})
	return receipt, err
}

// UsageRecorder records one page of an import. It must not be called from two goroutines at once.
type UsageRecorder func(events []billing.UsageEvent) (UsageReceipt, error)

var errNotKept = errors.New("the import is rolled back")

// ImportUsage records any number of pages in one transaction, which is committed if feed says to keep it.
// Imports take turns: two with the same events on different pages would otherwise deadlock.
func (l *Ledger) ImportUsage(
	ctx context.Context, maxBacklog time.Duration, feed func(UsageRecorder) (keep bool, err error),
) error {
	err := l.write(ctx, func(tx *sqlx.Tx) error {
		if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock(hashtext('biller usage import'))`); err != nil {
			return err
		}
		keep, err := feed(func(events []billing.UsageEvent) (UsageReceipt, error) {
			return recordUsage(ctx, tx, events, maxBacklog)
		})
		if err == nil && !keep {
			return errNotKept
		}
		return err
	})
	if errors.Is(err, errNotKept) {
		return nil
	}
	return err
}

var recordedColumns = table.UsageEvents.Only("id", "subscription_id", "meter", "quantity", "at")

func recordUsage(
	ctx context.Context, tx *sqlx.Tx, events []billing.UsageEvent, maxBacklog time.Duration,
) (receipt UsageReceipt, err error) {
	sent := make([]*billing.UsageEvent, 0, len(events))
	indexes := make([]int, 0, len(events))
	for i, e := range events {
		if reason := whyUnsendable(&e); reason != "" {
			receipt.Refused = append(receipt.Refused, UsageRefusal{i, reason})
			continue
		}
		e.At = e.At.Truncate(time.Microsecond) // rounding could move it into the next window
		sent = append(sent, &e)
		indexes = append(indexes, i)
	}
	if len(sent) == 0 {
		return receipt, nil
	}
	var leftOut []struct {
		Place   int
		Refusal string
	}
	args := append(recordedColumns.Arrays(sent), fmt.Sprintf("%d seconds", maxBacklog/time.Second))
	err = tx.SelectContext(ctx, &leftOut, `
		SELECT place, coalesce(refusal, '') AS refusal
		FROM record_usage($1::text[], $2::text[], $3::text[], $4::numeric[], $5::timestamptz[], $6::interval)`, args...)
	if err != nil {
		return UsageReceipt{}, fmt.Errorf("record usage: %w", err)
	}
	receipt.Accepted = len(sent) - len(leftOut)
	for _, row := range leftOut {
		if row.Refusal == "" {
			receipt.Duplicates++
		} else {
			receipt.Refused = append(receipt.Refused, UsageRefusal{indexes[row.Place-1], row.Refusal})
		}
	}
	slices.SortFunc(receipt.Refused, func(a, b UsageRefusal) int { return cmp.Compare(a.Index, b.Index) })
	return receipt, nil
}

// whyUnsendable refuses what PostgreSQL would not take as a parameter, which would fail the whole batch.
// record_usage judges all the rest.
func whyUnsendable(e *billing.UsageEvent) string {
	if !isStorable(e.ID) || !isStorable(e.SubscriptionID) || !isStorable(e.Meter) {
		return "its id, subscription and meter must be UTF-8 text without a NUL"
	}
	if _, err := money.NewDecimal(string(e.Quantity)); err != nil && e.Quantity != "" {
		return "its quantity must be a number with at most 18 digits and 12 decimals"
	}
	if year := e.At.UTC().Year(); year < 1 || year > 9999 {
		return "its time must be in the years 1 to 9999"
	}
	return ""
}
