-- A year of billing for :book subscriptions, to 1 March 2027, in the order in which runs would have written it.
-- It goes straight into the tables, since to bill it would take hours.
--
-- Cycles begin on every day from the 1st to the 28th. Of the subscriptions, a tenth are yearly, a tenth have a
-- discount, a tenth began during the year, and a twentieth were canceled. One customer in ten has two.
-- Of the invoices, one in 25 is declined and paid three days later, and one in 500 is partly refunded.
-- One subscription in 200 owes its last invoice. What Stripe has is there for the last month only.
BEGIN;
SET LOCAL session_replication_role = replica;
SET LOCAL timezone = 'UTC';
SET LOCAL work_mem = '512MB';
SET LOCAL maintenance_work_mem = '1GB';
SET LOCAL jit = off;

-- Indexes are built far quicker at the end than row by row.
CREATE TEMPORARY TABLE set_aside ON COMMIT DROP AS
SELECT coalesce('ALTER TABLE ' || indrelid::regclass || ' DROP CONSTRAINT ' || conname,
                'DROP INDEX ' || indexrelid::regclass) AS remove,
       coalesce('ALTER TABLE ' || indrelid::regclass || ' ADD CONSTRAINT ' || conname || ' ' || pg_get_constraintdef(c.oid),
                pg_get_indexdef(indexrelid)) AS restore
FROM pg_index LEFT JOIN pg_constraint c ON conindid = indexrelid
WHERE indrelid = ANY ('{invoices,lines,events,service_periods,stripe_charges,balance_transactions}'::regclass[]);
DO $$ DECLARE s text; BEGIN FOR s IN SELECT remove FROM set_aside LOOP EXECUTE s; END LOOP; END $$;

INSERT INTO sellers (definition) VALUES ('{"name": "Acme GmbH", "country": "DE", "currency": "eur", "tax_id": "DE123456789"}');
INSERT INTO tax_rates (country, from_day, percent) VALUES ('DE', '2021-01-01', 19), ('FR', '2021-01-01', 20),
  ('NL', '2021-01-01', 21), ('FI', '2021-01-01', 24), ('FI', '2026-09-01', 25.5);
INSERT INTO exchange_rates VALUES ('usd', '2021-01-01', 0.92);

CREATE TEMPORARY TABLE book ON COMMIT DROP AS
SELECT i, 'sub_' || left(md5(i::text), 16) AS id, 'cus_' || right(md5(buyer::text), 14) AS customer, buyer,
       'pm_' || left(md5('m' || buyer), 24) AS method, country,
       CASE WHEN country = 'US' OR buyer % 31 = 0 THEN 'usd' ELSE 'eur' END AS currency,
       CASE WHEN country = 'FR' AND buyer % 3 = 0 THEN 'FR' || lpad(buyer::text, 11, '1') END AS tax_id,
       (ARRAY['Starter', 'Team', 'Business', 'Scale', 'Enterprise'])[1 + tier] AS plan, months, quantity, unit,
       CASE WHEN i % 10 = 3 THEN unit * quantity / 5 ELSE 0 END AS discount, start,
       CASE WHEN i % 20 = 7 AND months = 1 THEN (start + make_interval(months => 1 + i / 20 % 11))::date END AS cancel_at
FROM generate_series(1, :book) i,
  LATERAL (SELECT i - (i % 11 = 0)::int, abs(hashint4(i) % 5), CASE WHEN i % 10 = 1 THEN 12 ELSE 1 END,
                  CASE WHEN i % 3 = 0 THEN 1 + abs(hashint4(-i) % 20) ELSE 1 END) AS a (buyer, tier, months, quantity),
  LATERAL (SELECT (ARRAY['DE', 'DE', 'DE', 'FR', 'NL', 'US', 'FI'])[1 + buyer % 7],
                  (900 + 1000 * tier * tier) * least(months, 10),
                  (date '2026-03-01' + make_interval(months => CASE WHEN i % 10 = 9 THEN i / 10 % 12 ELSE 0 END))::date
                    + abs(hashint8(i + 7777777) % 28)) AS b (country, unit, start);

