package books

import (
	"context"
	"encoding/json"

	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
	"biller/internal/notify"
	"biller/ledger"
	"biller/ledger/internal/table"
)

// MailFacts reads, from one snapshot, how the things stand now that an event tells of.
func (b Books) MailFacts(ctx context.Context, e *Entry) (*notify.Facts, error) {
	f := &notify.Facts{EventID: e.Cursor.String(), Event: e.Event, Now: b.ledger.Now()}
	return f, b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		if _, err := tx.Exec(`SELECT ` + table.ByKey); err != nil {
			return err
		}
		if err := readParties(tx, e, f); err != nil {
			return err
		}
		if e.InvoiceID != "" {
			return b.readInvoiceFacts(tx, f)
		}
		if err := b.readSubscriptionFacts(tx, f); err != nil || f.Subscription == nil {
			return err
		}
		return readPriceChange(tx, e, f)
	})
}

// readParties also looks for an adoption of the event's invoice in the event's own transaction.
func readParties(tx *sqlx.Tx, e *Entry, f *notify.Facts) error {
	var seller string
	err := tx.QueryRow(`
		SELECT coalesce(c.name, ''), coalesce(c.email, ''),
			coalesce((SELECT (definition - 'logo')::text FROM sellers ORDER BY version DESC LIMIT 1), '{}'),
			EXISTS (
				SELECT FROM (
					SELECT * FROM events WHERE subscription_id = e.subscription_id AND period_start = e.period_start
					UNION ALL
					SELECT * FROM events WHERE invoice_id = e.invoice_id AND period_start IS NULL
				) same
				WHERE same.type IN ('period.adopted', 'invoice.adopted') AND same.recorded_at = e.recorded_at
			)
		FROM events e
		LEFT JOIN customers c ON c.id = e.customer
		WHERE e.id = $1`, e.Cursor.ID).Scan(&f.Name, &f.Address, &seller, &f.Adopted)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(seller), &f.Seller)
}

func (b Books) readInvoiceFacts(tx *sqlx.Tx, f *notify.Facts) error {
	id := f.Event.InvoiceID
	if f.Event.Type == billing.CreditNoteIssued {
		id = f.Event.Detail
	}
	inv, position, err := findDocument(tx, id)
	if err != nil {
		return err
	}
	f.Invoice = inv
	number, isDocument := inv.Number, inv.IsDocument()
	if position > 0 {
		f.CreditNote = inv.CreditNotes[position-1]
		number, isDocument = f.CreditNote.Number, f.CreditNote.IssuedOn != 0
	}
	f.AwaitsNumber = isDocument && number == ""
	if isDocument && number != "" && inv.IsDocumentFor(f.Event.Customer) {
		f.Document, err = (&binder{tx: tx}).documentOf(inv, position)
	}
	if err != nil || f.Event.Type != billing.PeriodUnpaid {
		return err
	}
	return b.readSubscriptionFacts(tx, f)
}

func (b Books) readSubscriptionFacts(tx *sqlx.Tx, f *notify.Facts) error {
	accounts, err := ledger.ReadOpenAccounts(tx, []string{f.Event.SubscriptionID})
	if err != nil || len(accounts) == 0 {
		return err
	}
	f.Subscription = &accounts[0].Account
	f.Subscription.Begin(&billing.Pass{Rules: b.rules, AsOf: f.Now})
	return ledger.ReadMeters(tx, accounts, false)
}
