package report

import (
	"cmp"
	"maps"
	"slices"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/ledger/books"
)

// heading is where a balance transaction stands in the cash figures. Each stands under exactly one.
type heading int

const (
	headCollected heading = iota
	headRefunded
	headDisputed
	headOtherProducts
	headAccountFees // those that Stripe ties to no payment
	headOther       // every category that biller does not know
	headPaidOut
	headings
)

func headingOf(a books.Activity) heading {
	payment := slices.Index(billing.PaymentCategories, a.Category)
	switch {
	case payment >= 0 && a.Ours:
		// PaymentCategories come in pairs: a category, and the one that reverses it.
		return []heading{headCollected, headRefunded, headDisputed}[payment/2]
	case payment >= 0:
		return headOtherProducts
	case a.Category == billing.CategoryPayout || a.Category == billing.CategoryPayoutReversal:
		return headPaidOut
	case a.Category == billing.CategoryFee:
		return headAccountFees
	default:
		return headOther
	}
}

// cash adds up balance transactions in one settlement currency. The signs are Stripe's: what leaves the balance
// is negative.
type cash struct {
	day          calendar.Date
	currency     money.Currency
	gross, fee   [headings]money.Minor
	tax          [headings]money.Minor // in gross; only the journal reads it
	transactions int64                 // counts only those of biller's own payments
}

func (c *cash) add(a books.Activity) {
	h := headingOf(a)
	c.gross[h] += a.Gross
	c.fee[h] += a.Fee
	c.tax[h] += a.Tax
	if h <= headDisputed {
		c.transactions += a.Count
	}
}

func (c *cash) net(of ...heading) (sum money.Minor) {
	for _, h := range of {
		sum += c.gross[h] - c.fee[h]
	}
	return sum
}

func (c *cash) ourFees() money.Minor {
	return c.fee[headCollected] + c.fee[headRefunded] + c.fee[headDisputed]
}

func (c *cash) ourNet() money.Minor { return c.net(headCollected, headRefunded, headDisputed) }

func (c *cash) activity() money.Minor {
	return c.ourNet() + c.net(headOtherProducts, headAccountFees, headOther)
}

func amounts(c money.Currency, values ...money.Minor) []Cell {
	cells := []Cell{currency(c)}
	for _, m := range values {
		cells = append(cells, amount(c, m))
	}
	return cells
}

func (c *cash) totals() []Cell {
	return amounts(c.currency,
		c.gross[headCollected], -c.gross[headRefunded], -c.gross[headDisputed], c.ourFees(), c.ourNet())
}

var totalsColumns = columns(
	"currency", "collected_minor", "refunded_minor", "disputed_minor", "fees_minor", "net_minor")

type grouping bool

const (
	byCurrency grouping = false
	byDay      grouping = true // and by currency
)

// cash adds up the window's balance transactions, in order of day and currency.
func (r *Report) cash(by grouping) ([]*cash, error) {
	all, err := r.activity()
	return sumCash(all, by), err
}

func sumCash(all []books.Activity, by grouping) []*cash {
	groups := map[cash]*cash{}
	for _, a := range all {
		key := cash{currency: a.Currency}
		if by == byDay {
			key.day = a.Day
		}
		if groups[key] == nil {
			groups[key] = new(key)
		}
		groups[key].add(a)
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b *cash) int {
		return cmp.Or(cmp.Compare(a.day, b.day), cmp.Compare(a.currency, b.currency))
	})
}

// ourCash leaves out the groups in which biller's payments moved nothing.
func (r *Report) ourCash(by grouping) ([]*cash, error) {
	all, err := r.cash(by)
	return slices.DeleteFunc(all, func(c *cash) bool { return c.transactions == 0 }), err
}

func (r *Report) totalsTable() Table {
	return Table{"totals", "Cash", totalsColumns, func(emit emitter) error {
		all, err := r.ourCash(byCurrency)
		return cmp.Or(err, emitEach(all, emit, (*cash).totals))
	}}
}

func (r *Report) dailyTable() Table {
	return Table{"daily", "Daily", append(columns("date"), totalsColumns...), func(emit emitter) error {
		all, err := r.ourCash(byDay)
		return cmp.Or(err, emitEach(all, emit, func(c *cash) []Cell {
			return append([]Cell{date(c.day)}, c.totals()...)
		}))
	}}
}