CREATE TEMPORARY TABLE billed ON COMMIT DROP AS
SELECT i, n, id, first, next, at, to_char(first, 'YYYY-MM-DD') AS name, percent, total,
       total - round(total * 100 / (100 + coalesce(percent, 0)))::bigint AS tax,
       customer, buyer, method, country, currency, tax_id, plan, quantity, unit, discount,
       left(md5(id || n), 24) AS payment, is_owed, is_owed OR (i + 7 * n) % 25 = 0 AS is_declined,
       CASE WHEN is_owed THEN NULL WHEN (i + 7 * n) % 25 = 0 THEN at + interval '3 days' ELSE at END AS paid_at,
       NOT is_owed AND (i + 7 * n) % 500 = 1 AND first < '2027-02-20' AS is_refunded,
       row_number() OVER (PARTITION BY extract(year FROM first) ORDER BY first, id) AS serial
FROM book, generate_series(0, 11) n,
  LATERAL (SELECT (start + make_interval(months => n))::date, (start + make_interval(months => n + months))::date,
                  (unit * quantity - discount)::bigint) AS period (first, next, total),
  LATERAL (SELECT first + interval '1 hour' + i % 3000 * interval '1 second', i % 200 = 4 AND first >= '2027-02-01',
                  CASE WHEN tax_id IS NULL THEN CASE country WHEN 'DE' THEN 19 WHEN 'FR' THEN 20 WHEN 'NL' THEN 21
                    WHEN 'FI' THEN CASE WHEN first < '2026-09-01' THEN 24 ELSE 25.5 END END END) AS issue (at, is_owed, percent)
WHERE n % months = 0 AND first < least(cancel_at, '2027-03-01')
ORDER BY extract(year FROM first), first, id;

INSERT INTO customers (id, created_at, name, country, tax_id)
SELECT customer, min(start), 'Customer ' || buyer, country, tax_id FROM book GROUP BY customer, buyer, country, tax_id;

INSERT INTO subscriptions (id, customer, payment_method, amount, currency, "interval", start, quantity, discount_percent,
                           cancel_at, plan)
SELECT id, customer, method, unit / 100, currency, CASE months WHEN 1 THEN 'month' ELSE 'year' END, start, quantity,
       CASE WHEN discount > 0 THEN 20 END, cancel_at, plan
FROM book ORDER BY start;

INSERT INTO terms OVERRIDING USER VALUE
SELECT 0, edit.at::date, edit.at, (jsonb_populate_record(s, edit.undo)).*
FROM subscriptions s, LATERAL (VALUES (NULL, jsonb '{"cancel_at": null}'), (cancel_at - interval '5 days', '{}')) edit (at, undo)
WHERE cancel_at IS NOT NULL ORDER BY edit.at NULLS FIRST;

INSERT INTO accounts (id, created_at, met, terms_edited, billed_through, due_at, last_line)
SELECT id, start, true, cancel_at IS NOT NULL, through, CASE WHEN cancel_at IS NULL THEN through END, 24
FROM book JOIN (SELECT i, max(next) AS through FROM billed GROUP BY i) last USING (i) ORDER BY start;

INSERT INTO service_periods (subscription_id, period_start, period_end, kind, opened_at)
SELECT id, first, next, 'invoiced', at FROM billed;

INSERT INTO invoices (account_id, name, revision, kind, title, period_start, period_end, due_on, state, currency, customer,
                      total_minor, balance_minor, amount_minor, tax_minor, creates, confirms, declines, decline_code,
                      first_declined_at, creating, superseded, reconstructed, intent_id, method_type, payment_method,
                      charge_id, last_charge, issued_at, opened_at, changed_at, closed_at, reserved_on, issued_on,
                      seller_version, number, buyer, tax_treatment, tax_country, tax_percent, exchange_rate)
SELECT id, name, 1, 'cycle', plan, first, next, first, CASE WHEN is_owed THEN 'dunning' ELSE 'paid' END, currency, customer,
       total, 0, total, tax, 1, 1 + is_declined::int, is_declined::int, CASE WHEN is_declined THEN 'insufficient_funds' END,
       CASE WHEN is_declined THEN at END, false, false, false, 'pi_' || payment, 'card', method,
       CASE WHEN NOT is_owed THEN 'ch_' || payment END, 'ch_' || payment, at, at, coalesce(paid_at, at), paid_at, first, first,
       1, left(name, 5) || lpad(serial::text, greatest(6, length(serial::text)), '0'),
       concat('{"customer":"', customer, '","name":"Customer ', buyer, '","country":"', country, '"',
              ',"tax_id":"' || tax_id || '"', '}'),
       CASE WHEN tax_id IS NOT NULL THEN 'reverse_charge' WHEN percent IS NULL THEN 'none' ELSE 'standard' END,
       country, percent, CASE WHEN currency = 'usd' AND percent IS NOT NULL THEN 0.92 END
