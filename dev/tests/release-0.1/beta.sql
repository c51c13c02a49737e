SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA remit;
CREATE FUNCTION remit.refuse() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE EXCEPTION 'this % of remit.% would rewrite the books', TG_OP, TG_TABLE_NAME
        USING ERRCODE = 'integrity_constraint_violation';
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE remit.account_decisions (
    account text NOT NULL COLLATE pg_catalog."C",
    decided_at timestamp with time zone NOT NULL,
    status text NOT NULL,
    decided_by text NOT NULL,
    why text NOT NULL
);
CREATE TABLE remit.accounts (
    id text NOT NULL COLLATE pg_catalog."C",
    currency text NOT NULL,
    status text DEFAULT 'open'::text NOT NULL,
    balance_minor bigint DEFAULT 0 NOT NULL,
    entries bigint DEFAULT 0 NOT NULL,
    posted_at timestamp with time zone DEFAULT now() NOT NULL,
    sent_minor bigint DEFAULT 0 NOT NULL,
    CONSTRAINT accounts_status_check CHECK ((status = ANY (ARRAY['open'::text, 'frozen'::text, 'closed'::text]))),
    CONSTRAINT closed_is_empty CHECK (((status <> 'closed'::text) OR (balance_minor = 0))),
    CONSTRAINT no_overdraft CHECK ((balance_minor >= 0))
)
WITH (fillfactor='50');
CREATE TABLE remit.batches (
    id text NOT NULL COLLATE pg_catalog."C",
    fingerprint bytea NOT NULL,
    payments bigint[] NOT NULL,
    created_at timestamp with time zone NOT NULL,
    sent_by text NOT NULL
);
ALTER TABLE ONLY remit.batches ALTER COLUMN payments SET STORAGE EXTERNAL;
CREATE TABLE remit.journal (
    posted_at timestamp with time zone NOT NULL,
    number bigint NOT NULL,
    amount_minor bigint NOT NULL,
    balance_minor bigint NOT NULL,
    account text NOT NULL COLLATE pg_catalog."C",
    currency text NOT NULL,
    kind text NOT NULL COLLATE pg_catalog."C",
    counterparty text COLLATE pg_catalog."C",
    reference text NOT NULL COLLATE pg_catalog."C",
    CONSTRAINT journal_balance_minor_check CHECK ((balance_minor >= 0)),
    CONSTRAINT only_funding_is_outside CHECK (((counterparty IS NULL) = (kind = 'funding'::text))),
    CONSTRAINT sign_fits_kind CHECK (
CASE
    WHEN (amount_minor < 0) THEN (kind = ANY (ARRAY['debit'::text, 'take_back'::text]))
    ELSE ((amount_minor > 0) AND (kind = ANY (ARRAY['credit'::text, 'refund'::text, 'funding'::text])))
END)
);
CREATE VIEW remit.entries AS
 SELECT journal.posted_at,
    journal.kind,
    journal.reference,
    side.account,
    side.amount_minor,
    journal.currency
   FROM remit.journal,
    LATERAL ( VALUES (journal.account,journal.amount_minor), (COALESCE(('clearing/'::text || journal.counterparty), 'outside'::text),(- journal.amount_minor))) side(account, amount_minor);
