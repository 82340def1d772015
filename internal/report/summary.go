package report

import "slices"

// Title names the window: "March 2027".
func (r *Report) Title() string {
	if r.snapshot.IsMonth() {
		return r.From.UTC().Format("January 2006")
	}
	return r.From.UTC().Format("2 January 2006") + " to " + r.To.UTC().Format("2 January 2006")
}

// Notes are the reasons for the verdict, and what else a person should know before signing.
func (r *Report) Notes() ([]string, error) {
	t, err := r.periods()
	if err != nil {
		return nil, err
	}
	var unbilled int64
	for _, byClass := range t.byClass {
		unbilled += byClass[string(held)].count + byClass[string(notAttempted)].count
	}
	if unbilled == 0 {
		return r.Reasons, nil
	}
	note := "Periods that had begun and were held or not yet attempted: " + grouped(unbilled) +
		". The table of what is owed names them."
	return append(slices.Clone(r.Reasons), note), nil
}

// Fact is one line of the report's heading.
type Fact struct{ Name, Value string }

// Facts say what the report is of.
func (r *Report) Facts() []Fact {
	account, mode := r.Account, r.Mode
	asOf := "never reconciled"
	if account == "" {
		account, mode = "none yet", "none yet"
	}
	if !r.DataAsOf.IsZero() {
		asOf = r.moment(r.DataAsOf)
	}
	return []Fact{
		{"Stripe account", account}, {"Mode", mode}, {"Window", r.From.String() + " to " + r.To.String()},
		{"Time zone", r.Timezone}, {"Stripe data as of", asOf}, {"Written", r.moment(r.GeneratedAt)},
	}
}

// guide tells someone who is handed the workbook what is on its sheets.
var guide = []Fact{
	{"", ""},
	{"Completeness", "Every period that began in the window and every other invoice issued in it, " +
		"in the class in which it stood at the cut-off."},
	{"Cash", "biller's payments by settlement currency. Net is collected less refunded, disputed and fees."},
	{"Bridge", "From that net to the change in the Stripe balance."},
	{"Activity", "All balance activity, by owner and by Stripe's reporting category."},
	{"Payouts", "Transfers to the bank."},
	{"Tie", "From the periods collected to what was charged in the window, by billing currency."},
	{"Settlement", "What those charges came to in the settlement currency."},
	{"Exceptions", "Differences between the ledger and Stripe that are open."},
	{"Closed exceptions", "Those that have been closed, by whom and why."},
	{"Ageing", "What was owed at the cut-off, by days since it fell due."},
	{"Owed", "The same, invoice by invoice."},
	{"Unbilled", "What waited for an invoice at the cut-off, and the credit that customers had."},
	{"Unbilled lines", "The same, line by line."},
	{"Declines", "By first reason, with what dunning recovered."},
	{"Daily", "Cash, day by day."},
	{"Lines", "Each balance transaction of biller's. They add up to Cash."},
	{"Other lines", "Each balance transaction that is neither biller's nor a payout."},
	{"Journal", "A balanced entry for each day and currency, through a clearing account."},
	{"Transfers", "Each bank transfer that paid an invoice, or was paid back."},
	{"Customer credit", "Each movement of the journal's account of overpayments."},
	{"Tax", "Invoices less credit notes, by country, rate and treatment."},
	{"Reverse charge", "The reverse-charged part of that, by the customer's tax ID."},
	{"Document numbers", "The numbers that the window's documents have, and any gap."},
	{"Documents", "Each invoice and credit note. They add up to Tax."},
	{"MRR", "Monthly recurring revenue, from opening to closing."},
	{"Retention", "Customers, churn and net revenue retention."},
	{"MRR history", "Both, for the window's last month and the twelve before it."},
	{"MRR plans", "MRR by plan."},
	{"MRR plan history", "The same, for each of those months."},
	{"MRR lines", "Each subscription's opening and closing MRR. They add up to MRR."},
}

func (r *Report) summaryTable() Table {
	return Table{"summary", "Summary", columns("item", "value"), func(emit emitter) error {
		facts := []Fact{{"Report", r.Title()}, {"Verdict", r.Verdict.Title()}}
		notes, err := r.Notes()
		if err != nil {
			return err
		}
		for _, note := range notes {
			facts = append(facts, Fact{"Note", note})
		}
		return emitEach(slices.Concat(facts, r.Facts(), guide, accrualGuide), emit, func(f Fact) []Cell {
			return []Cell{text(f.Name), text(f.Value)}
		})
	}}
}
