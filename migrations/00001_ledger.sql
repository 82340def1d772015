-- +goose Up
-- +goose StatementBegin

-- The trigger functions run as their owner, so that an application needs rights on subscriptions
-- alone. They keep this path, on which nobody else can put a table ahead of ours.
SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);

CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE check_violation USING MESSAGE = TG_ARGV[0], CONSTRAINT = TG_NAME, TABLE = TG_TABLE_NAME;
END $$;

------------------------------------------------------------------------------------------------
-- The ledger as a whole, and the runs that write to it.

CREATE TABLE ledger (
  only_row        boolean PRIMARY KEY DEFAULT true CONSTRAINT ledger_has_one_row CHECK (only_row),
  namespace       text NOT NULL CONSTRAINT namespace_is_a_word CHECK (namespace ~ '^[a-z0-9][a-z0-9_-]{0,39}$'),
  account         text,        -- the Stripe account and mode of the first run
  livemode        boolean,
  looked_since    timestamptz, -- every intent made from here to the cursor has been seen
  cursor          timestamptz, -- on Stripe's clock
  halted_at       timestamptz,
  halted_by       text,
  halt_cause      text,
  halt_reason     text,
  first_attempts  text NOT NULL DEFAULT '', -- the latest, oldest first: x for a decline, else a dot
  rehearsal_clock timestamptz,
  CONSTRAINT binding_is_whole CHECK (num_nulls(account, livemode, looked_since, cursor) IN (0, 4)),
  CONSTRAINT halt_is_explained CHECK (num_nulls(halted_at, halted_by, halt_cause, halt_reason) IN (0, 4))
);

CREATE TRIGGER identity_never_changes BEFORE UPDATE ON ledger FOR EACH ROW
  WHEN (NEW.namespace <> OLD.namespace OR (OLD.account IS NOT NULL AND (NEW.account, NEW.livemode) IS DISTINCT FROM (OLD.account, OLD.livemode)))
  EXECUTE FUNCTION refuse('a ledger keeps its namespace, account and mode');

-- Business time: biller's own clock where biller is writing. Plain SQL in a rehearsal takes the
-- time of the last rehearsed command, so that its edits fall into the same calendar.
CREATE FUNCTION biller_now() RETURNS timestamptz LANGUAGE sql STABLE AS $$
  SELECT coalesce(nullif(current_setting('biller.now', true), '')::timestamptz,
                  (SELECT rehearsal_clock FROM ledger WHERE livemode IS NOT TRUE), now())
$$;

CREATE TABLE runs (
  id          uuid PRIMARY KEY, -- random: a restored database hands out serial numbers again
  command     text NOT NULL,
  author      text NOT NULL,
  reason      text,
  scope       text,             -- the flags that narrowed it, if any did
  commits     bigint NOT NULL DEFAULT 0, -- a run that finds this behind knows that the database went back in time
  started_at  timestamptz NOT NULL,
  finished_at timestamptz,
  outcome     text CONSTRAINT outcome_is_known CHECK (outcome IN ('done', 'unfinished', 'refused', 'needs_person')),
  error       text,
  summary     jsonb,
  recorded_at timestamptz NOT NULL DEFAULT now(),
  CONSTRAINT finished_run_has_outcome CHECK ((finished_at IS NULL) = (outcome IS NULL))
);
CREATE INDEX runs_by_time ON runs (command, recorded_at);

-- A run's claims last as long as its lease. Leases save work; safety rests on accounts.version.
CREATE TABLE leases (
  run_id     uuid PRIMARY KEY,
  expires_at timestamptz NOT NULL,       -- on the database's clock
  pace       smallint NOT NULL DEFAULT 100 -- percent of the rate that this run finds Stripe to bear
);

-- What has been charged, or may yet be, on each UTC day: the sum of the periods reserved on it.
CREATE TABLE daily_totals (
  day            date,
  currency       text,
  reserved_minor bigint NOT NULL,
  cap_minor      bigint, -- as the last run to reserve had it
  PRIMARY KEY (day, currency)
);

------------------------------------------------------------------------------------------------
-- The audit trail.

