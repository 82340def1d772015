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

------------------------------------------------------------------------------------------------
-- Customers' details. Applications may write them, so their rules stand here and nowhere else:
-- ledger/customer_rules.go evaluates these very checks to say which line of a file breaks which.

-- ISO 3166-1 alpha-2, and XK for Kosovo.
CREATE FUNCTION is_country(code text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT octet_length(code) = 2 AND strpos(
    'AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR BS BT BV BW BY BZ '
    'CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ EC EE EG EH ER ES ET FI FJ FK FM FO '
    'FR GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW GY HK HM HN HR HT HU ID IE IL IM IN IO IQ IR IS IT JE '
    'JM JO JP KE KG KH KI KM KN KP KR KW KY KZ LA LB LC LI LK LR LS LT LU LV LY MA MC MD ME MF MG MH MK ML MM MN MO '
    'MP MQ MR MS MT MU MV MW MX MY MZ NA NC NE NF NG NI NL NO NP NR NU NZ OM PA PE PF PG PH PK PL PM PN PR PS PT PW '
    'PY QA RE RO RS RU RW SA SB SC SD SE SG SH SI SJ SK SL SM SN SO SR SS ST SV SX SY SZ TC TD TF TG TH TJ TK TL TM '
    'TN TO TR TT TV TW TZ UA UG UM US UY UZ VA VC VE VG VI VN VU WF WS XK YE YT ZA ZM ZW ', code || ' ') % 3 = 1
$$;

CREATE FUNCTION is_one_line(detail text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT length(detail) <= 255 AND detail !~ '[\u0001-\u001f\u007f-\u009f]'
$$;

-- One bare address. It has nothing that could end a mail header, name a second recipient or begin an encoded word.
CREATE FUNCTION is_email(email text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT octet_length(email) <= 254
     AND email ~ '^[^@.]+(\.[^@.]+)*@[^@.]+(\.[^@.]+)+$'
     AND email !~ '[\u0001-\u0020\u007f-\u00a0\u2028\u2029<>(),;:"\\\[\]]|=\?'
$$;

-- What a country's VAT numbers begin with. It is null where their shape is not known.
CREATE FUNCTION vat_prefix(country text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE
    WHEN country = 'GR' THEN 'EL'
    WHEN country = 'CH' THEN 'CHE'
    WHEN country = ANY ('{AT,BE,BG,CY,CZ,DE,DK,EE,ES,FI,FR,HR,HU,IE,IT,LT,LU,LV,MT,NL,PL,PT,RO,SE,SI,SK,GB,NO}')
      THEN country
  END
$$;

CREATE FUNCTION has_eu_prefix(id text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT left(id, 2) = ANY ('{AT,BE,BG,CY,CZ,DE,DK,EE,EL,ES,FI,FR,GR,HR,HU,IE,IT,LT,LU,LV,MT,NL,PL,PT,RO,SE,SI,SK}')
$$;

-- The shape of a number of the EU, the UK, Switzerland or Norway. Check digits are not computed.
CREATE FUNCTION is_vat_number(id text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT id COLLATE "C" ~ '(?x)^(
      ATU\d{8} | BE[01]\d{9} | BG\d{9,10} | CY\d{8}[A-Z] | CZ\d{8,10} | (DE|EE|EL|PT)\d{9} | (DK|FI|HU|LU|MT|SI)\d{8}
    | ES([A-Z]\d{7}[A-Z\d]|\d{8}[A-Z]) | FR[A-HJ-NP-Z\d]{2}\d{9} | (HR|IT|LV)\d{11}
    | IE(\d{7}[A-W][A-IW]?|\d[A-Z+*]\d{5}[A-W]) | LT(\d{9}|\d{12}) | NL\d{9}B\d{2} | (PL|SK)\d{10}
    | RO[1-9]\d{1,9} | SE\d{10}01
    | (GB|XI)(\d{9}|\d{12}|(GD|HA)\d{3}) | CHE\d{9}(MWST|TVA|IVA)? | NO\d{9}(MVA)?
    )$' AND id ~ '[1-9]'
$$;

-- A tax ID in an EU state means a reverse charge, and without a country its prefix names the state. So both are strict.
CREATE FUNCTION tax_id_fits(id text, country text) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE SET search_path FROM CURRENT AS $$
BEGIN
  IF vat_prefix(country) IS NOT NULL THEN
    RETURN is_vat_number(id) AND (starts_with(id, vat_prefix(country)) OR country = 'GB' AND starts_with(id, 'XI'));
  ELSIF has_eu_prefix(id) AND country IS NULL THEN
    RETURN is_vat_number(id);
  ELSIF has_eu_prefix(id) AND is_vat_number(id) THEN
    RETURN country = 'MC' AND starts_with(id, 'FR'); -- Monaco's businesses have French numbers
  END IF;
  RETURN id COLLATE "C" ~ '^[A-Z\dÑ&/-]{4,30}$' AND id ~ '[1-9]';
END $$;

CREATE FUNCTION tidy_text(detail text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT nullif(btrim(regexp_replace(
    normalize(detail), '[\t\n\r \u00a0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u3000\ufeff]+', ' ', 'g')), '')
$$;

CREATE FUNCTION tidy_tax_id(written text, country text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path FROM CURRENT AS $$
DECLARE
  loose    text := nullif(upper(translate(tidy_text(written), ' .', '') COLLATE "C"), '');
  bare     text := regexp_replace(replace(loose, '-', ''), '^GR', 'EL');
  prefixed text := vat_prefix(country) || bare;
BEGIN
  IF is_vat_number(bare) THEN
    RETURN bare;
  END IF;
  -- A French number may begin with two letters, so DE123456789 would pass for one that lacks its prefix.
  IF is_vat_number(prefixed) AND NOT has_eu_prefix(bare) THEN
    RETURN prefixed;
  END IF;
  RETURN loose;
END $$;

ALTER TABLE customers
  ADD name        text CONSTRAINT customer_name_is_one_line CHECK (is_one_line(name)),
  ADD email       text CONSTRAINT customer_email_is_one_address CHECK (is_email(email)),
  ADD address     text CONSTRAINT customer_address_is_one_line CHECK (is_one_line(address)),
  ADD postal_code text CONSTRAINT customer_postal_code_is_one_line CHECK (is_one_line(postal_code)),
  ADD city        text CONSTRAINT customer_city_is_one_line CHECK (is_one_line(city)),
  ADD region      text CONSTRAINT customer_region_is_one_line CHECK (is_one_line(region)),
  ADD country     text CONSTRAINT customer_country_is_known CHECK (is_country(country)),
  ADD tax_id      text,
  ADD tax_exempt  boolean NOT NULL DEFAULT false,
  ADD CONSTRAINT customer_tax_id_fits_country CHECK (tax_id IS NULL OR tax_id_fits(tax_id, country)),
  -- In these countries a code has a fixed length and may begin with a zero, which a spreadsheet drops.
  ADD CONSTRAINT customer_postal_code_is_whole CHECK (postal_code !~ '^[0-9]{1,4}$' OR CASE
    WHEN country IN ('DE', 'ES', 'FI', 'FR', 'IT', 'MX', 'US') THEN false
    WHEN country IN ('AU', 'NO', 'NZ') THEN length(postal_code) = 4
    ELSE true END);

CREATE FUNCTION tidy_details(c customers) RETURNS customers
LANGUAGE plpgsql IMMUTABLE SET search_path FROM CURRENT AS $$
BEGIN
  c.name := tidy_text(c.name);
  c.email := tidy_text(c.email);
  c.email := coalesce(substring(c.email FROM '^.*@') || lower(substring(c.email FROM '[^@]*$') COLLATE "C"), c.email);
  c.address := tidy_text(regexp_replace(btrim(c.address, E' \t\r\n'), '[ ,]*[\r\n]+', ', ', 'g'));
  c.postal_code := upper(tidy_text(c.postal_code) COLLATE "C");
  c.city := tidy_text(c.city);
  c.region := tidy_text(replace(normalize(c.region, NFKC), '.', '')); -- N.Y. must find the rate of NY
  c.country := upper(tidy_text(c.country) COLLATE "C");
  c.country := CASE c.country WHEN 'UK' THEN 'GB' WHEN 'EL' THEN 'GR' ELSE c.country END;
  c.tax_id := tidy_tax_id(c.tax_id, coalesce(c.country, ''));
  c.tax_exempt := coalesce(c.tax_exempt, false);
  RETURN c;
END $$;

-- created_at has no default, since an application's role may not read the clock of a rehearsal.
CREATE FUNCTION tidy_customer() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
  IF NEW.created_at IS NULL THEN
    NEW.created_at := biller_now();
  END IF;
  RETURN tidy_details(NEW);
END $$;
CREATE TRIGGER a_tidy BEFORE INSERT OR UPDATE ON customers FOR EACH ROW EXECUTE FUNCTION tidy_customer();
CREATE TRIGGER customer_id_never_changes BEFORE UPDATE OF id ON customers FOR EACH ROW WHEN (OLD.id <> NEW.id)
  EXECUTE FUNCTION refuse('a customer keeps its id, by which its subscriptions and invoices name it');

-- An event names the columns and never their values, since events are kept for good and details can be erased.
CREATE FUNCTION customers_changed() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET enable_hashjoin = on AS $$
BEGIN
  EXECUTE $sql$
    INSERT INTO events (type, at, author, reason, customer, detail)
    SELECT $1, $2, $3, $4, id, changed
    FROM (
      SELECT n.id, concat_ws(', ',
        CASE WHEN o.name IS DISTINCT FROM n.name THEN 'name' END,
        CASE WHEN o.email IS DISTINCT FROM n.email THEN 'email' END,
        CASE WHEN o.address IS DISTINCT FROM n.address THEN 'address' END,
        CASE WHEN o.postal_code IS DISTINCT FROM n.postal_code THEN 'postal_code' END,
        CASE WHEN o.city IS DISTINCT FROM n.city THEN 'city' END,
        CASE WHEN o.region IS DISTINCT FROM n.region THEN 'region' END,
        CASE WHEN o.country IS DISTINCT FROM n.country THEN 'country' END,
        CASE WHEN o.tax_id IS DISTINCT FROM n.tax_id THEN 'tax_id' END,
        CASE WHEN coalesce(o.tax_exempt, false) <> n.tax_exempt THEN 'tax_exempt' END) AS changed
      FROM is_now n LEFT JOIN $sql$ || CASE TG_OP WHEN 'UPDATE' THEN 'was' ELSE '(TABLE is_now LIMIT 0)' END || $sql$ o
        ON o.id = n.id
    ) edits
    WHERE changed <> ''
    ORDER BY id $sql$
  USING CASE current_setting('biller.erasing', true) WHEN 'on' THEN 'customer.erased' ELSE 'customer.changed' END,
    biller_now(), biller_author(), nullif(current_setting('biller.reason', true), '');
  RETURN NULL;
END $$;
CREATE TRIGGER customers_added AFTER INSERT ON customers REFERENCING NEW TABLE AS is_now
  FOR EACH STATEMENT EXECUTE FUNCTION customers_changed();
CREATE TRIGGER customers_changed AFTER UPDATE ON customers REFERENCING OLD TABLE AS was NEW TABLE AS is_now
  FOR EACH STATEMENT EXECUTE FUNCTION customers_changed();

------------------------------------------------------------------------------------------------
-- Numbers. Invoices and credit notes share each series.

-- A commit locks its series until it ends, so that one which fails leaves no gap.
CREATE TABLE number_series (
  name text COLLATE "C" PRIMARY KEY,
  last integer NOT NULL
);

-- A series is a year. A restore may have lost numbers, so the rest of its year has a series that is named by an instant.
ALTER TABLE ledger ADD restored_series text, ADD restored_in integer;
-- When billing last went on after a restore, which may also have lost a refund that Stripe has yet to carry out.
ALTER TABLE ledger ADD restored_at timestamptz;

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
  keyed_at     timestamptz,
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
  revision     integer NOT NULL,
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
