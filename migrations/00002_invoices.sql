-- +goose Up
-- +goose StatementBegin

-- Periods are days of service, invoices are what gets paid, and lines are what an invoice is made of.
-- This is one transaction: the new tables first, then the rows of schema 1, then the triggers.
SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);
SET LOCAL timezone = 'UTC';
SET LOCAL datestyle = 'ISO';
LOCK subscriptions, accounts, periods, adjustments, strays, ledger IN ACCESS EXCLUSIVE MODE;

------------------------------------------------------------------------------------------------
-- The ledger as a whole.

-- A dump that is loaded, or a database that is made from a template, gets new OIDs even in the same cluster.
CREATE FUNCTION this_database() RETURNS text LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
  SELECT concat_ws('/', (pg_control_system()).system_identifier,
                   (SELECT oid FROM pg_database WHERE datname = current_database()), 'ledger'::regclass::oid)
$$;

ALTER TABLE ledger RENAME looked_since TO scanned_from;
ALTER TABLE ledger
  ADD lives_in    text,        -- this_database() as of the first run or the last resume; in another, billing halts
  ADD upgraded_at timestamptz; -- from schema 1, whose intents do not list their lines
UPDATE ledger SET upgraded_at = biller_now(), lives_in = CASE WHEN account IS NOT NULL THEN this_database() END;

-- The runs of one server pace their requests together, and so have one share of Stripe's limits between them.
ALTER TABLE leases ADD share uuid;

-- A writer chooses its author, and cannot choose its login. The default is set apart, so that old events have none.
-- learned_at is set where a payment, or its return, was recorded later than it happened.
ALTER TABLE events ADD invoice_id text COLLATE "C", ADD role text, ADD learned_at timestamptz;
ALTER TABLE events ALTER role SET DEFAULT session_user;
CREATE INDEX runs_by_scope ON runs (scope) WHERE scope IS NOT NULL; -- for a command that is repeated
CREATE INDEX events_by_invoice ON events (invoice_id) WHERE invoice_id IS NOT NULL AND period_start IS NULL;
-- With these a report reads its own month's events, and the few older ones that bear on it.
CREATE INDEX events_by_time ON events USING brin (at) WITH (autosummarize = on);
CREATE INDEX events_with_later_effects ON events (type)
  WHERE type IN ('period.unpaid', 'period.returned', 'invoice.returned') OR learned_at IS NOT NULL;
-- A customer's two commonest events are found through the subscriptions, which saves each charge an index entry.
CREATE INDEX events_by_customer ON events (customer)
  WHERE type NOT IN ('subscription.created', 'period.paid') AND customer IS NOT NULL;