CREATE TABLE remit.events (
    number bigint NOT NULL,
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    created_at timestamp with time zone NOT NULL,
    due_at timestamp with time zone NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    kind text NOT NULL,
    transfer text NOT NULL,
    state text NOT NULL,
    last_error text
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='10000');
ALTER TABLE remit.events ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME remit.events_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE remit.fundings (
    id text NOT NULL COLLATE pg_catalog."C",
    account text NOT NULL COLLATE pg_catalog."C",
    amount_minor bigint NOT NULL,
    currency text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    funded_by text NOT NULL,
    CONSTRAINT fundings_amount_minor_check CHECK ((amount_minor > 0))
);
CREATE TABLE remit.ledger (
    is_only_row boolean DEFAULT true NOT NULL,
    name text NOT NULL,
    notifies boolean DEFAULT false NOT NULL,
    reconciled_at timestamp with time zone,
    breaks bigint DEFAULT 0 NOT NULL,
    clean_at timestamp with time zone,
    CONSTRAINT ledger_is_only_row_check CHECK (is_only_row)
);
CREATE TABLE remit.migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE remit.slots (
    created_at timestamp with time zone NOT NULL,
    amount_minor bigint NOT NULL,
    attempt integer NOT NULL,
    source_ledger text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    account text NOT NULL COLLATE pg_catalog."C",
    currency text NOT NULL,
    answer text NOT NULL,
    reason text,
    CONSTRAINT reason_fits_answer CHECK (
CASE
    WHEN (reason IS NULL) THEN (answer = ANY (ARRAY['applied'::text, 'fenced'::text]))
    ELSE (answer = 'rejected'::text)
END),
    CONSTRAINT slots_amount_minor_check CHECK ((amount_minor > 0))
);
CREATE TABLE remit.transfers (
    created_at timestamp with time zone NOT NULL,
    amount_minor bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL COLLATE pg_catalog."C",
    target text NOT NULL COLLATE pg_catalog."C",
    currency text NOT NULL,
    label text,
    memo text,
    delay_seconds integer,
    hold_seconds integer,
    deadline_seconds integer,
    batch text COLLATE pg_catalog."C",
    debit text NOT NULL,
    status text NOT NULL,
    attempt integer NOT NULL,
    slot text,
    stop text,
    stopped_at timestamp with time zone,
    ended_at timestamp with time zone,
    due_at timestamp with time zone,
    controls jsonb,
    CONSTRAINT open_is_due CHECK (((ended_at IS NULL) = (due_at IS NOT NULL))),
    CONSTRAINT status_fits_answers CHECK (COALESCE(
CASE
    WHEN (debit <> 'applied'::text) THEN ((status = 'FAILED'::text) AND (slot IS NULL) AND (ended_at IS NOT NULL))
    WHEN (ended_at IS NULL) THEN (status = ANY (ARRAY['PENDING'::text, 'MANUAL_REVIEW'::text]))
    WHEN ((slot = 'applied'::text) = (attempt = 0)) THEN (status = 'COMPLETED'::text)
    ELSE ((status = 'COMPENSATED'::text) AND (slot IS NOT NULL))
END, false)),
    CONSTRAINT transfers_amount_minor_check CHECK ((amount_minor > 0))
);
INSERT INTO remit.account_decisions VALUES
	('beta:frozen', '2027-01-04 16:53:36.775547+00', 'frozen', 'operator', 'court order'),
	('beta:closed', '2027-01-04 16:53:36.795949+00', 'closed', 'operator', ''),
	('beta:carol', '2027-01-04 16:53:47.061031+00', 'frozen', 'operator', ''),
	('beta:carol', '2027-01-04 16:53:47.369085+00', 'open', 'operator', '');
INSERT INTO remit.accounts VALUES
	('beta:frozen', 'USD', 'frozen', 0, 0, '2027-01-04 16:53:36.492567+00', 0),
	('beta:closed', 'USD', 'closed', 0, 0, '2027-01-04 16:53:36.564017+00', 0),
	('beta:lương', 'USD', 'open', 1400, 1, '2027-01-04 16:53:37.545748+00', 0),
	('beta:spender', 'USD', 'open', 0, 2, '2027-01-04 16:53:46.601891+00', 2200),
	('beta:carol', 'USD', 'open', 3050, 3, '2027-01-04 16:54:53.63872+00', 0),
	('beta:zero​width', 'USD', 'open', 2000, 2, '2027-01-04 16:54:53.63872+00', 0),
	('beta:bob', 'USD', 'open', 87300, 12, '2027-01-04 16:54:54.121203+00', 100);
INSERT INTO remit.events OVERRIDING SYSTEM VALUE VALUES
	(1, 'dfd1b355-59de-47f5-80d0-2a5d948a8ddb', '2027-01-04 16:53:37.155147+00', '2027-01-04 16:55:44.620755+00', 7, 'transfer.completed', 'from-beta', '{"transaction_id":"from-beta","status":"COMPLETED","current_step":"done","executed_steps":["debit","credit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"from-beta","source_account_id":"beta:bob","target_account_id":"alpha:ann","amount":{"amount":100,"currency":"USD"}},"created_at":"2027-01-04T16:53:37.124500Z","ended_at":"2027-01-04T16:53:37.155147Z"}', 'the endpoint answered 404 Not Found'),
	(2, '401f0347-2128-4a1b-ae14-68e2ff36bead', '2027-01-04 16:53:46.633795+00', '2027-01-04 16:55:54.211619+00', 7, 'transfer.completed', 'spent', '{"transaction_id":"spent","status":"COMPLETED","current_step":"done","executed_steps":["debit","credit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"spent","source_account_id":"beta:spender","target_account_id":"beta:bob","amount":{"amount":2200,"currency":"USD"}},"created_at":"2027-01-04T16:53:46.601891Z","ended_at":"2027-01-04T16:53:46.633795Z"}', 'the endpoint answered 404 Not Found');
