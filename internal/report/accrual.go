package report

import (
	"fmt"
	"maps"
	"slices"

	"biller/internal/accrual"
	"biller/internal/billing"
	"biller/internal/money"
	"biller/ledger/books"
)

// accrualTotals add up the window's entries on an accrual basis.
type accrualTotals map[money.Currency]*accrual.Totals

func (a accrualTotals) currencies() []money.Currency { return slices.Sorted(maps.Keys(a)) }

// rollForward takes an account from its opening to its closing. It names every movement that the account can have.
type rollForward struct {
	name, title, note string
	account           accrual.Account
	movements         []accrual.Movement
}

var (
	receivables = rollForward{
		"receivables", "Receivables", "What issued invoices owe, with their tax.", accrual.Receivables,
		[]accrual.Movement{
			accrual.Invoiced, accrual.Applied, accrual.Collected, accrual.Returned, accrual.MarkedPaid,
			accrual.Credited, accrual.WrittenOff,
		},
	}
	deferredRevenue = rollForward{
		"deferred_revenue", "Deferred revenue", "What is invoiced for days still to come.", accrual.Deferred,
		[]accrual.Movement{accrual.Invoiced, accrual.Earned, accrual.Credited, accrual.Refunded, accrual.Disputed},
	}
	unbilledRevenue = rollForward{
		"unbilled_revenue", "Unbilled revenue", "What prorations and usage have earned before their invoice.",
		accrual.Unbilled,
		[]accrual.Movement{accrual.Accrued, accrual.Reversed},
	}
	creditBalances = rollForward{
		"credit_balances", "Customers' credit", "Less the amounts that were too small to charge.",
		accrual.CustomerCredit,
		[]accrual.Movement{accrual.Credited, accrual.Transferred, accrual.Applied, accrual.PaidOut, accrual.WrittenOff},
	}
	taxOwed = rollForward{
		"tax_owed", "Tax owed", "Since the ledger began, and before any payment to the tax office.", accrual.Tax,
		[]accrual.Movement{accrual.Invoiced, accrual.Credited, accrual.Refunded, accrual.Disputed},
	}
	billedElsewhere = rollForward{
		"billed_elsewhere", "Billed elsewhere",
		"What another system billed ahead, worked out from the terms. It is in no other figure.",
		accrual.DeferredElsewhere,
		[]accrual.Movement{accrual.TakenOver, accrual.Earned},
	}

	rollForwards = []rollForward{
		receivables, deferredRevenue, unbilledRevenue, creditBalances, taxOwed, billedElsewhere,
	}
)

// figures are the opening, the movements and the closing.
func (f rollForward) figures() []accrual.Movement {
	return slices.Concat([]accrual.Movement{accrual.Opening}, f.movements, []accrual.Movement{accrual.Closing})
}

func (r *Report) tallyAccruals(snapshot *books.Snapshot) (accrualTotals, error) {
	totals := accrualTotals{}
	err := snapshot.AlikeEntries(func(e accrual.Entry, times int64) error {
		if totals[e.Currency] == nil {
			totals[e.Currency] = accrual.NewTotals(r.agedTo() + 1)
		}
		totals[e.Currency].Add(e, times)
		return nil
	})
	return totals, err
}

// differences name each roll-forward that does not come to its open items, or that closes with what cannot be.
func (a accrualTotals) differences() (found []string) {
	for _, c := range a.currencies() {
		for _, f := range rollForwards {
			moved := a[c].Of(f.account, accrual.Opening) + a[c].Of(f.account, f.movements...)
			open := a[c].Of(f.account, accrual.Closing)
			if moved != open {
				found = append(found, fmt.Sprintf(
					"The roll-forward `%s` does not tie: its movements come to %s, and its open items to %s. "+
						"The table `accrual_lines` has both.", f.name, c.Format(moved), c.Format(open)))
			}
		}
		if deferred := a[c].Of(accrual.Deferred, accrual.Closing); deferred < -a[c].Rounding-a[c].StillToInvoice {
			found = append(found, "Deferred revenue closes below zero, at "+c.Format(deferred)+
				". The table `accrual_lines` has each open item.")
		}
	}
	return found
}

// rollForwardTable has signed movements, so that the opening and they add up to the closing.
func (r *Report) rollForwardTable(f rollForward) Table {
	names := []string{"currency"}
	for _, figure := range f.figures() {
		names = append(names, string(figure)+"_minor")
	}
	return Table{f.name, titleOf(f.name), columns(names...), func(emit emitter) error {
		return emitEach(r.accruals.currencies(), emit, func(c money.Currency) []Cell {
			var values []money.Minor
			for _, figure := range f.figures() {
				values = append(values, r.accruals[c].Of(f.account, figure))
			}
			return amounts(c, values...)
		})
	}}
}

