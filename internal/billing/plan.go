package billing

import (
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
)

// planSample is how many invoices and holds a plan names. It counts them all.
const planSample = 50

// Plan is what a run is to send, as of one instant.
type Plan struct {
	AsOf     time.Time          `json:"as_of"`
	Send     Sum                `json:"send"`
	Retries  int                `json:"retries"` // of the invoices in Send, those that have been tried before
	Others   int                `json:"-"`       // and those that are not a period's
	Held     map[HoldReason]int `json:"held"`    // accounts that are held, or that the run would hold
	Withheld Sum                `json:"withheld"`
	Uncapped Sum                `json:"uncapped"` // invoices that wait for a daily cap in their currency
	First    []PlannedCharge    `json:"first_charges"`
	Holds    []PlannedHold      `json:"first_holds"`
	Faults   []Fault            `json:"faults,omitempty"` // accounts that could not be planned

	// The subscriptions that the run would cancel for staying unpaid.
	Cancels      int      `json:"cancels,omitempty"`
	FirstCancels []string `json:"first_cancels,omitempty"`

	Limit int `json:"-"` // invoices that Send may have; 0 is no limit
	// Under a limit: the accounts in the plan, and how many invoices of the last one fit.
	IDs      []string `json:"-"`
	LastFits int      `json:"-"`
}

// PlannedCharge is one invoice of a plan.
type PlannedCharge struct {
	InvoiceID      string              `json:"invoice"`
	Kind           collect.InvoiceKind `json:"kind"`
	SubscriptionID string              `json:"subscription,omitempty"`
	Customer       string              `json:"customer"`
	Start          calendar.Date       `json:"period_start,omitempty"`
	End            calendar.Date       `json:"period_end,omitempty"`
	State          collect.State       `json:"state"`
	Amount         money.Minor         `json:"amount_minor"`
	Currency       money.Currency      `json:"currency"`
}

// PlannedHold is one account that a plan leaves out.
type PlannedHold struct {
	SubscriptionID string     `json:"subscription,omitempty"`
	Customer       string     `json:"customer"`
	Reason         HoldReason `json:"reason"`
	Detail         string     `json:"detail"`
}

// NewPlan is an empty plan.
func NewPlan(asOf time.Time, limit int) *Plan {
	return &Plan{
		AsOf: asOf, Limit: limit, Held: map[HoldReason]int{}, First: []PlannedCharge{}, Holds: []PlannedHold{},
		Send: Sum{Amounts: money.Totals{}}, Withheld: Sum{Amounts: money.Totals{}},
		Uncapped: Sum{Amounts: money.Totals{}},
	}
}

// Full reports whether the plan has reached its limit.
func (plan *Plan) Full() bool { return plan.Limit > 0 && plan.Send.Count >= plan.Limit }

// Cap is the most that a run may send for the plan: a tenth more, in each currency.
func (plan *Plan) Cap() money.Totals {
	limits := money.Totals{}
	for currency, amount := range plan.Send.Amounts {
		limits[currency] = amount + amount/10
	}
	return limits
}

// Add counts in an account.
func (plan *Plan) Add(a *Account) {
	if plan.Full() {
		return
	}
	if plan.Limit > 0 {
		plan.IDs = append(plan.IDs, a.ID)
		plan.LastFits = 0
	}
	forecast := a.Forecast()
	if forecast.Status != a.Status {
		plan.addCancel(a)
	}
	for _, inv := range forecast.Due() {
		if plan.Full() {
			return
		}
		if a.pass.DailyCaps.Omit(inv.Currency) {
			plan.Uncapped.Add(inv.Currency, inv.AmountToCome())
			continue
		}
		if forecast.guardIssued(inv, plan.AsOf) {
			break
		}
		plan.addCharge(a, inv)
	}
	if forecast.Held() {
		plan.addHold(forecast)
	}
}

func (plan *Plan) addCharge(a *Account, inv *Invoice) {
	plan.LastFits++
	plan.Send.Add(inv.Currency, inv.AmountToCome())
	if !inv.isCycle() {
		plan.Others++
	}
	if inv.Creates > 0 {
		plan.Retries++
	}
	if len(plan.First) < planSample {
		plan.First = append(plan.First, PlannedCharge{
			InvoiceID: inv.ID(), Kind: inv.Kind, SubscriptionID: SubscriptionOf(a.ID), Customer: a.Customer,
			Start: inv.Start, End: inv.End, State: inv.State, Amount: inv.AmountToCome(), Currency: inv.Currency,
		})
	}
}

func (plan *Plan) addCancel(a *Account) {
	plan.Cancels++
	if len(plan.FirstCancels) < planSample {
		plan.FirstCancels = append(plan.FirstCancels, a.ID)
	}
}

func (plan *Plan) addHold(f Forecast) {
	plan.Held[f.Hold]++
	if len(plan.Holds) < planSample {
		plan.Holds = append(plan.Holds, PlannedHold{SubscriptionOf(f.ID), f.Customer, f.Hold, f.Holds.Detail()})
	}
	if f.pass.Purpose == ToCollect {
		return // a run has no use for what is withheld, which can be decades of daily periods
	}
	f.openPastGuards(plan.AsOf)
	for _, inv := range f.Invoices {
		if inv.Collectable() {
			plan.Withheld.Add(inv.Currency, inv.Amount)
		}
	}
}
