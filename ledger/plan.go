package ledger

import (
	"context"
	"slices"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
)

// pageSize is how many accounts are in memory at once when the whole book is walked.
const pageSize = 2000

// Plan works out what a run would send for the named accounts, or for all if ids is nil. It writes nothing.
func (l *Ledger) Plan(ctx context.Context, ids []string, visit *billing.Visit, limit int) (plan *billing.Plan, err error) {
	err = l.read(ctx, func(tx *sqlx.Tx) (err error) {
		plan, err = makePlan(tx, ids, visit, limit)
		return err
	})
	return plan, err
}

func makePlan(tx *sqlx.Tx, ids []string, visit *billing.Visit, limit int) (*billing.Plan, error) {
	if _, err := tx.Exec(`SELECT ` + byKey); err != nil {
		return nil, err
	}
	plan := billing.NewPlan(visit.AsOf, limit)
	add := func(clause string, args ...any) (last position, n int, err error) {
		accounts, err := loadAccounts(tx, noHistory, clause, args...)
		for _, a := range accounts {
			last = position{a.Troubled, a.DueAt, a.ID}
			a.Begin(visit)
			plan.Add(&a.Account)
		}
		return last, len(accounts), err
	}

	for page := range slices.Chunk(ids, pageSize) {
		if _, _, err := add(`WHERE a.id = ANY ($1) ORDER BY a.troubled, a.due_at, a.id`, pq.StringArray(page)); err != nil {
			return nil, err
		}
	}
	if ids != nil {
		return plan, nil
	}
	for q := Due(visit.AsOf); !q.Empty() && !plan.Full(); {
		last, n, err := add(`WHERE `+nextDue+` ORDER BY a.due_at, a.id LIMIT $5`, q.args(pageSize)...)
		if err != nil {
			return nil, err
		}
		q.moveTo(last, n < pageSize)
	}
	if visit.Purpose == billing.ToCollect {
		return plan, nil // what is held already is of interest to a reader, not to a run
	}
	for after, n := "", pageSize; n == pageSize; {
		last, count, err := add(`WHERE a.hold IS NOT NULL AND (a.due_at IS NULL OR a.due_at > $1) AND a.id > $2 ORDER BY a.id LIMIT $3`, visit.AsOf, after, pageSize)
		if err != nil {
			return nil, err
		}
		after, n = last.ID, count
	}
	return plan, nil
}
