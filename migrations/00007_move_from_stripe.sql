-- +goose Up
-- +goose StatementBegin

-- The subscriptions that come from Stripe Billing. Record in internal/move explains the columns.
SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);

CREATE TABLE moves (
  period_end       timestamptz NOT NULL,
  check_at         timestamptz,
  canceled_at      timestamptz,
  overwrote_at     timestamptz,
  given_back_at    timestamptz,
  next_total_minor bigint NOT NULL,
  id               text COLLATE "C" PRIMARY KEY,
  stripe_digest    text NOT NULL,
  terms_digest     text NOT NULL,
  details_digest   text NOT NULL,
  payment_method   text
);
CREATE INDEX moves_to_check ON moves (check_at) WHERE check_at IS NOT NULL;

-- A role's rights on accounts extend to the new table.
DO $$
DECLARE had record;
BEGIN
  FOR had IN SELECT privilege_type, CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
             FROM pg_class, aclexplode(relacl)
             WHERE oid = 'accounts'::regclass AND grantee <> relowner LOOP
    EXECUTE format('GRANT %s ON moves TO %s', had.privilege_type, had.role);
  END LOOP;
END $$;

-- +goose StatementEnd
