-- +goose Up
-- +goose StatementBegin

-- The events that come from the calendar, and the webhooks and mail that wait. A billing commit writes to none of this.
SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);

------------------------------------------------------------------------------------------------
-- What has been announced of a subscription, and when a run should next look. Only one that has an end, a trial or
-- a long cycle gets a row. Announced in internal/billing explains the columns.

CREATE TABLE announcements (
  due_at          timestamptz, -- the epoch means at once
  trial_end       date,
  renewal         date,
  ended           boolean NOT NULL DEFAULT false,
  subscription_id text COLLATE "C" PRIMARY KEY
);
CREATE INDEX announcements_by_due ON announcements (due_at, subscription_id) WHERE due_at IS NOT NULL;

CREATE FUNCTION has_long_cycle(unit text, count integer) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT count * CASE unit WHEN 'day' THEN 1 WHEN 'week' THEN 7 WHEN 'month' THEN 31 ELSE 366 END > 180
$$;

-- A day early, so that it holds in every zone. It is null if there is nothing to announce, as for a subscription
-- that had ended before the ledger met it.
CREATE FUNCTION first_announcement(status text, cancel_at date, trial_end date, renews_on date, today date)
RETURNS timestamptz LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN status <> 'canceled' AND (cancel_at < today) IS NOT TRUE THEN
    (least(cancel_at, CASE WHEN trial_end >= today THEN trial_end - 7 END, renews_on - 30) - 1)::timestamp AT TIME ZONE 'UTC' END
$$;

INSERT INTO announcements (subscription_id, due_at)
SELECT id, look_at
FROM subscriptions s JOIN accounts a USING (id),
  first_announcement(status, cancel_at, trial_end,
    CASE WHEN has_long_cycle("interval", interval_count) THEN greatest(start, trial_end, next_billing_date, billed_through) END,
    ((SELECT biller_now()) AT TIME ZONE timezone)::date) AS look_at
WHERE look_at IS NOT NULL;

CREATE FUNCTION watch_added() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE at timestamptz := biller_now();
BEGIN
  INSERT INTO announcements (subscription_id, due_at)
  SELECT * FROM (
    SELECT id, first_announcement(status, cancel_at, trial_end,
      CASE WHEN has_long_cycle("interval", interval_count) THEN greatest(start, trial_end, next_billing_date) END,
      (at AT TIME ZONE timezone)::date) AS look_at
    FROM added) watched
  WHERE look_at IS NOT NULL;
  RETURN NULL;
END $$;
CREATE TRIGGER watch_added AFTER INSERT ON subscriptions REFERENCING NEW TABLE AS added
  FOR EACH STATEMENT EXECUTE FUNCTION watch_added();

-- An edit has the next run look. An end counts as announced if it is dated over 35 days back, or if the subscription
-- came to the ledger ended, and so has no row. One that is taken back can be announced again.
CREATE FUNCTION watch_changed() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
  SET search_path FROM CURRENT SET enable_hashjoin = on AS $$
BEGIN
  EXECUTE $sql$
    INSERT INTO announcements (subscription_id, due_at, ended)
    SELECT n.id, 'epoch', (has_ended AND (
             coalesce((SELECT ended FROM announcements WHERE subscription_id = n.id), had_ended)
             OR n.cancel_at IS DISTINCT FROM o.cancel_at AND n.cancel_at < today - 35)) IS TRUE
    FROM was o JOIN is_now n ON n.id = o.id,
      LATERAL (SELECT ($1 AT TIME ZONE n.timezone)::date) AS clock (today),
      LATERAL (SELECT o.status = 'canceled' OR o.cancel_at <= today, n.status = 'canceled' OR n.cancel_at <= today)
        AS ends (had_ended, has_ended)
    WHERE (o.status, o.cancel_at, o.start, o.trial_end, o.next_billing_date, o.anchor, o.timezone, o.interval, o.interval_count)
          IS DISTINCT FROM
          (n.status, n.cancel_at, n.start, n.trial_end, n.next_billing_date, n.anchor, n.timezone, n.interval, n.interval_count)
      AND (had_ended OR has_ended OR n.cancel_at IS NOT NULL OR n.trial_end >= today OR has_long_cycle(n.interval, n.interval_count))
    ON CONFLICT (subscription_id) DO UPDATE SET due_at = excluded.due_at,
      -- A run may have announced the end while this statement waited for the row.
      ended = excluded.ended OR announcements.ended AND EXISTS (
        SELECT FROM subscriptions
        WHERE id = excluded.subscription_id AND (status = 'canceled' OR cancel_at <= ($1 AT TIME ZONE timezone)::date)) $sql$
  USING biller_now();
  RETURN NULL;
END $$;
CREATE TRIGGER watch_changed AFTER UPDATE ON subscriptions REFERENCING OLD TABLE AS was NEW TABLE AS is_now
  FOR EACH STATEMENT EXECUTE FUNCTION watch_changed();

CREATE FUNCTION watch_deleted() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
  DELETE FROM announcements WHERE subscription_id = OLD.id;
  RETURN NULL;
END $$;
CREATE TRIGGER watch_deleted AFTER DELETE ON subscriptions FOR EACH ROW EXECUTE FUNCTION watch_deleted();

-- For --cancel-after-unpaid.
CREATE INDEX invoices_unpaid ON invoices (unpaid_at) WHERE state = 'unpaid';

------------------------------------------------------------------------------------------------
-- Deliveries. No table here holds a name, an address or a secret.

-- A channel has a row from when it was first used. The row is in the ledger, so a restore takes it back with the events.
CREATE TABLE delivery_channels (
  channel     text PRIMARY KEY CONSTRAINT channel_is_known CHECK (channel IN ('webhook', 'mail')),
  after_event bigint NOT NULL -- every event up to this one has been queued, or passed over
);

-- An event that a channel has yet to deliver, or has not delivered. Its row goes once it is sent.
CREATE TABLE deliveries (
  event_id        bigint NOT NULL,
  queued_at       timestamptz NOT NULL,
  next_at         timestamptz NOT NULL DEFAULT 'epoch', -- the epoch means at once
  first_failed_at timestamptz,
  claimed_until   timestamptz, -- on the database's clock
  claim           uuid,
  attempts        integer NOT NULL DEFAULT 0,
  awaits_resume   boolean NOT NULL DEFAULT false, -- its document gets a number when the halt ends
  channel         text NOT NULL,
  state           text NOT NULL DEFAULT 'waiting' CONSTRAINT delivery_state_is_known CHECK (state IN ('waiting', 'failed', 'dropped')),
  problem         text,
  PRIMARY KEY (channel, event_id),
  CONSTRAINT undelivered_is_explained CHECK (state = 'waiting' OR problem IS NOT NULL)
);
CREATE INDEX deliveries_by_turn ON deliveries (channel, next_at, event_id) WHERE state = 'waiting';
CREATE INDEX deliveries_by_age ON deliveries (channel, state, queued_at);

------------------------------------------------------------------------------------------------
-- A role's rights on accounts extend to the new tables.

DO $$
DECLARE had record;
BEGIN
  FOR had IN SELECT privilege_type, CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
             FROM pg_class, aclexplode(relacl)
             WHERE oid = 'accounts'::regclass AND grantee <> relowner LOOP
    EXECUTE format('GRANT %s ON announcements, delivery_channels, deliveries TO %s', had.privilege_type, had.role);
  END LOOP;
END $$;

-- +goose StatementEnd
