package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/ledger/internal/table"
)

// EditPage is how many accounts are edited at a time: few enough that the transaction is never idle for long.
const EditPage = 500

// Work is an edit of some accounts.
type Work struct {
	Accounts  []string
	Pass      billing.Pass // the ledger fills in what it knows of itself
	Reach     billing.Reach
	RequestID string // whose earlier use is loaded
	MayCreate bool   // a customer's account is made if there is none

	Begin func() // if set, is called before each attempt, of which there can be several
	Apply func(*billing.Account) error
}

// Edit does work on accounts, all or none.
//
// It does not wait for a run that has claimed one of them: the account's version moves on, so that
// run's next commit is dropped, and it starts again from what the edit left.
func (r *Run) Edit(ctx context.Context, w Work) error {
	return refuseIfInvalid(r.commit(ctx, func(tx *sqlx.Tx) error {
		if err := w.begin(tx); err != nil {
			return err
		}
		for page := range slices.Chunk(w.Accounts, EditPage) {
			if err := r.editPage(tx, &w, page); err != nil {
				return err
			}
		}
		return nil
	}))
}

func (r *Run) editPage(tx *sqlx.Tx, w *Work, ids []string) error {
	if w.MayCreate {
		if err := createCustomerAccounts(tx, ids); err != nil {
			return err
		}
	}
	if _, err := lockVersions(tx, ids); err != nil {
		return err
	}
	accounts, err := w.apply(tx, ids, r.Now())
	if err != nil {
		return err
	}
	if err := r.reserve(tx, accounts); err != nil {
		return err
	}
	takeFromRuns := func(_ *Account, row *accountRow) {
		row.Version++
		row.ClaimedBy = ""
	}
	return changesTo(accounts, takeFromRuns).write(tx)
}

// Preview is Edit with nothing written.
func (l *Ledger) Preview(ctx context.Context, w Work) error {
	return l.Read(ctx, func(tx *sqlx.Tx) error {
		if _, err := tx.Exec(`SELECT ` + table.ByKey); err != nil {
			return err
		}
		if err := w.begin(tx); err != nil {
			return err
		}
		for page := range slices.Chunk(w.Accounts, EditPage) {
			if _, err := w.apply(tx, page, l.Now()); err != nil {
				return err
			}
		}
		return nil
	})
}

func (w *Work) begin(tx *sqlx.Tx) error {
	w.Accounts = billing.SortedIDs(w.Accounts)
	if w.Begin != nil {
		w.Begin()
	}
	state, err := ReadState(tx)
	w.Pass.HaltedAt = state.At
	w.Pass.RestoredAt = state.RestoredAt
	w.Pass.UpgradedAt = state.UpgradedAt
	return err
}

func (w *Work) apply(tx *sqlx.Tx, ids []string, now time.Time) ([]*Account, error) {
	accounts, err := w.load(tx, ids)
	if err != nil {
		return nil, err
	}
	for _, a := range accounts {
		a.Begin(&w.Pass)
	}
	if err := ReadMeters(tx, accounts, w.Reach.RunningUsage); err != nil {
		return nil, err
	}
	for _, a := range accounts {
		if err := w.Apply(&a.Account); err != nil {
			return nil, billing.Refuse("%s: %w", describeAccount(a.ID), err)
		}
		a.Advance(now)
	}
	return accounts, nil
}

func describeAccount(id string) string {
	if billing.IsCustomerAccount(id) {
		return fmt.Sprintf("customer %q", billing.OwnerOf(id))
	}
	return fmt.Sprintf("subscription %q", id)
}

// load returns the accounts, which are sorted, with their earlier requests and the invoices that those concern.
func (w *Work) load(tx *sqlx.Tx, ids []string) ([]*Account, error) {
	r := reach{Reach: w.Reach, unclaimed: true}
	today := calendar.DateOf(w.Pass.AsOf, time.UTC) - 2 // in every zone
	r.Since = min(today, cmp.Or(r.Since, today))
	unfinished, err := loadUnfinished(tx, ids, &r)
	if err != nil {
		return nil, err
	}
	requests, err := loadRequests(tx, ids, w.RequestID, &r)
	if err != nil {
		return nil, err
	}
	accounts, err := loadAccounts(tx, r, `WHERE a.id = ANY ($1) ORDER BY a.id`, pq.StringArray(ids))
	if err != nil {
		return nil, err
	}
	if err := loadDisputedMethods(tx, accounts, anyAccount); err != nil {
		return nil, err
	}
	for i, id := range ids {
		isMissing := i >= len(accounts) || accounts[i].ID != id
		if isMissing && !w.MayCreate {
			return nil, billing.RefuseAs(billing.ErrNotFound, "there is no %s", describeAccount(id))
		}
		if isMissing {
			accounts = slices.Insert(accounts, i, &Account{Account: billing.NewCustomerAccount(id)})
			if err := loadTaxes(tx, accounts[i:i+1], ""); err != nil {
				return nil, err
			}
		}
		a := accounts[i]
		a.Unfinished = unfinished[id]
		a.Request = requests[billing.RequestOwner(id)]
		a.stored.hasRequest = a.Request != nil
	}
	if w.MayCreate {
		err = refuseOtherCurrency(tx, ids, w.RequestID)
	}
	return accounts, err
}