CREATE TABLE events (
  id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  at              timestamptz NOT NULL,               -- when it happened, in business time
  recorded_at     timestamptz NOT NULL DEFAULT now(), -- when it was written
  retry_at        timestamptz,
  amount_minor    bigint NOT NULL DEFAULT 0,
  period_start    date,
  period_end      date,
  run_id          uuid DEFAULT nullif(current_setting('biller.run', true), '')::uuid,
  type            text NOT NULL,
  subscription_id text COLLATE "C",
  customer        text,
  state           text,
  currency        text,
  intent_id       text,
  charge_id       text,
  code            text,
  detail          text,
  author          text, -- with reason, where there is no run to take them from
  reason          text,
  changes         jsonb
);
CREATE INDEX events_by_subscription ON events (subscription_id);

CREATE TRIGGER events_are_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON events
  FOR EACH STATEMENT EXECUTE FUNCTION refuse('events are never changed or removed');

------------------------------------------------------------------------------------------------
-- Subscriptions: the one table that applications may write to.

CREATE DOMAIN plain_text AS text
  CONSTRAINT text_is_trimmed_and_printable CHECK (length(VALUE) <= 255 AND VALUE = btrim(VALUE, U&' \00A0\1680\2000\2001\2002\2003\2004\2005\2006\2007\2008\2009\200A\2028\2029\202F\205F\3000') AND VALUE !~ '[\u0001-\u001f\u007f-\u009f]');
CREATE DOMAIN stripe_id AS text COLLATE "C"
  CONSTRAINT stripe_id_is_well_formed CHECK (octet_length(VALUE) <= 255 AND VALUE ~ '^[A-Za-z0-9_-]*$');
CREATE DOMAIN calendar_day AS date
  CONSTRAINT date_is_from_1970_to_9999 CHECK (VALUE BETWEEN '1970-01-01' AND '9999-12-31');
CREATE DOMAIN stripe_currency AS text COLLATE "C"
  CONSTRAINT stripe_takes_currency CHECK (octet_length(VALUE) = 3 AND strpos( -- far quicker than a list, which is searched value by value
    'aed afn all amd ang aoa ars aud awg azn bam bbd bdt bgn bhd bif bmd bnd bob brl bsd bwp byn bzd cad cdf chf clp '
    'cny cop crc cve czk djf dkk dop dzd egp etb eur fjd fkp gbp gel ghs gip gmd gnf gtq gyd hkd hnl htg huf idr ils '
    'inr isk jmd jod jpy kes kgs khr kmf krw kwd kyd kzt lak lbp lkr lrd lsl mad mdl mga mkd mmk mnt mop mur mvr mwk '
    'mxn myr mzn nad ngn nio nok npr nzd omr pab pen pgk php pkr pln pyg qar ron rsd rub rwf sar sbd scr sek sgd shp '
    'sle sos srd std szl thb tjs tnd top try ttd twd tzs uah ugx usd uyu uzs vnd vuv wst xaf xcd xcg xof xpf yer zar '
    'zmw ', lower(VALUE)) % 4 = 1);

-- Stripe's minor units in one major unit.
CREATE FUNCTION minor_units(currency text) RETURNS integer LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN currency = ANY ('{bif,clp,djf,gnf,jpy,kmf,krw,mga,pyg,rwf,vnd,vuv,xaf,xof,xpf}') THEN 1
              WHEN currency = ANY ('{bhd,jod,kwd,omr,tnd}') THEN 1000
              ELSE 100 END
$$;

