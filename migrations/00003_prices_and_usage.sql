-- +goose Up
-- +goose StatementBegin

-- The price list, which subscriptions name in their items and coupon, and metered usage.
SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);

------------------------------------------------------------------------------------------------
-- Prices and coupons. `biller apply` writes them, and Price and Coupon in internal/pricing explain a definition.

CREATE TABLE prices (
  id         text COLLATE "C" PRIMARY KEY,
  definition jsonb NOT NULL,
  billed     boolean NOT NULL DEFAULT false,
  currency   text GENERATED ALWAYS AS (definition ->> 'currency') STORED,
  meter      text COLLATE "C" GENERATED ALWAYS AS (definition ->> 'meter') STORED
);

CREATE TABLE coupons (
  id         text COLLATE "C" PRIMARY KEY,
  definition jsonb NOT NULL,
  billed     boolean NOT NULL DEFAULT false,
  currency   text GENERATED ALWAYS AS (definition ->> 'currency') STORED
);

CREATE TRIGGER billed_price_never_changes BEFORE UPDATE ON prices FOR EACH ROW
  WHEN (NEW.id <> OLD.id OR OLD.billed AND (NOT NEW.billed OR NEW.definition - 'name' <> OLD.definition - 'name'))
  EXECUTE FUNCTION refuse('a price that has been billed never changes: a new amount takes a new ID');
CREATE TRIGGER billed_coupon_never_changes BEFORE UPDATE ON coupons FOR EACH ROW
  WHEN (NEW.id <> OLD.id OR OLD.billed AND (NOT NEW.billed OR NEW.definition - 'name' <> OLD.definition - 'name'))
  EXECUTE FUNCTION refuse('a coupon that has been billed never changes: a new amount takes a new ID');
CREATE TRIGGER prices_are_kept BEFORE DELETE OR TRUNCATE ON prices
  FOR EACH STATEMENT EXECUTE FUNCTION refuse('prices are never removed');
CREATE TRIGGER coupons_are_kept BEFORE DELETE OR TRUNCATE ON coupons
  FOR EACH STATEMENT EXECUTE FUNCTION refuse('coupons are never removed');

CREATE INDEX service_periods_with_coupon ON service_periods (subscription_id) WHERE coupon IS NOT NULL;

-- The coupon that a period counted for, if any, until it was voided, skipped, repriced or billed again.
-- A month that had closed by then is still reported by it.
CREATE TABLE former_coupons (
  id              bigint GENERATED ALWAYS AS IDENTITY,
  subscription_id text COLLATE "C" NOT NULL,
  period_start    date NOT NULL,
  coupon          text COLLATE "C",
  since           timestamptz NOT NULL,
  until           timestamptz NOT NULL,
  PRIMARY KEY (subscription_id, period_start, id)
);

CREATE FUNCTION keep_former_coupon() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
  SET search_path FROM CURRENT AS $$
DECLARE
  was    text := CASE WHEN OLD.unbilled_from IS DISTINCT FROM OLD.period_start THEN OLD.coupon END;
  is_now text := CASE WHEN NEW.unbilled_from IS DISTINCT FROM NEW.period_start THEN NEW.coupon END;
BEGIN
  IF was IS DISTINCT FROM is_now THEN
    INSERT INTO former_coupons (subscription_id, period_start, coupon, since, until)
    SELECT OLD.subscription_id, OLD.period_start, was, greatest(OLD.opened_at, max(until)), biller_now()
    FROM former_coupons WHERE (subscription_id, period_start) = (OLD.subscription_id, OLD.period_start);
  END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER keep_former_coupon AFTER UPDATE ON service_periods FOR EACH ROW
  WHEN (OLD.kind = 'invoiced' AND coalesce(OLD.coupon, NEW.coupon) IS NOT NULL) EXECUTE FUNCTION keep_former_coupon();

-- The IDs of the prices in a list of items.
CREATE FUNCTION prices_of(items text) RETURNS text[] LANGUAGE sql IMMUTABLE AS $$
  SELECT string_to_array(regexp_replace(items, ':[0-9]+', '', 'g'), ' ')
$$;

-- The same for a scheduled change.
CREATE FUNCTION prices_of_patch(patch text) RETURNS text[] LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
  SELECT prices_of(concat_ws(' ', patch::jsonb ->> 'items', patch::jsonb ->> 'item'))
