-- +goose Up
-- +goose StatementBegin

-- The seller and its rates, customers' details, numbers, credit notes, refunds and transfers.
SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);

------------------------------------------------------------------------------------------------
-- What tax follows from. `biller apply` writes all but the customers.

-- Each change of the seller is a new version, since a document keeps the one that it was issued by.
CREATE TABLE sellers (
  version    integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  definition jsonb NOT NULL -- a Seller of internal/pricing
);
CREATE TRIGGER sellers_are_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON sellers
  FOR EACH STATEMENT EXECUTE FUNCTION refuse('a version of the seller is never changed or removed');

CREATE TABLE tax_rates (
  country  text NOT NULL,
  region   text,
  from_day date NOT NULL,
  percent  numeric NOT NULL CONSTRAINT tax_rate_is_a_percentage CHECK (percent BETWEEN 0 AND 100),
  name     text
);
CREATE UNIQUE INDEX one_tax_rate_a_day ON tax_rates (country, upper(coalesce(region, '')), from_day);

CREATE TABLE exchange_rates (
  currency text,
  from_day date,
  rate     numeric NOT NULL CONSTRAINT exchange_rate_is_positive CHECK (rate > 0),
  PRIMARY KEY (currency, from_day)
);

ALTER TABLE customers
  ALTER created_at SET DEFAULT biller_now(),
  ADD name        plain_text,
  ADD email       plain_text,
  ADD address     plain_text,
  ADD postal_code plain_text,
  ADD city        plain_text,
  ADD region      plain_text,
  ADD country     text,
  ADD tax_id      plain_text,
  ADD tax_exempt  boolean NOT NULL DEFAULT false;

------------------------------------------------------------------------------------------------
-- Numbers. Invoices and credit notes share each series.

-- A commit locks its series until it ends, so that one which fails leaves no gap.
CREATE TABLE number_series (
  name text COLLATE "C" PRIMARY KEY,
  last integer NOT NULL
);

-- A series is a year. A restore may have lost numbers, so the rest of its year has a series that is named by an instant.
ALTER TABLE ledger ADD restored_series text, ADD restored_in integer;

-- Takes n numbers for a day of issue, and returns them in order.
CREATE FUNCTION take_numbers(issued_on date, n integer) RETURNS SETOF text LANGUAGE sql SET search_path FROM CURRENT AS $$
  WITH taken AS (
    INSERT INTO number_series AS s
    SELECT CASE WHEN extract(year FROM issued_on) <= restored_in THEN restored_series ELSE to_char(issued_on, 'YYYY') END, n FROM ledger
    ON CONFLICT (name) DO UPDATE SET last = s.last + n
    RETURNING name, last)
  SELECT name || '-' || lpad(i::text, greatest(6, length(i::text)), '0') FROM taken, generate_series(last - n + 1, last) i ORDER BY i
$$;

CREATE UNIQUE INDEX number_names_one_invoice ON invoices (number) WHERE number IS NOT NULL;
CREATE INDEX invoices_to_number ON invoices (issued_at) WHERE issued_on IS NOT NULL AND number IS NULL;
CREATE INDEX invoices_by_issue ON invoices USING brin (issued_on) WITH (autosummarize = on);
CREATE TRIGGER number_never_changes AFTER UPDATE ON invoices FOR EACH ROW WHEN (OLD.number <> coalesce(NEW.number, ''))
  EXECUTE FUNCTION refuse('a document keeps its number');

------------------------------------------------------------------------------------------------
-- CreditNote, Refund and Transfer in internal/billing explain the columns.

CREATE TABLE credit_notes (
  total_minor      bigint NOT NULL CONSTRAINT credit_note_is_not_zero CHECK (total_minor <> 0),
  tax_minor        bigint NOT NULL,
  issued_at        timestamptz NOT NULL,
  issued_on        date,
  seller_version   integer,
  invoice_revision integer NOT NULL,
  position         integer NOT NULL,
  account_id       text COLLATE "C" NOT NULL,
  invoice_name     text COLLATE "C" NOT NULL,
  number           text COLLATE "C" CONSTRAINT number_names_one_credit_note UNIQUE,
  cause            text NOT NULL CONSTRAINT credit_cause_is_known CHECK (cause IN ('waived', 'voided', 'revised', 'refunded', 'credited')),
  description      text NOT NULL,
  currency         text NOT NULL,
  PRIMARY KEY (account_id, invoice_name, invoice_revision, position)
);
CREATE INDEX credit_notes_by_time ON credit_notes (issued_at);
CREATE TRIGGER credit_note_stays_as_issued BEFORE UPDATE ON credit_notes FOR EACH ROW
  WHEN (OLD.number IS NOT NULL OR to_jsonb(NEW) - 'number' <> to_jsonb(OLD) - 'number')
  EXECUTE FUNCTION refuse('a credit note is never changed');
