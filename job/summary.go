package job

import (
	"time"

	"biller/internal/billing"
	"biller/internal/money"
	"biller/ledger"
)

// Summary is what one run did.
type Summary struct {
	RunID    string    `json:"run,omitempty"`
	AsOf     time.Time `json:"as_of,omitzero"`
	Seconds  float64   `json:"seconds"`
	Requests int64     `json:"requests"`

	// The ledger stores these two in columns of their own, and not in the summary's JSON.
	Outcome ledger.Outcome `json:"outcome,omitempty"`
	Error   string         `json:"error,omitempty"`

	Planned  billing.Sum `json:"planned"`
	Paid     billing.Sum `json:"paid"`
	Pending  billing.Sum `json:"pending"`
	Declined billing.Sum `json:"declined"`

	// Invoices, and stretches of skipped days.
	Unpaid  int `json:"unpaid"`
	Skipped int `json:"skipped"`
	Carried int `json:"carried"`
	Voided  int `json:"voided"`
	Adopted int `json:"adopted"`
	Unknown int `json:"unknown"` // at the run's end, whichever run sent them

	// Subscriptions.
	Canceled   int `json:"canceled,omitempty"` // for staying unpaid
	Held       int `json:"held"`
	Capped     int `json:"capped"`     // wait for room under the daily cap
	Uncapped   int `json:"uncapped"`   // wait for a daily cap in their currency
	Deferred   int `json:"deferred"`   // were not in the plan, and wait for the next run
	Unfinished int `json:"unfinished"` // got no answer, were locked, or were given back
	Failed     int `json:"failed"`     // were set aside for an error of their own
}

func newSummary() *Summary {
	s := &Summary{}
	for _, sum := range []*billing.Sum{&s.Planned, &s.Paid, &s.Pending, &s.Declined} {
		sum.Amounts = money.Totals{}
	}
	return s
}

func (s *Summary) planned(plan *billing.Plan) {
	s.Planned.Count += plan.Send.Count
	for currency, amount := range plan.Send.Amounts {
		s.Planned.Amounts[currency] += amount
	}
}

func (s *Summary) attempted() int { return s.Paid.Count + s.Pending.Count + s.Declined.Count }

// count adds an event to the summary. The ledger calls it only once the event is committed.
func (r *run) count(e billing.Event) {
	switch e.Type.General() {
	case billing.PeriodPaid:
		r.Paid.Add(e.Currency, e.Amount)
	case billing.PeriodPending:
		r.Pending.Add(e.Currency, e.Amount)
	case billing.PeriodDeclined:
		r.Declined.Add(e.Currency, e.Amount)
	case billing.PeriodUnpaid:
		r.Unpaid++
	case billing.PeriodSkipped:
		r.Skipped++
	case billing.PeriodCarried:
		r.Carried++
	case billing.PeriodVoided:
		r.Voided++
	case billing.PeriodAdopted:
		r.Adopted++
	case billing.CanceledUnpaid:
		r.Canceled++
	case billing.SubscriptionHeld:
		if billing.HoldReason(e.Code).WaitsForStripe() {
			return
		}
		r.Held++
		r.log.Warn("held", "subscription", e.SubscriptionID, "guard", e.Code, "detail", e.Detail,
			"next", billing.HoldReason(e.Code).Remedy(e.SubscriptionID, e.InvoiceID))
	default:
	}
}
