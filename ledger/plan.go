package ledger

import (
	"context"
	"slices"
	"sync"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/ledger/internal/table"
)

// Plan works out what a run would send for the named accounts, or for all if ids is nil. It writes nothing.
func (l *Ledger) Plan(
	ctx context.Context, ids []string, pass *billing.Pass, limit int,
) (plan *billing.Plan, err error) {
	err = l.Read(ctx, func(tx *sqlx.Tx) (err error) {
		plan, err = makePlan(tx, ids, pass, limit)
		return err
	})
	return plan, err
}

func makePlan(tx *sqlx.Tx, ids []string, pass *billing.Pass, limit int) (*billing.Plan, error) {
	if _, err := tx.Exec(`SELECT ` + table.ByKey); err != nil {
		return nil, err
	}
	p := &planner{tx: tx, pass: pass, plan: billing.NewPlan(pass.AsOf, limit)}
	var err error
	if ids != nil {
		err = p.addNamed(ids)
	} else {
		err = p.addDue()
		if err == nil && pass.Purpose != billing.ToCollect {
			err = p.addNotDue()
		}
	}
	p.wait()
	return p.plan, err
}

// planner adds up one page of accounts while the database fetches the next.
type planner struct {
	tx     *sqlx.Tx
	pass   *billing.Pass
	plan   *billing.Plan
	adding sync.WaitGroup
	full   bool
}

// add counts in the accounts that a clause selects. It returns the last of them, and how many there were.
func (p *planner) add(clause string, args ...any) (last position, n int, err error) {
	accounts, err := p.load(clause, args...)
	if isAboutRows(err) {
		return p.addAroundFaults(clause, args...)
	} else if err != nil {
		return last, 0, err
	}
	n = len(accounts)
	if n > 0 {
		a := accounts[n-1]
		last = position{a.LastAttemptFailed, a.DueAt, a.ID}
	}
	p.addAll(accounts)
	return last, n, nil
}

// load leaves the transaction usable if a row cannot be loaded.
func (p *planner) load(clause string, args ...any) (accounts []*Account, err error) {
	if _, err := p.tx.Exec(`SAVEPOINT page`); err != nil {
		return nil, err
	}
	err = catchPanic(func() (err error) {
		accounts, err = loadAccounts(p.tx, reach{}, clause, args...)
		if err != nil {
			return err
		}
		for _, a := range accounts {
			a.Begin(p.pass)
		}
		if err := ReadMeters(p.tx, accounts, false); err != nil {
			return err
		}
		return loadDisputedMethods(p.tx, accounts, hasDecline)
	})
	end := `RELEASE page`
	if isAboutRows(err) {
		end = `ROLLBACK TO page; RELEASE page`
	} else if err != nil {
		return nil, err
	}
	if _, err := p.tx.Exec(end); err != nil {
		return nil, err
	}
	return accounts, err
}

// addAroundFaults is add for a page that cannot be loaded whole.
func (p *planner) addAroundFaults(clause string, args ...any) (last position, n int, err error) {
	var page []position
	err = p.tx.Select(&page, `
		SELECT last_attempt_failed, CASE WHEN isfinite(due_at) THEN due_at ELSE 'epoch' END AS due_at, id
		FROM accounts a `+clause, args...)
	if err != nil || len(page) == 0 {
		return last, 0, err
	}
	var ids []string
	for _, place := range page {
		ids = append(ids, place.ID)
	}
	return page[len(page)-1], len(page), p.addByHalves(ids)
}

// addByHalves keeps the order of the accounts, and notes each that cannot be loaded as a fault.
func (p *planner) addByHalves(ids []string) error {
	accounts, err := p.load(`WHERE a.id = ANY ($1) ORDER BY array_position($1, a.id)`, pq.StringArray(ids))
	switch {
	case err == nil:
		p.addAll(accounts)
	case !isAboutRows(err):
		return err
	case len(ids) == 1:
		p.wait()
		p.plan.Faults = append(p.plan.Faults, billing.NewFault(ids[0], err))
	default:
		for half := range halves(ids) {
			if err := p.addByHalves(half); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *planner) addAll(accounts []*Account) {
	p.wait()
	p.adding.Go(func() {
		for _, a := range accounts {
			p.addOne(a)
		}
	})
}

// addOne notes an account on which the rules panic as a fault, and leaves the plan good for the others.
func (p *planner) addOne(a *Account) {
	err := catchPanic(func() error {
		p.plan.Add(&a.Account)
		return nil
	})
	if err != nil {
		p.plan.Faults = append(p.plan.Faults, billing.NewFault(a.ID, err))
	}
}

func (p *planner) wait() {
	p.adding.Wait()
	p.full = p.plan.Full()
}

func (p *planner) addNamed(ids []string) error {
	for page := range slices.Chunk(ids, table.PageSize) {
		const clause = `WHERE a.id = ANY ($1) ORDER BY a.last_attempt_failed, a.due_at, a.id`
		if _, _, err := p.add(clause, pq.StringArray(page)); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) addDue() error {
	for q := Due(p.pass.AsOf); !q.Empty() && !p.full; {
		last, n, err := p.add(`WHERE `+nextDue+` ORDER BY a.due_at, a.id LIMIT $5`, q.args(table.PageSize)...)
		if err != nil {
			return err
		}
		q.moveTo(last, n < table.PageSize)
	}
	return nil
}

// addNotDue is for a person who reads the plan. A run has no use for the accounts that are held, and has made those
// with late usage or a long debt due.
func (p *planner) addNotDue() error {
	woken := `ARRAY(` + withLateUsage + `)`
	if after := p.pass.CancelAfterUnpaid; after > 0 {
		woken += ` || ARRAY(` + longUnpaid(p.pass.AsOf.Add(-after)) + `)`
	}
	if err := p.addWhere(`a.hold IS NULL AND a.id = ANY (` + woken + `)`); err != nil {
		return err
	}
	return p.addWhere(`a.hold IS NOT NULL`)
}

func (p *planner) addWhere(condition string) error {
	for after := ""; ; {
		last, n, err := p.add(`
			WHERE `+condition+` AND (a.due_at IS NULL OR a.due_at > $1) AND a.id > $2
			ORDER BY a.id
			LIMIT $3`, p.pass.AsOf, after, table.PageSize)
		if err != nil || n < table.PageSize {
			return err
		}
		after = last.ID
	}
}
