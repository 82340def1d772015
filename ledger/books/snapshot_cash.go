package books

import (
	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/ledger/internal/table"
)

// movedInWindow is true of the balance transactions m of the window w.
const movedInWindow = `m.created_at >= begins AND m.created_at < cut_off`

// Activity is one day's balance transactions of one kind.
type Activity struct {
	Day      calendar.Date    `db:"day"`
	Currency money.Currency   `db:"currency"`
	Ours     bool             `db:"ours"`
	Category billing.Category `db:"category"`
	Count    int64            `db:"count"`
	Gross    money.Minor      `db:"gross"`
	Fee      money.Minor      `db:"fee"`
	Tax      money.Minor      `db:"tax"` // in Gross; only TaxedActivity gives it
}

// Activity adds up the window's balance transactions, in order of day and currency.
func (s *Snapshot) Activity() ([]Activity, error) { return s.activity(withoutTax) }

// TaxedActivity is Activity with its tax, which takes a look at each payment's invoice.
func (s *Snapshot) TaxedActivity() ([]Activity, error) {
	source, err := s.taxSource()
	if err != nil {
		return nil, err
	}
	return s.activity(source)
}

func (s *Snapshot) activity(source taxSource) (all []Activity, err error) {
	err = s.tx.Select(&all, inWindow+`
		SELECT `+dayOf("created_at")+` AS day, currency,
			charge_id IS NOT NULL AS ours, category, count(*), sum(gross_minor) AS gross, sum(fee_minor) AS fee,
			sum(`+source.tax+`) AS tax
		FROM w, balance_transactions m `+source.join+`
		WHERE `+movedInWindow+`
		GROUP BY 1, 2, 3, 4
		ORDER BY 1, 2, 3, 4`, s.args(s.midnights())...)
	return all, err
}

// Collections add up the window's charges of ours, less those that failed, for one pair of the currency charged and
// the currency of settlement.
type Collections struct {
	ChargedIn money.Currency `db:"charged_in"`
	Currency  money.Currency `db:"currency"`
	Count     int64          `db:"count"`
	Charged   money.Minor    `db:"charged"`
	Gross     money.Minor    `db:"gross"`

	// Collected is the part of Charged that the ledger has for the window's invoices paid by the cut-off.
	Collected money.Minor `db:"collected"`
	// OtherPeriods is the part of Charged that is for invoices of other windows.
	OtherPeriods money.Minor `db:"other_periods"`
}

// Collections ties the window's charges to its invoices.
func (s *Snapshot) Collections() (all []Collections, err error) {
	err = s.tx.Select(&all, inWindow+`
		SELECT charged_in, m.currency, count(*) FILTER (WHERE category = 'charge'),
			sum(charged_minor) AS charged, sum(gross_minor) AS gross,
			coalesce(
				sum(
					CASE
						WHEN NOT ours OR category <> 'charge' THEN 0
						WHEN paid.state = 'paid' AND paid.changed_at < cut_off AND paid.currency = charged_in
							THEN paid.amount_minor
						ELSE (
							SELECT CASE
								WHEN state = 'paid' AND charge_id = m.charge_id AND currency = charged_in
									THEN amount_minor
							END
							FROM (
								`+table.EventsOf("m.subscription_id", "m.period_start", "m.invoice_id")+lastByCutOff+`
							) e
						)
					END
				),
				0
			) AS collected,
			coalesce(sum(charged_minor) FILTER (WHERE NOT ours), 0) AS other_periods
		FROM w, balance_transactions m
		LEFT JOIN invoices paid ON paid.charge_id = m.charge_id AND paid.due_on >= $3 AND paid.due_on < $4,
			LATERAL (
				SELECT CASE
					WHEN m.period_start IS NOT NULL
						THEN m.period_start >= first_day AND m.period_start < end_day
					ELSE EXISTS (
						SELECT FROM stripe_charges c
						JOIN invoices i ON (i.account_id, i.name) = (c.account_id, c.invoice_name)
						WHERE c.id = m.charge_id AND `+invoiceIsOfWindow+`
					)
				END
			) AS began (ours)
		WHERE `+movedInWindow+` AND m.charge_id IS NOT NULL AND category IN ('charge', 'charge_failure')
		GROUP BY 1, 2
		ORDER BY 1, 2`, s.args()...)
	return all, err
}

// Line is a balance transaction that concerns one of this ledger's payments.
type Line struct {
	billing.BalanceTransaction
	InvoiceNumber string      `db:"invoice_number"`
	Tax           money.Minor `db:"tax"` // in Gross
}

// OurBalanceTransactions visits, in order of time, the balance transactions that concern this ledger's payments.
func (s *Snapshot) OurBalanceTransactions(visit func(*Line) error) error {
	source, err := s.taxSource()
	if err != nil {
		return err
	}
	return table.StreamRows(s.tx, visit, inWindow+`
		SELECT `+table.BalanceTransactions.SelectFrom("m", nil)+`,
			`+source.number+` AS invoice_number, `+source.tax+` AS tax
		FROM w, balance_transactions m `+source.join+`
		WHERE `+movedInWindow+` AND m.charge_id IS NOT NULL
		ORDER BY m.created_at, m.id`, s.args()...)
}

// Payouts visits the transfers to the bank, and those that came back.
func (s *Snapshot) Payouts(visit func(*billing.BalanceTransaction) error) error {
	return s.balanceTransactions(`charge_id IS NULL AND category IN ('payout', 'payout_reversal')`, visit)
}

// OtherBalanceTransactions visits those that neither OurBalanceTransactions nor Payouts does.
func (s *Snapshot) OtherBalanceTransactions(visit func(*billing.BalanceTransaction) error) error {
	return s.balanceTransactions(`charge_id IS NULL AND category NOT IN ('payout', 'payout_reversal')`, visit)
}

// Reversals visits those of OurBalanceTransactions that are no charge: refunds, disputes and the like.
func (s *Snapshot) Reversals(visit func(*billing.BalanceTransaction) error) error {
	return s.balanceTransactions(`charge_id IS NOT NULL AND category <> 'charge'`, visit)
}

func (s *Snapshot) balanceTransactions(which string, visit func(*billing.BalanceTransaction) error) error {
	return table.StreamRows(s.tx, visit, inWindow+`
		SELECT `+table.BalanceTransactions.SelectFrom("m", nil)+`
		FROM balance_transactions m, w
		WHERE `+movedInWindow+` AND `+which+`
		ORDER BY m.created_at, m.id`, s.args()...)
}
