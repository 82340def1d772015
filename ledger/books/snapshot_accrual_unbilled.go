package books

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lib/pq"

	"biller/internal/accrual"
	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/pricing"
	"biller/ledger"
	"biller/ledger/internal/table"
)

// includedTax returns SQL for the percentage of tax in the prices of an account's last invoice before an instant.
// It stands in for that of an invoice still to come, since today's rates and customers say nothing of then.
func includedTax(account, instant string) string {
	return `
		coalesce((
			SELECT CASE WHEN NOT tax_on_top THEN trim_scale(tax_percent)::text END
			FROM invoices
			WHERE account_id = ` + account + ` AND issued_at < ` + instant + `
			ORDER BY issued_at DESC, name DESC, revision DESC
			LIMIT 1
		), '0')`
}

// netLine returns a line without the tax that its amount includes.
func netLine(l accrual.Line, percent money.Decimal, currency money.Currency) *accrual.Line {
	taxation := pricing.Taxation{TaxPercent: percent}
	tax, _ := taxation.Split(l.Amount, currency)
	l.Amount -= tax
	return &l
}

// waitingLine is a line that had no invoice at one end of the window, or at both.
type waitingLine struct {
	AccountID    string           `db:"account_id"`
	Currency     money.Currency   `db:"currency"`
	Kind         pricing.LineKind `db:"kind"`
	From         calendar.Date    `db:"service_start"`
	To           calendar.Date    `db:"service_end"`
	Amount       money.Minor      `db:"amount_minor"`
	AtOpening    bool             `db:"at_opening"`
	AtCutOff     bool             `db:"at_cut_off"`
	TaxAtOpening money.Decimal    `db:"tax_at_opening"`
	TaxAtCutOff  money.Decimal    `db:"tax_at_cut_off"`
}

// postWaitingLines leaves out what has no days, which is earned when it is issued.
func (a *accruer) postWaitingLines() error {
	return table.StreamRows(a.tx, func(l *waitingLine) error {
		line := accrual.Line{Kind: l.Kind, From: l.From, To: l.To, Amount: l.Amount}
		w := accrual.Waiting{Source: accrual.Source{AccountID: l.AccountID, Currency: l.Currency}}
		if l.AtOpening {
			w.AtOpening = netLine(line, l.TaxAtOpening, l.Currency)
		}
		if l.AtCutOff {
			w.AtCutOff = netLine(line, l.TaxAtCutOff, l.Currency)
		}
		a.journal.PostWaiting(w)
		return a.err
	}, inWindow+`
		SELECT l.account_id, s.currency, l.kind, l.service_start, l.service_end, l.amount_minor, at_opening, at_cut_off,
			`+includedTax("l.account_id", "begins")+` AS tax_at_opening,
			`+includedTax("l.account_id", "cut_off")+` AS tax_at_cut_off
		FROM w
		CROSS JOIN lines l
		JOIN subscriptions s ON s.id = l.account_id
		LEFT JOIN invoices i ON (i.account_id, i.name, i.revision) = (l.account_id, l.invoice_name, l.invoice_revision),
			LATERAL (SELECT coalesce(l.voided_at, `+issuedAt+`, 'infinity')) AS waited (until),
			LATERAL (
				SELECT l.created_at < begins AND until >= begins, l.created_at < cut_off AND until >= cut_off
			) AS ends (at_opening, at_cut_off)
		WHERE l.`+table.LineWaited+` AND l.service_end IS NOT NULL AND (at_opening OR at_cut_off)
		ORDER BY l.account_id, l.number`, a.args()...)
}

// usageHorizon is for how many days after its end a window's unbilled usage is accrued. What is older is earned when
// it is invoiced.
const usageHorizon = 62

// meteredWindow names a window of usage.
type meteredWindow struct {
	accrual.Source
	meter string
	start calendar.Date
}

// postUsage accrues the usage that had no line yet, a page of subscriptions at a time.
func (a *accruer) postUsage() error {
	for after := ""; a.err == nil; {
		var ids []string
		err := a.tx.Select(&ids, `
			SELECT DISTINCT subscription_id FROM usage_events WHERE subscription_id > $1 ORDER BY 1 LIMIT $2`,
			after, table.PageSize)
		if err != nil || len(ids) == 0 {
			return err
		}
		if err := a.postUsageOf(ids); err != nil {
			return err
		}
		after = ids[len(ids)-1]
	}
	return a.err
}

