package billing

import (
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
)

// TaxEffect says whose next charge differs under other tax rules.
type TaxEffect struct {
	Changed  ChargeChanges `json:"changed"`
	Held     ChargeChanges `json:"held"`     // they would come to lack an exchange rate
	Released ChargeChanges `json:"released"` // they lack one, and would have it
	// Unreadable counts the subscriptions that could not be forecast. A run would set them aside.
	Unreadable int `json:"unreadable,omitempty"`
}

// ChargeChanges adds up some subscriptions' next charges, and keeps the first few.
type ChargeChanges struct {
	Subscriptions int            `json:"subscriptions"`
	From          money.Totals   `json:"from_minor"`
	To            money.Totals   `json:"to_minor"`
	First         []ChargeChange `json:"first"`
}

// ChargeChange is a subscription's next charge under the old rules and the new.
type ChargeChange struct {
	Subscription string         `json:"subscription"`
	On           calendar.Date  `json:"on"`
	Currency     money.Currency `json:"currency"`
	From         money.Minor    `json:"from_minor"`
	To           money.Minor    `json:"to_minor"`
}

const chargeChangesShown = 10

// NewTaxEffect is the effect on no subscription.
func NewTaxEffect() *TaxEffect {
	none := func() ChargeChanges {
		return ChargeChanges{From: money.Totals{}, To: money.Totals{}, First: []ChargeChange{}}
	}
	return &TaxEffect{Changed: none(), Held: none(), Released: none()}
}

// Add counts in an account whose Taxes are the new ones, which have a seller.
//
// Tax does not change an invoice's lines, so one forecast serves both sets of rules.
func (e *TaxEffect) Add(a *Account, old *pricing.TaxRules) {
	next := a.firstUnissued()
	if next == nil {
		return
	}
	// An invoice that a hold has kept back is issued today at the earliest, and is taxed on that day.
	on := max(next.IssuedOn, a.booksDay(a.pass.AsOf))
	from, lacked := a.chargeUnder(old, next, on)
	to, lacks := a.chargeUnder(&a.Taxes.TaxRules, next, on)
	change := ChargeChange{a.ID, on, a.Currency, from, to}
	if from != to {
		e.Changed.add(change)
	}
	if lacks && !lacked {
		e.Held.add(change)
	}
	if lacked && !lacks {
		e.Released.add(change)
	}
}

// firstUnissued is the invoice that a run would issue now, or else the one after that. It is nil if there is none.
func (a *Account) firstUnissued() *Invoice {
	forecast := a.Forecast()
	if len(forecast.Invoices) > len(a.Invoices) {
		return forecast.Invoices[len(a.Invoices)]
	}
	return forecast.NextInvoice()
}

// chargeUnder is what an invoice's lines would be charged with their tax, after the account's balance.
func (a *Account) chargeUnder(
	rules *pricing.TaxRules, inv *Invoice, on calendar.Date,
) (charge money.Minor, lacksExchangeRate bool) {
	buyer := a.Taxes.Buyers[a.Customer]
	taxation := rules.For(&buyer, a.Currency, on, inv.TaxOnTop)
	tax, total := taxation.Split(inv.linesTotal(), a.Currency)
	return max(0, total+a.Balance), tax != 0 && rules.LacksExchangeRate(&taxation, a.Currency)
}

func (c *ChargeChanges) add(change ChargeChange) {
	c.Subscriptions++
	c.From[change.Currency] += change.From
	c.To[change.Currency] += change.To
	if len(c.First) < chargeChangesShown {
		c.First = append(c.First, change)
	}
}