CREATE TABLE subscriptions (
  id                plain_text COLLATE "C" PRIMARY KEY CONSTRAINT id_is_not_blank CHECK (id <> ''),
  customer          stripe_id NOT NULL CONSTRAINT customer_is_not_blank CHECK (customer <> ''),
  payment_method    stripe_id,
  amount            numeric NOT NULL, -- of one unit for one period, in major units
  currency          stripe_currency NOT NULL,
  "interval"        text NOT NULL CONSTRAINT interval_is_known CHECK ("interval" IN ('day', 'week', 'month', 'year')),
  interval_count    integer NOT NULL DEFAULT 1 CONSTRAINT interval_count_is_from_1_to_1000 CHECK (interval_count BETWEEN 1 AND 1000),
  start             calendar_day NOT NULL,
  trial_end         calendar_day,
  next_billing_date calendar_day,
  anchor            calendar_day,
  timezone          text NOT NULL DEFAULT 'UTC',
  quantity          integer NOT NULL DEFAULT 1 CONSTRAINT quantity_is_from_1_to_a_million CHECK (quantity BETWEEN 1 AND 1000000),
  discount_percent  numeric,
  discount_until    calendar_day,
  cancel_at         calendar_day,
  status            text NOT NULL DEFAULT 'active' CONSTRAINT status_is_known CHECK (status IN ('active', 'paused', 'canceled')),
  plan              plain_text,
  CONSTRAINT amount_is_in_range CHECK (amount >= 0 AND amount * quantity * minor_units(currency) <= 1e15),
  CONSTRAINT amount_is_chargeable_exactly CHECK (min_scale(amount) <= CASE WHEN minor_units(currency) = 1 OR currency IN ('isk', 'ugx') THEN 0 ELSE 2 END),
  CONSTRAINT discount_is_a_percentage CHECK (discount_percent BETWEEN 0 AND 100 AND min_scale(discount_percent) <= 2),
  CONSTRAINT trial_ends_after_start CHECK (trial_end >= start)
);
CREATE INDEX subscriptions_by_customer ON subscriptions (customer);

-- pg_timezone_names reads every zone file, which is too slow for a trigger. `biller migrate` fills this from it.
CREATE TABLE timezones (name text PRIMARY KEY);

-- What biller keeps beside each subscription. The row is the lock for the subscription and all its periods.
CREATE TABLE accounts (
  version         bigint NOT NULL DEFAULT 0, -- every claim and edit advances it; a commit on an older one is dropped
  last_base_minor bigint NOT NULL DEFAULT 0,
  due_at          timestamptz, -- the epoch means at once
  look_at         timestamptz,
  held_at         timestamptz,
  billed_through  date,
  last_days       integer NOT NULL DEFAULT 0,
  last_adjustment integer NOT NULL DEFAULT 0,
  looks           integer NOT NULL DEFAULT 0,
  troubled        boolean NOT NULL DEFAULT false,
  searched        boolean NOT NULL DEFAULT false,
  claimed_by      uuid,
  last_run        uuid, -- the last run to try collecting it
  id              text COLLATE "C" PRIMARY KEY,
  hold            text,
  hold_detail     text,
  barred          text[],
  idle            tstzmultirange, -- a period that begins in it is skipped
  CONSTRAINT hold_is_explained CHECK (num_nulls(hold, hold_detail, held_at) IN (0, 3))
) WITH (fillfactor = 50); -- a batch claims whole pages, and room for that keeps the indexes out of it
CREATE INDEX accounts_by_due ON accounts (troubled, due_at, id) WHERE due_at IS NOT NULL;
CREATE INDEX accounts_by_look ON accounts (look_at) WHERE look_at IS NOT NULL;
CREATE INDEX accounts_held ON accounts (hold, id) WHERE hold IS NOT NULL;

------------------------------------------------------------------------------------------------
-- Periods. internal/billing.Period explains each column.