$$;

-- A number of months, or if negative of days.
CREATE FUNCTION cycle_length(unit text, count integer) RETURNS integer LANGUAGE sql IMMUTABLE AS $$
  SELECT count * CASE unit WHEN 'year' THEN 12 WHEN 'month' THEN 1 WHEN 'week' THEN -7 ELSE -1 END
$$;

-- These are the rules of Catalog.Check in internal/pricing, for plain SQL. They are checked once for all the rows
-- that are alike. The shared lock keeps `biller apply` from changing a price under a subscription that is taking it.
CREATE FUNCTION check_items_and_coupons() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE bad record;
BEGIN
  IF NOT EXISTS (SELECT FROM written WHERE items IS NOT NULL OR coupon IS NOT NULL) THEN
    RETURN NULL;
  END IF;
  PERFORM pg_advisory_xact_lock_shared(hashtext('biller catalog'));
  WITH alike AS (
    SELECT min(id) AS id, items, coupon, currency, cycle_length("interval", interval_count) AS length
    FROM written WHERE items IS NOT NULL OR coupon IS NOT NULL GROUP BY 2, 3, 4, 5
  ), problems AS (
    SELECT s.id, 'items' AS "column", format('items has %s, which ', split_part(item, ':', 1)) || CASE
        WHEN p.id IS NULL THEN 'is not in the price list: add it with `biller apply`'
        WHEN p.currency <> s.currency THEN format('is in %s, and the subscription in %s', upper(p.currency), upper(s.currency))
        WHEN count(*) OVER (PARTITION BY s.id, p.id) > 1 THEN 'stands twice'
        WHEN p.meter IS NULL THEN CASE WHEN price.length <> s.length THEN 'has another interval than the subscription' END
        WHEN price.length <> -1 AND (sign(price.length) <> sign(s.length) OR s.length % price.length <> 0)
          THEN 'is metered by an interval that does not go evenly into the subscription''s'
        WHEN split_part(item, ':', 2) NOT IN ('', '1') THEN 'is metered, and so takes its quantity from usage'
        WHEN count(*) OVER (PARTITION BY s.id, p.meter) > 1 THEN 'bills the same meter as another of them'
      END AS problem
    FROM alike s CROSS JOIN string_to_table(s.items, ' ') item
    LEFT JOIN prices p ON p.id = split_part(item, ':', 1),
    cycle_length(p.definition ->> 'interval', (p.definition ->> 'interval_count')::integer) AS price (length)
    UNION ALL
    SELECT s.id, 'coupon', format('coupon %s %s', s.coupon, CASE
        WHEN c.id IS NULL THEN 'is not in the price list: add it with `biller apply`'
        ELSE format('is in %s, and the subscription in %s', upper(c.currency), upper(s.currency)) END)
    FROM alike s LEFT JOIN coupons c ON c.id = s.coupon
    WHERE s.coupon IS NOT NULL AND (c.id IS NULL OR c.currency <> s.currency)
  )
  SELECT * INTO bad FROM problems WHERE problem IS NOT NULL LIMIT 1;
  IF FOUND THEN
    RAISE check_violation USING CONSTRAINT = 'items_and_coupon_fit', COLUMN = bad."column", DETAIL = bad.id,
      MESSAGE = format('subscription %L: %s', bad.id, bad.problem);
  END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER new_items_and_coupons_fit AFTER INSERT ON subscriptions REFERENCING NEW TABLE AS written
  FOR EACH STATEMENT EXECUTE FUNCTION check_items_and_coupons();
CREATE TRIGGER changed_items_and_coupons_fit AFTER UPDATE ON subscriptions REFERENCING NEW TABLE AS written
  FOR EACH STATEMENT EXECUTE FUNCTION check_items_and_coupons();

------------------------------------------------------------------------------------------------
-- Usage. Recording it takes no lock that a run holds, and touches no row that a run writes.

CREATE TABLE usage_events (
  at              timestamptz NOT NULL,
  recorded_at     timestamptz NOT NULL,
  voided_at       timestamptz,
  subscription_id text COLLATE "C" NOT NULL,
  id              text COLLATE "C" NOT NULL,
  meter           text COLLATE "C" NOT NULL,
  quantity        numeric NOT NULL,
  CONSTRAINT usage_event_is_counted_once PRIMARY KEY (subscription_id, id)
);
-- A window is read from this index alone, however many older events there are.
CREATE INDEX usage_events_by_time ON usage_events (subscription_id, meter, at, quantity) WHERE voided_at IS NULL;

