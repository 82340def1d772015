package httpapi

import (
	"context"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/pricing"
	"biller/internal/view"
	"biller/ledger"
	"biller/ledger/books"
)

func (c *call) today() calendar.Date { return calendar.DateOf(c.ledger.Now(), c.zone()) }

// CustomerList is a page of customers.
type CustomerList struct {
	Customers []books.ListedCustomer `json:"customers"`
	More
}

func (c *call) listCustomers(ctx context.Context, in *Paging) (*reply[CustomerList], error) {
	after, err := in.lastID()
	if err != nil {
		return nil, err
	}
	rows, err := c.books.Customers(ctx, after, in.toRead())
	page, more := cut(*in, rows, func(customer books.ListedCustomer) string { return customer.ID })
	return replyWith(CustomerList{page, more}), err
}

func (c *call) getCustomer(ctx context.Context, in *Named) (*reply[*books.CustomerDetail], error) {
	detail, err := c.books.Customer(ctx, in.ID, c.today())
	return replyWith(detail), err
}

// CustomerRequest names the details that change. An empty text clears one.
type CustomerRequest pricing.BuyerPatch

type setCustomerInput struct {
	Named
	Edit
	Body CustomerRequest
}

func (c *call) setCustomer(ctx context.Context, in *setCustomerInput) (*reply[view.CustomerResult], error) {
	if in.Body == (CustomerRequest{}) {
		return nil, billing.Refuse("name a detail to set, such as name or country")
	}
	options := ledger.CustomerEditOptions{Today: c.today(), DryRun: in.DryRun}
	change, err := c.because(in.Reason).SetCustomer(ctx, in.ID, pricing.BuyerPatch(in.Body), options)
	if err != nil {
		return nil, err
	}
	return replyWith(view.CustomerResult{CustomerChange: *change, DryRun: in.DryRun}), nil
}

type eraseCustomerInput struct {
	Named
	Edit
}

func (c *call) eraseCustomer(ctx context.Context, in *eraseCustomerInput) (*reply[view.CustomerResult], error) {
	options := ledger.CustomerEditOptions{Today: c.today(), DryRun: in.DryRun}
	change, err := c.because(in.Reason).EraseCustomer(ctx, in.ID, options)
	if err != nil {
		return nil, err
	}
	return replyWith(view.CustomerResult{CustomerChange: *change, DryRun: in.DryRun}), nil
}