FROM billed;

INSERT INTO lines (account_id, number, kind, description, quantity, unit_minor, amount_minor, created_at, unclaimed,
                   invoice_name, invoice_revision, period_start, service_start, service_end)
SELECT id, 2 * n + line.place, line.kind, line.description, line.quantity, line.unit, line.amount, at, false,
       name, 1, first, first, next
FROM billed, LATERAL (VALUES (1, 'price', plan, quantity, unit, unit * quantity),
                             (2, 'discount', 'Discount', 1, NULL, -discount)) line (place, kind, description, quantity, unit, amount)
WHERE line.amount <> 0;

INSERT INTO events (type, at, recorded_at, subscription_id, customer, amount_minor, currency)
SELECT 'subscription.created', start, start, id, customer, unit, currency FROM book ORDER BY start;
INSERT INTO events (type, at, recorded_at, run_id, subscription_id, customer, invoice_id, period_start, period_end, state,
                    amount_minor, currency, intent_id, charge_id, code)
SELECT e.type, e.at, e.at, '00000000-0000-4000-8000-000000000000', id, customer, id || ':' || name, first, next, e.state,
       total, currency, 'pi_' || payment, e.charge, e.code
FROM billed, LATERAL (VALUES ('period.declined', CASE WHEN is_declined THEN at END, 'dunning', NULL, 'insufficient_funds'),
                             ('period.paid', paid_at, 'paid', 'ch_' || payment, NULL)) e (type, at, state, charge, code)
WHERE e.at IS NOT NULL;

-- Credit notes take the numbers after their year's invoices.
INSERT INTO number_series SELECT left(name, 4), count(*) FROM billed GROUP BY 1;
INSERT INTO credit_notes (account_id, invoice_name, invoice_revision, position, cause, description, currency, total_minor,
                          tax_minor, issued_at, issued_on, seller_version, number)
SELECT id, b.name, 1, 1, 'refunded', 'Refund', currency, 500, round(500.0 * tax / total), at + interval '2 days', first + 2, 1,
       s.name || '-' || lpad((last + nth)::text, greatest(6, length((last + nth)::text)), '0')
FROM (SELECT *, row_number() OVER (PARTITION BY left(name, 4) ORDER BY serial) AS nth FROM billed WHERE is_refunded) b
JOIN number_series s ON s.name = left(b.name, 4);
UPDATE number_series s SET last = last + (SELECT count(*) FROM credit_notes WHERE starts_with(number, s.name));

INSERT INTO stripe_charges (id, account_id, invoice_name, period_start, intent_id, status, currency, amount_minor,
                            refunded_minor, created_at)
SELECT 'ch_' || payment, id, name, first, 'pi_' || payment, 'succeeded', currency, total, 0, paid_at
FROM billed WHERE paid_at >= '2027-02-01';
INSERT INTO balance_transactions (id, category, source_id, created_at, available_on, currency, charged_in, gross_minor,
                                  charged_minor, fee_minor, bank_return, subscription_id, period_start, period_end, customer,
                                  intent_id, charge_id, invoice_id)
SELECT 'txn_' || m.prefix || payment, m.category, m.prefix || payment, m.at, m.at::date + 2, currency, currency, m.amount,
       m.amount, m.fee, false, id, first, next, customer, 'pi_' || payment, 'ch_' || payment, id || ':' || name
FROM billed, LATERAL (VALUES ('charge', 'ch_', paid_at, total, 25 + total * 15 / 1000),
                             ('refund', 're_', CASE WHEN is_refunded THEN at + interval '2 days' END, -500, 0)
                     ) m (category, prefix, at, amount, fee)
WHERE first >= '2027-01-01' AND m.at >= '2027-02-01';
INSERT INTO reconciliations (run_id, span, last_event, at)
SELECT gen_random_uuid(), '[2027-02-01,2027-03-02)', max(id), '2027-03-02' FROM events;

DO $$ DECLARE s text; BEGIN FOR s IN SELECT restore FROM set_aside LOOP EXECUTE s; END LOOP; END $$;
COMMIT;
