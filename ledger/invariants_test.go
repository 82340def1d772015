package ledger_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/lib/pq"

	"biller/internal/billertest"
	"biller/job"
	"biller/ledger"
)

// billedBook has two paid periods of "paid", with a coupon and a settled window of usage, a declined one of "owing",
// and none yet of "future".
func billedBook(t *testing.T) *billertest.World {
	w := billertest.New(t)
	w.Exec(`INSERT INTO coupons (id, definition) VALUES ('tenth', '{"id": "tenth", "percent_off": 10}')`)
	w.Exec(`INSERT INTO prices (id, definition) VALUES ('calls', '{"id": "calls", "name": "Calls", "currency": "usd",
		"interval": "month", "interval_count": 1, "meter": "calls", "aggregate": "sum", "model": "per_unit",
		"unit_amount": "1"}')`)
	w.Subscribe("paid", "start=2027-02-01", "items=calls", "coupon=tenth")
	w.Exec(`INSERT INTO usage (id, subscription, meter, quantity, at) VALUES ('e1', 'paid', 'calls', 1, '2027-02-10Z')`)
	w.At("2027-03-05")
	w.Subscribe("owing", "payment_method=pm_chargeDeclined")
	w.Subscribe("future", "start=2028-01-01")
	_, err := w.Job().Run(t.Context(), job.Scope{})
	w.Must(err)
	w.WantSettled(2)
	return w
}

func addCustomer(column, value string) string {
	return `INSERT INTO customers (id, country, ` + column + `) VALUES ('cus_1', 'DE', ` + value + `)`
}

func addCreditNote(total, cause string) string {
	return `INSERT INTO credit_notes
		(total_minor, tax_minor, issued_at, invoice_revision, position, account_id, invoice_name, number, cause,
			description, currency)
		VALUES (` + total + `, 0, now(), 1, 1, 'paid', '2027-03-01', '2027-000001', '` + cause + `', '', 'usd');`
}

func addRefund(request, amount, state string) string {
	return `INSERT INTO refunds
		(amount_minor, payout_minor, created_at, sends, account_id, request, invoice_name, intent_id, state, currency)
		VALUES (` + amount + `, 0, now(), 1, 'paid', '` + request + `', '2027-03-01', 'pi_1', '` + state + `', 'usd');`
}

func addToken(hash, scopes string) string {
	return `INSERT INTO tokens VALUES ('` + hash + `', 'shop', '` + scopes + `', now(), 'test');`
}

const addTaxRate = `INSERT INTO tax_rates (country, from_day, percent) VALUES ('DE', '2021-01-01', 19);`

func setPeriod(id, assignments string) string {
	return `UPDATE service_periods SET ` + assignments +
		` WHERE subscription_id = '` + id + `' AND period_start = '2027-03-01'`
}

func setInvoice(id, assignments string) string {
	return `UPDATE invoices SET ` + assignments + ` WHERE account_id = '` + id + `' AND name = '2027-03-01'`
}

func setTerms(assignments string) string {
	return `UPDATE subscriptions SET ` + assignments + ` WHERE id = 'future'`
}

// copyRow inserts the row of "owing" again, with the changes in a JSON object.
func copyRow(table, owner, changes string) string {
	return `INSERT INTO ` + table + ` SELECT (jsonb_populate_record(r, '` + changes + `')).*
		FROM ` + table + ` r WHERE ` + owner + ` = 'owing'`
}

func copyPeriod(changes string) string { return copyRow("service_periods", "subscription_id", changes) }

func copyLine(changes string) string { return copyRow("lines", "account_id", changes) }

// copyInvoice names its columns, since one of the table's is generated.
func copyInvoice(changes string) string {
	const columns = `account_id, name, revision, kind, title, period_start, period_end, due_on, state, currency,
		customer, total_minor, balance_minor, amount_minor, issued_at, opened_at, changed_at, first_declined_at,
		creates, confirms, declines, creating, superseded, reconstructed`
	return `INSERT INTO invoices (` + columns + `) SELECT ` + columns + ` FROM (
		SELECT (jsonb_populate_record(i, '` + changes + `')).* FROM invoices i WHERE account_id = 'owing') AS copied`
}