CREATE INDEX events_by_former_customer ON events ((changes #>> '{customer,from}')) WHERE changes ? 'customer';
-- Every `biller migrate` reads these, and one may come before each run.
CREATE INDEX events_left_unbilled ON events (id) WHERE type = 'subscription.left_unbilled';

------------------------------------------------------------------------------------------------
-- Accounts: one for each subscription, and one for each customer and currency that has one-off invoices.
-- internal/billing.Standing explains the columns.

-- These two checks take what they always did. Each now tries the common case first, which an import feels.
ALTER DOMAIN plain_text DROP CONSTRAINT text_is_trimmed_and_printable;
ALTER DOMAIN plain_text ADD CONSTRAINT text_is_trimmed_and_printable CHECK (
  octet_length(VALUE) <= 255 AND VALUE COLLATE "C" ~ '^[!-~]*$' OR
  length(VALUE) <= 255 AND VALUE = btrim(VALUE, U&' \00A0\1680\2000\2001\2002\2003\2004\2005\2006\2007\2008\2009\200A\2028\2029\202F\205F\3000') AND VALUE !~ '[\u0001-\u001f\u007f-\u009f]');
ALTER DOMAIN stripe_currency DROP CONSTRAINT stripe_takes_currency;
ALTER DOMAIN stripe_currency ADD CONSTRAINT stripe_takes_currency CHECK (
  VALUE IN ('usd', 'eur', 'gbp', 'cad', 'aud', 'jpy') OR octet_length(VALUE) = 3 AND strpos(
    'aed afn all amd ang aoa ars aud awg azn bam bbd bdt bgn bhd bif bmd bnd bob brl bsd bwp byn bzd cad cdf chf clp '
    'cny cop crc cve czk djf dkk dop dzd egp etb eur fjd fkp gbp gel ghs gip gmd gnf gtq gyd hkd hnl htg huf idr ils '
    'inr isk jmd jod jpy kes kgs khr kmf krw kwd kyd kzt lak lbp lkr lrd lsl mad mdl mga mkd mmk mnt mop mur mvr mwk '
    'mxn myr mzn nad ngn nio nok npr nzd omr pab pen pgk php pkr pln pyg qar ron rsd rub rwf sar sbd scr sek sgd shp '
    'sle sos srd std szl thb tjs tnd top try ttd twd tzs uah ugx usd uyu uzs vnd vuv wst xaf xcd xcg xof xpf yer zar '
    'zmw ', lower(VALUE)) % 4 = 1);

CREATE TABLE customers (
  id         stripe_id PRIMARY KEY,
  created_at timestamptz NOT NULL
);

ALTER TABLE subscriptions
  ADD mandate stripe_id,
  ADD items   text COLLATE "C" CONSTRAINT items_are_a_list_such_as_seats_5 CHECK (
    items ~ '^[\w.-]+(:[0-9]{1,9})?( [\w.-]+(:[0-9]{1,9})?){0,19}$'), -- as in 'seats:5 api-calls'
  ADD coupon  text COLLATE "C",
  ADD tax_included boolean NOT NULL DEFAULT true,
  ADD collection text NOT NULL DEFAULT 'automatic' CONSTRAINT collection_is_known CHECK (collection IN ('automatic', 'transfer')),
  ADD net_days integer NOT NULL DEFAULT 30 CONSTRAINT net_days_is_from_0_to_365 CHECK (net_days BETWEEN 0 AND 365);

ALTER TABLE accounts RENAME troubled TO last_attempt_failed;
ALTER TABLE accounts RENAME look_at TO next_poll_at;
ALTER TABLE accounts RENAME looks TO polls;
ALTER TABLE accounts RENAME idle TO skipped_spans;
ALTER TABLE accounts RENAME last_adjustment TO last_line;
ALTER INDEX accounts_by_look RENAME TO accounts_by_poll;
ALTER TABLE accounts
  ADD created_at     timestamptz,
  ADD balance_minor  bigint NOT NULL DEFAULT 0,
  ADD accepted_base_minor bigint NOT NULL DEFAULT 0,
  ADD accepted_days  integer NOT NULL DEFAULT 0,
  ADD met            boolean NOT NULL DEFAULT false,
  ADD adjusted       boolean NOT NULL DEFAULT false,
  ADD has_credit_notes boolean NOT NULL DEFAULT false,
  ADD terms_edited   boolean NOT NULL DEFAULT false,
  ADD terms_dated_on date,
  ADD scheduled_on   date,
  ADD last_final_on  date,
  ADD last_usage_on  date,
  ADD usage_from     date,
  ADD last_paid_minor bigint NOT NULL DEFAULT 0,
  ADD paid_elsewhere_until date,
  ADD resumed_at     timestamptz[],
  ADD earlier_marks  text,
  ADD cutting_over   boolean NOT NULL DEFAULT false,
  ADD foreign_seen_at timestamptz, -- null unless another system billed the subscription before
  ADD stripe_until   timestamptz, -- null unless it comes from Stripe Billing
  ADD customer       text COLLATE "C", -- in customers; a foreign key would cost every subscription a look
  ADD currency       text,
  -- No subscription's ID begins with a space.
  ADD CONSTRAINT customer_account_is_named_so CHECK (customer IS NULL OR id = concat(' ', customer, ' ', currency));
CREATE INDEX accounts_by_customer ON accounts (customer) WHERE customer IS NOT NULL;
CREATE INDEX accounts_with_balance ON accounts (id) WHERE balance_minor <> 0;

-- accounts.hold repeats the reason of the gravest, so that runs and listings need not look here.
CREATE TABLE holds (
  account_id text COLLATE "C" NOT NULL,
  reason     text NOT NULL CONSTRAINT hold_reason_is_known
               CHECK (reason IN ('backlog', 'price_jump', 'amount', 'usage', 'rejected', 'exchange_rate',
                                 'intent', 'adopted', 'cut_over', 'operator', 'at_stripe', 'taken_over', 'stripe_changed')),
  detail     text NOT NULL,
  intent_id  text COLLATE "C",
  invoice_id text,
  at         timestamptz NOT NULL
);
CREATE UNIQUE INDEX one_hold_per_cause ON holds (account_id, reason, coalesce(intent_id, ''));

-- Every version of a subscription that has been edited. The terms on a day are those of the row with the
-- highest number that was effective by then. A subscription that has no row here has always been as it is.
CREATE TABLE terms (
  number       bigint GENERATED ALWAYS AS IDENTITY,
  effective_on date,        -- null is from the beginning
  recorded_at  timestamptz, -- null for the terms that it was added with
  LIKE subscriptions,
  PRIMARY KEY (id, number)
);
CREATE INDEX terms_by_customer ON terms (customer);

CREATE TABLE scheduled_changes (
  id           bigint GENERATED ALWAYS AS IDENTITY,
  account_id   text COLLATE "C" NOT NULL,
  effective_on date NOT NULL,
  patch        text NOT NULL, -- the columns that change, as JSON
  prorate      boolean NOT NULL,
  restart      boolean NOT NULL,
  request      text,
  created_at   timestamptz NOT NULL,
  ended_at     timestamptz,   -- when it took effect, or was taken back
  PRIMARY KEY (account_id, id)
);

-- When a subscription had been out of service, as that was known until an interruption or its end was dated back.
-- A month that had closed by then is still reported by it.
CREATE TABLE former_service (
  id            bigint GENERATED ALWAYS AS IDENTITY,
  account_id    text COLLATE "C" NOT NULL,
  replaced_at   timestamptz NOT NULL,
  skipped_spans text, -- each as from:to in Unix microseconds, where a bound may be empty
  resumed_at    text, -- in Unix microseconds
  PRIMARY KEY (account_id, id)
);

-- Callers' request IDs. A repeat returns the first result, and the same ID with other arguments is refused.
CREATE TABLE requests (
  owner     text COLLATE "C", -- a subscription, or a space and a customer
  id        text COLLATE "C",
  command   text NOT NULL,
  arguments text NOT NULL,
  invoices  text,
  at        timestamptz NOT NULL,
  PRIMARY KEY (owner, id)
);

-- Credit, and amounts that were too small to charge. accounts.balance_minor is their sum.
CREATE TABLE balance_entries (
  id           bigint GENERATED ALWAYS AS IDENTITY,
  account_id   text COLLATE "C" NOT NULL,
  at           timestamptz NOT NULL,
  amount_minor bigint NOT NULL CONSTRAINT balance_entry_is_not_zero CHECK (amount_minor <> 0),
  currency     text NOT NULL,
  cause        text NOT NULL CONSTRAINT balance_cause_is_known
                 CHECK (cause IN ('applied', 'carried', 'written_off', 'lost', 'credit_note', 'transfer', 'paid_out')),
  invoice_id   text,
  description  text,
  PRIMARY KEY (account_id, id)
);

------------------------------------------------------------------------------------------------
-- Periods, invoices and lines. Period, Invoice and Line in internal/billing, and Collection in
-- internal/collect, explain the columns.

CREATE TABLE service_periods (
  skipped_minor   bigint,
  opened_at       timestamptz NOT NULL,
  unbilled_at     timestamptz,
  cut_at          timestamptz,
  period_start    date NOT NULL,
  period_end      date NOT NULL,
  first_cycle_end date,
  unbilled_from   date,
  subscription_id text COLLATE "C" NOT NULL,
  kind            text NOT NULL,
  currency        text,
  note            text,
  coupon          text COLLATE "C",
  prorated_by     text,
  CONSTRAINT period_has_days CHECK (period_start < period_end),
  CONSTRAINT period_kind_is_known CHECK (kind IN ('invoiced', 'skipped', 'paid_elsewhere'))
);

CREATE TABLE invoices (
  total_minor        bigint NOT NULL,
  balance_minor      bigint NOT NULL,
  amount_minor       bigint NOT NULL,
  tax_minor          bigint NOT NULL DEFAULT 0,
  settled_minor      bigint NOT NULL DEFAULT 0,
  to_settle_minor    bigint,
  new_base_minor     bigint,
  new_discount_minor bigint,
  disputed_minor     bigint,
  disputed_credit_minor bigint,
  issued_at          timestamptz NOT NULL,
  opened_at          timestamptz NOT NULL,
  changed_at         timestamptz NOT NULL,
  closed_at          timestamptz,
  first_declined_at  timestamptz,
  retry_at           timestamptz,
  unpaid_at          timestamptz,
  due_on             date NOT NULL,
  period_start       date,
  period_end         date,
  new_end            date,
  reserved_on        date,
  issued_on          date,
  pay_by             date,
  seller_version     integer,
  revision           integer NOT NULL,
  -- Zero for the revision in force, so that the primary key allows only one.
  superseded_as      integer NOT NULL GENERATED ALWAYS AS (CASE WHEN superseded THEN revision ELSE 0 END) STORED,
  creates            integer NOT NULL,
  confirms           integer NOT NULL,
  cancels            integer,
  poisonings         integer,
  declines           integer NOT NULL,
  creating           boolean NOT NULL,
  superseded         boolean NOT NULL,
  reconstructed      boolean NOT NULL,
  tax_on_top         boolean NOT NULL DEFAULT false,
  overdue            boolean NOT NULL DEFAULT false,
  account_id         text COLLATE "C" NOT NULL,
  name               text COLLATE "C" NOT NULL,
  kind               text NOT NULL,
  state              text NOT NULL,
  currency           text NOT NULL,
  customer           text NOT NULL,
  title              text NOT NULL,
  named_by           text,
  marks              text,
  chosen_method      text,
  intent_id          text,
  method_type        text,
  payment_method     text,
  mandate            text,
  last_charge        text,
  charge_id          text COLLATE "C",
  failed_debits      text,
  decline_code       text,
  closing            text,
  note               text,
  number             text COLLATE "C",
  buyer              text,
  tax_treatment      text,
  tax_country        text,
  tax_region         text,
  tax_name           text,
  tax_percent        numeric,
  exchange_rate      numeric,
  CONSTRAINT invoice_is_named_by_its_kind CHECK (CASE WHEN kind = 'cycle' THEN period_start < period_end IS TRUE
    ELSE kind IN ('usage', 'final', 'change', 'one_off') AND named_by IS NOT NULL END),
  CONSTRAINT amount_adds_up CHECK (amount_minor = total_minor + balance_minor - settled_minor AND amount_minor >= 0),
  CONSTRAINT state_is_known_and_dated CHECK (CASE WHEN closed_at IS NULL
    THEN state IN ('open', 'unknown', 'pending', 'dunning', 'unpaid', 'returned') AND NOT superseded
    ELSE state IN ('paid', 'paid_elsewhere', 'waived', 'voided', 'carried', 'skipped') END),
  CONSTRAINT only_payment_has_a_charge CHECK ((charge_id IS NOT NULL) = (state IN ('paid', 'returned') AND amount_minor > 0)),
  CONSTRAINT money_moves_on_an_intent CHECK (intent_id IS NOT NULL OR (charge_id IS NULL AND state NOT IN ('unknown', 'pending'))),
  CONSTRAINT closed_invoice_has_no_live_intent CHECK (closed_at IS NULL OR intent_id IS NULL OR charge_id IS NOT NULL AND NOT superseded),
  CONSTRAINT one_intent_at_a_time CHECK (NOT creating OR intent_id IS NULL),
  CONSTRAINT transfer_has_no_intent CHECK (pay_by IS NULL OR intent_id IS NULL AND NOT creating),
  CONSTRAINT confirm_is_frozen_and_reserved CHECK (state <> 'unknown' OR (confirms > 0 AND payment_method IS NOT NULL AND reserved_on IS NOT NULL)),
  CONSTRAINT dunning_follows_a_decline CHECK (state NOT IN ('dunning', 'unpaid') OR first_declined_at IS NOT NULL)
);

-- A line waits until it has an invoice or is voided.
CREATE TABLE lines (
  amount_minor     bigint NOT NULL,
  unit_minor       bigint,
  written_off_minor bigint,
  created_at       timestamptz NOT NULL,
  voided_at        timestamptz,
  reconstructed_at timestamptz,
  number           integer NOT NULL,
  reverses         integer,
  invoice_revision integer,
  period_start     date,
  service_start    date,
  service_end      date,
  unclaimed        boolean NOT NULL,
  account_id       text COLLATE "C" NOT NULL,
  invoice_name     text COLLATE "C",
  kind             text NOT NULL,
  description      text NOT NULL,
  request          text,
  fingerprint      text,
  price_id         text COLLATE "C",
  quantity         numeric NOT NULL,
  unit_amount      numeric,
  flat_amount      numeric,
  CONSTRAINT line_is_known CHECK (kind IN ('price', 'discount', 'difference')
    OR kind IN ('usage', 'usage_discount') AND price_id IS NOT NULL
    OR kind IN ('one_off', 'proration', 'unused_days', 'new_cycle') AND amount_minor <> 0),
  CONSTRAINT line_is_billed_or_voided CHECK (invoice_name IS NULL OR voided_at IS NULL)
);

ALTER TABLE strays RENAME TO unlinked_intents;
ALTER TABLE unlinked_intents RENAME subscription_id TO account_id;
ALTER TABLE unlinked_intents RENAME fate TO resolution;
ALTER INDEX strays_pkey RENAME TO unlinked_intents_pkey;
ALTER INDEX strays_by_subscription RENAME TO unlinked_intents_by_account;
ALTER INDEX strays_loose RENAME TO unlinked_intents_unresolved;
ALTER TABLE unlinked_intents
  ALTER account_id DROP NOT NULL, -- null if its metadata cannot be read
  ALTER period_start DROP NOT NULL,
  ALTER period_end DROP NOT NULL,
  ADD invoice_name text COLLATE "C",
  ADD kind text,
  ADD named_by text,
  ADD extra_since timestamptz, -- when it first seemed one payment too many
  DROP CONSTRAINT fate_is_known,
  ADD CONSTRAINT resolution_is_known CHECK (resolution IN ('loose', 'attached', 'canceled', 'taken_back', 'extra', 'unreadable'));
UPDATE unlinked_intents SET kind = 'cycle', invoice_name = period_start::text;
UPDATE unlinked_intents u SET extra_since = (
  SELECT min(at) FROM events
  WHERE subscription_id = u.account_id AND type = 'subscription.held' AND strpos(detail, u.id || ',') > 0
)
WHERE resolution = 'extra';

------------------------------------------------------------------------------------------------
-- What reconcile has read names its invoice.

DROP INDEX stripe_charges_by_period;
ALTER TABLE stripe_charges RENAME subscription_id TO account_id;
ALTER TABLE stripe_charges RENAME period_end TO invoice_name;
ALTER TABLE stripe_charges
  ALTER invoice_name TYPE text COLLATE "C" USING period_start::text,
  ALTER period_start DROP NOT NULL;
CREATE INDEX stripe_charges_by_invoice ON stripe_charges (account_id, invoice_name);

ALTER TABLE movements RENAME TO balance_transactions;
ALTER INDEX movements_pkey RENAME TO balance_transactions_pkey;
ALTER INDEX movements_by_time RENAME TO balance_transactions_by_time;
ALTER INDEX movements_against_charges RENAME TO balance_transactions_against_charges;
ALTER TABLE balance_transactions DROP CONSTRAINT our_movement_has_a_period, ADD invoice_id text COLLATE "C",
  ADD method_type text,
  ADD learned_at timestamptz; -- when it was first read; null if that was before the upgrade
ALTER TABLE balance_transactions ALTER learned_at SET DEFAULT nullif(current_setting('biller.now', true), '')::timestamptz;
UPDATE balance_transactions SET invoice_id = subscription_id || ':' || period_start WHERE charge_id IS NOT NULL;
ALTER TABLE balance_transactions ADD CONSTRAINT our_transaction_has_an_invoice CHECK ((invoice_id IS NULL) = (charge_id IS NULL));

-- A dispute that denies a payment bars its method. One from before the upgrade does not if a later period was paid.
CREATE TABLE disputed_methods (
  transaction_id text COLLATE "C" PRIMARY KEY,
  customer       text COLLATE "C" NOT NULL,
  payment_method text NOT NULL,
  lifted_at      timestamptz
);
CREATE INDEX disputed_methods_by_customer ON disputed_methods (customer) WHERE lifted_at IS NULL;
INSERT INTO disputed_methods
SELECT t.id, p.customer, p.payment_method, biller_now() FROM balance_transactions t JOIN periods p USING (charge_id)
WHERE t.category = 'dispute' AND p.payment_method IS NOT NULL AND EXISTS (
  SELECT FROM periods WHERE subscription_id = t.subscription_id AND state = 'paid' AND closed_at > t.created_at);

-- Other systems' charges of the customers whose subscriptions have moved to biller.
CREATE TABLE foreign_charges (
  id           text COLLATE "C" PRIMARY KEY,
  customer     text COLLATE "C" NOT NULL,
  amount_minor bigint NOT NULL,
  currency     text NOT NULL,
  created_at   timestamptz NOT NULL,
  stands       boolean NOT NULL
);

ALTER TABLE exceptions ADD account_id text COLLATE "C", ADD invoice_name text COLLATE "C";
UPDATE exceptions SET account_id = subscription_id, invoice_name = period_start::text;

------------------------------------------------------------------------------------------------
-- The rows of schema 1.

-- A period had no invoice if biller never priced it, or skipped it as it was opened.
CREATE TEMPORARY VIEW old_periods AS
  SELECT p.*, NOT (quantity = 0 AND total_minor = 0 AND creates = 0 AND state IN ('skipped', 'paid_elsewhere')
                   OR state = 'skipped' AND creates = 0 AND opened_at = closed_at AND adjustments_minor = 0) AS is_invoiced
  FROM periods p;

-- Where billing is stopped now, the last period's days may be billed again once it goes on.
INSERT INTO service_periods (subscription_id, period_start, period_end, kind, note, currency, skipped_minor,
                             first_cycle_end, unbilled_from, unbilled_at, opened_at)
SELECT p.subscription_id, p.period_start, p.period_end, CASE WHEN is_invoiced THEN 'invoiced' ELSE p.state END,
       CASE WHEN NOT is_invoiced THEN p.note END, CASE WHEN NOT is_invoiced THEN p.currency END,
       CASE WHEN NOT is_invoiced THEN nullif(p.total_minor, 0) END,
       CASE WHEN NOT is_invoiced AND p.quantity > 0 THEN p.period_end END,
       CASE WHEN is_unbilled THEN p.period_start END, CASE WHEN is_unbilled THEN p.closed_at END, p.opened_at
FROM old_periods p, LATERAL (
  SELECT CASE WHEN p.state = 'voided' OR p.state = 'skipped' AND p.note IN ('an earlier period was unpaid', 'paused, canceled or unpaid when it began')
              THEN EXISTS (SELECT FROM subscriptions s JOIN accounts a USING (id)
                           WHERE s.id = p.subscription_id AND a.billed_through = p.period_end
                             AND (s.status <> 'active' OR s.cancel_at <= p.period_start
                                  OR EXISTS (SELECT FROM periods WHERE subscription_id = s.id AND closed_at IS NULL AND unpaid_at IS NOT NULL)))
              ELSE false END) AS unbilled (is_unbilled);

-- What was carried over is balance now. Where adjustments_minor was more than its rows explain, the rest was
-- credit that was left over, or the difference from an adopted payment.
CREATE TEMPORARY TABLE old_invoices ON COMMIT DROP AS
  SELECT p.*, coalesce(taken.lines_minor, 0) AS lines_minor,
         CASE WHEN rest > 0 AND p.total_minor = 0 THEN 0 ELSE rest END AS difference_minor
  FROM old_periods p
  LEFT JOIN (SELECT subscription_id, applied_to AS period_start, sum(amount_minor) AS all_minor,
                    sum(amount_minor) FILTER (WHERE kind <> 'carried') AS lines_minor
             FROM adjustments WHERE applied_to IS NOT NULL GROUP BY 1, 2) taken USING (subscription_id, period_start),
  LATERAL (SELECT p.adjustments_minor - coalesce(taken.all_minor, 0)) AS unexplained (rest)
  WHERE is_invoiced;

INSERT INTO invoices (account_id, name, revision, kind, title, period_start, period_end, due_on,
                      total_minor, balance_minor, amount_minor, new_end, new_base_minor, new_discount_minor,
                      superseded, reconstructed, issued_at, opened_at, changed_at, closed_at, state, currency, customer,
                      creates, creating, intent_id, confirms, payment_method, last_charge, poisonings, cancels, charge_id,
                      reserved_on, declines, failed_debits, decline_code, first_declined_at, retry_at, unpaid_at, closing, note)
SELECT subscription_id, period_start::text, 1, 'cycle', coalesce(plan, 'Subscription'), period_start, period_end, period_start,
       total, total_minor - total, total_minor, CASE WHEN is_repriced THEN period_end END, new_base_minor, new_discount_minor,
       false, difference_minor <> 0, opened_at, opened_at, changed_at, closed_at, state, currency, customer,
       creates, creating, intent_id, confirms, payment_method, last_charge, poisonings, cancels, charge_id,
       reserved_on, declines,
       -- Schema 1 kept no method's type. Two bar no card, and make the next failure a bank account's last.
       nullif(rtrim(repeat(payment_method || ' ', least(declines, 2))), ''),
       decline_code, first_declined_at, retry_at, unpaid_at, closing, note
FROM old_invoices, LATERAL (
  SELECT base_minor - discount_minor + lines_minor + difference_minor,
         closing = 'open' AND (coalesce(new_base_minor, 0), coalesce(new_discount_minor, 0)) <> (base_minor, discount_minor)
) AS derived (total, is_repriced)
ORDER BY old_invoices.period_start, subscription_id;

-- Adjustments keep their numbers. Schema 1 had a proration's days, and what a reversal took back, only in prose.
INSERT INTO lines (account_id, number, kind, description, quantity, amount_minor, created_at, unclaimed,
                   invoice_name, invoice_revision, reverses, service_start, service_end, period_start)
SELECT j.subscription_id, j.number, j.kind, coalesce(j.description, 'Adjustment'), 1, j.amount_minor, j.at, false,
       j.applied_to::text, CASE WHEN j.applied_to IS NOT NULL THEN 1 END,
       CASE WHEN j.kind = 'proration' THEN substring(j.description FROM '^Reversal of adjustment (\d+):')::integer END,
       days[1]::date, days[2]::date + 1,
       CASE WHEN days IS NOT NULL THEN coalesce(
         (SELECT period_start FROM periods WHERE subscription_id = j.subscription_id AND period_start <= days[1]::date AND period_end > days[1]::date),
         greatest(s.start, s.trial_end)) END
FROM adjustments j JOIN subscriptions s ON s.id = j.subscription_id,
  LATERAL (SELECT CASE WHEN j.kind = 'proration' THEN regexp_match(j.description, 'for (\S+) to (\S+)$') END) AS prose (days)
WHERE j.kind <> 'carried';

INSERT INTO lines (account_id, number, kind, description, quantity, unit_minor, amount_minor, created_at, unclaimed,
                   invoice_name, invoice_revision, period_start, service_start, service_end)
SELECT subscription_id, a.last_line + row_number() OVER (PARTITION BY subscription_id ORDER BY period_start, own.place),
       own.kind, own.description, own.quantity, own.unit_minor, own.amount_minor, opened_at, false,
       period_start::text, 1, period_start, period_start, period_end
FROM old_invoices i JOIN accounts a ON a.id = i.subscription_id, LATERAL (VALUES
  (1, 'price', coalesce(plan, 'Subscription'), greatest(i.quantity, 1), price_minor, base_minor),
  (2, 'discount', 'Discount', 1, NULL, -discount_minor),
  (3, 'difference', 'Difference from an adopted payment', 1, NULL, difference_minor)
) AS own (place, kind, description, quantity, unit_minor, amount_minor)
WHERE own.place = 1 OR own.amount_minor <> 0;

INSERT INTO balance_entries (account_id, at, amount_minor, currency, cause, invoice_id, description)
SELECT j.subscription_id, entry.at, entry.amount_minor, s.currency, entry.cause, entry.invoice_id, entry.description
FROM adjustments j JOIN subscriptions s ON s.id = j.subscription_id
LEFT JOIN periods p ON (p.subscription_id, p.period_start) = (j.subscription_id, j.applied_to),
LATERAL (VALUES (j.at, j.amount_minor, 'carried', NULL, j.description),
                (p.opened_at, -j.amount_minor, 'applied', j.subscription_id || ':' || j.applied_to, NULL)
) AS entry (at, amount_minor, cause, invoice_id, description)
WHERE j.kind = 'carried' AND entry.at IS NOT NULL
ORDER BY entry.at, j.number;

INSERT INTO holds (account_id, reason, detail, intent_id, at)
SELECT a.id, reason, detail, CASE WHEN reason = 'adopted' THEN split_part(detail, ',', 1) END, a.held_at
FROM accounts a, unnest(string_to_array(a.hold || '): ' || a.hold_detail, '; also held (')) AS part,
  LATERAL (SELECT split_part(part, '): ', 1), substr(part, strpos(part, '): ') + 3)) AS parsed (reason, detail)
WHERE a.hold IS NOT NULL;

CREATE TEMPORARY TABLE creations ON COMMIT DROP AS
  SELECT DISTINCT ON (subscription_id) subscription_id, id, at FROM events
  WHERE type = 'subscription.created' ORDER BY subscription_id, id DESC;

-- Each version is today's row with the later edits undone. Under schema 1 an edit applied to every period that
-- was opened after it, so it holds from the first day that was unopened then.
CREATE TEMPORARY TABLE edits ON COMMIT DROP AS
  SELECT e.subscription_id, e.id, e.at, e.changes FROM events e JOIN creations c USING (subscription_id)
  WHERE e.type = 'subscription.changed' AND e.id > c.id;
CREATE INDEX ON edits (subscription_id, id);
ANALYZE edits;
INSERT INTO terms OVERRIDING USER VALUE
SELECT 0, CASE WHEN version.at IS NOT NULL THEN least((version.at AT TIME ZONE was.timezone)::date, coalesce(
         (SELECT max(period_end) FROM periods WHERE subscription_id = s.id AND opened_at <= version.at),
         greatest(was.start, was.trial_end, was.next_billing_date))) END,
       version.at, was.*
FROM (SELECT subscription_id, id, at FROM edits UNION SELECT subscription_id, 0, NULL FROM edits) version
JOIN subscriptions s ON s.id = version.subscription_id,
LATERAL (SELECT jsonb_object_agg(key, value -> 'from' ORDER BY e.id DESC) FROM edits e, jsonb_each(e.changes)
         WHERE e.subscription_id = s.id AND e.id > version.id) AS later (undo),
jsonb_populate_record(s, coalesce(later.undo, '{}')) was
ORDER BY version.subscription_id, version.id;

-- Schema 1 never billed what waited with no period left to take it, nor the rest of a cycle in which service
-- began again. An upgrade creates no debt, so these stay given up, and `biller migrate` lists them.
CREATE TEMPORARY TABLE given_up ON COMMIT DROP AS
  SELECT s.id, s.customer, s.currency, sum(j.amount_minor) AS amount_minor,
         coalesce(sum(j.amount_minor) FILTER (WHERE j.kind = 'carried'), 0) AS balance_minor,
         string_agg(j.description, '; ' ORDER BY j.number) AS detail
  FROM adjustments j JOIN subscriptions s ON s.id = j.subscription_id JOIN accounts a ON a.id = s.id
  WHERE j.applied_to IS NULL
    AND (s.status = 'canceled' OR s.cancel_at <= coalesce(a.billed_through, greatest(s.start, s.trial_end, s.next_billing_date)))
  GROUP BY s.id HAVING sum(j.amount_minor) > 0;
UPDATE lines SET voided_at = biller_now() WHERE invoice_name IS NULL AND account_id IN (SELECT id FROM given_up);
INSERT INTO balance_entries (account_id, at, amount_minor, currency, cause, description)
SELECT id, biller_now(), -balance_minor, currency, 'written_off', 'Left when the subscription ended' FROM given_up WHERE balance_minor <> 0;
INSERT INTO events (type, at, subscription_id, customer, amount_minor, currency, code, detail, author)
SELECT 'subscription.left_unbilled', biller_now(), id, customer, amount_minor, currency, 'waiting_lines', detail, 'biller' FROM given_up
UNION ALL
SELECT 'subscription.left_unbilled', biller_now(), s.id, s.customer,
       round(p.skipped_minor::numeric * (p.period_end - resumed_on) / (p.period_end - p.period_start)),
       s.currency, 'rest_of_cycle', format('%s to %s', resumed_on, p.period_end - 1), 'biller'
FROM service_periods p JOIN subscriptions s ON s.id = p.subscription_id JOIN accounts a ON a.id = s.id,
  LATERAL (SELECT (upper(a.skipped_spans) AT TIME ZONE s.timezone)::date) AS service (resumed_on)
WHERE p.skipped_minor > 0 AND p.unbilled_from IS NULL AND p.note <> 'skipped on release of a hold'
  AND resumed_on >= p.period_start AND resumed_on < p.period_end AND p.period_end > biller_now()::date
ORDER BY 3;

-- Whether a subscription that was added at a time had been with another system before.
CREATE FUNCTION came_from_elsewhere(start date, next_billing_date date, added timestamptz) RETURNS boolean LANGUAGE sql STABLE AS $$
  SELECT next_billing_date IS NOT NULL OR start < added::date - 1
$$;

ALTER TABLE accounts DROP CONSTRAINT hold_is_explained, DROP hold_detail, DROP held_at;
UPDATE accounts SET
  created_at = c.at,
  met = a.billed_through IS NOT NULL OR a.last_run IS NOT NULL OR a.last_line > 0 OR a.hold IS NOT NULL,
  adjusted = a.last_line > 0,
  last_line = greatest(a.last_line, l.last_line),
  balance_minor = coalesce(b.balance_minor, 0),
  terms_edited = t.id IS NOT NULL,
  terms_dated_on = t.dated_on,
  foreign_seen_at = CASE WHEN is_foreign THEN timestamptz 'epoch' END,
  cutting_over = is_foreign IS TRUE AND paid.subscription_id IS NULL
FROM accounts a
JOIN subscriptions s ON s.id = a.id
LEFT JOIN creations c ON c.subscription_id = a.id
CROSS JOIN came_from_elsewhere(s.start, s.next_billing_date, c.at) AS is_foreign
LEFT JOIN (SELECT DISTINCT subscription_id FROM periods WHERE charge_id IS NOT NULL) paid ON paid.subscription_id = a.id
LEFT JOIN (SELECT account_id, max(number) AS last_line FROM lines GROUP BY 1) l ON l.account_id = a.id
LEFT JOIN (SELECT account_id, sum(amount_minor) AS balance_minor FROM balance_entries GROUP BY 1) b ON b.account_id = a.id
LEFT JOIN (SELECT id, max(effective_on) AS dated_on FROM terms GROUP BY 1) t ON t.id = a.id
WHERE accounts.id = a.id;

-- Whoever could read the periods can read the view that takes their name, and a role's rights on accounts
-- extend to the new tables. Whoever can read the events gets what `biller events` reads beside them.
CREATE TEMPORARY TABLE rights ON COMMIT DROP AS
  SELECT relname, privilege_type, CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
  FROM pg_class, aclexplode(relacl)
  WHERE oid IN ('periods'::regclass, 'accounts'::regclass, 'events'::regclass) AND grantee <> relowner;

DROP VIEW old_periods;
DROP TABLE adjustments, periods;
DROP FUNCTION check_periods_tile;

-- Each period with its invoice, for applications and for people.
CREATE VIEW periods AS
  SELECT p.subscription_id, p.period_start, p.period_end, coalesce(i.state, p.kind) AS state, coalesce(i.note, p.note) AS note,
         i.account_id || ':' || i.name || CASE WHEN i.revision > 1 THEN '.' || i.revision ELSE '' END AS invoice_id,
         coalesce(i.amount_minor, p.skipped_minor, 0) AS total_minor, coalesce(i.currency, p.currency) AS currency,
         i.customer, i.title AS plan, i.intent_id, i.charge_id, i.payment_method, coalesce(i.confirms, 0) AS confirms,
         coalesce(i.declines, 0) AS declines, i.decline_code, i.first_declined_at, i.retry_at, i.unpaid_at, p.opened_at,
         coalesce(i.changed_at, p.opened_at) AS changed_at, CASE WHEN p.kind = 'invoiced' THEN i.closed_at ELSE p.opened_at END AS closed_at
  FROM service_periods p LEFT JOIN invoices i
    ON i.account_id = p.subscription_id AND i.name = to_char(p.period_start, 'YYYY-MM-DD') AND i.superseded_as = 0 AND p.kind = 'invoiced';

DO $$
DECLARE had record;
BEGIN
  FOR had IN SELECT * FROM rights LOOP
    IF had.relname = 'accounts' THEN
      EXECUTE format('GRANT %s ON customers, holds, terms, scheduled_changes, requests, balance_entries, service_periods, invoices, lines, '
                     'former_service, foreign_charges, disputed_methods TO %s',
                     had.privilege_type, had.role);
    ELSIF had.relname = 'events' AND had.privilege_type = 'SELECT' THEN
      EXECUTE format('GRANT SELECT (id, author, reason) ON runs TO %s', had.role);
      EXECUTE format('GRANT SELECT (only_row) ON ledger TO %s', had.role);
      EXECUTE format('GRANT SELECT ON biller_migrations TO %s', had.role);
    ELSIF had.privilege_type = 'SELECT' THEN
      EXECUTE format('GRANT SELECT ON periods TO %s', had.role);
    END IF;
  END LOOP;
END $$;

------------------------------------------------------------------------------------------------
-- Keys, and what must never happen to periods, invoices and lines.

ALTER TABLE service_periods ADD CONSTRAINT one_row_per_period PRIMARY KEY (subscription_id, period_start);
CREATE INDEX service_periods_by_start ON service_periods USING brin (period_start) WITH (autosummarize = on);
CREATE INDEX service_periods_of_many_cycles ON service_periods (period_end) WHERE first_cycle_end < period_end;

ALTER TABLE invoices ADD CONSTRAINT one_invoice_in_force PRIMARY KEY (account_id, name, superseded_as);
CREATE UNIQUE INDEX charge_pays_one_invoice ON invoices (charge_id) WHERE charge_id IS NOT NULL;
-- With state and creates, a run finds the few that are in doubt without reading the many in dunning.
CREATE INDEX invoices_owed ON invoices (account_id, state, creates) WHERE closed_at IS NULL;
CREATE INDEX invoices_by_day ON invoices USING brin (due_on, closed_at) WITH (autosummarize = on);

ALTER TABLE lines ADD PRIMARY KEY (account_id, number);
CREATE INDEX lines_waiting ON lines (account_id) WHERE invoice_name IS NULL AND voided_at IS NULL;
CREATE INDEX lines_that_waited ON lines (account_id) WHERE kind NOT IN ('price', 'discount');

-- An exclusion constraint would say this more plainly, at the price of an extension and a GiST insert on every
-- write. Locking the account keeps two transactions from each adding a period that the other cannot see.
CREATE FUNCTION check_periods_tile() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off AS $$
DECLARE bad record;
BEGIN
  SELECT n.subscription_id, n.period_start INTO bad FROM written n
   WHERE NOT edit_is_billers_own() -- which has the locks already
     AND (SELECT true FROM accounts WHERE id = n.subscription_id FOR NO KEY UPDATE) IS NULL LIMIT 1;
  IF FOUND THEN
    RAISE foreign_key_violation USING CONSTRAINT = 'period_has_a_subscription', MESSAGE = format('there is no subscription %L', bad.subscription_id);
  END IF;
  SELECT n.subscription_id, n.period_start INTO bad FROM written n
   WHERE n.period_start < (SELECT p.period_end FROM service_periods p
                            WHERE p.subscription_id = n.subscription_id AND p.period_start < n.period_end AND p.period_start <> n.period_start
                            ORDER BY p.period_start DESC LIMIT 1) LIMIT 1;
  IF FOUND THEN
    RAISE exclusion_violation USING CONSTRAINT = 'periods_never_overlap',
      MESSAGE = format('the period of %L from %s overlaps another', bad.subscription_id, bad.period_start);
  END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER new_periods_never_overlap AFTER INSERT ON service_periods REFERENCING NEW TABLE AS written
  FOR EACH STATEMENT EXECUTE FUNCTION check_periods_tile();
CREATE TRIGGER changed_periods_never_overlap AFTER UPDATE ON service_periods REFERENCING NEW TABLE AS written
  FOR EACH STATEMENT EXECUTE FUNCTION check_periods_tile();
CREATE TRIGGER period_keeps_its_first_day BEFORE UPDATE OF subscription_id, period_start ON service_periods
  FOR EACH STATEMENT EXECUTE FUNCTION refuse('a period keeps its subscription and its first day');
CREATE TRIGGER periods_are_kept BEFORE DELETE OR TRUNCATE ON service_periods
  FOR EACH STATEMENT EXECUTE FUNCTION refuse('periods are never removed');

CREATE TRIGGER invoice_stays_as_issued
  BEFORE UPDATE OF account_id, name, revision, kind, named_by, title, period_start, period_end, due_on,
                   total_minor, balance_minor, tax_minor, currency, marks, issued_at, issued_on, pay_by, seller_version, buyer,
                   tax_treatment, tax_country, tax_region, tax_name, tax_percent, tax_on_top, exchange_rate ON invoices
  FOR EACH STATEMENT EXECUTE FUNCTION refuse('an invoice that has been issued changes only by a revision');
CREATE TRIGGER payment_is_final AFTER UPDATE ON invoices FOR EACH ROW
  WHEN (OLD.state = 'paid' AND OLD.charge_id IS NOT NULL
        AND (NEW.state NOT IN ('paid', 'returned')
             OR (NEW.intent_id, NEW.charge_id, NEW.amount_minor) IS DISTINCT FROM (OLD.intent_id, OLD.charge_id, OLD.amount_minor)))
  EXECUTE FUNCTION refuse('a paid invoice changes only when the bank returns the payment');
CREATE TRIGGER invoices_are_kept BEFORE DELETE OR TRUNCATE ON invoices
  FOR EACH STATEMENT EXECUTE FUNCTION refuse('invoices are never removed');

CREATE TRIGGER line_stays_as_made
  BEFORE UPDATE OF account_id, number, kind, description, quantity, unit_minor, amount_minor, period_start, service_start, service_end,
                   price_id, unit_amount, flat_amount ON lines
  FOR EACH STATEMENT EXECUTE FUNCTION refuse('a line is never changed: another takes it back');
CREATE TRIGGER line_is_billed_once AFTER UPDATE ON lines FOR EACH ROW
  WHEN ((OLD.invoice_name IS NOT NULL OR OLD.voided_at IS NOT NULL)
        AND (NEW.invoice_name, NEW.invoice_revision, NEW.voided_at) IS DISTINCT FROM (OLD.invoice_name, OLD.invoice_revision, OLD.voided_at))
  EXECUTE FUNCTION refuse('a line that is on an invoice, or has been voided, stays so');
CREATE TRIGGER lines_are_kept BEFORE DELETE OR TRUNCATE ON lines
  FOR EACH STATEMENT EXECUTE FUNCTION refuse('lines are never removed');
CREATE TRIGGER balance_entries_are_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON balance_entries
  FOR EACH STATEMENT EXECUTE FUNCTION refuse('balance entries are never changed or removed');

------------------------------------------------------------------------------------------------
-- What follows from an edit of subscriptions. Joins go through EXECUTE, because a plan that was cached for
-- one row would be ruinous for a million.

-- In a command or a run, internal/billing has judged the edit and does all that follows from it. These triggers
-- do so for plain SQL and for imports.
CREATE FUNCTION edit_is_billers_own() RETURNS boolean LANGUAGE sql STABLE AS $$
  SELECT coalesce(current_setting('biller.run', true), '') <> ''
$$;

-- A run has met every subscription that was there when it began, also one that another system has billed and that
-- is not due yet.
CREATE FUNCTION last_whole_run() RETURNS timestamptz LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
  SELECT started_at FROM runs WHERE command = 'run' AND scope IS NULL AND outcome = 'done' ORDER BY recorded_at DESC LIMIT 1
$$;

CREATE OR REPLACE FUNCTION tidy_subscription() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.currency := lower(NEW.currency);
  NEW.payment_method := nullif(NEW.payment_method, '');
  NEW.mandate := nullif(NEW.mandate, '');
  NEW.plan := nullif(NEW.plan, '');
  NEW.items := nullif(btrim(regexp_replace(NEW.items, '[\s,;]+', ' ', 'g')), '');
  NEW.coupon := nullif(NEW.coupon, '');
  RETURN NEW;
END $$;
CREATE OR REPLACE TRIGGER a_tidy BEFORE INSERT OR UPDATE ON subscriptions FOR EACH ROW
  WHEN (NEW.currency <> lower(NEW.currency) OR '' IN (NEW.payment_method, NEW.mandate, NEW.plan, NEW.coupon) OR NEW.items IS NOT NULL)
  EXECUTE FUNCTION tidy_subscription();

CREATE OR REPLACE FUNCTION guard_billed_terms() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE account accounts; owed date;
BEGIN
  SELECT * INTO account FROM accounts WHERE id = OLD.id FOR NO KEY UPDATE;
  IF NEW.currency <> OLD.currency AND (account.billed_through IS NOT NULL OR account.last_line > 0) THEN
    RAISE check_violation USING CONSTRAINT = 'billed_currency_never_changes', COLUMN = 'currency', DETAIL = OLD.id,
      MESSAGE = format('subscription %L is billed in %s, which cannot change: cancel it and add another', OLD.id, OLD.currency);
  END IF;
  IF coalesce(NEW.next_billing_date, '-infinity') < OLD.next_billing_date AND edit_is_billers_own() THEN
    RETURN NEW; -- a command has corrected it, or the days from then on have been credited
  END IF;
  IF NEW.next_billing_date IS NULL OR NEW.next_billing_date <= OLD.next_billing_date THEN
    NEW.next_billing_date := OLD.next_billing_date;
    RETURN NEW;
  END IF;
  SELECT min(period_start) INTO owed FROM invoices WHERE account_id = OLD.id AND closed_at IS NULL;
  IF owed < NEW.next_billing_date THEN
    RAISE check_violation USING CONSTRAINT = 'next_billing_date_passes_no_open_period', COLUMN = 'next_billing_date', DETAIL = OLD.id,
      MESSAGE = format('subscription %L still owes the period from %s: close it first with `biller subscription mark-paid`', OLD.id, owed);
  END IF;
  IF NEW.next_billing_date <= greatest(account.billed_through, account.paid_elsewhere_until) AND NOT edit_is_billers_own() THEN
    NEW.next_billing_date := OLD.next_billing_date;
  END IF;
  RETURN NEW;
END $$;

CREATE OR REPLACE FUNCTION subscriptions_added() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE at timestamptz := biller_now(); author text := biller_author(); reason text := nullif(current_setting('biller.reason', true), '');
BEGIN
  PERFORM require_timezones(ARRAY(SELECT DISTINCT timezone FROM added));
  -- Where midnight comes twice PostgreSQL takes the second, so the earlier of two readings is used.
  -- Where another system billed up to next_billing_date, its last cycle is what a price jump is measured from.
  INSERT INTO accounts (id, created_at, due_at, skipped_spans, last_base_minor, last_days, cutting_over, foreign_seen_at, usage_from)
  SELECT id, at,
         CASE WHEN status <> 'canceled' AND (cancel_at IS NULL OR cancel_at > first)
              THEN least(first::timestamp AT TIME ZONE timezone, (first - interval '1 second') AT TIME ZONE timezone + interval '1 second') END,
         CASE WHEN status <> 'active' THEN '{(,)}'::tstzmultirange END,
         CASE WHEN migrated AND items IS NULL THEN amount * quantity * minor_units(currency) ELSE 0 END,
         CASE WHEN migrated IS NOT TRUE THEN 0
              WHEN "interval" = 'day' THEN interval_count
              WHEN "interval" = 'week' THEN 7 * interval_count
              ELSE first - (first - make_interval(months => interval_count * CASE "interval" WHEN 'year' THEN 12 ELSE 1 END))::date END,
         came_from_elsewhere(start, next_billing_date, at),
         CASE WHEN came_from_elsewhere(start, next_billing_date, at) THEN timestamptz 'epoch' END,
         CASE WHEN items IS NOT NULL THEN start END
    FROM added, LATERAL (SELECT greatest(start, trial_end, next_billing_date)::date, next_billing_date > greatest(start, trial_end)) AS billed (first, migrated);
  INSERT INTO events (type, at, subscription_id, customer, amount_minor, currency, author, reason)
  SELECT 'subscription.created', at, id, customer, amount * minor_units(currency), currency, author, reason FROM added;
  RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION subscriptions_changed() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
  SET search_path FROM CURRENT SET enable_hashjoin = on AS $$
DECLARE
  edits CONSTANT text := '(was o JOIN is_now n ON n.id = o.id AND n IS DISTINCT FROM o)';
  -- An edit holds from the day on which it is made. A correction reaches back to the first unopened day.
  effective_on CONSTANT text := $sql$ CASE
    WHEN (a.met OR o.next_billing_date IS NOT NULL AND a.created_at < (SELECT last_whole_run())) AND (a.hold IN ('price_jump', 'amount')) IS NOT TRUE THEN ($1 AT TIME ZONE o.timezone)::date
    WHEN a.billed_through IS NOT NULL THEN least(a.billed_through, ($1 AT TIME ZONE o.timezone)::date) END $sql$;
BEGIN
  PERFORM require_timezones(ARRAY(SELECT DISTINCT timezone FROM is_now));
  -- In the order in which runs lock them.
  EXECUTE 'SELECT count(*) FROM (SELECT FROM ' || edits || ' JOIN accounts a ON a.id = n.id ORDER BY a.id FOR NO KEY UPDATE OF a) locked';

  EXECUTE $sql$
    INSERT INTO events (type, at, subscription_id, customer, author, reason, changes)
    SELECT 'subscription.changed', $1, n.id, n.customer, $2, $3,
      change_of('customer', o.customer, n.customer) || change_of('payment_method', o.payment_method, n.payment_method) ||
      change_of('amount', o.amount, n.amount) || change_of('currency', o.currency, n.currency) ||
      change_of('interval', o.interval, n.interval) || change_of('interval_count', o.interval_count, n.interval_count) ||
      change_of('start', o.start, n.start) || change_of('trial_end', o.trial_end, n.trial_end) ||
      change_of('next_billing_date', o.next_billing_date, n.next_billing_date) || change_of('anchor', o.anchor, n.anchor) ||
      change_of('timezone', o.timezone, n.timezone) || change_of('quantity', o.quantity, n.quantity) ||
      change_of('discount_percent', o.discount_percent, n.discount_percent) || change_of('discount_until', o.discount_until, n.discount_until) ||
      change_of('cancel_at', o.cancel_at, n.cancel_at) || change_of('status', o.status, n.status) ||
      change_of('plan', o.plan, n.plan) || change_of('mandate', o.mandate, n.mandate) ||
      change_of('items', o.items, n.items) || change_of('coupon', o.coupon, n.coupon) ||
      change_of('tax_included', o.tax_included, n.tax_included) || change_of('collection', o.collection, n.collection) ||
      change_of('net_days', o.net_days, n.net_days)
    FROM $sql$ || edits
  USING biller_now(), biller_author(), nullif(current_setting('biller.reason', true), '');
  IF edit_is_billers_own() THEN
    RETURN NULL;
  END IF;

  EXECUTE 'INSERT INTO terms OVERRIDING USER VALUE SELECT 0, NULL, NULL, o.* FROM ' || edits ||
          ' JOIN accounts a ON a.id = n.id WHERE NOT a.terms_edited';
  EXECUTE 'INSERT INTO terms OVERRIDING USER VALUE SELECT 0, ' || effective_on || ', $1, n.* FROM ' || edits ||
          ' JOIN accounts a ON a.id = n.id'
  USING biller_now();

  -- A guard's hold ends with an edit, and the next run judges the new terms.
  EXECUTE $sql$
    WITH lifted AS (
      DELETE FROM holds h USING $sql$ || edits || $sql$
       WHERE h.account_id = n.id AND h.reason IN ('backlog', 'price_jump', 'amount', 'usage', 'rejected', 'exchange_rate')
      RETURNING n.id, n.customer, h.reason)
    INSERT INTO events (type, at, subscription_id, customer, code, detail, author)
    SELECT 'subscription.released', $1, id, customer, reason, 'its terms were edited', $2 FROM lifted $sql$
  USING biller_now(), biller_author();

  -- The new version takes the account from any run that is working on the old terms.
  EXECUTE $sql$
    UPDATE accounts a SET version = version + 1, claimed_by = NULL, terms_edited = true,
      terms_dated_on = greatest(a.terms_dated_on, $sql$ || effective_on || $sql$),
      hold = CASE WHEN a.hold NOT IN ('backlog', 'price_jump', 'amount', 'usage', 'rejected', 'exchange_rate') THEN a.hold END,
      usage_from = CASE WHEN a.usage_from IS NOT NULL OR n.items IS NOT NULL THEN least(a.usage_from, $1::date - 1) END,
      last_base_minor = CASE WHEN n.currency = o.currency THEN a.last_base_minor ELSE 0 END,
      due_at = CASE WHEN a.hold IN ('backlog', 'price_jump', 'amount', 'usage', 'rejected', 'exchange_rate')
                      OR (o.customer, o.payment_method, o.mandate, o.start, o.trial_end, o.next_billing_date, o.timezone, o.cancel_at, o.status, o.items) IS DISTINCT FROM
                         (n.customer, n.payment_method, n.mandate, n.start, n.trial_end, n.next_billing_date, n.timezone, n.cancel_at, n.status, n.items)
                    THEN 'epoch' ELSE a.due_at END,
      skipped_spans = nullif(coalesce(skipped_spans, '{}')
        + CASE WHEN n.status <> 'active' THEN tstzmultirange(tstzrange($1, NULL)) ELSE '{}' END
        - CASE WHEN is_active_again THEN tstzmultirange(tstzrange($1, NULL)) ELSE '{}' END
        -- Days after an end that has passed stay unbilled when that end is taken back.
        + CASE WHEN ends_later AND o.cancel_at::timestamp AT TIME ZONE o.timezone < $1
               THEN tstzmultirange(tstzrange(o.cancel_at::timestamp AT TIME ZONE o.timezone, $1)) ELSE '{}' END, '{}'),
      resumed_at = CASE WHEN is_active_again OR ends_later THEN resumed_at || $1 ELSE resumed_at END
      FROM $sql$ || edits || $sql$, LATERAL (
        SELECT n.status = 'active' AND o.status <> 'active', o.cancel_at < coalesce(n.cancel_at::date, 'infinity')) AS service (is_active_again, ends_later)
      WHERE a.id = n.id $sql$
  USING biller_now();
  RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION subscription_deleted() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
  first date := greatest(OLD.start, OLD.trial_end, OLD.next_billing_date);
  yesterday date := (biller_now() AT TIME ZONE OLD.timezone)::date - 1;
BEGIN
  -- The books also count the periods that have begun and that no run has opened, on the terms of their time.
  DELETE FROM accounts WHERE id = OLD.id AND billed_through IS NULL AND last_line = 0 AND hold IS NULL
    AND (coalesce(skipped_spans, '{}') @> tstzrange(NULL, biller_now())
      OR (first >= yesterday OR OLD.cancel_at <= first
          OR skipped_spans @> tstzrange(least(first::timestamp AT TIME ZONE OLD.timezone, biller_now()), biller_now()))
        AND NOT EXISTS (
          SELECT FROM events e, jsonb_each(e.changes) c
           WHERE e.subscription_id = OLD.id AND CASE WHEN c.key IN ('start', 'trial_end', 'next_billing_date') THEN coalesce((c.value ->> 'from')::date, OLD.start)
                                                     WHEN c.key = 'cancel_at' THEN first END < (e.at AT TIME ZONE OLD.timezone)::date - 1));
  IF NOT FOUND THEN
    RAISE restrict_violation USING CONSTRAINT = 'billed_subscription_is_kept',
      MESSAGE = format('subscription %L is in the books and cannot be deleted: set its status to canceled', OLD.id);
  END IF;
  DELETE FROM terms WHERE id = OLD.id;
  DELETE FROM scheduled_changes WHERE account_id = OLD.id;
  DELETE FROM former_service WHERE account_id = OLD.id;
  DELETE FROM requests WHERE owner = OLD.id;
  INSERT INTO events (type, at, subscription_id, customer, author, reason)
  VALUES ('subscription.deleted', biller_now(), OLD.id, OLD.customer, biller_author(), nullif(current_setting('biller.reason', true), ''));
  RETURN NULL;
END $$;

-- +goose StatementEnd