CREATE TABLE periods (
  price_minor        bigint NOT NULL,
  base_minor         bigint NOT NULL,
  discount_minor     bigint NOT NULL,
  adjustments_minor  bigint NOT NULL,
  total_minor        bigint NOT NULL,
  new_base_minor     bigint,
  new_discount_minor bigint,
  opened_at          timestamptz NOT NULL,
  changed_at         timestamptz NOT NULL,
  closed_at          timestamptz,
  first_declined_at  timestamptz,
  retry_at           timestamptz,
  unpaid_at          timestamptz,
  period_start       date NOT NULL,
  period_end         date NOT NULL,
  reserved_on        date,
  quantity           integer NOT NULL,
  creates            integer NOT NULL,
  confirms           integer NOT NULL,
  cancels            integer,
  poisonings         integer,
  declines           integer NOT NULL,
  creating           boolean NOT NULL,
  subscription_id    text COLLATE "C" NOT NULL,
  state              text NOT NULL,
  currency           text NOT NULL,
  customer           text NOT NULL,
  plan               text,
  intent_id          text,
  payment_method     text,
  last_charge        text,
  charge_id          text COLLATE "C",
  decline_code       text,
  closing            text,
  note               text,
  CONSTRAINT one_row_per_period PRIMARY KEY (subscription_id, period_start),
  CONSTRAINT period_has_days CHECK (period_start < period_end),
  CONSTRAINT lines_add_up CHECK (total_minor = base_minor - discount_minor + adjustments_minor AND total_minor >= 0),
  CONSTRAINT state_is_known_and_dated CHECK (CASE WHEN closed_at IS NULL
    THEN state IN ('open', 'unknown', 'pending', 'dunning', 'unpaid', 'returned')
    ELSE state IN ('paid', 'paid_elsewhere', 'waived', 'voided', 'carried', 'skipped') END),
  CONSTRAINT only_payment_has_a_charge CHECK ((charge_id IS NOT NULL) = (state IN ('paid', 'returned') AND total_minor > 0)),
  CONSTRAINT money_moves_on_an_intent CHECK (intent_id IS NOT NULL OR (charge_id IS NULL AND state NOT IN ('unknown', 'pending'))),
  CONSTRAINT closed_period_has_no_live_intent CHECK (closed_at IS NULL OR intent_id IS NULL OR charge_id IS NOT NULL),
  CONSTRAINT one_intent_at_a_time CHECK (NOT creating OR intent_id IS NULL),
  CONSTRAINT confirm_is_frozen_and_reserved CHECK (state <> 'unknown' OR (confirms > 0 AND payment_method IS NOT NULL AND reserved_on IS NOT NULL)),
  CONSTRAINT dunning_follows_a_decline CHECK (state NOT IN ('dunning', 'unpaid') OR first_declined_at IS NOT NULL)
);
CREATE UNIQUE INDEX charge_pays_one_period ON periods (charge_id) WHERE charge_id IS NOT NULL;
-- With state and creates, a run finds the few that are in doubt without reading the many in dunning.
CREATE INDEX periods_owed ON periods (subscription_id, state, creates) WHERE closed_at IS NULL;
CREATE INDEX periods_by_start ON periods USING brin (period_start) WITH (autosummarize = on);

-- An exclusion constraint would say this more plainly, at the price of an extension and a GiST
-- insert on every write. The account's lock is what makes the look race-free.
CREATE FUNCTION check_periods_tile() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off AS $$
DECLARE bad record;
BEGIN
  SELECT n.subscription_id, n.period_start INTO bad FROM added n
   WHERE (SELECT true FROM accounts WHERE id = n.subscription_id FOR NO KEY UPDATE) IS NULL LIMIT 1;
  IF FOUND THEN
    RAISE foreign_key_violation USING CONSTRAINT = 'period_has_a_subscription', MESSAGE = format('there is no subscription %L', bad.subscription_id);
  END IF;
  SELECT n.subscription_id, n.period_start INTO bad FROM added n
   WHERE n.period_start < (SELECT p.period_end FROM periods p
                            WHERE p.subscription_id = n.subscription_id AND p.period_start < n.period_end AND p.period_start <> n.period_start
                            ORDER BY p.period_start DESC LIMIT 1) LIMIT 1;
  IF FOUND THEN
    RAISE exclusion_violation USING CONSTRAINT = TG_NAME, MESSAGE = format('the period of %L from %s overlaps another', bad.subscription_id, bad.period_start);
  END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER periods_never_overlap AFTER INSERT ON periods REFERENCING NEW TABLE AS added
  FOR EACH STATEMENT EXECUTE FUNCTION check_periods_tile();

CREATE TRIGGER period_keeps_its_days BEFORE UPDATE OF subscription_id, period_start, period_end ON periods
  FOR EACH STATEMENT EXECUTE FUNCTION refuse('a period keeps its subscription and its days');