func addHold(reason string) string {
	return `INSERT INTO holds (account_id, reason, detail, at) VALUES ('paid', '` + reason + `', '', now());`
}

func addBalanceEntry(amount, cause string) string {
	return `INSERT INTO balance_entries (account_id, at, amount_minor, currency, cause)
		VALUES ('paid', now(), ` + amount + `, 'usd', '` + cause + `')`
}

// breaches has a statement that each named constraint and guarding trigger refuses.
var breaches = map[string]string{
	"billed_price_never_changes":       `UPDATE prices SET definition = definition || '{"unit_amount": "2"}'`,
	"billed_coupon_never_changes":      `UPDATE coupons SET billed = false`,
	"prices_are_kept":                  `DELETE FROM prices`,
	"coupons_are_kept":                 `DELETE FROM coupons`,
	"items_are_a_list_such_as_seats_5": setTerms(`items = 'calls:many'`),
	"items_and_coupon_fit":             setTerms(`items = 'calls', currency = 'eur'`),
	"usage_event_stays_as_recorded":    `UPDATE usage_events SET quantity = 2`,
	"usage_events_are_kept":            `DELETE FROM usage_events`,
	"usage_stays_as_recorded":          `DELETE FROM usage`,
	"usage_windows_are_kept":           `DELETE FROM usage_windows`,
	"window_has_days":                  `UPDATE usage_windows SET window_end = window_start`,

	"sellers_are_append_only":   `DELETE FROM sellers`,
	"tax_rate_is_a_percentage":  addTaxRate + `UPDATE tax_rates SET percent = 101`,
	"one_tax_rate_a_day":        addTaxRate + addTaxRate,
	"exchange_rate_is_positive": `INSERT INTO exchange_rates VALUES ('usd', '2027-03-01', 0)`,

	"customer_name_is_one_line":        addCustomer("name", `repeat('a', 256)`),
	"customer_email_is_one_address":    addCustomer("email", `E'a@acme.example\r\nBcc: b@acme.example'`),
	"customer_address_is_one_line":     addCustomer("address", `chr(27)`),
	"customer_postal_code_is_one_line": addCustomer("postal_code", `chr(27)`),
	"customer_postal_code_is_whole":    addCustomer("postal_code", `'1067'`),
	"customer_city_is_one_line":        addCustomer("city", `chr(27)`),
	"customer_region_is_one_line":      addCustomer("region", `chr(27)`),
	"customer_tax_id_fits_country":     addCustomer("tax_id", `'FR40303265045'`),
	"customer_country_is_known":        `INSERT INTO customers (id, country) VALUES ('cus_1', 'ZZ')`,
	"customer_id_never_changes":        addCustomer("name", `'Acme'`) + `; UPDATE customers SET id = 'cus_2'`,

	"collection_is_known":       setTerms(`collection = 'cash'`),
	"net_days_is_from_0_to_365": setTerms(`net_days = 366`),
	"transfer_has_no_intent": `ALTER TABLE invoices DISABLE TRIGGER invoice_stays_as_issued;` +
		setInvoice("owing", `pay_by = '2027-04-01'`),
	"number_never_changes":     setInvoice("owing", `number = '1'`) + `;` + setInvoice("owing", `number = '2'`),
	"number_names_one_invoice": `UPDATE invoices SET number = '1'`,

	"credit_note_is_not_zero":         addCreditNote("0", "credited"),
	"credit_cause_is_known":           addCreditNote("1", "whim"),
	"credit_note_stays_as_issued":     addCreditNote("1", "credited") + `UPDATE credit_notes SET total_minor = 2`,
	"credit_notes_are_kept":           `DELETE FROM credit_notes`,
	"refund_adds_up":                  addRefund("a", "0", "unknown"),
	"refund_state_is_known":           addRefund("a", "1", "succeeded"),
	"one_unresolved_refund_a_payment": addRefund("a", "1", "unknown") + addRefund("b", "1", "stalled"),
	"refunds_are_kept":                `DELETE FROM refunds`,
	"transfers_are_append_only":       `DELETE FROM transfers`,
	"transfer_is_not_zero": `INSERT INTO transfers
		VALUES (DEFAULT, 0, 0, 0, now(), '2027-03-01', '2027-03-01', 'paid', '2027-03-01', 'usd', '', 1)`,

	"token_scopes_are_known": addToken("a", "{root}"),
	"one_live_token_a_name":  addToken("a", "{read}") + addToken("b", "{read}"),

	"ledger_has_one_row":       `INSERT INTO ledger (only_row, namespace) VALUES (false, 'other')`,
	"namespace_is_a_word":      `INSERT INTO ledger (namespace) VALUES ('Two Words')`,
	"binding_is_whole":         `UPDATE ledger SET cursor = NULL`,
	"halt_is_explained":        `UPDATE ledger SET halted_at = now()`,
	"identity_never_changes":   `UPDATE ledger SET account = 'acct_other'`,
	"outcome_is_known":         `UPDATE runs SET outcome = 'fine'`,
	"finished_run_has_outcome": `UPDATE runs SET outcome = NULL`,
	"events_are_append_only":   `DELETE FROM events`,

	"customer_account_is_named_so": `INSERT INTO accounts (id, customer, currency) VALUES ('cus_1', 'cus_1', 'usd')`,
	"hold_reason_is_known":         addHold("whim"),
	"one_hold_per_cause":           addHold("operator") + addHold("operator"),

	"balance_entry_is_not_zero":       addBalanceEntry("0", "carried"),
	"balance_cause_is_known":          addBalanceEntry("1", "tip"),
	"balance_entries_are_append_only": `DELETE FROM balance_entries`,

	"text_is_trimmed_and_printable": setTerms(`plan = E'two\nlines'`),
	"stripe_id_is_well_formed":      setTerms(`customer = 'cus 1'`),
	"date_is_from_1970_to_9999":     setTerms(`cancel_at = '0027-03-01'`),
	"stripe_takes_currency":         setTerms(`currency = 'xyz'`),
	"id_is_not_blank": `
		INSERT INTO subscriptions (id, customer, amount, currency, "interval", start)
		VALUES ('', 'cus_1', 1, 'usd', 'day', '2027-03-01')`,
	"customer_is_not_blank":            setTerms(`customer = ''`),
	"interval_is_known":                setTerms(`"interval" = 'fortnight'`),
	"interval_count_is_from_1_to_1000": setTerms(`interval_count = 0`),
	"quantity_is_from_1_to_a_million":  setTerms(`quantity = 0`),
	"status_is_known":                  setTerms(`status = 'cancelled'`),
	"amount_is_in_range":               setTerms(`amount = -1`),
	"amount_is_chargeable_exactly":     setTerms(`currency = 'jpy'`),
	"discount_is_a_percentage":         setTerms(`discount_percent = 101`),
	"trial_ends_after_start":           setTerms(`trial_end = start - 1`),
	"timezone_is_known":                setTerms(`timezone = 'Mars/Olympus'`),
	"id_never_changes":                 setTerms(`id = 'other'`),
	"subscriptions_are_kept":           `TRUNCATE subscriptions`,
	"billed_subscription_is_kept":      `DELETE FROM subscriptions WHERE id = 'paid'`,
	"billed_currency_never_changes":    `UPDATE subscriptions SET currency = 'eur' WHERE id = 'paid'`,
	"next_billing_date_passes_no_open_period": `
		UPDATE subscriptions SET next_billing_date = '2027-05-01' WHERE id = 'owing'`,

	"one_row_per_period":         copyPeriod(`{}`),
	"periods_never_overlap":      copyPeriod(`{"period_start": "2027-03-31", "period_end": "2027-04-30"}`),
	"period_has_days":            copyPeriod(`{"period_start": "2027-04-01"}`),
	"period_has_a_subscription":  copyPeriod(`{"subscription_id": "nobody"}`),
	"period_kind_is_known":       setPeriod("owing", `kind = 'free'`),
	"period_keeps_its_first_day": setPeriod("owing", `period_start = period_start + 1`),
	"periods_are_kept":           `DELETE FROM service_periods`,

	"one_invoice_in_force":              copyInvoice(`{"revision": 2}`),
	"invoice_is_named_by_its_kind":      copyInvoice(`{"name": "final", "kind": "final"}`),
	"amount_adds_up":                    copyInvoice(`{"name": "2027-04-01", "amount_minor": 1}`),
	"invoice_stays_as_issued":           setInvoice("owing", `total_minor = 1, amount_minor = 1`),
	"invoices_are_kept":                 `DELETE FROM invoices`,
	"state_is_known_and_dated":          setInvoice("owing", `state = 'waived'`),
	"only_payment_has_a_charge":         setInvoice("owing", `charge_id = 'ch_1'`),
	"money_moves_on_an_intent":          setInvoice("owing", `state = 'pending', intent_id = NULL`),
	"closed_invoice_has_no_live_intent": setInvoice("owing", `state = 'waived', closed_at = now()`),
	"one_intent_at_a_time":              setInvoice("owing", `creating = true`),
	"confirm_is_frozen_and_reserved":    setInvoice("owing", `state = 'unknown'`),
	"dunning_follows_a_decline":         setInvoice("owing", `first_declined_at = NULL`),
	"payment_is_final":                  setInvoice("paid", `state = 'open', closed_at = NULL, charge_id = NULL`),
	"charge_pays_one_invoice": setInvoice("owing",
		`state = 'paid', closed_at = now(), charge_id = (SELECT min(charge_id) FROM invoices)`),

	"line_is_known":            copyLine(`{"number": 9, "kind": "tip"}`),
	"line_is_billed_or_voided": `UPDATE lines SET voided_at = now()`,
	"line_stays_as_made":       `UPDATE lines SET amount_minor = 1`,
	"line_is_billed_once":      `UPDATE lines SET invoice_name = '2027-04-01'`,
	"lines_are_kept":           `DELETE FROM lines`,

	"channel_is_known": `INSERT INTO delivery_channels VALUES ('fax', 0)`,
	"delivery_state_is_known": `
		INSERT INTO deliveries (channel, event_id, queued_at, state, problem) VALUES ('mail', 1, now(), 'lost', 'x')`,
	"undelivered_is_explained": `
		INSERT INTO deliveries (channel, event_id, queued_at, state) VALUES ('mail', 1, now(), 'failed')`,

	"resolution_is_known": `INSERT INTO unlinked_intents (id, resolution) VALUES ('pi_1', 'lost')`,
	"our_transaction_has_an_invoice": `INSERT INTO balance_transactions
		(id, gross_minor, fee_minor, charged_minor, created_at, bank_return, category, currency, charge_id)
		VALUES ('txn_1', 1, 0, 1, now(), false, 'charge', 'usd', 'ch_1')`,
	"closing_is_explained": `
		INSERT INTO exceptions (id, kind, amount_minor, stripe_ids, detail, occurred_at, found_at, closed_at)
		VALUES ('1', 'any', 1, '{}', '', now(), now(), now())`,
}