INSERT INTO remit.journal VALUES
	('2027-01-04 16:53:36.88716+00', 1, 1000, 1000, 'beta:bob', 'USD', 'credit', 'alpha', 'completed'),
	('2027-01-04 16:53:37.1245+00', 2, -100, 900, 'beta:bob', 'USD', 'debit', 'alpha', 'from-beta'),
	('2027-01-04 16:53:37.545748+00', 1, 1400, 1400, 'beta:lương', 'USD', 'credit', 'alpha', 'lương-1'),
	('2027-01-04 16:53:37.845677+00', 1, 1500, 1500, 'beta:zero​width', 'USD', 'credit', 'alpha', 'zero​width-1'),
	('2027-01-04 16:53:38.292561+00', 3, 1600, 2500, 'beta:bob', 'USD', 'credit', 'alpha', 'captured'),
	('2027-01-04 16:53:43.009033+00', 4, 60100, 62600, 'beta:bob', 'USD', 'credit', 'alpha', 'approved'),
	('2027-01-04 16:53:46.253916+00', 5, 2100, 64700, 'beta:bob', 'USD', 'credit', 'alpha', 'reversed'),
	('2027-01-04 16:53:46.381781+00', 6, -2100, 62600, 'beta:bob', 'USD', 'take_back', 'alpha', 'reversed'),
	('2027-01-04 16:53:46.522483+00', 1, 2200, 2200, 'beta:spender', 'USD', 'credit', 'alpha', 'reversal-failed'),
	('2027-01-04 16:53:46.601891+00', 2, -2200, 0, 'beta:spender', 'USD', 'debit', 'beta', 'spent'),
	('2027-01-04 16:53:46.626683+00', 7, 2200, 64800, 'beta:bob', 'USD', 'credit', 'beta', 'spent'),
	('2027-01-04 16:53:46.981357+00', 1, 2300, 2300, 'beta:carol', 'USD', 'credit', 'alpha', 'reversed-second-time'),
	('2027-01-04 16:53:47.581799+00', 2, -2300, 0, 'beta:carol', 'USD', 'take_back', 'alpha', 'reversed-second-time'),
	('2027-01-04 16:54:53.63872+00', 8, 10000, 74800, 'beta:bob', 'USD', 'credit', 'alpha', 'payroll-f2fd73f64f6fc7f6f5dbb6d0'),
	('2027-01-04 16:54:53.63872+00', 9, 10000, 84800, 'beta:bob', 'USD', 'credit', 'alpha', 'payroll-463de00d1e7053ab1d3226b0'),
	('2027-01-04 16:54:53.63872+00', 3, 3050, 3050, 'beta:carol', 'USD', 'credit', 'alpha', 'payroll-9c2dc91b37aaa5da25ace2d9'),
	('2027-01-04 16:54:53.63872+00', 2, 500, 2000, 'beta:zero​width', 'USD', 'credit', 'alpha', 'payroll-bf77a45727dca0c327d66bed'),
	('2027-01-04 16:54:53.697838+00', 10, 2500, 87300, 'beta:bob', 'USD', 'credit', 'alpha', 'before-take-back'),
	('2027-01-04 16:54:53.869536+00', 11, 2600, 89900, 'beta:bob', 'USD', 'credit', 'alpha', 'after-take-back'),
	('2027-01-04 16:54:54.121203+00', 12, -2600, 87300, 'beta:bob', 'USD', 'take_back', 'alpha', 'after-take-back');
INSERT INTO remit.ledger VALUES
	(true, 'beta', true, NULL, 0, NULL);
INSERT INTO remit.migrations VALUES
	(1, 'ledger', '2027-01-04 16:53:36.338149+00', true, '\xc6b49444694a462e5d0d8a4b9b1a1832e5c686db3bada0a0675caf05080a7c9278e374e296c6864489a4d10f8b173ee3', 10216030);