CREATE TRIGGER usage_event_stays_as_recorded BEFORE UPDATE OF at, recorded_at, subscription_id, id, meter, quantity ON usage_events
  FOR EACH STATEMENT EXECUTE FUNCTION refuse('a usage event is never changed: void it, and record another');
CREATE TRIGGER usage_events_are_kept BEFORE DELETE OR TRUNCATE ON usage_events
  FOR EACH STATEMENT EXECUTE FUNCTION refuse('usage events are never removed');

-- A note that events were recorded which were over a day old, and so may belong to a window that runs no longer read.
-- The commit that unsettles those windows removes it.
CREATE TABLE late_usage (
  id              bigint GENERATED ALWAYS AS IDENTITY,
  earliest        timestamptz NOT NULL,
  latest          timestamptz NOT NULL,
  subscription_id text COLLATE "C" NOT NULL,
  PRIMARY KEY (subscription_id, id)
);

-- What has been billed for each window. internal/billing.UsageWindow explains the columns.
CREATE TABLE usage_windows (
  begins_at    timestamptz NOT NULL,
  ends_at      timestamptz NOT NULL,
  events       bigint NOT NULL,
  priced_minor bigint NOT NULL,
  window_start date NOT NULL,
  window_end   date NOT NULL,
  period_start date NOT NULL,
  billings     integer NOT NULL,
  adopted      boolean NOT NULL,
  settled      boolean NOT NULL,
  account_id   text COLLATE "C" NOT NULL,
  meter        text COLLATE "C" NOT NULL,
  price_id     text COLLATE "C" NOT NULL,
  quantity     numeric,
  PRIMARY KEY (account_id, window_start, meter),
  CONSTRAINT window_has_days CHECK (window_start < window_end AND begins_at <= ends_at)
);
CREATE TRIGGER usage_windows_are_kept BEFORE DELETE OR TRUNCATE ON usage_windows
  FOR EACH STATEMENT EXECUTE FUNCTION refuse('windows of usage are never removed');

-- Usage is free from cancel_at on, so moving that day changes which events count in the windows that reach past it.
CREATE FUNCTION note_moved_end() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
  INSERT INTO late_usage (subscription_id, earliest, latest)
  SELECT NEW.id, min(begins_at), max(begins_at)
  FROM usage_windows
  WHERE account_id = NEW.id AND window_end > least(OLD.cancel_at, NEW.cancel_at)
  HAVING count(*) > 0;
  RETURN NULL;
END $$;
CREATE TRIGGER moved_end_unsettles_usage AFTER UPDATE OF cancel_at ON subscriptions
  FOR EACH ROW WHEN (OLD.cancel_at IS DISTINCT FROM NEW.cancel_at) EXECUTE FUNCTION note_moved_end();

-- Whether a subscription has, has had or is about to have a price for a meter.
CREATE FUNCTION has_had_meter(subscription text, wanted text) RETURNS boolean LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
  SELECT EXISTS (SELECT FROM terms t JOIN prices p ON p.id = ANY (prices_of(t.items)) WHERE t.id = subscription AND p.meter = wanted)
      OR EXISTS (SELECT FROM scheduled_changes c JOIN prices p ON p.id = ANY (prices_of_patch(c.patch))
                 WHERE c.account_id = subscription AND c.ended_at IS NULL AND p.meter = wanted)
$$;

-- Records a batch of events, and returns a row for each that it did not record: its place in the batch, from 1, and
-- why it is refused. A duplicate has no such reason. This is the only door, for commands and for plain SQL.
--
-- A repeat is a duplicate however old it is. Rows are inserted in the order of their keys, so that two batches with
-- the same events cannot deadlock. The last statement has a snapshot of its own, and so sees the row of any other
-- transaction that the insert had to wait for.
--
-- One plan serves batches of any size, and it takes them all for ten rows. So the batch is never joined to itself,
-- which could be a nested loop: it is matched with IN inside an expression, which is always hashed.
CREATE FUNCTION record_usage(ids text[], subscriptions text[], meters text[], quantities numeric[], times timestamptz[],
                             max_backlog interval DEFAULT '35 days')
