package billing

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"biller/internal/calendar"
	"biller/internal/collect"
	"biller/internal/pricing"
)

// Command is something that a request ID can stand for. Its JSON is the request's values.
type Command interface {
	// Command names it in the ledger's runs and requests.
	Command() string
}

// Edit is what an operator or an application asks of one account.
type Edit interface {
	Command
	// apply changes the account and returns the invoices concerned, or says why it cannot be done.
	apply(a *Account, requestID string, now time.Time) ([]*Invoice, error)
}

// Add makes a subscription, and so is no edit of an account.
type Add struct{ pricing.Terms }

// Command implements Command.
func (Add) Command() string { return "subscription add" }

// Request is a caller's request ID, remembered for good with what it asked for.
type Request struct {
	Owner    string    `db:"owner"` // see RequestOwner
	ID       string    `db:"id"`
	Command  string    `db:"command"`
	Values   string    `db:"arguments"`
	Invoices string    `db:"invoices"` // the names of those that it concerned, separated by spaces
	At       time.Time `db:"at"`
}

// RequestOwner is whom the request IDs of an account belong to: its subscription, or its customer in any currency.
func RequestOwner(account string) string {
	if IsCustomerAccount(account) {
		return customerPrefix + OwnerOf(account)
	}
	return account
}

// CheckRequestID refuses an ID that could not go into an intent's metadata.
func CheckRequestID(id string) error {
	if id == "" || !pricing.IsPlainText(id) {
		return fmt.Errorf("a request ID must not be empty, and %s", pricing.MustBePlainText)
	}
	return nil
}

// Applied is what came of an edit.
type Applied struct {
	Invoices []*Invoice // that it concerned; for days that have none, stand-ins
	Repeated bool       // the request ID had been used for the same edit, and nothing was done
}

// NewRequest describes a command for an account. The ID may be empty, and is then not to be stored.
func NewRequest(account, id string, command Command, now time.Time) (*Request, error) {
	request := &Request{Owner: RequestOwner(account), ID: id, Command: command.Command(), At: now}
	if id == "" {
		return request, nil
	}
	if err := CheckRequestID(id); err != nil {
		return nil, err
	}
	values, err := json.Marshal(command)
	request.Values = string(values)
	return request, err
}

// Repeats refuses a request that has the ID of an earlier one, and other values.
func (r *Request) Repeats(first *Request) error {
	if first.Command != r.Command || first.Values != r.Values {
		return RefuseAs(ErrConflict,
			"the request ID %q was used on %s for something else (%s %s): give this one its own",
			first.ID, calendar.DateOf(first.At, time.UTC), first.Command, first.Values)
	}
	return nil
}

// Apply makes an edit in a pass ToEdit. With a request ID it is made once, however often it is asked for.
func (a *Account) Apply(edit Edit, requestID string, now time.Time) (Applied, error) {
	if requestID == "" {
		invoices, err := a.applyChecked(edit, "", now)
		return Applied{Invoices: invoices}, err
	}
	request, err := NewRequest(a.ID, requestID, edit, now)
	if err != nil {
		return Applied{}, err
	}
	if a.Request != nil {
		return a.firstResult(), request.Repeats(a.Request)
	}

	a.pass.request = digest(requestID, 6)
	invoices, err := a.applyChecked(edit, requestID, now)
	var names []string
	for _, inv := range invoices {
		names = append(names, inv.Name)
	}
	request.Invoices = strings.Join(names, " ")
	a.Request = request
	return Applied{Invoices: invoices}, err
}

// applyChecked refuses an edit that has issued an invoice which could not stand, unless it is a cancellation.
func (a *Account) applyChecked(edit Edit, requestID string, now time.Time) ([]*Invoice, error) {
	if err := a.checkNotStripes(edit); err != nil {
		return nil, err
	}
	if e, ok := edit.(interface{ target() Target }); ok {
		if name := e.target().Invoice; name != "" && a.Invoice(name) == nil {
			return nil, fmt.Errorf("it has no invoice %q", name)
		}
	}
	issued := len(a.Invoices)
	invoices, err := edit.apply(a, requestID, now)
	if _, cancels := edit.(Cancel); err != nil || cancels {
		return invoices, err
	}
	return invoices, a.checkIssued(a.Invoices[issued:])
}

