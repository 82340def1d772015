package ledger

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/money"
	"biller/ledger/internal/table"
)

// Server is what decides whether a PostgreSQL is fit to hold a ledger.
type Server struct {
	Version        string    `db:"version"`
	Role           string    `db:"role"`
	Now            time.Time `db:"now"`
	Replica        bool      `db:"replica"`
	ReadOnly       bool      `db:"read_only"`
	Fsync          bool      `db:"fsync"`
	FullPageWrites bool      `db:"full_page_writes"`
	Neon           bool      `db:"neon"`         // its storage service makes commits durable, and fsync plays no part
	MayIdentify    bool      `db:"may_identify"` // the role may call pg_control_system(), as State and Identity do
}

// Server describes the database, whatever its schema.
func (l *Ledger) Server(ctx context.Context) (s Server, err error) {
	err = l.Read(ctx, func(tx *sqlx.Tx) error {
		return tx.Get(&s, `
			SELECT split_part(current_setting('server_version'), ' ', 1) AS version, current_user AS role,
				clock_timestamp() AS now, pg_is_in_recovery() AS replica,
				current_setting('default_transaction_read_only')::boolean AS read_only,
				current_setting('fsync')::boolean AS fsync,
				current_setting('full_page_writes')::boolean AS full_page_writes,
				coalesce(current_setting('neon.timeline_id', true), '') <> '' AS neon,
				has_function_privilege('pg_control_system()', 'EXECUTE') AS may_identify`)
	})
	return s, err
}

// Identity names two databases, each as "system identifier/database OID/table OID". State.Moved is that they differ.
type Identity struct {
	Current string `db:"current"`
	Home    string `db:"home"` // where the ledger first ran or was last resumed; empty until the first run
}

// Identity says which database this is, and which the ledger bills from.
func (l *Ledger) Identity(ctx context.Context) (id Identity, err error) {
	err = l.Read(ctx, func(tx *sqlx.Tx) error {
		return tx.Get(&id, `SELECT this_database() AS current, coalesce(lives_in, '') AS home FROM ledger`)
	})
	return id, err
}

// MissingRights lists what a worker needs and the role lacks, each as "UPDATE ON invoices".
func (l *Ledger) MissingRights(ctx context.Context) (missing []string, err error) {
	written := pq.StringArray{
		"runs", "leases", "daily_totals", "subscriptions", "accounts", "service_periods", "invoices", "lines",
		"unlinked_intents", "scheduled_changes", "customers",
	}
	err = l.Read(ctx, func(tx *sqlx.Tx) error {
		return tx.Select(&missing, `
			SELECT privilege || ' ON ' || name
			FROM (
				SELECT *
				FROM unnest('{SELECT,INSERT,UPDATE}'::text[]) p, unnest($1::text[]) t
				UNION ALL
				SELECT *
				FROM unnest('{SELECT,INSERT}'::text[]) p,
					unnest('{events,holds,terms,requests,balance_entries,former_service}'::text[]) t
				UNION ALL VALUES ('UPDATE', 'ledger'), ('DELETE', 'leases'), ('DELETE', 'holds')
			) AS needed (privilege, name)
			WHERE NOT has_table_privilege(name, privilege)`, written)
	})
	return missing, err
}

// Currencies lists the currencies of the subscriptions that are not canceled.
func (l *Ledger) Currencies(ctx context.Context) (currencies []money.Currency, err error) {
	err = l.Read(ctx, func(tx *sqlx.Tx) error {
		return tx.Select(&currencies, `
			SELECT DISTINCT currency
			FROM subscriptions
			WHERE status <> 'canceled'
			ORDER BY 1`)
	})
	return currencies, err
}

// Payer is who pays for a subscription, and how. A blank method is the customer's default.
type Payer struct {
	Subscription string `db:"id"             json:"subscription"`
	Customer     string `db:"customer"       json:"customer"`
	Method       string `db:"payment_method" json:"payment_method,omitempty"`
}

// Payers visits the payers of the subscriptions that may yet be charged, ordered by customer, in pages that split no
// customer. One that is paid by transfer is never charged. No transaction is open during a visit.
func (l *Ledger) Payers(ctx context.Context, visit func([]Payer) error) error {
	for after := ""; ; {
		var customers []string
		var payers []Payer
		err := l.Read(ctx, func(tx *sqlx.Tx) error {
			if _, err := tx.Exec(`SELECT ` + table.ByKey); err != nil {
				return err
			}
			err := tx.Select(&customers, `
				SELECT DISTINCT customer
				FROM subscriptions
				WHERE customer > $1
				ORDER BY 1
				LIMIT $2`, after, table.PageSize)
			if err != nil {
				return err
			}
			return tx.Select(&payers, `
				SELECT id, s.customer, coalesce(payment_method, '') AS payment_method
				FROM subscriptions s
				JOIN accounts a USING (id)
				WHERE s.customer = ANY ($1::text[])
					AND status <> 'canceled'
					AND collection = 'automatic'
					AND (amount > 0 OR items IS NOT NULL)
					AND (cancel_at IS NULL OR a.due_at IS NOT NULL OR a.hold IS NOT NULL)
				ORDER BY 2, 3, 1`, pq.StringArray(customers))
		})
		if err != nil || len(customers) == 0 {
			return err
		}
		if err := visit(payers); err != nil {
			return err
		}
		after = customers[len(customers)-1]
	}
}
