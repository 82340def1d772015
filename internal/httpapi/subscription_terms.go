package httpapi

import (
	"context"
	"crypto/rand"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/job"
)

// OptionalTerms are the terms that both an addition and a change may leave out. An empty text clears one.
type OptionalTerms struct {
	PaymentMethod   *string             `json:"payment_method,omitempty" doc:"Empty for the customer's default."`
	Mandate         *string             `json:"mandate,omitempty"`
	IntervalCount   *int                `json:"interval_count,omitempty"`
	Quantity        *int64              `json:"quantity,omitempty"`
	Discount        *pricing.Percent    `json:"discount_percent,omitempty" format:"double"`
	DiscountUntil   *calendar.Date      `json:"discount_until,omitempty"`
	TrialEnd        *calendar.Date      `json:"trial_end,omitempty" doc:"The first day that is billed."`
	NextBillingDate *calendar.Date      `json:"next_billing_date,omitempty" doc:"All before it was paid elsewhere."`
	Anchor          *calendar.Date      `json:"anchor,omitempty"`
	Timezone        *string             `json:"timezone,omitempty"`
	Plan            *string             `json:"plan,omitempty"`
	Items           *itemList           `json:"items,omitempty" doc:"The whole list, such as 'seats:5 api-calls'."`
	Coupon          *string             `json:"coupon,omitempty"`
	TaxIncluded     *bool               `json:"tax_included,omitempty"`
	CollectBy       *pricing.Collection `json:"collection,omitempty" enum:"automatic,transfer"`
	NetDays         *int                `json:"net_days,omitempty"`
	BillPast        bool                `json:"bill_past,omitempty" doc:"Billing may begin over a day ago."`
}

// itemList is a list of items that is checked as it is read.
type itemList pricing.Items

func (l *itemList) UnmarshalText(text []byte) error {
	items, err := pricing.ParseItems(string(text))
	if err != nil {
		return billing.Refuse("items %w", err)
	}
	*l = itemList(items)
	return nil
}

func (t *OptionalTerms) patch() pricing.Patch {
	return pricing.Patch{
		PaymentMethod: t.PaymentMethod, Mandate: t.Mandate, TrialEnd: t.TrialEnd, NextBillingDate: t.NextBillingDate,
		Timezone: t.Timezone, CollectBy: t.CollectBy, NetDays: t.NetDays,
		DatedPatch: pricing.DatedPatch{
			Quantity: t.Quantity, Discount: t.Discount, DiscountUntil: t.DiscountUntil, IntervalCount: t.IntervalCount,
			Anchor: t.Anchor, Plan: t.Plan, TaxIncluded: t.TaxIncluded, Coupon: t.Coupon,
			Items: (*pricing.Items)(t.Items),
		},
	}
}

// AddRequest is a new subscription.
type AddRequest struct {
	ID       string            `json:"id"`
	Customer string            `json:"customer"`
	Amount   money.Minor       `json:"amount_minor" doc:"The price of one unit for one period."`
	Currency currencyCode      `json:"currency"`
	Interval calendar.Interval `json:"interval" enum:"day,week,month,year"`
	Start    calendar.Date     `json:"start"`
	CancelAt calendar.Date     `json:"cancel_at,omitempty"`
	Collect  bool              `json:"collect,omitempty" doc:"Bill and charge what is due now, before answering."`
	OptionalTerms
}

func (r *AddRequest) terms() (pricing.Terms, error) {
	currency := money.Currency(r.Currency)
	patch := r.patch()
	patch.Customer = &r.Customer
	patch.Amount = new(major(r.Amount, currency))
	patch.Currency = &currency
	patch.Interval = &r.Interval
	patch.Start = &r.Start
	terms, err := patch.Over(pricing.DefaultTerms())
	if err != nil {
		return terms, billing.Refuse("%w", err)
	}
	terms.ID = r.ID
	terms.CancelAt = r.CancelAt
	return terms, nil
}

type addInput struct {
	Once
	Body AddRequest
}