func (a *accruer) postUsageOf(ids []string) error {
	opening, openingErr := a.unbilledUsage(ids, a.From)
	closing, err := a.unbilledUsage(ids, a.To)
	if err := cmp.Or(openingErr, err); err != nil {
		return err
	}
	either := maps.Clone(opening)
	maps.Copy(either, closing)
	inOrder := func(x, y meteredWindow) int {
		return cmp.Or(
			cmp.Compare(x.AccountID, y.AccountID), cmp.Compare(x.start, y.start), cmp.Compare(x.meter, y.meter))
	}
	for _, w := range slices.SortedFunc(maps.Keys(either), inOrder) {
		a.journal.PostWaiting(accrual.Waiting{Source: w.Source, AtOpening: opening[w], AtCutOff: closing[w]})
	}
	return nil
}

// unbilledUsage prices the usage that no line had billed when a day began.
func (a *accruer) unbilledUsage(ids []string, day calendar.Date) (map[meteredWindow]*accrual.Line, error) {
	horizon := calendar.Window{From: day - usageHorizon, To: day, Zone: a.Zone}
	accounts, accountsErr := ledger.ReadAccountsToRewind(a.tx, ids, horizon)
	billed, billedErr := a.billedWindows(ids, horizon)
	taxes, err := a.includedTaxes(ids, horizon)
	if err := cmp.Or(accountsErr, billedErr, err); err != nil {
		return nil, err
	}
	pass := billing.Pass{Rules: billing.DefaultRules(), AsOf: horizon.CutOff(), UpgradedAt: a.State.UpgradedAt}
	pasts := make([]billing.Past, len(accounts))
	windows := make([][]*billing.PastWindow, len(accounts))
	for i, account := range accounts {
		pasts[i] = account.Rewind(horizon, 0)
		windows[i] = pasts[i].UsageWindows(billed[account.ID], horizon.From, pass)
	}
	if err := a.readMeters(slices.Concat(windows...)); err != nil {
		return nil, err
	}
	unbilled := map[meteredWindow]*accrual.Line{}
	for i, past := range pasts {
		source := accrual.Source{AccountID: past.ID, Currency: past.Currency}
		for n, amount := range past.UnbilledUsage(windows[i]) {
			if w := windows[i][n]; amount != 0 {
				line := accrual.Line{Kind: pricing.Usage, From: w.Start, Amount: amount}
				unbilled[meteredWindow{source, w.Meter, w.Start}] = netLine(line, taxes[past.ID], past.Currency)
			}
		}
	}
	return unbilled, nil
}

func (a *accruer) readMeters(windows []*billing.PastWindow) error {
	var readings []*billing.MeterReading
	for _, w := range windows {
		readings = append(readings, &w.AtCutOff)
		if !w.BilledAt.IsZero() {
			readings = append(readings, &w.AtBilling)
		}
	}
	return ledger.ReadPastMeters(a.tx, readings)
}

// billedWindows reads, by account, the windows that had lines at a cut-off. Adoption dates its lines as its event.
func (a *accruer) billedWindows(ids []string, horizon calendar.Window) (map[string][]*billing.PastWindow, error) {
	rows, err := table.SelectFor[billing.PastWindow](a.tx, ids, `
		SELECT account_id, meter, window_start, window_end, price_id, period_start, begins_at, ends_at, billed_at,
			EXISTS (
				SELECT FROM events
				WHERE subscription_id = w.account_id
					AND type IN ('period.adopted', 'invoice.adopted')
					AND at = billed_at
			) AS adopted
		FROM usage_windows w,
			LATERAL (
				SELECT max(created_at) AS billed_at
				FROM lines l
				WHERE (l.account_id, l.price_id, l.service_start) = (w.account_id, w.price_id, w.window_start)
					AND kind = 'usage'
					AND created_at < $3
			) l
		WHERE account_id = ANY ($1) AND window_end >= $2 AND billed_at IS NOT NULL`,
		horizon.From.String(), horizon.CutOff())
	byAccount := map[string][]*billing.PastWindow{}
	for _, w := range rows {
		byAccount[w.AccountID] = append(byAccount[w.AccountID], w)
	}
	return byAccount, err
}

func (a *accruer) includedTaxes(ids []string, horizon calendar.Window) (map[string]money.Decimal, error) {
	type accountTax struct {
		ID      string        `db:"id"`
		Percent money.Decimal `db:"percent"`
	}
	taxes := map[string]money.Decimal{}
	err := table.StreamRows(a.tx, func(t *accountTax) error {
		taxes[t.ID] = t.Percent
		return nil
	}, `SELECT id, `+includedTax("a.id", "$2")+` AS percent FROM unnest($1::text[]) AS a (id)`,
		pq.StringArray(ids), horizon.CutOff())
	return taxes, err
}
