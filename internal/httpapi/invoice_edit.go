package httpapi

import (
	"context"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/view"
	"biller/job"
	"biller/ledger"
)

type invoiceReply = reply[view.InvoiceResult]

// answerInvoice puts the invoice into the problem if there is one, so that the caller sees that it is issued.
func (c *call) answerInvoice(result view.InvoiceResult, dryRun bool, err error) (*invoiceReply, error) {
	result.DryRun = dryRun
	if err == nil {
		return replyWith(result), nil
	}
	problem := c.problemOf(err)
	outcome := "the invoice " + result.ID + " is issued and is " + string(result.State)
	problem.Detail = outcome + ", but " + problem.Detail
	problem.Invoice = &result
	return nil, problem
}

// ChargeRequest is a one-off invoice.
type ChargeRequest struct {
	Customer      string       `json:"customer"`
	Amount        money.Minor  `json:"amount_minor"`
	Currency      currencyCode `json:"currency"`
	Description   string       `json:"description"`
	PaymentMethod string       `json:"payment_method,omitempty" doc:"By default the customer's default."`
	Mandate       string       `json:"mandate,omitempty"`
	TaxIncluded   *bool        `json:"tax_included,omitempty" doc:"True by default."`
}

type chargeInput struct {
	Once
	Body ChargeRequest
}

func (c *call) charge(ctx context.Context, in *chargeInput) (*invoiceReply, error) {
	j, err := c.job(in.Reason)
	if err != nil {
		return nil, err
	}
	charge := j.Charge
	if in.DryRun {
		charge = j.PreviewCharge
	}
	body := &in.Body
	currency := money.Currency(body.Currency)
	result, err := charge(ctx, job.Charge{Customer: body.Customer, RequestID: in.Key, Charge: billing.Charge{
		Amount: major(body.Amount, currency), Currency: currency, Description: body.Description,
		PaymentMethod: body.PaymentMethod, Mandate: body.Mandate,
		TaxOnTop: body.TaxIncluded != nil && !*body.TaxIncluded,
	}})
	if result == nil {
		return nil, err
	}
	inv := result.Invoices[0]
	if inv.State == collect.Paid && job.OutcomeOf(err) == ledger.Unfinished {
		err = nil // what is unfinished is another of the customer's invoices, or the record of the run
	}
	return c.answerInvoice(view.OfInvoiceResult(*result, inv, c.zone()), in.DryRun, err)
}

func (c *call) invoiceToEdit(ctx context.Context, id string) (*billing.Invoice, error) {
	detail, err := c.books.Invoice(ctx, id)
	if err != nil {
		return nil, err
	}
	return detail.Invoice, view.CheckInForce(detail.Invoice)
}

func (c *call) editInvoice(
	ctx context.Context, id string, once Once, build func(billing.Target, money.Currency) billing.Edit,
) (*invoiceReply, error) {
	inv, err := c.invoiceToEdit(ctx, id)
	if err != nil {
		return nil, err
	}
	result, err := c.operate(ctx, inv.AccountID, once, build(billing.Target{Invoice: inv.Name}, inv.Currency))
	if result == nil {
		return nil, err
	}
	return c.answerInvoice(view.OfInvoiceResult(*result, inv, c.zone()), once.DryRun, err)
}

type retryInput struct {
	Named
	Once
}

func (c *call) retry(ctx context.Context, in *retryInput) (*invoiceReply, error) {
	return c.editInvoice(ctx, in.ID, in.Once, func(target billing.Target, _ money.Currency) billing.Edit {
		return billing.Retry{Target: target}
	})
}

// CreditRequest is a credit note.
type CreditRequest struct {
	Amount      *money.Minor `json:"amount_minor,omitempty" doc:"With its tax. By default all that is left."`
	Description string       `json:"description,omitempty"`
}

func (c *call) credit(ctx context.Context, in *editInput[CreditRequest]) (*invoiceReply, error) {
	return c.editInvoice(ctx, in.ID, in.Once, func(target billing.Target, currency money.Currency) billing.Edit {
		amount := optionalMajor(in.Body.Amount, currency)
		return billing.Credit{Target: target, Amount: amount, Description: in.Body.Description}
	})
}

// PayRequest is a bank transfer that has arrived.
type PayRequest struct {
	Amount    money.Minor   `json:"amount_minor"`
	On        calendar.Date `json:"on" doc:"The day on which it arrived."`
	Reference string        `json:"reference" doc:"By which it is found on the bank's statement."`
}

func (c *call) pay(ctx context.Context, in *editInput[PayRequest]) (*invoiceReply, error) {
	return c.editInvoice(ctx, in.ID, in.Once, func(target billing.Target, currency money.Currency) billing.Edit {
		amount := major(in.Body.Amount, currency)
		return billing.Pay{Target: target, Amount: amount, On: in.Body.On, Reference: in.Body.Reference}
	})
}

// RefundRequest is money to pay back. It cannot send a stalled refund again: that may pay twice, and takes a person.
type RefundRequest struct {
	Amount     *money.Minor `json:"amount_minor,omitempty" doc:"With its tax. By default all that is left."`
	KeepCredit bool         `json:"keep_credit,omitempty" doc:"Pay out none of the account's credit."`
}

func (c *call) refund(ctx context.Context, in *editInput[RefundRequest]) (*invoiceReply, error) {
	inv, err := c.invoiceToEdit(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	j, err := c.job(in.Reason)
	if err != nil {
		return nil, err
	}
	refund := j.Refund
	if in.DryRun {
		refund = j.PreviewRefund
	}
	result, err := refund(ctx, job.Refund{Account: inv.AccountID, RequestID: in.Key, Terms: billing.RefundTerms{
		Target: billing.Target{Invoice: inv.Name},
		Amount: optionalMajor(in.Body.Amount, inv.Currency), KeepCredit: in.Body.KeepCredit,
	}})
	if result == nil {
		return nil, err
	}
	return c.answerInvoice(view.OfRefunded(result, c.zone()), in.DryRun, err)
}
