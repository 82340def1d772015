package books

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"

	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/document"
	"biller/internal/pricing"
	"biller/ledger/internal/table"
)

// creditNoteIDPattern splits what billing.CreditNote.ID wrote.
var creditNoteIDPattern = regexp.MustCompile(`^(?s)(.+):credit-([0-9]{1,9})$`)

// Document finds an invoice or a credit note by its number or its ID.
func (b Books) Document(ctx context.Context, id string) (d *document.Document, err error) {
	err = b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		inv, position, err := findDocument(tx, id)
		if err != nil {
			return err
		}
		number, isDocument := inv.Number, inv.IsDocument()
		if position > 0 {
			note := inv.CreditNotes[position-1]
			number, isDocument = note.Number, note.IssuedOn != 0
		}
		switch {
		case !isDocument:
			return billing.Refuse("%s is no document, since the ledger had no seller then: `biller apply` sets one", id)
		case number == "":
			return billing.Refuse("%s was issued while billing was halted, and gets its number with `biller resume`", id)
		}
		d, err = (&binder{tx: tx}).documentOf(inv, position)
		return err
	})
	return d, err
}

// findDocument returns an invoice, and the position of one of its credit notes if that is what is meant.
func findDocument(tx *sqlx.Tx, id string) (inv *billing.Invoice, position int, err error) {
	var notes []*billing.CreditNote
	err = tx.Select(&notes,
		`SELECT `+table.CreditNotes.SelectFrom("n", nil)+` FROM credit_notes n WHERE number = $1`, id)
	if err != nil {
		return nil, 0, err
	}
	invoiceID := id
	if len(notes) > 0 {
		invoiceID = notes[0].ID()
	}
	if parts := creditNoteIDPattern.FindStringSubmatch(invoiceID); parts != nil {
		invoiceID = parts[1]
		position, _ = strconv.Atoi(parts[2])
	}
	found, err := selectInvoice(tx, invoiceID)
	if err == nil && len(found) > 0 {
		err = loadLinesOf(tx, found)
	}
	if err != nil {
		return nil, 0, err
	}
	if len(found) == 0 || position > len(found[0].CreditNotes) {
		return nil, 0, billing.RefuseAs(billing.ErrNotFound,
			"there is no invoice or credit note %q: `biller invoice list` gives them", id)
	}
	return found[0], position, nil
}

// documentsPage is few enough that their PDFs fit into memory.
const documentsPage = 100

// Documents visits the invoices and credit notes that were issued on a window's days, by number, a page at a time.
// It refuses while one of them waits for its number.
func (b Books) Documents(ctx context.Context, w calendar.Window, visit func([]*document.Document) error) error {
	return b.ledger.Read(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.Exec(`
			DECLARE documents NO SCROLL CURSOR FOR
			SELECT `+table.Invoices.SelectFrom("i", nil)+`, position, document_number IS NULL AS waits
			FROM (
				SELECT i.*, 0 AS position, number AS document_number
				FROM invoices i
				WHERE issued_on >= $1 AND issued_on < $2
				UNION ALL
				SELECT i.*, n.position, n.number
				FROM credit_notes n
				JOIN invoices i ON (i.account_id, i.name, i.revision) = (n.account_id, n.invoice_name, n.invoice_revision)
				WHERE n.issued_on >= $1 AND n.issued_on < $2
			) i
			ORDER BY document_number NULLS FIRST`, w.From.String(), w.To.String())
		if err != nil {
			return err
		}
		if _, err := tx.Exec(`SELECT ` + table.ByKey); err != nil {
			return err
		}
		binder := &binder{tx: tx}
		for {
			page, err := binder.nextPage()
			if err != nil || len(page) == 0 {
				return err
			}
			if err := visit(page); err != nil {
				return err
			}
		}
	})
}

// binder makes documents of invoices. It reads each version of the seller once.
type binder struct {
	tx      *sqlx.Tx
	sellers map[int]*pricing.Seller
}

func (b *binder) nextPage() (documents []*document.Document, err error) {
	var rows []*struct {
		billing.Invoice
		Position int  `db:"position"`
		Waits    bool `db:"waits"`
	}
	if err := b.tx.Select(&rows, fmt.Sprintf(`FETCH %d FROM documents`, documentsPage)); err != nil {
		return nil, err
	}
	var invoices []*billing.Invoice
	for _, row := range rows {
		if row.Waits {
			const text = "some documents were issued during a halt, and get their numbers with `biller resume`"
			return nil, billing.Refuse(text)
		}
		invoices = append(invoices, &row.Invoice)
	}
	if err := loadLinesOf(b.tx, invoices); err != nil {
		return nil, err
	}
	for _, row := range rows {
		d, err := b.documentOf(&row.Invoice, row.Position)
		if err != nil {
			return nil, err
		}
		documents = append(documents, d)
	}
	return documents, nil
}

// documentOf makes the invoice's own document, or with a position from 1 that of one of its credit notes.
func (b *binder) documentOf(inv *billing.Invoice, position int) (d *document.Document, err error) {
	var buyer billing.BuyerAtIssue
	if err := json.Unmarshal([]byte(inv.Buyer), &buyer); err != nil {
		return nil, fmt.Errorf("the buyer of %s: %w", inv.ID(), err)
	}
	d = &document.Document{
		Buyer: buyer.Buyer, CustomerID: buyer.Customer, SubscriptionID: billing.SubscriptionOf(inv.AccountID),
		Currency: inv.Currency, Taxation: inv.Taxation,
	}
	for _, l := range inv.Lines {
		d.Lines = append(d.Lines, l.Line)
	}
	issuance := inv.Issuance
	if position == 0 {
		d.Number, d.Tax, d.Total = inv.Number, inv.Tax, inv.Total
		d.Balance, d.PayBy, d.Reconstructed = inv.Balance, inv.PayBy, inv.Reconstructed
	} else {
		issuance = inv.CreditNotes[position-1].Issuance
		makeCreditNote(d, inv, inv.CreditNotes[position-1])
	}
	d.IssuedOn = issuance.IssuedOn
	d.Seller, err = b.seller(issuance.SellerVersion)
	return d, err
}

// makeCreditNote keeps the invoice's lines for a credit of all of it. A part has one line, which includes its tax.
func makeCreditNote(d *document.Document, inv *billing.Invoice, note *billing.CreditNote) {
	d.Number, d.Tax, d.Total = note.Number, note.Tax, note.Total
	d.Corrects = &document.Reference{Number: inv.Number, IssuedOn: inv.IssuedOn}
	d.Reason = note.Description
	if note.Total != inv.Total {
		d.TaxOnTop = false
		d.Lines = []pricing.Line{{
			Kind: pricing.OneOff, Description: inv.Title + ", in part", Quantity: "1", Amount: note.Total,
			From: inv.Start, To: inv.End,
		}}
	}
}

// seller takes the first version for an invoice that was adopted before the lost seller was applied again.
func (b *binder) seller(version int) (*pricing.Seller, error) {
	if seller := b.sellers[version]; seller != nil {
		return seller, nil
	}
	var definitions []string
	err := b.tx.Select(&definitions,
		`SELECT definition::text FROM sellers WHERE version >= $1 ORDER BY version LIMIT 1`, version)
	if err != nil {
		return nil, err
	}
	if len(definitions) == 0 {
		return nil, billing.Refuse("the ledger has no seller: set one with `biller apply`")
	}
	seller := &pricing.Seller{}
	if b.sellers == nil {
		b.sellers = map[int]*pricing.Seller{}
	}
	b.sellers[version] = seller
	return seller, json.Unmarshal([]byte(definitions[0]), seller)
}