func (r *Report) revenueTable() Table {
	names := columns("currency", "deferred_opening_minor", "recognized_minor", "contra_minor",
		"deferred_closing_minor", "unbilled_minor", "written_off_minor")
	return Table{"revenue", "Revenue", names, func(emit emitter) error {
		return emitEach(r.accruals.currencies(), emit, func(c money.Currency) []Cell {
			t := r.accruals[c]
			return amounts(c, t.Of(accrual.Deferred, accrual.Opening), t.Recognized(), t.Contra(),
				t.Of(accrual.Deferred, accrual.Closing), t.Of(accrual.Unbilled, accrual.Closing),
				-t.Of(accrual.WriteOffs, accrual.WrittenOff))
		})
	}}
}

func (r *Report) waterfallTable() Table {
	names := columns("currency", "month", "amount_minor", "billed_elsewhere_minor")
	return Table{"waterfall", "Waterfall", names, func(emit emitter) error {
		var rows [][]Cell
		for _, c := range r.accruals.currencies() {
			t := r.accruals[c]
			for i, first := range t.Months {
				month := first.UTC().Format("2006-01")
				if i == accrual.WaterfallMonths {
					month = "later"
				}
				if t.Waterfall[i] != 0 || t.WaterfallElsewhere[i] != 0 {
					rows = append(rows,
						[]Cell{currency(c), text(month), amount(c, t.Waterfall[i]), amount(c, t.WaterfallElsewhere[i])})
				}
			}
		}
		return emitEach(rows, emit, func(row []Cell) []Cell { return row })
	}}
}

// accrualLinesTable reads the entries again, since they are too many to keep.
func (r *Report) accrualLinesTable() Table {
	names := columns("date", "movement", "debit", "credit", "currency", "amount_minor",
		"subscription_id", "customer_id", "invoice_id", "kind", "service_start", "service_end")
	return Table{"accrual_lines", "Accrual lines", names, func(emit emitter) error {
		return r.snapshot.Entries(func(e accrual.Entry) error {
			return emit(date(e.Day), term(e.Movement), term(e.Debit), term(e.Credit),
				currency(e.Currency), amount(e.Currency, e.Amount),
				text(billing.SubscriptionOf(e.AccountID)), customerOf(e.AccountID), text(e.InvoiceID),
				term(e.Line.Kind), date(e.Line.From), lastDay(e.Line.To))
		})
	}}
}

func (r *Report) revenueViews(room Room) []view {
	views := []view{{
		table: r.revenueTable(),
		layout: asStatement(room, "Deferred at the opening", "Recognized", "Contra revenue", "Deferred at the cut-off",
			"Unbilled at the cut-off", "Written off"),
		note:  "Earned by the day, without tax, in the currencies that customers are billed in.",
		empty: "Nothing was earned or deferred.",
	}}
	for _, f := range rollForwards {
		if r.isUsed(f) {
			views = append(views, view{
				table: r.rollForwardTable(f), layout: asStatement(room, f.labels()...), title: f.title, note: f.note,
			})
		}
	}
	return append(views, view{
		table:  r.waterfallTable(),
		layout: asList(max(room.Rows, 12)),
		title:  "When the deferred revenue will be earned",
	})
}

func (r *Report) isUsed(f rollForward) bool {
	for _, t := range r.accruals {
		if slices.ContainsFunc(f.figures(), func(m accrual.Movement) bool { return t.Of(f.account, m) != 0 }) {
			return true
		}
	}
	return false
}

func (f rollForward) labels() []string {
	labels := []string{"Opening"}
	for _, movement := range f.movements {
		labels = append(labels, titleOf(string(movement)))
	}
	return append(labels, "=Closing")
}

// accrualGuide goes on with the workbook's guide.
var accrualGuide = []Fact{
	{"Revenue", "What was earned in the window, taken back, deferred and not yet invoiced."},
	{"Receivables", "What issued invoices owed, from the opening to the closing."},
	{"Deferred revenue", "The same for what is invoiced and not yet earned."},
	{"Unbilled revenue", "The same for what is earned and not yet invoiced."},
	{"Credit balances", "The same for customers' credit."},
	{"Tax owed", "The same for tax, before any payment to the tax office."},
	{"Waterfall", "The months in which the deferred revenue will be earned."},
	{"Billed elsewhere", "What another system billed ahead, worked out from the terms."},
	{"Accrual lines", "Each entry and open item behind those figures."},
}
