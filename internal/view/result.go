package view

import (
	"encoding/json"
	"time"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/job"
)

// Result is a subscription after an edit.
type Result struct {
	pricing.Terms
	Repeated  bool              `json:"repeated,omitempty"`
	Hold      *Hold             `json:"hold,omitempty"`
	Scheduled []ScheduledChange `json:"scheduled_changes,omitempty"`
	Owed      money.Minor       `json:"owed_minor"`
	Unbilled  money.Minor       `json:"balance_minor"`
	Periods   []Period          `json:"periods"`  // that the edit concerned
	Invoices  []Invoice         `json:"invoices"` // theirs, and any others

	AlreadyBilled []AlreadyBilled `json:"already_billed,omitempty"`
	ToBeBilled    []Period        `json:"to_be_billed,omitempty"`     // after a resume or a restart, by the next run
	JumpAhead     money.Minor     `json:"price_jump_minor,omitempty"` // a price for which a run will hold it
}

// AlreadyBilled is a line that is not added, since a payment that was adopted after a restore has billed it.
type AlreadyBilled struct {
	Description string      `json:"description"`
	Amount      money.Minor `json:"amount_minor"`
}

// Hold is why an account is not billed.
type Hold struct {
	Reason billing.HoldReason `json:"reason"`
	Detail string             `json:"detail"`
	Since  time.Time          `json:"since"`
	Remedy string             `json:"remedy"`
}

// ScheduledChange is a change of terms that waits for its day.
type ScheduledChange struct {
	On      calendar.Date   `json:"on"`
	Terms   json.RawMessage `json:"terms"` // the columns that change, with the amount in major units
	Prorate bool            `json:"prorate,omitempty"`
	Restart bool            `json:"restart,omitempty"`
}

// Period is a period with what its invoice collects.
type Period struct {
	Start     calendar.Date `json:"period_start,omitempty"`
	End       calendar.Date `json:"period_end,omitempty"`
	InvoiceID string        `json:"invoice,omitempty"`
	Collection
}

// OfResult shows a result. Days of issue are in the zone of the books.
func OfResult(r job.Result, zone *time.Location) Result {
	v := Result{
		Terms: r.Terms, Repeated: r.Repeated, Hold: OfHolds(r.Holds), Scheduled: Each(r.Scheduled, OfScheduled),
		Owed: r.Owed, Unbilled: r.Unbilled, Periods: []Period{}, Invoices: []Invoice{}, JumpAhead: r.JumpAhead,
		ToBeBilled: Each(r.ToBeIssued, ofPeriod),
	}
	for _, e := range r.AlreadyBilled {
		v.AlreadyBilled = append(v.AlreadyBilled, AlreadyBilled{e.Detail, e.Amount})
	}
	for _, inv := range r.Invoices {
		if inv.Kind == collect.Cycle {
			v.Periods = append(v.Periods, ofPeriod(inv))
		}
		if inv.ID() != "" {
			v.Invoices = append(v.Invoices, OfInvoice(inv, zone))
		}
	}
	return v
}

// OfHolds is nil if there is none.
func OfHolds(holds billing.Holds) *Hold {
	if len(holds) == 0 {
		return nil
	}
	return &Hold{holds[0].Reason, holds.Detail(), holds.Since().UTC(), holds.Remedy()}
}

// OfScheduled shows a scheduled change.
func OfScheduled(s *billing.ScheduledChange) ScheduledChange {
	return ScheduledChange{s.On, json.RawMessage(s.Patch), s.Prorate, s.Restart}
}

func ofPeriod(inv *billing.Invoice) Period {
	return Period{Start: inv.Start, End: inv.End, InvoiceID: inv.ID(), Collection: ofCollection(inv)}
}

// InvoiceResult is an invoice after a charge, an edit or a refund.
type InvoiceResult struct {
	Invoice
	Refund   *Refund `json:"refund,omitempty"`
	Hold     *Hold   `json:"hold,omitempty"`
	Repeated bool    `json:"repeated,omitempty"`
	DryRun   bool    `json:"dry_run,omitempty"`
}

// OfInvoiceResult shows an invoice as the result has it, or as it was if the result leaves it out.
func OfInvoiceResult(r job.Result, inv *billing.Invoice, zone *time.Location) InvoiceResult {
	for _, edited := range r.Invoices {
		if edited.Name == inv.Name {
			inv = edited
		}
	}
	return InvoiceResult{Invoice: OfInvoice(inv, zone), Hold: OfHolds(r.Holds), Repeated: r.Repeated}
}

// OfRefunded shows a refund with its invoice.
func OfRefunded(r *job.Refunded, zone *time.Location) InvoiceResult {
	v := OfInvoiceResult(r.Result, r.Invoices[0], zone)
	v.Refund = new(OfRefund(r.Refund))
	return v
}
