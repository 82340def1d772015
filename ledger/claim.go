package ledger

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/collect"
)

// Claim takes up to n accounts from the queue, advances each to its first step, and commits that.
// It may return none although the queue is not yet empty.
//
// An account whose step is Done has been released already. The others stay claimed until the run saves them as
// Done, or until their version advances. An edit advances it, and so does a run that finds this one's lease lapsed.
//
// An account that cannot be advanced or written is set aside, and is not returned.
func (r *Run) Claim(ctx context.Context, q *Queue, n int, pass *billing.Pass) ([]*Account, Halt, error) {
	c := &claim{run: r, queue: q, size: n, pass: pass}
	halt, err := r.store(ctx, pass, true, c.lock)
	switch {
	case err == nil:
		c.moved()
		q.Busy = append(q.Busy, idsOf(c.busy, anyAccount)...)
		return c.accounts, halt, nil
	case isAboutRows(err) && len(c.ids) > 0:
		c.discard()
		c.moved()
		return c.byHalves(ctx, err)
	default:
		return nil, halt, err
	}
}

// claim is one batch that is being claimed.
type claim struct {
	run   *Run
	queue *Queue
	size  int
	pass  *billing.Pass

	// These are from the latest attempt at the transaction.
	ids      []string
	moved    func()
	accounts []*Account
	busy     []*Account // have terms to write, and someone else has locked the subscription
}

func (c *claim) lock(tx *sqlx.Tx) (_ []*Account, err error) {
	c.discard()
	c.ids, c.moved, err = c.queue.lock(tx, c.run.ID, c.size)
	c.ids = c.run.faults.without(c.ids)
	if err != nil || len(c.ids) == 0 {
		return nil, err
	}
	// Load in a separate statement: the snapshot of the one that took the locks may have older terms.
	c.accounts, err = loadAccounts(tx, reach{},
		`WHERE a.id = ANY ($1) ORDER BY a.last_attempt_failed, a.due_at, a.id`, pq.StringArray(c.ids))
	if err != nil {
		return nil, err
	}
	if err := loadCustomerTotals(tx, c.accounts, isCuttingOver); err != nil {
		return nil, err
	}
	if err := loadDisputedMethods(tx, c.accounts, anyAccount); err != nil {
		return nil, err
	}
	pass, err := noCancelsIfHalted(tx, c.pass)
	if err != nil {
		return nil, err
	}
	now := c.run.Now()
	for _, a := range c.accounts {
		a.Begin(pass)
	}
	if err := ReadMeters(tx, c.accounts, false); err != nil {
		return nil, err
	}
	for _, a := range c.accounts {
		a.Advance(now)
	}
	c.accounts, c.busy, err = lockChangedTerms(tx, c.accounts)
	for _, a := range c.busy {
		a.Discard()
	}
	return c.accounts, err
}

// discard forgets an attempt that was rolled back.
func (c *claim) discard() {
	for _, a := range c.accounts {
		a.Discard()
	}
	c.accounts = nil
	c.busy = nil
}

// byHalves claims each half of a batch that failed with cause, and so narrows it down to the accounts at fault.
func (c *claim) byHalves(ctx context.Context, cause error) (accounts []*Account, halt Halt, err error) {
	if len(c.ids) == 1 {
		c.run.SetAside(billing.NewFault(c.ids[0], cause))
		return nil, halt, nil
	}
	for half := range halves(c.ids) {
		q := Named(half, c.queue.dueBy)
		claimed, found, err := c.run.Claim(ctx, q, len(half), c.pass)
		if err != nil {
			return nil, halt, err
		}
		accounts = append(accounts, claimed...)
		halt = cmp.Or(halt, found)
		c.queue.Busy = append(c.queue.Busy, q.Busy...)
	}
	return accounts, halt, nil
}

func halves[T any](batch []T) iter.Seq[[]T] { return slices.Chunk(batch, (len(batch)+1)/2) }