CREATE TRIGGER credit_notes_are_kept BEFORE DELETE OR TRUNCATE ON credit_notes
  FOR EACH STATEMENT EXECUTE FUNCTION refuse('credit notes are never removed');

CREATE TABLE refunds (
  amount_minor bigint NOT NULL,
  payout_minor bigint NOT NULL,
  created_at   timestamptz NOT NULL,
  sends        integer NOT NULL,
  account_id   text COLLATE "C" NOT NULL,
  request      text COLLATE "C" NOT NULL,
  invoice_name text COLLATE "C" NOT NULL,
  intent_id    text COLLATE "C" NOT NULL,
  stripe_id    text COLLATE "C" CONSTRAINT refund_is_counted_once UNIQUE,
  state        text NOT NULL,
  currency     text NOT NULL,
  failure      text,
  PRIMARY KEY (account_id, request),
  CONSTRAINT refund_adds_up CHECK (amount_minor > 0 AND payout_minor BETWEEN 0 AND amount_minor),
  CONSTRAINT refund_state_is_known CHECK (CASE WHEN stripe_id IS NULL THEN state IN ('unknown', 'stalled', 'failed')
                                               ELSE state IN ('pending', 'succeeded', 'failed') END)
);
CREATE UNIQUE INDEX one_unresolved_refund_a_payment ON refunds (intent_id) WHERE state IN ('unknown', 'stalled');
CREATE INDEX refunds_pending ON refunds (intent_id) WHERE state = 'pending';
CREATE TRIGGER refunds_are_kept BEFORE DELETE OR TRUNCATE ON refunds
  FOR EACH STATEMENT EXECUTE FUNCTION refuse('refunds are never removed');

-- The refunds that earlier reconciliations found are in the books of their months already, and get no credit note.
INSERT INTO refunds (account_id, request, invoice_name, intent_id, stripe_id, amount_minor, payout_minor, currency, state, sends, created_at)
SELECT DISTINCT ON (t.source_id) i.account_id, t.source_id, i.name, i.intent_id, t.source_id, -t.charged_minor, 0, i.currency,
       CASE WHEN failure.id IS NULL THEN 'succeeded' ELSE 'failed' END, 0, t.created_at
FROM balance_transactions t JOIN invoices i USING (charge_id)
LEFT JOIN balance_transactions failure ON failure.category = 'refund_failure' AND (failure.charge_id, failure.source_id) = (t.charge_id, t.source_id)
WHERE t.category = 'refund' AND t.source_id IS NOT NULL AND t.charged_minor < 0;
UPDATE accounts SET has_credit_notes = true WHERE id IN (SELECT account_id FROM refunds);

CREATE TABLE transfers (
  id           bigint GENERATED ALWAYS AS IDENTITY,
  amount_minor bigint NOT NULL CONSTRAINT transfer_is_not_zero CHECK (amount_minor <> 0),
  tax_minor    bigint NOT NULL,
  credit_minor bigint NOT NULL,
  recorded_at  timestamptz NOT NULL,
  paid_on      date NOT NULL,
  booked_on    date NOT NULL,
  account_id   text COLLATE "C" NOT NULL,
  invoice_name text COLLATE "C" NOT NULL,
  currency     text NOT NULL,
  reference    text NOT NULL,
  PRIMARY KEY (account_id, id)
);
CREATE INDEX transfers_by_day ON transfers (booked_on);
CREATE TRIGGER transfers_are_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON transfers
  FOR EACH STATEMENT EXECUTE FUNCTION refuse('transfers are never changed or removed');

------------------------------------------------------------------------------------------------
-- A role's rights on accounts extend to the new tables. Whoever can add subscriptions can give their customers' details.

DO $$
DECLARE had record;
BEGIN
  FOR had IN SELECT relname, privilege_type, CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
             FROM pg_class, aclexplode(relacl)
             WHERE oid IN ('accounts'::regclass, 'subscriptions'::regclass) AND grantee <> relowner LOOP
    IF had.relname = 'accounts' THEN
      EXECUTE format('GRANT %s ON sellers, tax_rates, exchange_rates, number_series, credit_notes, refunds, transfers TO %s',
                     had.privilege_type, had.role);
    ELSIF had.privilege_type = 'INSERT' THEN
      EXECUTE format('GRANT SELECT, INSERT, UPDATE ON customers TO %s', had.role);
    END IF;
  END LOOP;
END $$;

-- +goose StatementEnd