RETURNS TABLE (place integer, refusal text) LANGUAGE plpgsql SECURITY DEFINER
  SET search_path FROM CURRENT SET timezone = 'UTC' SET jit = off SET plan_cache_mode = force_generic_plan
  SET enable_seqscan = off SET enable_bitmapscan = off SET work_mem = '32MB' AS $$
DECLARE
  present timestamptz := biller_now();
  late_before timestamptz := present - interval '1 day';
  unrecorded record;
BEGIN
  WITH batch AS MATERIALIZED (
    SELECT n::integer, id COLLATE "C", subscription COLLATE "C", meter COLLATE "C", quantity, at
    FROM unnest(ids, subscriptions, meters, quantities, times)
      WITH ORDINALITY AS e (id, subscription, meter, quantity, at, n)
  ), pairs AS MATERIALIZED (
    SELECT e.subscription, e.meter, s.id IS NULL AS is_unknown, coalesce(s.items, '') COLLATE "C" AS items
    FROM (SELECT DISTINCT subscription, meter FROM batch WHERE num_nulls(subscription, meter) = 0) e
    LEFT JOIN LATERAL (SELECT id, items FROM subscriptions s WHERE s.id = e.subscription OFFSET 0) s ON true
  ), metered AS MATERIALIZED (
    -- Most subscriptions have the same few lists of items, and each list is taken apart once.
    SELECT l.items, p.meter
    FROM (SELECT DISTINCT items FROM pairs) l,
      LATERAL (SELECT meter FROM prices WHERE id = ANY (prices_of(l.items)) AND meter IS NOT NULL OFFSET 0) p
  ), unmetered AS MATERIALIZED (
    SELECT subscription, meter, is_unknown FROM pairs
    WHERE CASE WHEN (items, meter) IN (SELECT items, meter FROM metered) THEN false
               ELSE is_unknown OR NOT has_had_meter(subscription, meter) END
  ), judged AS MATERIALIZED (
    SELECT e.*, CASE
      WHEN num_nulls(e.id, e.subscription, e.meter, e.quantity, e.at) > 0
        THEN 'an event needs all of id, subscription, meter, quantity and at'
      WHEN octet_length(e.id) NOT BETWEEN 1 AND 255 OR e.id <> btrim(e.id) OR e.id ~ '[\u0001-\u001f\u007f-\u009f]'
        THEN 'its id must be 1 to 255 bytes, with no control character and no space at either end'
      WHEN (e.subscription, e.meter) IN (SELECT subscription, meter FROM unmetered) THEN CASE
        WHEN e.subscription IN (SELECT subscription FROM unmetered WHERE is_unknown)
          THEN format('there is no subscription %L', left(e.subscription, 255))
        ELSE format('the subscription %L has no price for the meter %L', e.subscription, left(e.meter, 255)) END
      WHEN e.quantity < 0 THEN 'its quantity is negative: to take an event back, void it'
      WHEN NOT e.quantity < 1e18 OR min_scale(e.quantity) > 12
        THEN 'its quantity must have at most 18 digits and 12 decimals'
      -- The sender's clock may be a little ahead.
      WHEN e.at > present + interval '5 minutes' THEN format('its time, %s, is in the future', e.at)
      WHEN e.at < present - max_backlog
        THEN format('its time, %s, is older than the --max-backlog of %s', e.at, justify_hours(max_backlog))
      END AS reason
    FROM batch e
  ), firsts AS MATERIALIZED (
    SELECT DISTINCT ON (subscription, id) * FROM judged WHERE reason IS NULL ORDER BY subscription, id, n
  ), recorded AS (
    INSERT INTO usage_events (at, recorded_at, subscription_id, id, meter, quantity)
    SELECT at, present, subscription, id, meter, trim_scale(quantity) FROM firsts
    ON CONFLICT DO NOTHING
    RETURNING subscription_id AS subscription, id, at
  ), noted AS (
    -- A note is wider than its events, so that one serves all the batches of an import. Only a note of this very
    -- transaction will do, since a run may be about to remove any other.
    INSERT INTO late_usage (subscription_id, earliest, latest)
    SELECT subscription, date_trunc('day', earliest), late_before
    FROM (SELECT subscription, min(at) AS earliest FROM recorded WHERE at < late_before GROUP BY 1) late
    WHERE (SELECT l.xmin = pg_current_xact_id()::xid AND l.earliest <= late.earliest AND l.latest >= late_before
           FROM late_usage l WHERE l.subscription_id = late.subscription ORDER BY l.id DESC LIMIT 1) IS NOT TRUE
  )
  SELECT array_agg(n) AS places, array_agg(reason) AS reasons, array_agg(id) AS ids,
    array_agg(subscription) AS subscriptions, array_agg(meter) AS meters, array_agg(quantity) AS quantities,
    array_agg(at) AS times
  INTO unrecorded
  FROM judged
  WHERE (SELECT count(*) FROM recorded) < (SELECT count(*) FROM judged)
    AND n NOT IN (SELECT n FROM firsts WHERE (subscription, id) IN (SELECT subscription, id FROM recorded) IS TRUE);
  IF unrecorded.places IS NULL THEN
    RETURN;
  END IF;

  RETURN QUERY
  SELECT e.n, CASE
    WHEN known.id IS NULL THEN e.reason
    WHEN (known.meter, known.quantity, known.at) IS DISTINCT FROM (e.meter, e.quantity, e.at)
      THEN format('its id was recorded with other values: %s of %s at %s', known.quantity, known.meter, known.at) END
  FROM unnest(unrecorded.places, unrecorded.reasons, unrecorded.ids, unrecorded.subscriptions, unrecorded.meters,
              unrecorded.quantities, unrecorded.times) AS e (n, reason, id, subscription, meter, quantity, at)
  LEFT JOIN LATERAL (
    SELECT * FROM usage_events u WHERE u.subscription_id = e.subscription AND u.id = e.id OFFSET 0
  ) known ON true
  ORDER BY e.n;