CREATE TRIGGER payment_is_final AFTER UPDATE ON periods FOR EACH ROW
  WHEN (OLD.state = 'paid' AND OLD.charge_id IS NOT NULL
        AND (NEW.state NOT IN ('paid', 'returned') OR (NEW.intent_id, NEW.charge_id, NEW.total_minor) IS DISTINCT FROM (OLD.intent_id, OLD.charge_id, OLD.total_minor)))
  EXECUTE FUNCTION refuse('a paid period changes only when the bank returns the payment');
CREATE TRIGGER periods_are_kept BEFORE DELETE OR TRUNCATE ON periods
  FOR EACH STATEMENT EXECUTE FUNCTION refuse('periods are never removed');

CREATE TABLE adjustments (
  subscription_id text COLLATE "C" NOT NULL REFERENCES accounts,
  number          integer NOT NULL,
  kind            text NOT NULL CONSTRAINT kind_is_known CHECK (kind IN ('one_off', 'proration', 'carried')),
  amount_minor    bigint NOT NULL CONSTRAINT adjustment_is_not_zero CHECK (amount_minor <> 0),
  description     text,
  at              timestamptz NOT NULL,
  applied_to      date, -- the start of the period that took it
  PRIMARY KEY (subscription_id, number),
  FOREIGN KEY (subscription_id, applied_to) REFERENCES periods
);

-- Every intent of ours that is not, or no longer, a period's. Its subscription may be unknown here.
CREATE TABLE strays (
  id              text COLLATE "C" PRIMARY KEY,
  subscription_id text COLLATE "C" NOT NULL,
  period_start    date NOT NULL,
  period_end      date NOT NULL,
  fate            text NOT NULL DEFAULT 'loose' CONSTRAINT fate_is_known CHECK (fate IN ('loose', 'attached', 'canceled', 'taken_back', 'extra')),
  confirmed       boolean NOT NULL DEFAULT false, -- when a listing last showed it
  cancels         integer NOT NULL DEFAULT 0
);
CREATE INDEX strays_by_subscription ON strays (subscription_id);
CREATE INDEX strays_loose ON strays (subscription_id) WHERE fate = 'loose';

------------------------------------------------------------------------------------------------
-- What follows from an edit of subscriptions, whoever makes it. Joins go through EXECUTE, because a
-- plan that was cached for one row would be ruinous for a million.

CREATE FUNCTION tidy_subscription() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.currency := lower(NEW.currency);
  NEW.payment_method := nullif(NEW.payment_method, '');
  NEW.plan := nullif(NEW.plan, '');
  RETURN NEW;
END $$;
CREATE TRIGGER a_tidy BEFORE INSERT OR UPDATE ON subscriptions FOR EACH ROW -- triggers fire in the order of their names
  WHEN (NEW.currency <> lower(NEW.currency) OR NEW.payment_method = '' OR NEW.plan = '') EXECUTE FUNCTION tidy_subscription();

CREATE TRIGGER id_never_changes BEFORE UPDATE ON subscriptions FOR EACH ROW WHEN (NEW.id <> OLD.id)
  EXECUTE FUNCTION refuse('a subscription keeps its id, from which the keys of its payments are derived');
CREATE TRIGGER subscriptions_are_kept BEFORE TRUNCATE ON subscriptions
  FOR EACH STATEMENT EXECUTE FUNCTION refuse('subscriptions cannot be truncated');