func TestEachNamedConstraintRefusesItsBreach(t *testing.T) {
	t.Parallel()
	w := billedBook(t)
	wantRefused := func(name, statement string) {
		var refusal *pq.Error
		if err := w.TryExec(statement); !errors.As(err, &refusal) || refusal.Constraint != name {
			t.Errorf("%s\ngives %v, want it refused by %s", statement, err, name)
		}
	}
	for name, statement := range breaches {
		wantRefused(name, statement)
	}
	// These two have a second way to be broken.
	wantRefused("periods_never_overlap", `UPDATE service_periods SET period_end = period_end + 1`)
	wantRefused("line_is_known", copyLine(`{"number": 9, "kind": "one_off", "amount_minor": 0}`))

	for name := range strings.FieldsSeq(w.Value(`
		SELECT string_agg(name, ' ') FROM (
			SELECT conname FROM pg_constraint WHERE contype = 'c' AND connamespace = current_schema()::regnamespace
			UNION SELECT tgname FROM pg_trigger WHERE tgfoid = 'refuse'::regproc) AS named (name)`)) {
		if breaches[name] == "" {
			t.Errorf("%s has no breach in this test", name)
		}
	}
}

func TestCheckFindsDamageDoneWithTheConstraintsOff(t *testing.T) {
	t.Parallel()
	w := billedBook(t)
	w.ExpectDamage = true
	w.Exec(`ALTER TABLE invoices DROP CONSTRAINT amount_adds_up, DROP CONSTRAINT only_payment_has_a_charge,
		DROP CONSTRAINT closed_invoice_has_no_live_intent`)
	sound := w.Backup()
	for _, c := range []struct{ rule, damage string }{
		{"periods_tile", setPeriod("paid", `period_start = '2027-02-28'`)},
		{"periods_tile", setPeriod("paid", `period_start = '2027-03-02'`)},
		{"billed_through_is_the_last_period", `UPDATE accounts SET billed_through = '2027-03-01' WHERE id = 'paid'`},
		{"billed_through_is_the_last_period", `DELETE FROM service_periods WHERE subscription_id = 'owing'`},
		{"period_has_its_invoice", `DELETE FROM invoices WHERE account_id = 'owing'`},
		{"period_has_its_invoice", `DELETE FROM service_periods WHERE period_start = '2027-02-01'`},
		{"lines_add_up", `UPDATE lines SET amount_minor = 1 WHERE account_id = 'owing'`},
		{"lines_add_up", setInvoice("owing", `balance_minor = 1`)},
		{"balance_is_its_entries", `UPDATE accounts SET balance_minor = -1 WHERE id = 'paid'`},
		{"balance_is_its_entries", addBalanceEntry("1", "carried")},
		{"hold_has_its_rows", `UPDATE accounts SET hold = 'operator' WHERE id = 'paid'`},
		{"hold_has_its_rows", addHold("operator")},
		{"only_payment_has_a_charge", setInvoice("paid", `charge_id = NULL`)},
		{"intent_has_one_period", `UPDATE invoices SET intent_id = 'pi_1'`},
		{"payment_has_one_event", `DELETE FROM events WHERE type = 'period.paid'`},
		{"daily_total_is_its_periods", `UPDATE daily_totals SET reserved_minor = reserved_minor - 1`},
		{"windows_never_overlap", `INSERT INTO usage_windows
			SELECT (jsonb_populate_record(w, '{"window_start": "2027-02-02"}')).* FROM usage_windows w`},
		{"settled_window_has_no_other_events", `UPDATE usage_events SET voided_at = now()`},
		{"subscription_is_scheduled", `UPDATE accounts SET due_at = NULL WHERE id = 'future'`},
		{"subscription_is_scheduled", `DELETE FROM accounts WHERE id = 'future'`},
		{"debt_is_scheduled", `UPDATE accounts SET due_at = NULL, next_poll_at = NULL WHERE id = 'owing'`},
	} {
		w.Restore(sound)
		w.Exec(`SET LOCAL session_replication_role = replica; ` + c.damage)
		l := w.Job().Ledger
		violations, err := l.Check(t.Context(), 0)
		w.Must(errors.Join(err, l.Close()))
		if !slices.ContainsFunc(violations, func(v ledger.Violation) bool { return v.Rule == c.rule }) {
			t.Errorf("after %s\nthe check finds %+v, want %s", c.damage, violations, c.rule)
		}
	}
}