func (c *call) addSubscription(ctx context.Context, in *addInput) (*reply[SubscriptionResult], error) {
	terms, err := in.Body.terms()
	if err != nil {
		return nil, err
	}
	j, err := c.job(in.Reason)
	if err != nil {
		return nil, err
	}
	results, err := j.Add(ctx, job.Addition{
		Terms: []pricing.Terms{terms}, RequestID: in.Key, BillPast: in.Body.BillPast, DryRun: in.DryRun,
	})
	if err != nil {
		return nil, err
	}
	if in.Body.Collect && !in.DryRun {
		err = j.CollectFirst(ctx, &results[0])
	}
	return c.answerSubscription(results[0], in.DryRun, err)
}

// Timing says when a change holds, and how it is billed.
type Timing struct {
	At          when `json:"at,omitempty" doc:"The date from which it holds, or period-end. Today by default."`
	Prorate     bool `json:"prorate,omitempty" doc:"Settle the days that are left of the period."`
	Now         bool `json:"now,omitempty" doc:"With prorate, issue an invoice now, which the next run collects."`
	AcceptPrice bool `json:"accept_price,omitempty" doc:"The price is meant, however far it jumps."`
}

func (t *Timing) change() billing.Change {
	return billing.Change{At: billing.When(t.At), Prorate: t.Prorate, InvoiceNow: t.Now, AcceptPrice: t.AcceptPrice}
}

// ChangeRequest names the terms that change.
type ChangeRequest struct {
	Customer   *string            `json:"customer,omitempty"`
	Amount     *money.Minor       `json:"amount_minor,omitempty"`
	Currency   *currencyCode      `json:"currency,omitempty"`
	Interval   *calendar.Interval `json:"interval,omitempty" enum:"day,week,month,year"`
	Start      *calendar.Date     `json:"start,omitempty"`
	Restart    bool               `json:"restart,omitempty" doc:"Credit the rest of the period, and begin a new cycle."`
	Unschedule bool               `json:"unschedule,omitempty" doc:"Take back the changes that are scheduled."`
	OptionalTerms
	Timing
}

// edit reads the amount in the subscription's currency, unless the request has another.
func (r *ChangeRequest) edit(currency money.Currency) billing.Change {
	if r.Currency != nil {
		currency = money.Currency(*r.Currency)
	}
	change := r.change()
	change.Patch = r.patch()
	change.Customer = r.Customer
	change.Amount = optionalMajor(r.Amount, currency)
	change.Currency = (*money.Currency)(r.Currency)
	change.Interval = r.Interval
	change.Start = r.Start
	change.Restart = r.Restart
	change.Unschedule = r.Unschedule
	change.BillPast = r.BillPast
	return change
}

func (c *call) change(ctx context.Context, in *editInput[ChangeRequest]) (*reply[SubscriptionResult], error) {
	s, err := c.books.Subscription(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	change := in.Body.edit(s.Currency)
	if change.IsEmpty() {
		return nil, billing.Refuse("say what to change, such as amount_minor")
	}
	return c.editSubscription(ctx, in.ID, in.Once, change)
}

type previewInput struct {
	Named
	Body ChangeRequest
}

// previewChange makes up a request ID, which an invoice that is issued now needs for its name.
func (c *call) previewChange(ctx context.Context, in *previewInput) (*reply[SubscriptionResult], error) {
	once := Once{rand.Text(), Edit{DryRun: true}}
	return c.change(ctx, &editInput[ChangeRequest]{in.Named, once, in.Body})
}

// SetItemRequest adds an item, or changes its quantity.
type SetItemRequest struct {
	Price    string `json:"price"`
	Quantity *int64 `json:"quantity,omitempty" doc:"By default as it has, or 1."`
	Timing
}

func (c *call) setItem(ctx context.Context, in *editInput[SetItemRequest]) (*reply[SubscriptionResult], error) {
	change := in.Body.change()
	change.SetItem = &in.Body.Price
	change.ItemQuantity = in.Body.Quantity
	return c.editSubscription(ctx, in.ID, in.Once, change)
}

// RemoveItemRequest removes an item.
type RemoveItemRequest struct {
	Price string `json:"price"`
	Timing
}

func (c *call) removeItem(ctx context.Context, in *editInput[RemoveItemRequest]) (*reply[SubscriptionResult], error) {
	change := in.Body.change()
	change.RemoveItem = &in.Body.Price
	return c.editSubscription(ctx, in.ID, in.Once, change)
}
