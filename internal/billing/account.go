package billing

import (
	"slices"
	"strings"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/money"
	"biller/internal/pricing"
)

const day = 24 * time.Hour

// Account is what is locked and committed as one: a subscription, or the one-off invoices of a customer in
// one currency. A customer's account has no terms but its ID, customer and currency.
//
// The lists hold what is still open, and as much of the past as the work needs. They only grow, so that the
// ledger can tell what is new by position.
type Account struct {
	pricing.Terms
	Standing
	Service
	History   pricing.History
	Scheduled []*ScheduledChange
	Holds     Holds
	Dunning   collect.Policy
	Periods   []*Period
	Invoices  []*Invoice
	Lines     []*Line
	Unlinked  []*UnlinkedIntent
	Windows   []*UsageWindow // those that are stored

	CreditNotes     []*CreditNote
	Refunds         []*Refund
	StoredTransfers []Transfer

	Taxes       Taxes
	Catalog     pricing.Catalog // shared with other accounts, and never changed
	Redemptions []Redemption    // of the coupons that are for a number of periods

	// CustomerTotal is the price of all the subscriptions that moved to biller with this one.
	// It is loaded only when a run claims an account that is CuttingOver.
	CustomerTotal money.Minor

	// These are loaded for an edit only.
	Request     *Request // the earlier use of the edit's request ID, if there was one
	Unfinished  []UnfinishedRequest
	UsageEvents map[string]*UsageEvent // that it names, by their IDs

	// FormerService is written with the results of a pass, and loaded only for Rewind. The oldest comes first.
	FormerService []FormerService

	// The results of a pass, for the ledger to store.
	Step           Step // what is to be done next
	Events         []Event
	BalanceEntries []BalanceEntry
	Transfers      []Transfer
	BilledPrices   []*pricing.Price
	BilledCoupons  []*pricing.Coupon
	VoidedUsage    []string // events
	LiftedDisputes []string // payment methods
	Adopted        string   // an intent that was confirmed without this ledger's knowledge

	zone *time.Location
	pass accountPass
}

// Standing is the part of an account that biller keeps beside the terms.
type Standing struct {
	BilledThrough      calendar.Date `db:"billed_through"`       // the end of the last period
	PaidElsewhereUntil calendar.Date `db:"paid_elsewhere_until"` // next_billing_date, before a credit moved it back
	LastLine           int           `db:"last_line"`
	LastFinalOn        calendar.Date `db:"last_final_on"` // the day that names the latest final invoice
	LastUsageOn        calendar.Date `db:"last_usage_on"` // and the latest usage invoice
	Met                bool          `db:"met"`           // a run has judged it, or something has been billed or dated

	// The price that a jump is measured from.
	LastBase money.Minor `db:"last_base_minor"`
	LastDays int         `db:"last_days"`

	// What runaway usage is measured from: the total of the last cycle or usage invoice that was charged.
	LastPaid money.Minor `db:"last_paid_minor"`

	// A price that an operator has confirmed, and that counts beside the last one until it has been paid.
	AcceptedBase money.Minor `db:"accepted_base_minor"`
	AcceptedDays int         `db:"accepted_days"`

	Balance      money.Minor   `db:"balance_minor"` // credit if negative, else too small to have been charged
	Adjusted     bool          `db:"adjusted"`      // it has had a waiting line or a balance
	EarlierMarks collect.Marks `db:"earlier_marks"` // lines that were billed, and that no intent tells of yet

	// These are set only where another system billed the subscription before.
	CuttingOver   bool      `db:"cutting_over"`    // biller has yet to collect a current period
	ForeignSeenAt time.Time `db:"foreign_seen_at"` // that system's payments up to then have been put before an operator
	StripeUntil   time.Time `db:"stripe_until"`    // if that was Stripe Billing: the end of the last period that it bills

	// These spare the ledger from looking in other tables for most accounts.
	HasCreditNotes bool          `db:"has_credit_notes"` // or refunds, or transfers
	TermsEdited    bool          `db:"terms_edited"`
	TermsDatedOn   calendar.Date `db:"terms_dated_on"` // the latest day from which an edit holds
	ScheduledOn    calendar.Date `db:"scheduled_on"`   // the day of the next scheduled change
	UsageFrom      calendar.Date `db:"usage_from"`     // no window that ends before it is open; zero if it has no meter
	Hold           HoldReason    `db:"hold"`           // the gravest

	Searched          bool      `db:"searched"` // the customer's older intents have been listed
	DueAt             time.Time `db:"due_at"`   // when there is next something to open or send
	LastAttemptFailed bool      `db:"last_attempt_failed"`
	NextPollAt        time.Time `db:"next_poll_at"` // when Stripe should next be asked for news
	Polls             int       `db:"polls"`        // since there last was any
}