CREATE FUNCTION guard_billed_terms() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE account accounts; owed date;
BEGIN
  SELECT * INTO account FROM accounts WHERE id = OLD.id FOR NO KEY UPDATE;
  IF NEW.currency <> OLD.currency AND (account.billed_through IS NOT NULL OR account.last_adjustment > 0) THEN
    RAISE check_violation USING CONSTRAINT = 'billed_currency_never_changes', COLUMN = 'currency', DETAIL = OLD.id,
      MESSAGE = format('subscription %L is billed in %s, which cannot change: cancel it and add another', OLD.id, OLD.currency);
  END IF;
  IF NEW.next_billing_date IS NULL OR NEW.next_billing_date <= OLD.next_billing_date THEN
    NEW.next_billing_date := OLD.next_billing_date;
    RETURN NEW;
  END IF;
  SELECT min(period_start) INTO owed FROM periods WHERE subscription_id = OLD.id AND closed_at IS NULL;
  IF owed < NEW.next_billing_date THEN
    RAISE check_violation USING CONSTRAINT = 'next_billing_date_passes_no_open_period', COLUMN = 'next_billing_date', DETAIL = OLD.id,
      MESSAGE = format('subscription %L still owes the period from %s: close it first with `biller subscription mark-paid`', OLD.id, owed);
  END IF;
  IF NEW.next_billing_date <= account.billed_through THEN
    NEW.next_billing_date := OLD.next_billing_date;
  END IF;
  RETURN NEW;
END $$;
CREATE TRIGGER billed_terms_hold BEFORE UPDATE ON subscriptions FOR EACH ROW
  WHEN (NEW.currency <> OLD.currency OR NEW.next_billing_date IS DISTINCT FROM OLD.next_billing_date) EXECUTE FUNCTION guard_billed_terms();

