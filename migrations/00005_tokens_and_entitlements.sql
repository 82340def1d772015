-- +goose Up
-- +goose StatementBegin

-- The API's tokens, and who is entitled to service.
SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);

------------------------------------------------------------------------------------------------
-- Tokens. One that is revoked keeps its row, since events name it as their author.

CREATE TABLE tokens (
  hash       text COLLATE "C" PRIMARY KEY, -- SHA-256, in hex
  name       text COLLATE "C" NOT NULL,
  scopes     text[] NOT NULL,
  created_at timestamptz NOT NULL,
  created_by text NOT NULL,
  revoked_at timestamptz,
  revoked_by text,
  CONSTRAINT token_scopes_are_known CHECK (scopes <@ '{read,write,usage,refund}' AND scopes <> '{}')
);
CREATE UNIQUE INDEX one_live_token_a_name ON tokens (name) WHERE revoked_at IS NULL;

------------------------------------------------------------------------------------------------
-- Entitlements. The whole rule is this function, whose plans PostgreSQL keeps from one look-up to the next.
-- Only the invoices of periods count: no other debt stops billing, so none may stop the service that is billed.

CREATE FUNCTION entitlement_of(s subscriptions, OUT entitled boolean, OUT reason text, OUT paid_through date)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
  today   date := (biller_now() AT TIME ZONE s.timezone)::date;
  paid_as text;
  owed    text;
BEGIN
  -- The last period that nothing is owed for, less any days of it that were credited.
  SELECT least(p.period_end, p.unbilled_from), coalesce(i.state, p.kind) INTO paid_through, paid_as
  FROM service_periods p
  LEFT JOIN LATERAL (
    SELECT state FROM invoices
    WHERE account_id = s.id AND name = to_char(p.period_start, 'YYYY-MM-DD') AND superseded_as = 0
    LIMIT 1
  ) i ON p.kind = 'invoiced'
  WHERE p.subscription_id = s.id
    AND coalesce(i.state, p.kind) IN ('paid', 'paid_elsewhere', 'waived', 'carried')
    AND (p.unbilled_from IS NULL OR p.unbilled_from > p.period_start)
  ORDER BY p.period_start DESC
  LIMIT 1;

  -- Days that another system was paid for have no period until a run has met them.
  IF s.next_billing_date > greatest(s.start, s.trial_end, paid_through) THEN
    paid_through := s.next_billing_date;
    paid_as := 'paid_elsewhere';
  END IF;

  reason := CASE
    WHEN s.status = 'canceled' THEN 'canceled'
    WHEN s.cancel_at <= today THEN 'ended'
    WHEN s.start > today THEN 'scheduled'
    WHEN s.trial_end > today THEN 'trialing'
    WHEN paid_through > today THEN CASE paid_as WHEN 'carried' THEN 'paid' ELSE paid_as END
    -- A pause begins with the next period. One that is still being collected is served like any other.
    WHEN s.status = 'paused' AND NOT EXISTS (
      SELECT FROM invoices i
      JOIN service_periods p ON (p.subscription_id, p.period_start) = (s.id, i.due_on)
      WHERE i.account_id = s.id AND i.closed_at IS NULL AND i.kind = 'cycle'
        AND least(p.period_end, p.unbilled_from) > today
    ) THEN 'paused'
  END;

  -- Today is not paid for, so it depends on why. A new try changes nothing until it has succeeded.
  IF reason IS NULL THEN
    SELECT CASE
      WHEN bool_or(state = 'returned') THEN 'returned'
      WHEN bool_or(state = 'unpaid' OR unpaid_at IS NOT NULL) THEN 'unpaid'
      WHEN bool_or(pay_by < today) THEN 'overdue'
      WHEN bool_or(state = 'dunning' OR declines > 0) AND paid_through IS NULL THEN 'first_payment_failed'
      WHEN bool_or(state = 'pending') THEN 'pending'
      WHEN bool_or(state = 'dunning' OR declines > 0) THEN 'dunning'
      WHEN bool_or(pay_by >= today) THEN 'awaiting_transfer'
      WHEN count(*) > 0 THEN 'due'
    END INTO owed
    FROM invoices
    WHERE account_id = s.id AND closed_at IS NULL AND kind = 'cycle';

    SELECT CASE
      WHEN owed <> 'due' THEN owed
      WHEN a.hold = 'rejected' AND paid_through IS NULL THEN 'first_payment_failed' -- Stripe would not even try it
      WHEN a.hold IS NOT NULL THEN 'held'
      WHEN owed IS NULL AND a.billed_through > today THEN 'not_billed'
      WHEN paid_through IS NULL THEN 'first_payment_due'
      ELSE 'renewal_due'
    END INTO reason
    FROM accounts a
    WHERE a.id = s.id;
  END IF;

  entitled := reason NOT IN (
    'canceled', 'ended', 'scheduled', 'paused', 'returned', 'unpaid', 'overdue', 'first_payment_failed'
  );
END $$;
REVOKE ALL ON FUNCTION entitlement_of FROM PUBLIC;

-- paid_through is the day after the last one that is paid for.
CREATE VIEW entitlements AS
SELECT s.id::text AS subscription_id, s.customer::text AS customer, e.entitled, e.reason, e.paid_through
FROM subscriptions s, entitlement_of(s) e;

------------------------------------------------------------------------------------------------
-- Whoever can read periods can read entitlements. Only a role that can change accounts sees the hashes of tokens.

DO $$
DECLARE had record;
BEGIN
  -- Default privileges have given the new table to every reader.
  FOR had IN SELECT DISTINCT CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
             FROM pg_class, aclexplode(relacl)
             WHERE oid = 'tokens'::regclass AND grantee <> relowner LOOP
    EXECUTE format('REVOKE ALL ON tokens FROM %s', had.role);
  END LOOP;

  FOR had IN SELECT relname, privilege_type,
                    CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
             FROM pg_class, aclexplode(relacl)
             WHERE oid IN ('accounts'::regclass, 'periods'::regclass) AND grantee <> relowner LOOP
    IF had.relname = 'periods' AND had.privilege_type = 'SELECT' THEN
      EXECUTE format('GRANT SELECT ON entitlements TO %s', had.role);
      EXECUTE format('GRANT EXECUTE ON FUNCTION entitlement_of TO %s', had.role);
    ELSIF had.relname = 'accounts' AND had.privilege_type = 'UPDATE' THEN
      EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON tokens TO %s', had.role);
    ELSIF had.relname = 'accounts' AND had.privilege_type = 'SELECT' THEN
      EXECUTE format('GRANT SELECT (name, scopes, created_at, created_by, revoked_at, revoked_by) ON tokens TO %s',
                     had.role);
    END IF;
  END LOOP;
END $$;

-- +goose StatementEnd