func (a *Account) checkIssued(invoices []*Invoice) error {
	for _, inv := range invoices {
		err := a.checkExchangeRate(inv.Taxation, inv.Tax)
		if err == nil && inv.isCharged() && (inv.Kind == collect.Change || inv.Kind == collect.OneOff) {
			err = checkChargeable(inv.Amount, inv.Currency)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *Account) firstResult() Applied {
	applied := Applied{Repeated: true}
	for name := range strings.FieldsSeq(a.Request.Invoices) {
		applied.Invoices = append(applied.Invoices, a.Invoice(name))
	}
	return applied
}

// Reach is how much of an account's past an edit has to see, beyond what is open or concerns today.
type Reach struct {
	Since    calendar.Date // the periods that end after it
	Invoices []string      // by name

	Items        pricing.Items // and Coupon are what it needs of the price list
	Coupon       string
	Catalog      []pricing.Terms // and so are those that these name
	Customer     string          // a new one, whose details it needs
	UsageEvents  []string        // by ID
	RunningUsage bool            // the readings of the windows that have not ended
}

// ReachOf says what to load for an edit.
func ReachOf(edit Edit, requestID string) (reach Reach) {
	switch e := edit.(type) {
	case Change:
		reach.Since = e.At.Day
		reach.Items, reach.Coupon = e.Names()
		if e.Customer != nil && pricing.IsStripeID(*e.Customer) {
			reach.Customer = *e.Customer
		}
		if e.namesFirstDay() {
			reach.Since = calendar.NewDate(1970, 1, 1) // any proration may stand in the way
		}
	case Cancel:
		reach.Since = e.At.Day
		reach.RunningUsage = e.At == When{}
	case VoidUsage:
		reach.UsageEvents = e.Events
	case Resume:
		reach.Since = e.At
	case WaiveCredit:
		reach.Since = calendar.NewDate(1970, 1, 1) // any line may have given the credit
	case Credit:
		reach = ReachToPayBack(e.Invoice)
	case RefundByTransfer:
		reach = ReachToPayBack(e.Invoice)
	case interface{ target() Target }:
		reach.Since = e.target().Day
		reach.Invoices = []string{e.target().Invoice}
	}
	if requestID != "" {
		reach.Invoices = append(
			reach.Invoices,
			InvoiceName(collect.Change, requestID),
			InvoiceName(collect.OneOff, requestID),
		)
	}
	return reach
}

// TypesAmountFor reports whether an edit has an amount in the currency of whatever account it is applied to.
func TypesAmountFor(edit Edit) bool {
	switch e := edit.(type) {
	case Change:
		return e.Amount != nil && e.Currency == nil
	case Reprice:
		return e.Amount != nil
	case Adjust:
		return true
	default:
		return false
	}
}

// SettlesBilledDays reports whether an edit is worked out from what stands billed.
func SettlesBilledDays(edit Edit) bool {
	switch e := edit.(type) {
	case Change:
		return e.Prorate || e.Restart
	case Cancel:
		return e.Prorate
	default:
		return false
	}
}

// IsEmpty reports whether a change names nothing to change.
func (c Change) IsEmpty() bool {
	return c.Patch == (pricing.Patch{}) && !c.Restart && !c.Unschedule && !c.AcceptPrice
}

// When is the day from which an edit holds. The zero When is today.
type When struct {
	Day       calendar.Date `json:"day,omitempty"`
	PeriodEnd bool          `json:"period_end,omitempty"`
}

func (a *Account) dayMeant(when When, now time.Time) calendar.Date {
	switch {
	case when.PeriodEnd:
		return a.periodEnd(now)
	case when.Day != 0:
		return when.Day
	default:
		return a.dayOf(now)
	}
}

// periodEnd is the day on which the next period after today's begins.
func (a *Account) periodEnd(now time.Time) calendar.Date {
	today := a.dayOf(now)
	end := max(a.NextUnbilledDay(), a.FirstBilledDay())
	for end <= today {
		terms := a.termsOn(end)
		_, end = terms.Cycle(end)
	}
	return end
}

// checkBackdating refuses a past day whose period has been opened. While billing is halted any day will do,
// since the edit may be one that a restore lost.
func (a *Account) checkBackdating(on calendar.Date, now time.Time) error {
	earliest := min(a.dayOf(now), a.NextUnbilledDay())
	if on >= earliest || a.pass.Halted() || a.BilledThrough == 0 {
		return nil
	}
	return fmt.Errorf("--at %s is before %s, and the days before that are billed: "+
		"correct an unpaid period with `biller subscription reprice`, or a paid one with `adjust`", on, earliest)
}

// ToBeIssued returns the invoices that have fallen due and that no run has issued, whatever holds the account.
// They are not in the books.
func (a *Account) ToBeIssued() []*Invoice {
	if a.Status == pricing.Canceled || a.isBilledByStripe() {
		return nil
	}
	future := a.Clone()
	future.lapse(a.pass.AsOf)
	future.openPastGuards(a.pass.AsOf)
	return slices.DeleteFunc(future.Invoices[len(a.Invoices):], func(inv *Invoice) bool { return !inv.isOwed() })
}
