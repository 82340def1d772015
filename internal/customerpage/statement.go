package customerpage

import (
	"cmp"
	"mime"
	"net/http"
	"slices"
	"strconv"

	"biller/internal/billing"
	"biller/internal/document"
	"biller/internal/money"
	"biller/internal/view"
	"biller/job"
	"biller/ledger"
)

// pastPerPage is two years of monthly invoices.
const pastPerPage = 24

// statement is the customer's home page.
type statement struct {
	Home, Notice          string
	Seller, Contact, Name string
	IBAN                  string
	Due                   string // empty if nothing is
	Owed, Past            []row
	OlderPage             int // zero if there is none
}

// NeedsCard reports whether a new payment method is the only way to put some invoice right.
func (s statement) NeedsCard() bool {
	return slices.ContainsFunc(s.Owed, func(r row) bool { return r.NeedsAction && !r.CanAuthenticate && !r.ByTransfer })
}

func (q *request) showStatement() error {
	number, _ := strconv.ParseUint(q.r.FormValue("page"), 10, 16) // anything else is the first page
	found, err := q.books.Statement(q.r.Context(), q.customer, int(number)*pastPerPage, pastPerPage+1)
	if err != nil {
		return err
	}
	s := statement{
		Home: q.home(), Notice: notices[notice(q.r.FormValue("notice"))],
		Seller: found.Seller, Contact: found.Contact, Name: found.Name, IBAN: found.IBAN,
		Due: totalDue(found.Owed), Owed: view.Each(found.Owed, q.rowOf), Past: view.Each(found.Past, q.rowOf),
	}
	if len(s.Past) > pastPerPage {
		s.Past = s.Past[:pastPerPage]
		s.OlderPage = int(number) + 1
	}
	q.render(http.StatusOK, "statement", s)
	return nil
}

// totalDue leaves out the invoices that are being paid or withdrawn.
func totalDue(owed []*billing.Invoice) string {
	totals := money.Totals{}
	for _, inv := range owed {
		if !inv.TookMoney() && !inv.Closing.Ends() {
			totals[inv.Currency] += inv.AmountToCome()
		}
	}
	if len(totals) == 0 {
		return ""
	}
	return totals.String()
}

// download gives an invoice as a PDF, or as HTML if it has characters that a PDF cannot show.
func (q *request) download() error {
	inv, err := q.invoice()
	if err != nil {
		return err
	}
	if !inv.IsDocumentFor(q.customer) {
		return billing.ErrNotFound
	}
	d, err := q.books.Document(q.r.Context(), inv.Number)
	if err != nil {
		return err
	}
	mediaType, name := "application/pdf", d.Number+".pdf"
	content, err := view.Render(q.Documents, d, document.PDF)
	if job.OutcomeOf(err) == ledger.Refused {
		mediaType, name = htmlType, d.Number+".html"
		content, err = view.Render(q.Documents, d, document.HTML)
	}
	if err != nil {
		return err
	}
	q.w.Header().Set("Content-Type", mediaType)
	q.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	_, _ = q.w.Write(content) // this fails only if the browser has left
	return nil
}

// row is an invoice in a customer's words.
type row struct {
	ID, Number, Title, Days, Amount, Status string
	NeedsAction, CanAuthenticate            bool
	ByTransfer, CanDownload                 bool
}

func (q *request) rowOf(inv *billing.Invoice) row {
	r := row{
		ID: inv.ID(), Number: inv.Number, Title: cmp.Or(inv.Title, "Invoice"), Days: shortDate(inv.DueOn),
		Amount: inv.Currency.Format(inv.AmountToCome()), Status: statusOf(inv, q.Ledger.Now(), q.Rules.BooksZone),
		NeedsAction:     inv.Declined() && !inv.Closing.Ends() || inv.Overdue && !inv.State.Closed(),
		CanAuthenticate: inv.AwaitsAuthentication() && q.PublishableKey != "",
		ByTransfer:      inv.IsPaidByTransfer() && !inv.State.Closed(),
		CanDownload:     inv.IsDocumentFor(q.customer),
	}
	if inv.Start != 0 {
		r.Days = shortDate(inv.Start) + " to " + shortDate(inv.End-1)
	}
	if inv.State.Closed() {
		r.Amount = inv.Currency.Format(inv.Total)
	}
	return r
}
