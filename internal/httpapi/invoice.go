package httpapi

import (
	"context"
	"errors"
	"mime"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/internal/document"
	"biller/internal/view"
	"biller/ledger/books"
)

type invoiceQuery struct {
	Paging
	Customer     string   `query:"customer"`
	Subscription string   `query:"subscription"`
	State        []string `query:"state" doc:"Any of these, such as dunning or unpaid."`
	Overdue      bool     `query:"overdue" doc:"Only those that wait for a transfer past their due date."`
}

// InvoiceList is a page of invoices.
type InvoiceList struct {
	Invoices []view.Invoice `json:"invoices"`
	More
}

func (c *call) listInvoices(ctx context.Context, in *invoiceQuery) (*reply[InvoiceList], error) {
	filter, err := c.invoiceFilter(ctx, in)
	if err != nil {
		return nil, err
	}
	var rows []view.Invoice
	err = c.books.Invoices(ctx, filter, func(page []*billing.Invoice) error {
		for _, inv := range page {
			rows = append(rows, view.OfInvoice(inv, c.zone()))
		}
		return nil
	})
	page, more := cut(in.Paging, rows, func(inv view.Invoice) string { return inv.ID })
	return replyWith(InvoiceList{page, more}), err
}

func (c *call) invoiceFilter(ctx context.Context, in *invoiceQuery) (books.InvoiceFilter, error) {
	filter := books.InvoiceFilter{
		Customers: only(in.Customer), Subscriptions: only(in.Subscription), Overdue: in.Overdue, Limit: in.toRead(),
		ByID: in.Customer == "" && in.Subscription == "",
	}
	for _, state := range in.State {
		if !slices.Contains(collect.States, collect.State(state)) {
			return filter, billing.Refuse("state must be one of %v", collect.States)
		}
		filter.States = append(filter.States, collect.State(state))
	}
	id, err := in.lastID()
	if err != nil || id == "" {
		return filter, err
	}
	last, err := c.books.Invoice(ctx, id)
	if errors.Is(err, billing.ErrNotFound) {
		return filter, errBadCursor
	}
	filter.After = last.Invoice
	return filter, err
}

func (c *call) getInvoice(ctx context.Context, in *Named) (*reply[view.InvoiceDetail], error) {
	detail, err := c.books.Invoice(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	state, err := c.ledger.State(ctx)
	if err != nil {
		return nil, err
	}
	return replyWith(view.OfInvoiceDetail(detail, state.Namespace, c.zone())), nil
}

type documentQuery struct {
	Named
	Format document.Format `query:"format" enum:"pdf,html,ubl" default:"pdf"`
}

type file struct {
	ContentType string `header:"Content-Type"`
	Disposition string `header:"Content-Disposition"`
	Body        []byte
}

var fileTypes = map[document.Format]struct{ mediaType, extension string }{
	document.PDF:  {"application/pdf", ".pdf"},
	document.HTML: {"text/html; charset=utf-8", ".html"},
	document.UBL:  {"application/xml", ".xml"},
}

func describeDocument(op *huma.Operation) {
	content := map[string]*huma.MediaType{}
	for _, t := range fileTypes {
		content[t.mediaType] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}
	}
	op.Responses = map[string]*huma.Response{"200": {Description: "The document", Content: content}}
}

func (c *call) getDocument(ctx context.Context, in *documentQuery) (*file, error) {
	d, err := c.books.Document(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	content, err := view.Render(c.Documents, d, in.Format)
	t := fileTypes[in.Format]
	disposition := mime.FormatMediaType("attachment", map[string]string{"filename": d.Number + t.extension})
	return &file{t.mediaType, disposition, content}, err
}
