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
	IsConfirmed  bool             `db:"is_confirmed"`
	TaxAtOpening money.Decimal    `db:"tax_at_opening"`
	TaxAtCutOff  money.Decimal    `db:"tax_at_cut_off"`
}

// isEventOfLine is true of an event e that told of the making of a line like l. It has no time, since a line that is
// copied from an invoice that was withdrawn gets no event of its own.
const isEventOfLine = `
	e.type = 'subscription.adjusted' AND (e.subscription_id, e.amount_minor) = (l.account_id, l.amount_minor)`

// waitingLines leaves out what has no days, which is earned when it is issued. The audit trail confirms a proration.
// It cannot confirm the lines of usage, those that were rebuilt from a payment, or those of schema 1.
var waitingLines = `
	SELECT l.account_id, s.currency::text, l.kind, l.service_start, l.service_end, l.amount_minor, at_opening,
		at_cut_off,
		at_cut_off AND (
			l.kind IN ('usage', 'usage_discount')
			OR l.reconstructed_at IS NOT NULL
			OR (l.created_at <= (SELECT upgraded_at FROM ledger)) IS TRUE
			OR (SELECT true FROM events e WHERE ` + isEventOfLine + ` LIMIT 1) IS TRUE
		) AS is_confirmed,
		` + includedTax("l.account_id", "begins") + ` AS tax_at_opening,
		` + includedTax("l.account_id", "cut_off") + ` AS tax_at_cut_off
	FROM w
	CROSS JOIN lines l
	JOIN subscriptions s ON s.id = l.account_id
	LEFT JOIN invoices i ON ` + lineIsOfRevision + `,
		LATERAL (SELECT coalesce(l.voided_at, ` + issuedAt + `, 'infinity')) AS waited (until),
		LATERAL (
			SELECT l.created_at < begins AND until >= begins, l.created_at < cut_off AND until >= cut_off
		) AS ends (at_opening, at_cut_off)
	WHERE l.` + table.LineWaited + ` AND l.service_end IS NOT NULL AND (at_opening OR at_cut_off)`

// prorationsWithoutLine selects those of the window that only the audit trail has. They accrue, and no item is open.
const prorationsWithoutLine = `
	SELECT subscription_id, currency, code, NULL, NULL, amount_minor, false, false, true, '0', '0'
	FROM w, events e
	WHERE type = 'subscription.adjusted' AND code = 'proration' AND at >= begins AND at < cut_off
		AND (at <= (SELECT upgraded_at FROM ledger)) IS NOT TRUE
		AND (SELECT true FROM lines l WHERE l.` + table.LineWaited + ` AND ` + isEventOfLine + ` LIMIT 1) IS NULL`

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
		if l.IsConfirmed {
			w.Confirmed = netLine(line, l.TaxAtCutOff, l.Currency)
		}
		a.journal.PostWaiting(w)
		return a.err
	}, inWindow+waitingLines+` UNION ALL `+prorationsWithoutLine+` ORDER BY 1, 4, 3, 6`, a.args()...)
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
		a.journal.PostWaiting(accrual.Waiting{
			Source: w.Source, AtOpening: opening[w].line, AtCutOff: closing[w].line, Confirmed: closing[w].confirmed,
		})
	}
	return nil
}

// unbilledWindow is the price of a window's usage, less what had been billed of it. For line, that is worked out from
// the events of that time. For confirmed, it is what billing stored with the window.
type unbilledWindow struct{ line, confirmed *accrual.Line }

// unbilledUsage prices the usage that no line had billed when a day began.
func (a *accruer) unbilledUsage(ids []string, day calendar.Date) (map[meteredWindow]unbilledWindow, error) {
	horizon := calendar.Window{From: day - usageHorizon, To: day, Zone: a.Zone}
	accounts, accountsErr := ledger.ReadAccountsToRewind(a.tx, ids, horizon)
	billed, stored, billedErr := a.billedWindows(ids, horizon)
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
	unbilled := map[meteredWindow]unbilledWindow{}
	for i, past := range pasts {
		source := accrual.Source{AccountID: past.ID, Currency: past.Currency}
		for n, amount := range past.UnbilledUsage(windows[i]) {
			w := windows[i][n]
			net := func(amount money.Minor) *accrual.Line {
				line := accrual.Line{Kind: pricing.Usage, From: w.Start, Amount: amount}
				return netLine(line, taxes[past.ID], past.Currency)
			}
			confirmed := amount + stored[w].shortOf(w, past.Catalog)
			if amount != 0 || confirmed != 0 {
				key := meteredWindow{source, w.Meter, w.Start}
				unbilled[key] = unbilledWindow{net(amount), net(confirmed)}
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

// storedBilling is what billing has stored of a window.
type storedBilling struct {
	billing.PastWindow
	IsLatest     bool        `db:"is_latest"` // each billing has lines, and none is since the cut-off
	StoredEvents int64       `db:"stored_events"`
	StoredPrice  money.Minor `db:"stored_price"`
}

// shortOf is by how much the stored price is less than that of the events that it was for. An event that came while
// the window was being billed may or may not have counted, so the two are compared only if they are of as many events.
func (b *storedBilling) shortOf(w *billing.PastWindow, catalog pricing.Catalog) money.Minor {
	if b == nil || !b.IsLatest || w.Adopted || b.StoredEvents != w.AtBilling.Events {
		return 0
	}
	return pricing.Sum(catalog.Prices[w.PriceID].Lines(w.AtBilling.Quantity)) - b.StoredPrice
}

// billedWindows reads, by account, the windows that had lines at a cut-off. Adoption dates its lines as its event.
func (a *accruer) billedWindows(
	ids []string, horizon calendar.Window,
) (map[string][]*billing.PastWindow, map[*billing.PastWindow]*storedBilling, error) {
	rows, err := table.SelectFor[storedBilling](a.tx, ids, `
		SELECT account_id, meter, window_start, window_end, price_id, period_start, begins_at, ends_at, billed_at,
			last_at < $3 AND billings = times_billed AND NOT w.adopted AS is_latest,
			events AS stored_events, priced_minor AS stored_price,
			EXISTS (
				SELECT FROM events
				WHERE subscription_id = w.account_id
					AND type IN ('period.adopted', 'invoice.adopted')
					AND at = billed_at
			) AS adopted
		FROM usage_windows w,
			LATERAL (
				SELECT max(created_at) FILTER (WHERE created_at < $3) AS billed_at, max(created_at) AS last_at,
					count(DISTINCT created_at) AS times_billed
				FROM lines l
				WHERE (l.account_id, l.price_id, l.service_start) = (w.account_id, w.price_id, w.window_start)
					AND kind = 'usage'
			) l
		WHERE account_id = ANY ($1) AND window_end >= $2 AND billed_at IS NOT NULL`,
		horizon.From.String(), horizon.CutOff())
	byAccount := map[string][]*billing.PastWindow{}
	stored := map[*billing.PastWindow]*storedBilling{}
	for _, row := range rows {
		byAccount[row.AccountID] = append(byAccount[row.AccountID], &row.PastWindow)
		stored[&row.PastWindow] = row
	}
	return byAccount, stored, err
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
