package ledger

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/ledger/internal/table"
)

// invoiceOfUnlinked selects the invoice that has the unlinked intent u as its own. OFFSET keeps it a look-up by key.
const invoiceOfUnlinked = `SELECT FROM invoices i
	WHERE i.account_id = u.account_id AND i.name = u.invoice_name AND i.intent_id = u.id OFFSET 0`

// listedIntent is an intent of ours that a listing of Stripe showed.
type listedIntent struct {
	billing.UnlinkedIntent
	Confirmed bool `db:"confirmed"`
}

var listedIntentColumns = table.ColumnsOf[listedIntent]().Except("given_back")

// unlinkedSummary sums up the unlinked intents of one page of a listing.
type unlinkedSummary struct {
	Unresolved int    `db:"unresolved"`
	Lost       string `db:"lost"`       // one that is newly known to be confirmed
	Unreadable string `db:"unreadable"` // one whose metadata is newly known to be unreadable
}

// Remember stores those of our intents that no invoice has, and returns how many of them are unresolved. Billing
// halts if one was confirmed, which means that the ledger has lost rows, or if one's metadata is unreadable. A
// cursor that is not zero is saved in the same commit, so that it cannot pass intents that were not stored.
func (r *Run) Remember(
	ctx context.Context, intents []collect.Intent, cursor time.Time,
) (unresolved int, h Halt, err error) {
	var rows []*listedIntent
	for i := range intents {
		rows = append(rows, &listedIntent{billing.NewUnlinked(&intents[i]), intents[i].Confirmed()})
	}
	err = r.commit(ctx, func(tx *sqlx.Tx) error {
		found, err := addUnlinked(tx, rows)
		if err != nil {
			return err
		}
		unresolved = found.Unresolved
		h, err = found.halt(tx)
		if err == nil && !cursor.IsZero() {
			_, err = tx.Exec(`UPDATE ledger SET cursor = $1 WHERE cursor < $1`, cursor)
		}
		return err
	})
	return unresolved, h, err
}

// addUnlinked stores the intents that no invoice has. In a healthy ledger none of them is confirmed: an intent is
// committed before its confirm, and this statement runs after the listing. For a lost one-off payment it also
// creates the customer's account again.
func addUnlinked(tx *sqlx.Tx, rows []*listedIntent) (found unlinkedSummary, err error) {
	if len(rows) == 0 {
		return found, nil
	}
	batch, args := listedIntentColumns.Batch(rows)
	err = tx.Get(&found, `
		WITH unowned AS (
			SELECT DISTINCT ON (id) *
			FROM (SELECT * FROM `+batch+`) u
			WHERE NOT EXISTS (`+invoiceOfUnlinked+`)
				AND NOT EXISTS (
					SELECT FROM unlinked_intents known
					WHERE known.id = u.id AND resolution <> 'loose'
				)
			ORDER BY id, confirmed DESC
		),
		news AS (
			INSERT INTO unlinked_intents AS u (`+listedIntentColumns.List()+`)
			SELECT *
			FROM unowned
			ON CONFLICT (id) DO UPDATE
			SET confirmed = true
			WHERE excluded.confirmed AND NOT u.confirmed AND u.resolution = 'loose'
			RETURNING *
		),
		owners AS (SELECT DISTINCT account_id AS id FROM news WHERE kind = 'one_off' AND confirmed),
		`+addCustomerAccounts+`
		SELECT (SELECT count(*) FROM unowned WHERE resolution = 'loose') AS unresolved,
			coalesce((SELECT min(id) FROM news WHERE resolution = 'loose' AND confirmed), '') AS lost,
			coalesce((SELECT min(id) FROM news WHERE resolution = 'unreadable'), '') AS unreadable`, args...)
	return found, err
}

func (found unlinkedSummary) halt(tx *sqlx.Tx) (h Halt, err error) {
	if found.Unreadable != "" {
		h, err = halt(tx, ByUnreadable, "Stripe has the payment intent "+found.Unreadable+", which carries "+
			"this ledger's namespace, and metadata that this biller cannot read. "+
			"Someone has edited it, or a newer biller made it. "+
			"Find out what it paid for, and make sure that nothing in `biller run --dry-run` is for the same thing")
	}
	if found.Lost != "" && err == nil {
		h, err = haltForLostRows(tx, found.Lost)
	}
	return h, err
}

// TidyUnlinked marks as attached the intents that looked unlinked only because a listing saw them before their own
// run had committed them.
func (r *Run) TidyUnlinked(ctx context.Context) error {
	return r.commit(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.Exec(`
			UPDATE unlinked_intents
			SET resolution = 'attached'
			WHERE id IN (
				SELECT id
				FROM unlinked_intents u
				WHERE resolution = 'loose' AND EXISTS (` + invoiceOfUnlinked + `)
				FOR UPDATE SKIP LOCKED
			)`)
		return err
	})
}

func haltForLostRows(tx *sqlx.Tx, intent string) (Halt, error) {
	return halt(tx, ByLostRows, "Stripe has payments of ours that this ledger never recorded, "+intent+" among them, "+
		"so it has lost rows (a restore, a replica that was behind, or a new database). "+
		"They are adopted and will not be charged again. "+
		"Cancellations, pauses, price changes and new subscriptions may have been lost as well: "+
		"repeat those made since the backup, "+
		"and check `biller subscription list --standing held` and `biller run --dry-run`")
}

// AttemptedNearCursor reports whether billing goes on, and has attempted n payments or more since some time before the
// cursor. It looks at only the latest events, so it costs the same on any ledger.
func (l *Ledger) AttemptedNearCursor(ctx context.Context, n int, before time.Duration) (attempted bool, err error) {
	err = l.Read(ctx, func(tx *sqlx.Tx) error {
		return tx.Get(&attempted, `
			SELECT count(*) >= $1
			FROM (SELECT at, state FROM events ORDER BY id DESC LIMIT 20 * $1) latest, ledger
			WHERE state IN ('paid', 'pending', 'dunning', 'unpaid')
				AND at >= cursor - make_interval(secs => $2)
				AND halted_at IS NULL`, n, before.Seconds())
	})
	return attempted, err
}