END $$;
REVOKE EXECUTE ON FUNCTION record_usage FROM PUBLIC;

-- Applications insert into this view. A duplicate counts as no row, and a refusal is an error.
CREATE VIEW usage AS
  SELECT id, subscription_id AS subscription, meter, quantity, at, recorded_at, voided_at FROM usage_events;

CREATE FUNCTION usage_inserted() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE reason text;
BEGIN
  SELECT refusal INTO reason
  FROM record_usage(ARRAY[NEW.id], ARRAY[NEW.subscription], ARRAY[NEW.meter], ARRAY[NEW.quantity], ARRAY[NEW.at],
                    coalesce(nullif(current_setting('biller.max_backlog', true), ''), '35 days')::interval);
  IF reason IS NOT NULL THEN
    RAISE check_violation USING CONSTRAINT = 'usage_event_is_valid', DETAIL = coalesce(NEW.id, ''),
      MESSAGE = format('the usage event %L is refused: %s', left(NEW.id, 255), reason);
  END IF;
  RETURN CASE WHEN NOT FOUND THEN NEW END;
END $$;
CREATE TRIGGER record_usage INSTEAD OF INSERT ON usage FOR EACH ROW EXECUTE FUNCTION usage_inserted();
CREATE TRIGGER usage_stays_as_recorded INSTEAD OF UPDATE OR DELETE ON usage
  FOR EACH ROW EXECUTE FUNCTION refuse('a usage event is never changed or removed: use `biller usage void`');

------------------------------------------------------------------------------------------------
-- A role's rights on accounts extend to the new tables. Whoever can add subscriptions can read prices, and record usage.

DO $$
DECLARE had record;
BEGIN
  FOR had IN SELECT relname, privilege_type, CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
             FROM pg_class, aclexplode(relacl)
             WHERE oid IN ('accounts'::regclass, 'subscriptions'::regclass) AND grantee <> relowner LOOP
    IF had.relname = 'accounts' THEN
      EXECUTE format('GRANT %s ON prices, coupons, former_coupons, usage_events, late_usage, usage_windows, usage TO %s',
                     had.privilege_type, had.role);
    ELSIF had.privilege_type = 'INSERT' THEN
      EXECUTE format('GRANT SELECT ON prices, coupons TO %s', had.role);
      EXECUTE format('GRANT SELECT, INSERT ON usage TO %s', had.role);
      EXECUTE format('GRANT EXECUTE ON FUNCTION record_usage TO %s', had.role);
    END IF;
  END LOOP;
END $$;

-- +goose StatementEnd