// loadUnfinished loads the latest period requests of commands that did not finish, such as one that was killed and
// so has no outcome. It extends r back to their periods.
func loadUnfinished(tx *sqlx.Tx, ids []string, r *reach) (map[string][]billing.UnfinishedRequest, error) {
	requests, err := table.SelectFor[billing.UnfinishedRequest](tx, ids, `
		SELECT subscription_id, code, period_start, at
		FROM (
			SELECT DISTINCT ON (subscription_id, code) subscription_id, code, period_start, at, run_id
			FROM events
			WHERE subscription_id = ANY ($1) AND type = 'period.requested'
			ORDER BY subscription_id, code, id DESC
		) latest
		WHERE (SELECT outcome FROM runs WHERE id = run_id) IS DISTINCT FROM 'done'`)
	bySubscription := map[string][]billing.UnfinishedRequest{}
	for _, request := range requests {
		bySubscription[request.SubscriptionID] = append(bySubscription[request.SubscriptionID], *request)
		r.Since = min(r.Since, request.Start)
	}
	return bySubscription, err
}

func loadRequests(tx *sqlx.Tx, ids []string, requestID string, r *reach) (map[string]*billing.Request, error) {
	if requestID == "" {
		return nil, nil
	}
	var owners []string
	for _, id := range ids {
		owners = append(owners, billing.RequestOwner(id))
	}
	requests, err := table.SelectFor[billing.Request](tx, owners, `
		SELECT `+table.Requests.SelectFrom("r", nil)+` FROM requests r WHERE owner = ANY ($1) AND id = $2`, requestID)
	byOwner := map[string]*billing.Request{}
	for _, request := range requests {
		byOwner[request.Owner] = request
		r.Invoices = append(slices.Clip(r.Invoices), strings.Fields(request.Invoices)...)
	}
	return byOwner, err
}

// ReadOpenAccounts loads as many rows of some accounts as a run would, within a transaction of Read.
func ReadOpenAccounts(tx *sqlx.Tx, ids []string) ([]*Account, error) {
	return loadAccounts(tx, reach{}, `WHERE a.id = ANY ($1) ORDER BY a.id`, pq.StringArray(ids))
}

// Held returns the accounts that are held for a reason.
func (l *Ledger) Held(ctx context.Context, reason billing.HoldReason) ([]string, error) {
	var ids billing.IDList
	err := l.Read(ctx, func(tx *sqlx.Tx) error {
		return table.StreamRows(tx, func(row *struct{ ID string }) error {
			ids.Add(row.ID)
			return nil
		}, `SELECT DISTINCT account_id AS id FROM holds WHERE reason = $1 ORDER BY 1`, reason)
	})
	return ids.All(), err
}

// booksTables are those whose constraints only a fault in biller can break.
var booksTables = []string{"service_periods", "invoices", "lines", "usage_windows", "credit_notes", "refunds"}

// refuseIfInvalid turns a violated CHECK constraint on the user's input into a refusal with the schema's message.
func refuseIfInvalid(err error) error {
	var pqErr *pq.Error
	if errors.As(err, &pqErr) && pqErr.Code == "23514" && !slices.Contains(booksTables, pqErr.Table) {
		return billing.Refuse("%s", pqErr.Message)
	}
	return err
}

// LeftUnfinished returns when a command was committed for some accounts, if neither it nor a repeat of it has
// reported success since. Otherwise it returns the zero time. The command's run has the fingerprint as its scope.
func (l *Ledger) LeftUnfinished(ctx context.Context, command, fingerprint string, ids []string) (time.Time, error) {
	var at time.Time
	err := l.Read(ctx, func(tx *sqlx.Tx) error {
		var unfinished []string
		err := tx.Select(&unfinished, `
			WITH same AS MATERIALIZED (SELECT * FROM runs WHERE command = $1 AND scope = $2)
			SELECT id
			FROM same
			WHERE recorded_at > (SELECT coalesce(max(recorded_at), '-infinity') FROM same WHERE outcome = 'done')`,
			command, fingerprint)
		if err != nil || len(unfinished) == 0 {
			return err
		}
		if _, err := tx.Exec(`SELECT ` + table.ByKey); err != nil {
			return err
		}
		for page := range slices.Chunk(ids, table.PageSize) {
			var startedAt sql.NullTime
			err := tx.Get(&startedAt, `
				SELECT max(started_at)
				FROM runs r
				WHERE id = ANY ($1::uuid[])
					AND (SELECT bool_or(run_id = r.id) FROM events WHERE subscription_id = ANY ($2))`,
				pq.StringArray(unfinished), pq.StringArray(page))
			if err != nil {
				return err
			}
			if startedAt.Time.After(at) {
				at = startedAt.Time
			}
		}
		return nil
	})
	return at, err
}