INSERT INTO remit.slots VALUES
	('2027-01-04 16:53:36.88716+00', 1000, 0, 'alpha', 'completed', 'beta:bob', 'USD', 'applied', NULL),
	('2027-01-04 16:53:37.389763+00', 1300, 0, 'alpha', 'refunded', 'beta:frozen', 'USD', 'rejected', 'account_frozen'),
	('2027-01-04 16:53:37.545748+00', 1400, 0, 'alpha', 'lương-1', 'beta:lương', 'USD', 'applied', NULL),
	('2027-01-04 16:53:37.845677+00', 1500, 0, 'alpha', 'zero​width-1', 'beta:zero​width', 'USD', 'applied', NULL),
	('2027-01-04 16:53:38.292561+00', 1600, 0, 'alpha', 'captured', 'beta:bob', 'USD', 'applied', NULL),
	('2027-01-04 16:53:38.741649+00', 1700, 0, 'alpha', 'cancelled', 'beta:bob', 'USD', 'fenced', NULL),
	('2027-01-04 16:53:40.029203+00', 1800, 0, 'alpha', 'expired', 'beta:bob', 'USD', 'fenced', NULL),
	('2027-01-04 16:53:43.009033+00', 60100, 0, 'alpha', 'approved', 'beta:bob', 'USD', 'applied', NULL),
	('2027-01-04 16:53:46.253916+00', 2100, 0, 'alpha', 'reversed', 'beta:bob', 'USD', 'applied', NULL),
	('2027-01-04 16:53:46.381781+00', 2100, 1, 'alpha', 'reversed', 'beta:bob', 'USD', 'applied', NULL),
	('2027-01-04 16:53:46.522483+00', 2200, 0, 'alpha', 'reversal-failed', 'beta:spender', 'USD', 'applied', NULL),
	('2027-01-04 16:53:46.626683+00', 2200, 0, 'beta', 'spent', 'beta:bob', 'USD', 'applied', NULL),
	('2027-01-04 16:53:46.747899+00', 2200, 1, 'alpha', 'reversal-failed', 'beta:spender', 'USD', 'rejected', 'insufficient_funds'),
	('2027-01-04 16:53:46.981357+00', 2300, 0, 'alpha', 'reversed-second-time', 'beta:carol', 'USD', 'applied', NULL),
	('2027-01-04 16:53:47.281578+00', 2300, 1, 'alpha', 'reversed-second-time', 'beta:carol', 'USD', 'rejected', 'account_frozen'),
	('2027-01-04 16:53:47.581799+00', 2300, 2, 'alpha', 'reversed-second-time', 'beta:carol', 'USD', 'applied', NULL),
	('2027-01-04 16:54:53.63872+00', 10000, 0, 'alpha', 'payroll-463de00d1e7053ab1d3226b0', 'beta:bob', 'USD', 'applied', NULL),
	('2027-01-04 16:54:53.63872+00', 3050, 0, 'alpha', 'payroll-9c2dc91b37aaa5da25ace2d9', 'beta:carol', 'USD', 'applied', NULL),
	('2027-01-04 16:54:53.63872+00', 500, 0, 'alpha', 'payroll-bf77a45727dca0c327d66bed', 'beta:zero​width', 'USD', 'applied', NULL),
	('2027-01-04 16:54:53.63872+00', 10000, 0, 'alpha', 'payroll-f2fd73f64f6fc7f6f5dbb6d0', 'beta:bob', 'USD', 'applied', NULL),
	('2027-01-04 16:54:53.697838+00', 2500, 0, 'alpha', 'before-take-back', 'beta:bob', 'USD', 'applied', NULL),
	('2027-01-04 16:54:53.869536+00', 2600, 0, 'alpha', 'after-take-back', 'beta:bob', 'USD', 'applied', NULL),
	('2027-01-04 16:54:54.121203+00', 2600, 1, 'alpha', 'after-take-back', 'beta:bob', 'USD', 'applied', NULL),
	('2027-01-04 16:54:56.026186+00', 2700, 0, 'alpha', 'before-refund', 'beta:nobody', 'USD', 'rejected', 'unknown_account');