func (r *Report) bridgeTable() Table {
	names := columns("currency", "biller_net_minor", "other_products_minor", "account_fees_minor",
		"other_activity_minor", "balance_activity_minor", "payouts_minor", "balance_change_minor")
	return Table{"bridge", "Bridge", names, func(emit emitter) error {
		all, err := r.cash(byCurrency)
		return cmp.Or(err, emitEach(all, emit, func(c *cash) []Cell {
			return amounts(c.currency, c.ourNet(), c.net(headOtherProducts), c.net(headAccountFees), c.net(headOther),
				c.activity(), c.net(headPaidOut), c.activity()+c.net(headPaidOut))
		}))
	}}
}

func ownerOf(a books.Activity) string {
	switch {
	case a.Ours:
		return "biller"
	case headingOf(a) == headOtherProducts:
		return "other_products"
	default:
		return "account"
	}
}

func (r *Report) activityTable() Table {
	names := columns("currency", "belongs_to", "reporting_category", "count", "gross_minor", "fee_minor", "net_minor")
	return Table{"activity", "Activity", names, func(emit emitter) error {
		days, err := r.activity()
		groups := map[books.Activity]books.Activity{}
		for _, a := range days {
			key := books.Activity{Currency: a.Currency, Ours: a.Ours, Category: a.Category}
			a.Count += groups[key].Count
			a.Gross += groups[key].Gross
			a.Fee += groups[key].Fee
			groups[key] = a
		}
		all := slices.SortedFunc(maps.Values(groups), func(a, b books.Activity) int {
			return cmp.Or(
				cmp.Compare(a.Currency, b.Currency),
				cmp.Compare(headingOf(a), headingOf(b)),
				cmp.Compare(a.Category, b.Category),
				cmp.Compare(ownerOf(a), ownerOf(b)),
			)
		})
		return cmp.Or(err, emitEach(all, emit, func(a books.Activity) []Cell {
			c := a.Currency
			return []Cell{
				currency(c), term(ownerOf(a)), text(string(a.Category)), count(a.Count),
				amount(c, a.Gross), amount(c, a.Fee), amount(c, a.Gross-a.Fee),
			}
		}))
	}}
}

// tieTable explains the difference between the periods that were collected and what Stripe charged in the window.
func (r *Report) tieTable() Table {
	names := columns("currency", "collected_minor", "moved_outside_window_minor", "other_periods_minor",
		"not_collected_minor", "charged_minor")
	return Table{"tie", "Tie", names, func(emit emitter) error {
		periods, periodsErr := r.periods()
		collections, err := r.collections()
		if err := cmp.Or(periodsErr, err); err != nil {
			return err
		}
		byCurrency := map[money.Currency]books.Collections{}
		for c := range periods.byClass {
			byCurrency[c] = books.Collections{}
		}
		for _, t := range collections {
			sum := byCurrency[t.ChargedIn]
			sum.Charged += t.Charged
			sum.Collected += t.Collected
			sum.OtherPeriods += t.OtherPeriods
			byCurrency[t.ChargedIn] = sum
		}
		return emitEach(slices.Sorted(maps.Keys(byCurrency)), emit, func(c money.Currency) []Cell {
			t := byCurrency[c]
			inLedger := periods.byClass[c][string(collected)].amount
			movedOutside := t.Collected - inLedger
			notCollected := t.Charged - t.Collected - t.OtherPeriods
			return amounts(c, inLedger, movedOutside, t.OtherPeriods, notCollected, t.Charged)
		})
	}}
}

func (r *Report) settlementTable() Table {
	names := columns("charged_in", "settled_in", "charges", "charged_minor", "settled_minor")
	return Table{"settlement", "Settlement", names, func(emit emitter) error {
		all, err := r.collections()
		return cmp.Or(err, emitEach(all, emit, func(t books.Collections) []Cell {
			return []Cell{
				currency(t.ChargedIn), currency(t.Currency), count(t.Count),
				amount(t.ChargedIn, t.Charged), amount(t.Currency, t.Gross),
			}
		}))
	}}
}
