package view

import (
	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
)

// UsageWindow is one meter's usage in one window, and what is still to be billed for it.
type UsageWindow struct {
	Meter     string            `json:"meter"`
	Aggregate pricing.Aggregate `json:"aggregate"`
	PriceID   string            `json:"price"`
	Start     calendar.Date     `json:"window_start"`
	End       calendar.Date     `json:"window_end"` // the day after the last
	Quantity  money.Decimal     `json:"quantity"`
	Events    int64             `json:"events"`
	Billed    money.Decimal     `json:"billed_quantity,omitempty"` // set if the lines correct an earlier invoice
	Lines     []Line            `json:"lines"`
	Amount    money.Minor       `json:"amount_minor"` // of the lines
}

func ofUsage(c billing.UsageCharge) UsageWindow {
	w := &c.Window
	return UsageWindow{
		Meter: w.Meter, Aggregate: c.Price.Aggregate, PriceID: w.PriceID, Start: w.Start, End: w.End,
		Quantity: w.Quantity, Events: w.Events, Billed: c.Before.Quantity, Amount: pricing.Sum(c.Lines),
		Lines: Each(c.Lines, func(l pricing.Line) Line { return OfLine(&billing.Line{Line: l}) }),
	}
}

// UsageSoFar is a subscription's usage that is still to be billed, and the next invoice as it stands.
type UsageSoFar struct {
	Subscription string         `json:"subscription"`
	Currency     money.Currency `json:"currency"`
	Hold         *Hold          `json:"hold,omitempty"`
	Usage        []UsageWindow  `json:"usage"`
	NextInvoice  *Invoice       `json:"next_invoice"`
}

// OfUsageSoFar shows the part of a subscription that concerns usage.
func OfUsageSoFar(s *Subscription) UsageSoFar {
	return UsageSoFar{s.ID, s.Currency, s.Hold, s.Usage, s.NextInvoice}
}