INSERT INTO remit.transfers VALUES
	('2027-01-04 16:53:37.1245+00', 100, 'from-beta', 'beta:bob', 'alpha:ann', 'USD', NULL, NULL, NULL, NULL, NULL, NULL, 'applied', 'COMPLETED', 0, 'applied', NULL, NULL, '2027-01-04 16:53:37.155147+00', NULL, NULL),
	('2027-01-04 16:53:46.601891+00', 2200, 'spent', 'beta:spender', 'beta:bob', 'USD', NULL, NULL, NULL, NULL, NULL, NULL, 'applied', 'COMPLETED', 0, 'applied', NULL, NULL, '2027-01-04 16:53:46.633795+00', NULL, NULL);
SELECT pg_catalog.setval('remit.events_number_seq', 2, true);
ALTER TABLE ONLY remit.accounts
    ADD CONSTRAINT accounts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY remit.batches
    ADD CONSTRAINT batches_pkey PRIMARY KEY (id);
ALTER TABLE ONLY remit.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (number);
ALTER TABLE ONLY remit.fundings
    ADD CONSTRAINT fundings_pkey PRIMARY KEY (id);
ALTER TABLE ONLY remit.journal
    ADD CONSTRAINT journal_pkey PRIMARY KEY (account, posted_at, number);
ALTER TABLE ONLY remit.ledger
    ADD CONSTRAINT ledger_pkey PRIMARY KEY (is_only_row);
ALTER TABLE ONLY remit.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY remit.slots
    ADD CONSTRAINT slots_pkey PRIMARY KEY (source_ledger, id, attempt);
ALTER TABLE ONLY remit.transfers
    ADD CONSTRAINT transfers_pkey PRIMARY KEY (id);
CREATE INDEX account_decisions_account_decided_at_idx ON remit.account_decisions USING btree (account, decided_at);
CREATE INDEX events_due_at_idx ON remit.events USING btree (due_at);
CREATE INDEX journal_posted_at_idx ON remit.journal USING brin (posted_at);
CREATE INDEX slots_created_at_idx ON remit.slots USING brin (created_at);
CREATE INDEX transfers_batch_created_at_idx ON remit.transfers USING btree (batch, created_at) WHERE (batch IS NOT NULL);
CREATE INDEX transfers_created_at_idx ON remit.transfers USING btree (created_at);
CREATE INDEX transfers_due_at_idx ON remit.transfers USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX transfers_id_idx ON remit.transfers USING btree (id) WHERE (controls @> '{"payout": {"contradicted": true}}'::jsonb);
CREATE INDEX transfers_source_created_at_idx ON remit.transfers USING btree (source, created_at);
CREATE INDEX transfers_status_created_at_idx ON remit.transfers USING btree (status, created_at) WHERE (status <> 'COMPLETED'::text);
CREATE INDEX transfers_target_created_at_idx ON remit.transfers USING btree (target, created_at);
CREATE TRIGGER answers_stand AFTER UPDATE ON remit.transfers FOR EACH ROW WHEN ((((old.status = 'COMPENSATED'::text) AND (new.status <> old.status)) OR ((old.slot IS NOT NULL) AND (new.attempt <= old.attempt) AND (new.slot IS DISTINCT FROM old.slot)))) EXECUTE FUNCTION remit.refuse();
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON remit.account_decisions FOR EACH STATEMENT EXECUTE FUNCTION remit.refuse();
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON remit.batches FOR EACH STATEMENT EXECUTE FUNCTION remit.refuse();
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON remit.fundings FOR EACH STATEMENT EXECUTE FUNCTION remit.refuse();
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON remit.journal FOR EACH STATEMENT EXECUTE FUNCTION remit.refuse();
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON remit.slots FOR EACH STATEMENT EXECUTE FUNCTION remit.refuse();
CREATE TRIGGER kept BEFORE DELETE OR UPDATE OF id, currency OR TRUNCATE ON remit.accounts FOR EACH STATEMENT EXECUTE FUNCTION remit.refuse();
CREATE TRIGGER kept BEFORE DELETE OR UPDATE OF id, source, target, amount_minor, currency, memo, delay_seconds, hold_seconds, deadline_seconds, debit, created_at OR TRUNCATE ON remit.transfers FOR EACH STATEMENT EXECUTE FUNCTION remit.refuse();
ALTER TABLE ONLY remit.account_decisions
    ADD CONSTRAINT account_decisions_account_fkey FOREIGN KEY (account) REFERENCES remit.accounts(id);