// Save commits claimed accounts, each only if it still has the version that it was claimed at.
// An account's step may be taken once Save has returned nil, and not before. Where the step must not
// be taken after all (the account is no longer the run's or is locked, billing is halted, the daily cap is
// reached, the database refuses its rows), Save ends the pass instead.
func (r *Run) Save(ctx context.Context, accounts []*Account, pass *billing.Pass) (Halt, error) {
	halt, err := r.store(ctx, pass, false, func(tx *sqlx.Tx) ([]*Account, error) { return r.lockOurs(tx, accounts) })
	if !isAboutRows(err) {
		return halt, err
	}
	if len(accounts) == 1 {
		r.Abandon(accounts[0], err)
		return Halt{}, nil
	}
	halt = Halt{}
	for half := range halves(accounts) {
		found, err := r.Save(ctx, half, pass)
		if err != nil {
			return halt, err
		}
		halt = cmp.Or(halt, found)
	}
	return halt, nil
}

// lockOurs locks the accounts that are still the run's, and ends the pass of the others and of any that is stale.
// Dropping a pass loses nothing: each request was committed before it was sent, so its result can be read back from
// Stripe.
func (r *Run) lockOurs(tx *sqlx.Tx, accounts []*Account) ([]*Account, error) {
	versions, err := lockFreeVersions(tx, idsOf(accounts, anyAccount))
	if err != nil {
		return nil, err
	}
	now := r.Now()
	ours := make([]*Account, 0, len(accounts))
	for _, a := range accounts {
		version, locked := versions[a.ID]
		switch {
		case a.abandoned:
		case locked && version == a.stored.row.Version && !a.IsStale(now):
			ours = append(ours, a)
		default:
			a.Withdraw(billing.Changed, now)
		}
	}
	ours, busy, err := lockChangedTerms(tx, ours)
	for _, a := range busy {
		a.Withdraw(billing.Changed, now)
	}
	return ours, err
}

// store commits the accounts that lock returns, under the guards that only the ledger can apply: the halt, the
// daily caps and the decline storm.
func (r *Run) store(
	ctx context.Context, pass *billing.Pass, claiming bool, lock func(*sqlx.Tx) ([]*Account, error),
) (halt Halt, err error) {
	var c *changes
	var stormSaved func()
	err = r.commit(ctx, func(tx *sqlx.Tx) error {
		accounts, err := lock(tx)
		if err != nil {
			return err
		}
		halt, err = withdrawIfHalted(tx, accounts, r.Now())
		if err != nil {
			return err
		}
		if err := r.reserve(tx, accounts); err != nil {
			return err
		}
		if err := dateLostAttempts(tx, accounts); err != nil {
			return err
		}
		c = changesTo(accounts, func(a *Account, row *accountRow) { r.setClaim(a, row, pass, claiming) })
		if err := c.write(tx); err != nil {
			return err
		}
		if len(c.adopted) > 0 {
			halt, err = haltForLostRows(tx, c.adopted[0])
			if err != nil {
				return err
			}
		}
		stormSaved, err = r.storm.save(tx, r.StormPercent)
		return err
	})
	if err == nil {
		c.committed(r)
		stormSaved()
	}
	return halt, err
}

// setClaim marks the row as claimed by this run, or releases it if the account's step is Done.
func (r *Run) setClaim(a *Account, row *accountRow, pass *billing.Pass, claiming bool) {
	if claiming {
		row.Version++
	}
	row.ClaimedBy = r.ID
	if a.Step.Verb == collect.Done {
		row.ClaimedBy = ""
		if pass.Purpose == billing.ToCollect {
			row.LastRun = r.ID
		}
	}
}

func withdrawIfHalted(tx *sqlx.Tx, accounts []*Account, now time.Time) (h Halt, err error) {
	if err := tx.Get(&h, `SELECT `+haltColumns+` FROM ledger`); err != nil || !h.Halted() {
		return h, err
	}
	for _, a := range accounts {
		if a.Step.Charges() {
			a.Withdraw(billing.Stopped, now)
		}
	}
	return h, nil
}