CREATE FUNCTION require_timezones(names text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE unknown text := (SELECT n FROM unnest(names) n WHERE NOT EXISTS (SELECT FROM timezones WHERE name = n) LIMIT 1);
BEGIN
  IF unknown IS NOT NULL THEN
    RAISE check_violation USING CONSTRAINT = 'timezone_is_known', COLUMN = 'timezone', DETAIL = unknown,
      MESSAGE = format('%L is not an IANA time zone that this PostgreSQL knows, such as Europe/Paris', unknown);
  END IF;
END $$;

CREATE FUNCTION biller_author() RETURNS text LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN nullif(current_setting('biller.run', true), '') IS NULL
              THEN coalesce(nullif(current_setting('biller.author', true), ''), 'sql:' || session_user) END
$$;

CREATE FUNCTION subscriptions_added() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE at timestamptz := biller_now(); author text := biller_author(); reason text := nullif(current_setting('biller.reason', true), '');
BEGIN
  PERFORM require_timezones(ARRAY(SELECT DISTINCT timezone FROM added));
  -- Where midnight comes twice PostgreSQL takes the second, so the earlier of two readings is used.
  -- Where another system billed up to next_billing_date, its last cycle is what a price jump is measured from.
  INSERT INTO accounts (id, due_at, idle, last_base_minor, last_days)
  SELECT id,
         CASE WHEN status <> 'canceled' AND (cancel_at IS NULL OR cancel_at > first)
              THEN least(first::timestamp AT TIME ZONE timezone, (first - interval '1 second') AT TIME ZONE timezone + interval '1 second') END,
         CASE WHEN status <> 'active' THEN '{(,)}'::tstzmultirange END,
         CASE WHEN migrated THEN amount * quantity * minor_units(currency) ELSE 0 END,
         CASE WHEN migrated IS NOT TRUE THEN 0
              WHEN "interval" = 'day' THEN interval_count
              WHEN "interval" = 'week' THEN 7 * interval_count
              ELSE first - (first - make_interval(months => interval_count * CASE "interval" WHEN 'year' THEN 12 ELSE 1 END))::date END
    FROM added, LATERAL (SELECT greatest(start, trial_end, next_billing_date)::date, next_billing_date > greatest(start, trial_end)) AS billed (first, migrated);
  INSERT INTO events (type, at, subscription_id, customer, amount_minor, currency, author, reason)
  SELECT 'subscription.created', at, id, customer, amount * minor_units(currency), currency, author, reason FROM added;
  RETURN NULL;
END $$;
CREATE TRIGGER record_added AFTER INSERT ON subscriptions REFERENCING NEW TABLE AS added
  FOR EACH STATEMENT EXECUTE FUNCTION subscriptions_added();

CREATE FUNCTION change_of(name text, old anyelement, new anyelement) RETURNS jsonb LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN old IS DISTINCT FROM new THEN jsonb_strip_nulls(jsonb_build_object(name, jsonb_build_object('from', old, 'to', new))) ELSE '{}' END
$$;

CREATE FUNCTION subscriptions_changed() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET enable_hashjoin = on AS $$
DECLARE edits CONSTANT text := '(was o JOIN is_now n ON n.id = o.id AND n IS DISTINCT FROM o)';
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
      change_of('plan', o.plan, n.plan)
    FROM $sql$ || edits
  USING biller_now(), biller_author(), nullif(current_setting('biller.reason', true), '');

  -- A guard's hold ends with an edit, and the next run judges the new terms.
  EXECUTE $sql$
    WITH lifted AS (
      UPDATE accounts a SET hold = NULL, hold_detail = NULL, held_at = NULL, due_at = 'epoch'
        FROM $sql$ || edits || $sql$ JOIN accounts held ON held.id = n.id
       WHERE a.id = n.id AND held.hold IN ('backlog', 'price_jump', 'amount', 'rejected')
      RETURNING n.id, n.customer, held.hold)
    INSERT INTO events (type, at, subscription_id, customer, code, detail, author)
    SELECT 'subscription.released', $1, id, customer, hold, 'its terms were edited', $2 FROM lifted $sql$
  USING biller_now(), biller_author();

  -- The new version takes the account from any run that is working on the old terms.
  EXECUTE $sql$
    UPDATE accounts a SET version = version + 1, claimed_by = NULL,
      last_base_minor = CASE WHEN n.currency = o.currency THEN a.last_base_minor ELSE 0 END,
      due_at = CASE WHEN (o.customer, o.payment_method, o.start, o.trial_end, o.next_billing_date, o.timezone, o.cancel_at, o.status) IS DISTINCT FROM
                         (n.customer, n.payment_method, n.start, n.trial_end, n.next_billing_date, n.timezone, n.cancel_at, n.status)
                    THEN 'epoch' ELSE a.due_at END,
      idle = nullif(coalesce(idle, '{}')
        + CASE WHEN n.status <> 'active' THEN tstzmultirange(tstzrange($1, NULL)) ELSE '{}' END
        - CASE WHEN n.status = 'active' AND o.status <> 'active' THEN tstzmultirange(tstzrange($1, NULL)) ELSE '{}' END
        -- Days after an end that has passed stay unbilled when that end is taken back.
        + CASE WHEN n.cancel_at IS DISTINCT FROM o.cancel_at AND o.cancel_at::timestamp AT TIME ZONE o.timezone < $1
               THEN tstzmultirange(tstzrange(o.cancel_at::timestamp AT TIME ZONE o.timezone, $1)) ELSE '{}' END, '{}')
      FROM $sql$ || edits || ' WHERE a.id = n.id'
  USING biller_now();
  RETURN NULL;
END $$;
CREATE TRIGGER record_changed AFTER UPDATE ON subscriptions REFERENCING OLD TABLE AS was NEW TABLE AS is_now
  FOR EACH STATEMENT EXECUTE FUNCTION subscriptions_changed();

CREATE FUNCTION subscription_deleted() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
  first date := greatest(OLD.start, OLD.trial_end, OLD.next_billing_date);
  yesterday date := (biller_now() AT TIME ZONE OLD.timezone)::date - 1;
BEGIN
  -- The books also count the periods that have begun and that no run has opened, on the terms of their time.
  DELETE FROM accounts WHERE id = OLD.id AND billed_through IS NULL AND last_adjustment = 0 AND hold IS NULL
    AND (coalesce(idle, '{}') @> tstzrange(NULL, biller_now())
      OR (first >= yesterday OR OLD.cancel_at <= first OR idle @> tstzrange(least(first::timestamp AT TIME ZONE OLD.timezone, biller_now()), biller_now()))
        AND NOT EXISTS (
          SELECT FROM events e, jsonb_each(e.changes) c
           WHERE e.subscription_id = OLD.id AND CASE WHEN c.key IN ('start', 'trial_end', 'next_billing_date') THEN coalesce((c.value ->> 'from')::date, OLD.start)
                                                     WHEN c.key = 'cancel_at' THEN first END < (e.at AT TIME ZONE OLD.timezone)::date - 1));
  IF NOT FOUND THEN
    RAISE restrict_violation USING CONSTRAINT = 'billed_subscription_is_kept',
      MESSAGE = format('subscription %L is in the books and cannot be deleted: set its status to canceled', OLD.id);
  END IF;
  INSERT INTO events (type, at, subscription_id, customer, author, reason)
  VALUES ('subscription.deleted', biller_now(), OLD.id, OLD.customer, biller_author(), nullif(current_setting('biller.reason', true), ''));
  RETURN NULL;
END $$;
CREATE TRIGGER record_deleted AFTER DELETE ON subscriptions FOR EACH ROW EXECUTE FUNCTION subscription_deleted();

------------------------------------------------------------------------------------------------
-- What `biller reconcile` has read from Stripe, and where that differs from the ledger.
-- A billing run never touches these tables.

CREATE TABLE reconciliations (
  id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  run_id     uuid NOT NULL,
  span       tstzrange NOT NULL, -- on Stripe's clock
  last_event bigint NOT NULL,    -- the ledger's payments up to this one were looked for
  at         timestamptz NOT NULL,
  failure    text                -- if set, the span was not read to its end
);

-- The charges that carry this ledger's metadata, each as it was last read.
CREATE TABLE stripe_charges (
  amount_minor    bigint NOT NULL,
  refunded_minor  bigint NOT NULL,
  created_at      timestamptz NOT NULL,
  read_at         timestamptz NOT NULL DEFAULT now(), -- on the database's clock
  period_start    date NOT NULL,
  period_end      date NOT NULL,
  id              text COLLATE "C" PRIMARY KEY,
  subscription_id text COLLATE "C" NOT NULL,
  intent_id       text COLLATE "C",
  status          text NOT NULL,
  currency        text NOT NULL
);
CREATE INDEX stripe_charges_by_period ON stripe_charges (subscription_id, period_start);
CREATE INDEX stripe_charges_by_time ON stripe_charges (created_at);
CREATE INDEX stripe_charges_pending ON stripe_charges (id) WHERE status = 'pending';

-- Every balance transaction of the account. internal/billing.Movement explains each column.
CREATE TABLE movements (
  gross_minor     bigint NOT NULL,
  fee_minor       bigint NOT NULL,
  charged_minor   bigint NOT NULL,
  created_at      timestamptz NOT NULL,
  available_on    date,
  period_start    date,
  period_end      date,
  bank_return     boolean NOT NULL,
  id              text COLLATE "C" PRIMARY KEY,
  category        text NOT NULL,
  currency        text NOT NULL,
  source_id       text,
  reason          text,
  subscription_id text COLLATE "C",
  customer        text,
  intent_id       text,
  charge_id       text COLLATE "C",
  charged_in      text,
  CONSTRAINT our_movement_has_a_period CHECK (num_nulls(subscription_id, period_start, period_end, charge_id) IN (0, 4))
);
CREATE INDEX movements_by_time ON movements (created_at, id);
CREATE INDEX movements_against_charges ON movements (charge_id) WHERE charge_id IS NOT NULL AND category <> 'charge';

-- A difference between the ledger and Stripe. It is open while closed_at is null.
CREATE TABLE exceptions (
  id              text COLLATE "C" PRIMARY KEY, -- derived from its kind and subject, so the same in every run
  kind            text NOT NULL,
  subscription_id text COLLATE "C",
  period_start    date,
  amount_minor    bigint NOT NULL,
  currency        text,
  charge_id       text COLLATE "C",
  stripe_ids      text[] NOT NULL, -- all that it concerns, charge_id first
  detail          text NOT NULL,
  occurred_at     timestamptz NOT NULL,
  found_at        timestamptz NOT NULL,
  closed_at       timestamptz,
  closed_by       text,            -- null if its cause went away, in which case it can open again
  reason          text,
  CONSTRAINT closing_is_explained CHECK ((closed_at IS NULL) = (reason IS NULL))
);
CREATE INDEX exceptions_open ON exceptions (occurred_at) WHERE closed_at IS NULL;

-- +goose StatementEnd
