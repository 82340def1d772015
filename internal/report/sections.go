package report

import (
	"errors"
	"fmt"

	"biller/ledger/books"
)

// Section is one numbered part of the report, as a person reads it.
type Section struct {
	Title      string
	Exceptions []Exception // come before the grids
	Unlisted   int         // open exceptions beyond those
	Grids      []Grid
}

// view says how one table is shown.
type view struct {
	table              Table
	layout             layout
	title, note, empty string // a view with no rows and nothing to say of that is left out
}

// Sections lays the report out.
func (r *Report) Sections(room Room) ([]Section, error) {
	sections := []Section{
		{Title: "Completeness"},
		{Title: "Cash"},
		{Title: "Exceptions"},
		{Title: "Owed and declined"},
		{Title: "Movements"},
		{Title: "Tax"},
		{Title: mrrSection},
		{Title: "Revenue"},
	}
	viewsBySection := [][]view{
		r.completenessViews(room),
		r.cashViews(room),
		r.exceptionViews(room),
		r.owedViews(room),
		r.balanceTransactionViews(room),
		r.taxViews(room),
		r.mrrViews(room),
		r.revenueViews(room),
	}
	for i, views := range viewsBySection {
		for _, v := range views {
			g := Grid{Title: v.title, Note: v.note, Empty: v.empty, Source: v.table.Name}
			if err := v.layout(&g, v.table); err != nil {
				return nil, fmt.Errorf("%s: %w", v.table.Name, err)
			}
			if g.Parts != nil || g.Empty != "" {
				sections[i].Grids = append(sections[i].Grids, g)
			}
		}
	}
	return sections, r.listExceptions(&sections[2], room.Rows)
}

func (r *Report) listExceptions(s *Section, limit int) error {
	err := r.snapshot.OpenExceptions(func(e *books.Exception) error {
		if len(s.Exceptions) == limit {
			return errRowLimit
		}
		s.Exceptions = append(s.Exceptions, Explain(new(*e), r.snapshot.Now))
		return nil
	})
	s.Unlisted = r.OpenExceptions - len(s.Exceptions)
	if r.OpenExceptions == 0 {
		s.Grids = append([]Grid{{Empty: r.unlessIncomplete("None is open.")}}, s.Grids...)
	}
	if errors.Is(err, errRowLimit) {
		return nil
	}
	return err
}

// unlessIncomplete returns the text for an empty table. If the window is not fully reconciled, it says so instead,
// since there may be rows that have not been read from Stripe.
func (r *Report) unlessIncomplete(nothing string) string {
	if r.Verdict == Incomplete {
		return "Not known: the window has not been reconciled in full."
	}
	return nothing
}

func (r *Report) completenessViews(room Room) []view {
	return []view{{
		table:  r.completenessTable(),
		layout: asPivot(room, "All invoices"),
		note: "Every period that began in the window, and every other invoice issued in it, " +
			"in the one class in which it stood at the cut-off.",
		empty: "No period began in the window.",
	}}
}

func (r *Report) cashViews(room Room) []view {
	views := []view{
		{
			table:  r.totalsTable(),
			layout: asStatement(room, "Collected", "Less refunded", "Less disputed or returned", "Less fees", "=Net"),
			title:  "biller's payments",
			note:   "By settlement currency, cut off on each balance transaction.",
			empty:  r.unlessIncomplete("No payment of biller's moved the balance."),
		},
		{
			table:  r.transferTotalsTable(),
			layout: asStatement(room, "Received", "Less paid back", "=Net"),
			title:  "Bank transfers",
			note:   "As recorded in biller, beside Stripe's cash. Check them against the bank's statement.",
		},
		{
			table: r.bridgeTable(),
			layout: asStatement(room, "biller, net", "Other products, net", "Stripe's fees on the account",
				"Other categories", "=Balance change from activity", "Payouts", "=Change in the Stripe balance"),
			title: "Bridge to the Stripe balance",
			note:  "Check the last three lines against Stripe's balance summary.",
		},
		{table: r.activityTable(), layout: asList(allRows), title: "Balance activity by category"},
		{
			table: r.tieTable(),
			layout: asStatement(room, "Collected, as under Completeness", "Less those that moved no cash in the window",
				"Periods that began outside the window", "Pending, returned or in exception", "=Charged in the window"),
			title: "From periods to cash",
			note:  "In the currencies that customers are billed in.",
		},
		{table: r.settlementTable(), layout: asList(allRows), title: "As settled"},
	}
	if r.Verdict == Incomplete {
		views[0].note = "Incomplete: these figures cover only what has been read from Stripe."
	}
	return views
}

func (r *Report) exceptionViews(room Room) []view {
	return []view{{
		table: r.closedExceptionsTable(),
		layout: asList(room.Rows,
			"id", "kind", "subscription_id", "currency", "amount", "closed", "closed_by", "reason"),
		title: "Closed",
	}}
}

func (r *Report) owedViews(room Room) []view {
	oldest := r.owedTable()
	oldest.rows = func(emit emitter) error {
		t, err := r.periods()
		if err != nil {
			return err
		}
		return emitEach(t.oldest, emit, r.owedRow)
	}
	return []view{
		{
			table:  r.ageingTable(),
			layout: asPivot(room, "Owed"),
			note:   "What was owed at the cut-off, earlier windows included, by days since it fell due.",
			empty:  "Nothing was owed at the cut-off.",
		},
		{
			table: oldest,
			layout: asList(room.Rows,
				"subscription_id", "customer_id", "service_start", "class", "reason", "age_days", "currency", "amount"),
			title: "Who owed it, oldest first",
		},
		{
			table:  r.unbilledTable(),
			layout: asPivot(room, "Net"),
			title:  "Not yet invoiced",
			note:   "Lines that waited for an invoice at the cut-off, and balances. Credit is negative.",
		},
		{
			table:  r.declinesTable(),
			layout: asList(room.Rows),
			title:  "Declines, and what dunning recovered",
			note:   "Invoices declined in the window, or paid in it after an earlier decline.",
			empty:  "No payment was declined.",
		},
	}
}

func (r *Report) balanceTransactionViews(room Room) []view {
	reversals := r.reversalsTable()
	reversals.Name = "lines"
	return []view{
		{
			table:  reversals,
			layout: asList(room.Rows),
			title:  "Refunds, disputes and returns",
			note:   "These are facts to report, not differences. The table `lines` has the charges as well.",
			empty:  r.unlessIncomplete("None."),
		},
		{
			table:  r.payoutsTable(),
			layout: asList(room.Rows, "payout_id", "created", "arrival_date", "reporting_category", "currency", "net"),
			title:  "Payouts",
			empty:  r.unlessIncomplete("None."),
		},
		{
			table:  r.transfersTable(),
			layout: asList(room.Rows, "booked_on", "reference", "invoice_id", "currency", "amount", "tax", "credit"),
			title:  "Bank transfers",
		},
		{
			table:  r.customerCreditTable(),
			layout: asList(room.Rows, "date", "movement", "invoice_id", "currency", "amount", "tax"),
			title:  "Overpayments, and what became of them",
		},
	}
}
