-- Three group roles for a migrated ledger. It is safe to repeat, and does all of its work or none.
-- Run it in the ledger's database with `psql -v ON_ERROR_STOP=1`, as an administrator who has CREATEROLE
-- and is a member of the ledger's owner. Then grant each to your own login roles:
--
--   biller_worker   every command but migrate
--   biller_app      an application that writes subscriptions, customers and usage, and reads what became of them
--   biller_finance  status, report, events and SQL; it can change nothing
DO $$
DECLARE
  home  regnamespace := (SELECT relnamespace FROM pg_class WHERE oid = 'subscriptions'::regclass);
  owner regrole      := (SELECT relowner FROM pg_class WHERE oid = 'subscriptions'::regclass);
  name  text;
BEGIN
  IF NOT pg_has_role(owner, 'USAGE') THEN
    RAISE insufficient_privilege USING
      MESSAGE = format('%I lacks the rights of %s, who owns the ledger', current_user, owner),
      HINT = format('Run GRANT %s TO %I, which must inherit them.', owner, current_user);
  END IF;

  FOREACH name IN ARRAY '{biller_worker,biller_app,biller_finance}'::text[] LOOP
    IF to_regrole(name) IS NULL THEN
      EXECUTE format('CREATE ROLE %I', name);
    END IF;
    EXECUTE format('GRANT CONNECT ON DATABASE %I TO %I', current_database(), name);
    EXECUTE format('GRANT USAGE ON SCHEMA %s TO %I', home, name);

    -- A GRANT on someone else's database or schema only warns, and grants nothing.
    IF NOT has_database_privilege(name, current_database(), 'CONNECT') THEN
      RAISE insufficient_privilege USING
        MESSAGE = format('cannot grant CONNECT on the database %I', current_database()),
        HINT = 'Run this as a member of its owner.';
    END IF;
    IF NOT has_schema_privilege(name, home, 'USAGE') THEN
      RAISE insufficient_privilege USING
        MESSAGE = format('cannot grant USAGE on the schema %s', home),
        HINT = 'Run this as a member of its owner.';
    END IF;
  END LOOP;

  EXECUTE format('GRANT TEMPORARY ON DATABASE %I TO biller_worker', current_database());
  IF NOT has_database_privilege('biller_worker', current_database(), 'TEMPORARY') THEN
    RAISE insufficient_privilege USING
      MESSAGE = format('cannot grant TEMPORARY on the database %I', current_database()),
      HINT = 'Run this as a member of its owner.';
  END IF;

  EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA %s TO biller_worker', home);
  EXECUTE format('GRANT SELECT ON ALL TABLES IN SCHEMA %s TO biller_finance', home);
  GRANT SELECT, INSERT, UPDATE ON subscriptions, customers TO biller_app;
  GRANT SELECT, INSERT ON usage TO biller_app;
  GRANT EXECUTE ON FUNCTION record_usage TO biller_worker, biller_app;
  GRANT SELECT ON prices, coupons, periods, invoices, lines, credit_notes, events TO biller_app;
  GRANT SELECT ON entitlements TO biller_app;
  GRANT EXECUTE ON FUNCTION entitlement_of TO biller_worker, biller_app, biller_finance;
  -- Finance sees who has a token, and not the hashes.
  REVOKE ALL ON tokens FROM biller_finance;
  GRANT SELECT (name, scopes, created_at, created_by, revoked_at, revoked_by) ON tokens TO biller_finance;
  -- What `biller events` reads beside the events.
  GRANT SELECT (id, author, reason) ON runs TO biller_app;
  GRANT SELECT (only_row) ON ledger TO biller_app;
  GRANT SELECT ON biller_migrations TO biller_app;

  -- For the tables of later migrations.
  EXECUTE format('ALTER DEFAULT PRIVILEGES FOR ROLE %s IN SCHEMA %s '
                 'GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO biller_worker', owner, home);
  EXECUTE format('ALTER DEFAULT PRIVILEGES FOR ROLE %s IN SCHEMA %s '
                 'GRANT SELECT ON TABLES TO biller_finance', owner, home);
END $$;