// A customer's account has an ID that no subscription can have, since it begins with a space.
const customerPrefix = " "

// CustomerAccount is the ID of the account for a customer's one-off invoices in a currency.
func CustomerAccount(customer string, currency money.Currency) string {
	return customerPrefix + customer + " " + string(currency)
}

// NewCustomerAccount is the empty account with an ID that CustomerAccount made.
func NewCustomerAccount(id string) Account {
	terms := pricing.DefaultTerms()
	terms.ID = id
	terms.Customer = OwnerOf(id)
	terms.Currency = money.Currency(id[strings.LastIndex(id, " ")+1:])
	return Account{Terms: terms}
}

// IsCustomerAccount reports whether an account's ID is one that CustomerAccount made.
func IsCustomerAccount(id string) bool { return strings.HasPrefix(id, customerPrefix) }

// OwnerOf is the subscription or the customer that an account belongs to.
func OwnerOf(id string) string {
	rest, isCustomer := strings.CutPrefix(id, customerPrefix)
	if !isCustomer {
		return id
	}
	customer, _, _ := strings.Cut(rest, " ")
	return customer
}

// SubscriptionOf is the subscription that an account is for, or empty for a customer's account.
func SubscriptionOf(id string) string {
	if IsCustomerAccount(id) {
		return ""
	}
	return id
}

// Clone copies the account, so that rules can be tried on it.
func (a *Account) Clone() *Account {
	c := *a
	c.Service = a.cloneService()
	c.History = append(pricing.History(nil), a.History...)
	c.Holds = append(Holds(nil), a.Holds...)
	c.Dunning.Barred = append(collect.Bars(nil), a.Dunning.Barred...)
	c.Scheduled = cloneEach(a.Scheduled)
	c.Periods = cloneEach(a.Periods)
	c.Invoices = cloneEach(a.Invoices)
	c.Lines = cloneEach(a.Lines)
	c.Unlinked = cloneEach(a.Unlinked)
	c.Windows = cloneEach(a.Windows)
	c.CreditNotes = cloneEach(a.CreditNotes)
	c.Refunds = cloneEach(a.Refunds)
	c.StoredTransfers = slices.Concat(a.StoredTransfers, a.Transfers)
	c.Transfers = nil
	c.Redemptions = slices.Clip(a.Redemptions)
	c.BilledPrices = nil
	c.BilledCoupons = nil
	c.Events = nil
	c.BalanceEntries = nil
	c.FormerService = nil
	c.LinkLines()
	return &c
}

func cloneEach[T any](items []*T) []*T {
	var clones []*T
	for _, item := range items {
		clones = append(clones, new(*item))
	}
	return clones
}

func (a *Account) begins(d calendar.Date) time.Time { return d.Begin(a.zone) }

func (a *Account) dayOf(t time.Time) calendar.Date { return calendar.DateOf(t, a.zone) }

func (a *Account) due(t time.Time) bool { return !t.IsZero() && !t.After(a.pass.AsOf) }
