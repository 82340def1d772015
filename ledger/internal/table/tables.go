// Package table has what the ledger's writers and readers share: each table's columns, and the
// fragments of SQL that must mean the same to both.
package table

import (
	"biller/internal/billing"
	"biller/internal/pricing"
)

// The columns of each table whose rows are a type of the billing rules.
var (
	Terms      = ColumnsOf[pricing.Terms]("discount_percent")
	DatedTerms = ColumnsOf[pricing.DatedTerms]("discount_percent")
	Periods    = ColumnsOf[billing.Period]("skipped_minor")
	Invoices   = ColumnsOf[billing.Invoice](
		"new_base_minor", "new_discount_minor", "cancels", "poisonings", "to_settle_minor", "seller_version",
		"disputed_minor", "disputed_credit_minor")
	Lines               = ColumnsOf[billing.Line]("unit_minor", "reverses", "invoice_revision", "written_off_minor")
	ScheduledChanges    = ColumnsOf[billing.ScheduledChange]()
	Holds               = ColumnsOf[billing.Hold]()
	BalanceEntries      = ColumnsOf[billing.BalanceEntry]()
	Requests            = ColumnsOf[billing.Request]()
	UnlinkedIntents     = ColumnsOf[billing.UnlinkedIntent]().Except("given_back")
	CreditNotes         = ColumnsOf[billing.CreditNote]("seller_version")
	Refunds             = ColumnsOf[billing.Refund]()
	Transfers           = ColumnsOf[billing.Transfer]()
	TaxRates            = ColumnsOf[pricing.TaxRate]()
	ExchangeRates       = ColumnsOf[pricing.ExchangeRate]()
	Buyers              = ColumnsOf[pricing.Buyer]()
	UsageWindows        = ColumnsOf[billing.UsageWindow]()
	UsageEvents         = ColumnsOf[billing.UsageEvent]()
	Events              = ColumnsOf[billing.Event]()
	StripeCharges       = ColumnsOf[billing.StripeCharge]()
	BalanceTransactions = ColumnsOf[billing.BalanceTransaction]()
)

// TermsExprs turn the public table's units into those of pricing.Terms.
var TermsExprs = map[string]string{
	"amount":           "(s.amount * minor_units(s.currency))::bigint",
	"discount_percent": "(s.discount_percent * 100)::bigint",
}

// SelectTerms scans from subscriptions s into pricing.Terms.
var SelectTerms = Terms.SelectFrom("s", TermsExprs)
