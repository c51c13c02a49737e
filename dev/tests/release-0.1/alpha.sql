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
INSERT INTO remit.accounts VALUES
	('alpha:ann', 'USD', 'open', 1200, 2, '2027-01-04 16:53:37.151012+00', 0),
	('alpha:co', 'USD', 'open', 76450, 5, '2027-01-04 16:54:53.624017+00', 23550),
	('alpha:alice', 'USD', 'open', 651800, 32, '2027-01-04 16:55:00.107645+00', 348200);
INSERT INTO remit.batches VALUES
	('payroll', '\x8c52dd5f9d6de36e24fed3f55305b5a4', '{2036707908343542983,6693203050224425465,6693203050224425465,6758638816798513071}', '2027-01-04 16:54:53.600483+00', 'operator');
INSERT INTO remit.events OVERRIDING SYSTEM VALUE VALUES
	(1, '6cbed456-dc77-41c8-858f-2cc3a9bbbb19', '2027-01-04 16:53:36.898027+00', '2027-01-04 16:55:44.596772+00', 7, 'transfer.completed', 'completed', '{"transaction_id":"completed","status":"COMPLETED","current_step":"done","executed_steps":["debit","credit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"completed","source_account_id":"alpha:alice","target_account_id":"beta:bob","amount":{"amount":1000,"currency":"USD"},"memo":"an invoice"},"created_at":"2027-01-04T16:53:36.856409Z","ended_at":"2027-01-04T16:53:36.898027Z"}', 'the endpoint answered 404 Not Found'),
	(2, '5523831f-1aa4-431d-a3f8-1f26cc73c34e', '2027-01-04 16:53:37.045999+00', '2027-01-04 16:55:44.852771+00', 7, 'transfer.completed', 'one-ledger', '{"transaction_id":"one-ledger","status":"COMPLETED","current_step":"done","executed_steps":["debit","credit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"one-ledger","source_account_id":"alpha:alice","target_account_id":"alpha:ann","amount":{"amount":1100,"currency":"USD"}},"created_at":"2027-01-04T16:53:36.997724Z","ended_at":"2027-01-04T16:53:37.045999Z"}', 'the endpoint answered 404 Not Found'),
	(3, '188876e2-c075-41f8-a58b-52ad80824dbe', '2027-01-04 16:53:37.242986+00', '2027-01-04 16:55:44.852771+00', 7, 'transfer.failed', 'failed', '{"transaction_id":"failed","status":"FAILED","current_step":"done","executed_steps":[],"compensated":false,"failure_reason":"unknown_account","request":{"transaction_id":"failed","source_account_id":"alpha:nobody","target_account_id":"beta:bob","amount":{"amount":1200,"currency":"USD"}},"created_at":"2027-01-04T16:53:37.242986Z","ended_at":"2027-01-04T16:53:37.242986Z"}', 'the endpoint answered 404 Not Found'),
	(4, '8c6daed9-acaf-40ff-a684-c0118886c97f', '2027-01-04 16:53:37.425651+00', '2027-01-04 16:55:45.108383+00', 7, 'transfer.compensated', 'refunded', '{"transaction_id":"refunded","status":"COMPENSATED","current_step":"done","executed_steps":["debit","refund"],"compensated":true,"failure_reason":"account_frozen","request":{"transaction_id":"refunded","source_account_id":"alpha:alice","target_account_id":"beta:frozen","amount":{"amount":1300,"currency":"USD"}},"created_at":"2027-01-04T16:53:37.359668Z","ended_at":"2027-01-04T16:53:37.425651Z"}', 'the endpoint answered 404 Not Found'),
	(6, '61788c9b-cb0e-4fb4-b950-fa181cbb1b2f', '2027-01-04 16:53:37.853865+00', '2027-01-04 16:55:45.615787+00', 7, 'transfer.completed', 'zero​width-1', '{"transaction_id":"zero​width-1","status":"COMPLETED","current_step":"done","executed_steps":["debit","credit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"zero​width-1","source_account_id":"alpha:alice","target_account_id":"beta:zero​width","amount":{"amount":1500,"currency":"USD"}},"created_at":"2027-01-04T16:53:37.742206Z","ended_at":"2027-01-04T16:53:37.853865Z"}', 'the endpoint answered 404 Not Found'),
	(7, '62031c1f-4da4-448c-a53f-227f7c84e95f', '2027-01-04 16:53:38.294754+00', '2027-01-04 16:55:46.123205+00', 7, 'transfer.completed', 'captured', '{"transaction_id":"captured","status":"COMPLETED","current_step":"done","executed_steps":["debit","credit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"captured","source_account_id":"alpha:alice","target_account_id":"beta:bob","amount":{"amount":1600,"currency":"USD"},"hold_seconds":3600},"created_at":"2027-01-04T16:53:38.042241Z","ended_at":"2027-01-04T16:53:38.294754Z","decisions":[{"at":"2027-01-04T16:53:38.158971Z","action":"capture","by":"operator","why":"shipped"}]}', 'the endpoint answered 404 Not Found'),
	(14, '07a752df-e8a4-4b2d-97a2-452317f8d20a', '2027-01-04 16:53:46.26237+00', '2027-01-04 16:55:53.958373+00', 7, 'transfer.completed', 'reversed', '{"transaction_id":"reversed","status":"COMPLETED","current_step":"done","executed_steps":["debit","credit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"reversed","source_account_id":"alpha:alice","target_account_id":"beta:bob","amount":{"amount":2100,"currency":"USD"}},"created_at":"2027-01-04T16:53:46.193230Z","ended_at":"2027-01-04T16:53:46.262370Z"}', 'the endpoint answered 404 Not Found'),
	(18, 'f4d56934-bfc9-4274-be73-5d259fafcf37', '2027-01-04 16:53:46.98636+00', '2027-01-04 16:55:54.723065+00', 7, 'transfer.completed', 'reversed-second-time', '{"transaction_id":"reversed-second-time","status":"COMPLETED","current_step":"done","executed_steps":["debit","credit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"reversed-second-time","source_account_id":"alpha:alice","target_account_id":"beta:carol","amount":{"amount":2300,"currency":"USD"}},"created_at":"2027-01-04T16:53:46.877791Z","ended_at":"2027-01-04T16:53:46.986360Z"}', 'the endpoint answered 404 Not Found'),
	(19, '77b93f2a-32c9-49e2-b769-a08802ab4a9c', '2027-01-04 16:53:47.289803+00', '2027-01-04 16:55:54.977383+00', 7, 'transfer.reversal_failed', 'reversed-second-time', '{"transaction_id":"reversed-second-time","status":"COMPLETED","current_step":"done","executed_steps":["debit","credit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"reversed-second-time","source_account_id":"alpha:alice","target_account_id":"beta:carol","amount":{"amount":2300,"currency":"USD"}},"created_at":"2027-01-04T16:53:46.877791Z","ended_at":"2027-01-04T16:53:47.289803Z","reversal_failure":"account_frozen","decisions":[{"at":"2027-01-04T16:53:47.178258Z","action":{"reverse":{"token":"104b2527-0bb3-4ad0-bcaa-929adb4cc2ff"}},"by":"operator"}]}', 'the endpoint answered 404 Not Found'),
	(8, 'f1c22a0c-2f26-442b-8c9e-4ac5559a500f', '2027-01-04 16:53:38.840206+00', '2027-01-04 16:55:46.631346+00', 7, 'transfer.compensated', 'cancelled', '{"transaction_id":"cancelled","status":"COMPENSATED","current_step":"done","executed_steps":["debit","fence","refund"],"compensated":true,"failure_reason":"cancelled","request":{"transaction_id":"cancelled","source_account_id":"alpha:alice","target_account_id":"beta:bob","amount":{"amount":1700,"currency":"USD"},"hold_seconds":3600},"created_at":"2027-01-04T16:53:38.440765Z","ended_at":"2027-01-04T16:53:38.840206Z","decisions":[{"at":"2027-01-04T16:53:38.543110Z","action":"cancel","by":"operator","why":"wrong payee"}]}', 'the endpoint answered 404 Not Found'),
	(11, 'dad5a222-b8df-496c-9a17-4819f62b0a1a', '2027-01-04 16:53:41.95813+00', '2027-01-04 16:55:49.921017+00', 7, 'transfer.review_opened', 'approved', '{"transaction_id":"approved","status":"MANUAL_REVIEW","current_step":"review","executed_steps":["debit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"approved","source_account_id":"alpha:alice","target_account_id":"beta:bob","amount":{"amount":60100,"currency":"USD"}},"created_at":"2027-01-04T16:53:41.958130Z","gates":[{"gate":"review","reason":"large_amount","detail":"above 500.00 USD"}],"review":{"reason":"large_amount","detail":"above 500.00 USD","owner":"operators","since":"2027-01-04T16:53:41.958130Z","deadline":"2027-01-05T16:53:41.958130Z","overdue":false}}', 'the endpoint answered 404 Not Found'),
	(12, '5956d4a7-9b22-4834-b4d3-40438cb02ec1', '2027-01-04 16:53:43.010629+00', '2027-01-04 16:55:50.928674+00', 7, 'transfer.completed', 'approved', '{"transaction_id":"approved","status":"COMPLETED","current_step":"done","executed_steps":["debit","credit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"approved","source_account_id":"alpha:alice","target_account_id":"beta:bob","amount":{"amount":60100,"currency":"USD"}},"created_at":"2027-01-04T16:53:41.958130Z","ended_at":"2027-01-04T16:53:43.010629Z","decisions":[{"at":"2027-01-04T16:53:42.978014Z","action":"approve","by":"operator","why":"a known customer"}]}', 'the endpoint answered 404 Not Found'),
	(15, 'bee9668c-097b-4270-bef8-2fc7a6c1f3d7', '2027-01-04 16:53:46.406823+00', '2027-01-04 16:55:54.21203+00', 7, 'transfer.compensated', 'reversed', '{"transaction_id":"reversed","status":"COMPENSATED","current_step":"done","executed_steps":["debit","credit","take_back","refund"],"compensated":true,"failure_reason":"reversed","request":{"transaction_id":"reversed","source_account_id":"alpha:alice","target_account_id":"beta:bob","amount":{"amount":2100,"currency":"USD"}},"created_at":"2027-01-04T16:53:46.193230Z","ended_at":"2027-01-04T16:53:46.406823Z","decisions":[{"at":"2027-01-04T16:53:46.350062Z","action":{"reverse":{"token":"fd3f71bd-01f9-4c32-b158-f10ccd3eadd6"}},"by":"operator","why":"sent twice"}]}', 'the endpoint answered 404 Not Found'),
	(20, 'd36d7756-9539-48cf-9a87-c25a3b677357', '2027-01-04 16:53:47.680367+00', '2027-01-04 16:55:55.483333+00', 7, 'transfer.compensated', 'reversed-second-time', '{"transaction_id":"reversed-second-time","status":"COMPENSATED","current_step":"done","executed_steps":["debit","credit","take_back","refund"],"compensated":true,"failure_reason":"reversed","request":{"transaction_id":"reversed-second-time","source_account_id":"alpha:alice","target_account_id":"beta:carol","amount":{"amount":2300,"currency":"USD"}},"created_at":"2027-01-04T16:53:46.877791Z","ended_at":"2027-01-04T16:53:47.680367Z","decisions":[{"at":"2027-01-04T16:53:47.178258Z","action":{"reverse":{"token":"104b2527-0bb3-4ad0-bcaa-929adb4cc2ff"}},"by":"operator"},{"at":"2027-01-04T16:53:47.481080Z","action":{"reverse":{"token":"e20dbed3-671a-4bc0-9418-6ebfba6adb2e"}},"by":"operator"}]}', 'the endpoint answered 404 Not Found'),
	(9, 'c87ac9fd-c27d-4041-beaf-13606d0c9d29', '2027-01-04 16:53:40.041539+00', '2027-01-04 16:55:47.645865+00', 7, 'transfer.compensated', 'expired', '{"transaction_id":"expired","status":"COMPENSATED","current_step":"done","executed_steps":["debit","fence","refund"],"compensated":true,"failure_reason":"hold_expired","request":{"transaction_id":"expired","source_account_id":"alpha:alice","target_account_id":"beta:bob","amount":{"amount":1800,"currency":"USD"},"hold_seconds":1},"created_at":"2027-01-04T16:53:38.992400Z","ended_at":"2027-01-04T16:53:40.041539Z","decisions":[{"at":"2027-01-04T16:53:40.017127Z","action":"expire","by":"remit","why":"the hold ran out"}]}', 'the endpoint answered 404 Not Found'),
	(10, '300bd173-18a1-4d90-ab84-718e9e558606', '2027-01-04 16:53:40.918967+00', '2027-01-04 16:55:48.659127+00', 7, 'transfer.review_opened', 'in-review', '{"transaction_id":"in-review","status":"MANUAL_REVIEW","current_step":"review","executed_steps":["debit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"in-review","source_account_id":"alpha:alice","target_account_id":"beta:bob","amount":{"amount":60000,"currency":"USD"}},"created_at":"2027-01-04T16:53:40.918967Z","gates":[{"gate":"review","reason":"large_amount","detail":"above 500.00 USD"}],"review":{"reason":"large_amount","detail":"above 500.00 USD","owner":"operators","since":"2027-01-04T16:53:40.918967Z","deadline":"2027-01-05T16:53:40.918967Z","overdue":false}}', 'the endpoint answered 404 Not Found'),
	(17, '5fb1d8c1-4bc1-4eec-adbd-0774a76fcd8e', '2027-01-04 16:53:46.749777+00', '2027-01-04 16:55:54.46659+00', 7, 'transfer.reversal_failed', 'reversal-failed', '{"transaction_id":"reversal-failed","status":"COMPLETED","current_step":"done","executed_steps":["debit","credit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"reversal-failed","source_account_id":"alpha:alice","target_account_id":"beta:spender","amount":{"amount":2200,"currency":"USD"}},"created_at":"2027-01-04T16:53:46.500111Z","ended_at":"2027-01-04T16:53:46.749777Z","reversal_failure":"insufficient_funds","decisions":[{"at":"2027-01-04T16:53:46.723184Z","action":{"reverse":{"token":"899d48a5-4f5c-4d2b-a682-5968ee41551b"}},"by":"operator"}]}', 'the endpoint answered 404 Not Found'),
	(5, '11fd427b-ef3b-46d4-9cf7-0989d984c13e', '2027-01-04 16:53:37.553913+00', '2027-01-04 16:55:45.108383+00', 7, 'transfer.completed', 'lương-1', '{"transaction_id":"lương-1","status":"COMPLETED","current_step":"done","executed_steps":["debit","credit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"lương-1","source_account_id":"alpha:alice","target_account_id":"beta:lương","amount":{"amount":1400,"currency":"USD"}},"created_at":"2027-01-04T16:53:37.507727Z","ended_at":"2027-01-04T16:53:37.553913Z"}', 'the endpoint answered 404 Not Found'),
	(13, '57fcbe7e-3d9b-4b9a-a3d5-ceeacd69a74f', '2027-01-04 16:53:44.150115+00', '2027-01-04 16:55:51.938349+00', 7, 'transfer.review_opened', 'fraud-unavailable', '{"transaction_id":"fraud-unavailable","status":"MANUAL_REVIEW","current_step":"review","executed_steps":["debit","check_fraud"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"fraud-unavailable","source_account_id":"alpha:alice","target_account_id":"beta:bob","amount":{"amount":200000,"currency":"USD"}},"created_at":"2027-01-04T16:53:43.098897Z","gates":[{"gate":"review","reason":"fraud_unavailable","detail":"large_amount, above 500.00 USD; the fraud service did not answer in time"}],"review":{"reason":"fraud_unavailable","detail":"large_amount, above 500.00 USD; the fraud service did not answer in time","owner":"operators","since":"2027-01-04T16:53:44.150115Z","deadline":"2027-01-05T16:53:44.150115Z","overdue":false},"decisions":[{"at":"2027-01-04T16:53:44.150115Z","action":{"fraud":"unavailable"},"by":"remit","why":"the fraud service did not answer in time"}]}', 'the endpoint answered 404 Not Found'),
	(16, '5d958437-1b26-410e-ac03-676c7d8aea1e', '2027-01-04 16:53:46.524186+00', '2027-01-04 16:55:54.21203+00', 7, 'transfer.completed', 'reversal-failed', '{"transaction_id":"reversal-failed","status":"COMPLETED","current_step":"done","executed_steps":["debit","credit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"reversal-failed","source_account_id":"alpha:alice","target_account_id":"beta:spender","amount":{"amount":2200,"currency":"USD"}},"created_at":"2027-01-04T16:53:46.500111Z","ended_at":"2027-01-04T16:53:46.524186Z"}', 'the endpoint answered 404 Not Found'),
	(28, '445db71f-f9be-49ce-86e6-3ffd60c48177', '2027-01-04 16:54:53.640295+00', '2027-01-04 16:55:08.887467+00', 4, 'transfer.completed', 'payroll-f2fd73f64f6fc7f6f5dbb6d0', '{"transaction_id":"payroll-f2fd73f64f6fc7f6f5dbb6d0","status":"COMPLETED","current_step":"done","executed_steps":["debit","credit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"payroll-f2fd73f64f6fc7f6f5dbb6d0","source_account_id":"alpha:co","target_account_id":"beta:bob","amount":{"amount":10000,"currency":"USD"},"memo":"January"},"created_at":"2027-01-04T16:54:53.624017Z","ended_at":"2027-01-04T16:54:53.640295Z"}', 'the endpoint answered 404 Not Found'),
	(22, 'ba402c68-d54d-4afa-b997-aedffd482894', '2027-01-04 16:54:52.92581+00', '2027-01-04 16:55:08.118+00', 4, 'transfer.review_opened', 'payout-paid', '{"transaction_id":"payout-paid","status":"MANUAL_REVIEW","current_step":"fence_payout","executed_steps":["debit","send_payout"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"payout-paid","source_account_id":"alpha:alice","target_account_id":"napas:0123","amount":{"amount":2400,"currency":"USD"},"deadline_seconds":5},"created_at":"2027-01-04T16:53:47.882544Z","review":{"reason":"payout_unknown","detail":"the bank has not answered","owner":"operators","since":"2027-01-04T16:54:52.925810Z","deadline":"2027-01-05T16:54:52.925810Z","overdue":false},"decisions":[{"at":"2027-01-04T16:53:47.981977Z","action":{"send":{"token":"ecde9e41-677f-4bcd-ab75-c7d75d5ff707"}},"by":"remit"}]}', 'the endpoint answered 404 Not Found'),
	(23, 'edf5b8dc-41e8-441e-b8ef-18d012f4e695', '2027-01-04 16:54:52.988128+00', '2027-01-04 16:55:08.118+00', 4, 'transfer.review_opened', 'payout-not-paid', '{"transaction_id":"payout-not-paid","status":"MANUAL_REVIEW","current_step":"fence_payout","executed_steps":["debit","send_payout"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"payout-not-paid","source_account_id":"alpha:alice","target_account_id":"napas:0123","amount":{"amount":2400,"currency":"USD"},"deadline_seconds":5},"created_at":"2027-01-04T16:53:47.950830Z","review":{"reason":"payout_unknown","detail":"the bank has not answered","owner":"operators","since":"2027-01-04T16:54:52.988128Z","deadline":"2027-01-05T16:54:52.988128Z","overdue":false},"decisions":[{"at":"2027-01-04T16:53:48.039770Z","action":{"send":{"token":"7f78bdb7-ad5a-413e-8cc8-33cc035fe560"}},"by":"remit"}]}', 'the endpoint answered 404 Not Found'),
	(24, '99816318-c4bf-4bee-87f8-011806dd0dcc', '2027-01-04 16:54:53.018299+00', '2027-01-04 16:55:08.375489+00', 4, 'transfer.review_opened', 'payout-contradicted', '{"transaction_id":"payout-contradicted","status":"MANUAL_REVIEW","current_step":"fence_payout","executed_steps":["debit","send_payout"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"payout-contradicted","source_account_id":"alpha:alice","target_account_id":"napas:0123","amount":{"amount":2400,"currency":"USD"},"deadline_seconds":5},"created_at":"2027-01-04T16:53:47.981717Z","review":{"reason":"payout_unknown","detail":"the bank has not answered","owner":"operators","since":"2027-01-04T16:54:53.018299Z","deadline":"2027-01-05T16:54:53.018299Z","overdue":false},"decisions":[{"at":"2027-01-04T16:53:48.079165Z","action":{"send":{"token":"8e040799-ead6-4dc6-bed7-fa22048da536"}},"by":"remit"}]}', 'the endpoint answered 404 Not Found'),
	(25, '9a5090bf-c68e-4fd6-ad44-6845812f74d1', '2027-01-04 16:54:53.424156+00', '2027-01-04 16:55:08.629837+00', 4, 'transfer.completed', 'payout-paid', '{"transaction_id":"payout-paid","status":"COMPLETED","current_step":"done","executed_steps":["debit","send_payout"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"payout-paid","source_account_id":"alpha:alice","target_account_id":"napas:0123","amount":{"amount":2400,"currency":"USD"},"deadline_seconds":5},"created_at":"2027-01-04T16:53:47.882544Z","ended_at":"2027-01-04T16:54:53.424156Z","bank_reference":"FT1","decisions":[{"at":"2027-01-04T16:53:47.981977Z","action":{"send":{"token":"ecde9e41-677f-4bcd-ab75-c7d75d5ff707"}},"by":"remit"},{"at":"2027-01-04T16:54:53.424156Z","action":{"resolve":{"paid":true,"reference":"FT1"}},"by":"operator"}]}', 'the endpoint answered 404 Not Found'),
	(26, '7bdf25b6-4bfd-4b33-84fc-a45abe95349d', '2027-01-04 16:54:53.470226+00', '2027-01-04 16:55:08.629837+00', 4, 'transfer.compensated', 'payout-not-paid', '{"transaction_id":"payout-not-paid","status":"COMPENSATED","current_step":"done","executed_steps":["debit","send_payout","refund"],"compensated":true,"failure_reason":"payout_rejected","request":{"transaction_id":"payout-not-paid","source_account_id":"alpha:alice","target_account_id":"napas:0123","amount":{"amount":2400,"currency":"USD"},"deadline_seconds":5},"created_at":"2027-01-04T16:53:47.950830Z","ended_at":"2027-01-04T16:54:53.470226Z","bank_reference":"call-1","decisions":[{"at":"2027-01-04T16:53:48.039770Z","action":{"send":{"token":"7f78bdb7-ad5a-413e-8cc8-33cc035fe560"}},"by":"remit"},{"at":"2027-01-04T16:54:53.438950Z","action":{"resolve":{"paid":false,"reference":"call-1"}},"by":"operator"},{"at":"2027-01-04T16:54:53.460018Z","action":"retry","by":"operator"}]}', 'the endpoint answered 404 Not Found'),
	(29, 'ba65663d-9863-4d68-ad23-e0c786124d75', '2027-01-04 16:54:53.640295+00', '2027-01-04 16:55:08.887467+00', 4, 'transfer.completed', 'payroll-463de00d1e7053ab1d3226b0', '{"transaction_id":"payroll-463de00d1e7053ab1d3226b0","status":"COMPLETED","current_step":"done","executed_steps":["debit","credit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"payroll-463de00d1e7053ab1d3226b0","source_account_id":"alpha:co","target_account_id":"beta:bob","amount":{"amount":10000,"currency":"USD"},"memo":"January"},"created_at":"2027-01-04T16:54:53.624017Z","ended_at":"2027-01-04T16:54:53.640295Z"}', 'the endpoint answered 404 Not Found'),
	(32, 'c758005a-876a-4e7e-baee-fb47f0886ce9', '2027-01-04 16:54:53.699553+00', '2027-01-04 16:55:08.887467+00', 4, 'transfer.completed', 'before-take-back', '{"transaction_id":"before-take-back","status":"COMPLETED","current_step":"done","executed_steps":["debit","credit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"before-take-back","source_account_id":"alpha:alice","target_account_id":"beta:bob","amount":{"amount":2500,"currency":"USD"}},"created_at":"2027-01-04T16:54:53.685724Z","ended_at":"2027-01-04T16:54:53.699553Z"}', 'the endpoint answered 404 Not Found'),
	(21, '02bae07a-6ec0-47fb-805a-ce0da7351706', '2027-01-04 16:54:52.873887+00', '2027-01-04 16:55:08.118+00', 4, 'transfer.review_opened', 'payout-unknown', '{"transaction_id":"payout-unknown","status":"MANUAL_REVIEW","current_step":"fence_payout","executed_steps":["debit","send_payout"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"payout-unknown","source_account_id":"alpha:alice","target_account_id":"napas:0123","amount":{"amount":2400,"currency":"USD"},"deadline_seconds":5},"created_at":"2027-01-04T16:53:47.840704Z","review":{"reason":"payout_unknown","detail":"the bank has not answered","owner":"operators","since":"2027-01-04T16:54:52.873887Z","deadline":"2027-01-05T16:54:52.873887Z","overdue":false},"decisions":[{"at":"2027-01-04T16:53:47.945637Z","action":{"send":{"token":"aa1fa263-d501-4e8e-9cdc-c617c60d859c"}},"by":"remit"}]}', 'the endpoint answered 404 Not Found'),
	(31, '9de5ae0b-ea2e-4fcb-a11f-acf2421f121b', '2027-01-04 16:54:53.640295+00', '2027-01-04 16:55:08.887467+00', 4, 'transfer.completed', 'payroll-bf77a45727dca0c327d66bed', '{"transaction_id":"payroll-bf77a45727dca0c327d66bed","status":"COMPLETED","current_step":"done","executed_steps":["debit","credit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"payroll-bf77a45727dca0c327d66bed","source_account_id":"alpha:co","target_account_id":"beta:zero​width","amount":{"amount":500,"currency":"USD"}},"created_at":"2027-01-04T16:54:53.624017Z","ended_at":"2027-01-04T16:54:53.640295Z"}', 'the endpoint answered 404 Not Found'),
	(30, 'b1dfdd33-739b-4e58-9bd9-f9a7efd68631', '2027-01-04 16:54:53.640295+00', '2027-01-04 16:55:08.887467+00', 4, 'transfer.completed', 'payroll-9c2dc91b37aaa5da25ace2d9', '{"transaction_id":"payroll-9c2dc91b37aaa5da25ace2d9","status":"COMPLETED","current_step":"done","executed_steps":["debit","credit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"payroll-9c2dc91b37aaa5da25ace2d9","source_account_id":"alpha:co","target_account_id":"beta:carol","amount":{"amount":3050,"currency":"USD"}},"created_at":"2027-01-04T16:54:53.624017Z","ended_at":"2027-01-04T16:54:53.640295Z"}', 'the endpoint answered 404 Not Found'),
	(33, 'd9cdd855-b95c-46d2-9854-32cd9e09c22f', '2027-01-04 16:54:53.87125+00', '2027-01-04 16:55:09.145181+00', 4, 'transfer.completed', 'after-take-back', '{"transaction_id":"after-take-back","status":"COMPLETED","current_step":"done","executed_steps":["debit","credit"],"compensated":false,"failure_reason":null,"request":{"transaction_id":"after-take-back","source_account_id":"alpha:alice","target_account_id":"beta:bob","amount":{"amount":2600,"currency":"USD"}},"created_at":"2027-01-04T16:54:53.768465Z","ended_at":"2027-01-04T16:54:53.871250Z"}', 'the endpoint answered 404 Not Found'),
	(27, '71bd5d35-5d8e-4231-8108-f0436725a591', '2027-01-04 16:54:53.525744+00', '2027-01-04 16:55:08.887467+00', 4, 'transfer.compensated', 'payout-contradicted', '{"transaction_id":"payout-contradicted","status":"COMPENSATED","current_step":"done","executed_steps":["debit","send_payout","refund"],"compensated":true,"failure_reason":"payout_rejected","request":{"transaction_id":"payout-contradicted","source_account_id":"alpha:alice","target_account_id":"napas:0123","amount":{"amount":2400,"currency":"USD"},"deadline_seconds":5},"created_at":"2027-01-04T16:53:47.981717Z","ended_at":"2027-01-04T16:54:53.525744Z","bank_reference":"call-2","decisions":[{"at":"2027-01-04T16:53:48.079165Z","action":{"send":{"token":"8e040799-ead6-4dc6-bed7-fa22048da536"}},"by":"remit"},{"at":"2027-01-04T16:54:53.497861Z","action":{"resolve":{"paid":false,"reference":"call-2"}},"by":"operator"},{"at":"2027-01-04T16:54:53.514722Z","action":"retry","by":"operator"}]}', 'the endpoint answered 404 Not Found');
INSERT INTO remit.fundings VALUES
	('funding', 'alpha:alice', 1000000, 'USD', '2027-01-04 16:53:36.716929+00', 'operator'),
	('opening-79f331599dad557d320f5e08', 'alpha:co', 100000, 'USD', '2027-01-04 16:53:36.757767+00', 'operator');
INSERT INTO remit.journal VALUES
	('2027-01-04 16:53:36.716929+00', 1, 1000000, 1000000, 'alpha:alice', 'USD', 'funding', NULL, 'funding'),
	('2027-01-04 16:53:36.757767+00', 1, 100000, 100000, 'alpha:co', 'USD', 'funding', NULL, 'opening-79f331599dad557d320f5e08'),
	('2027-01-04 16:53:36.856409+00', 2, -1000, 999000, 'alpha:alice', 'USD', 'debit', 'beta', 'completed'),
	('2027-01-04 16:53:36.997724+00', 3, -1100, 997900, 'alpha:alice', 'USD', 'debit', 'alpha', 'one-ledger'),
	('2027-01-04 16:53:37.02946+00', 1, 1100, 1100, 'alpha:ann', 'USD', 'credit', 'alpha', 'one-ledger'),
	('2027-01-04 16:53:37.151012+00', 2, 100, 1200, 'alpha:ann', 'USD', 'credit', 'beta', 'from-beta'),
	('2027-01-04 16:53:37.359668+00', 4, -1300, 996600, 'alpha:alice', 'USD', 'debit', 'beta', 'refunded'),
	('2027-01-04 16:53:37.425651+00', 5, 1300, 997900, 'alpha:alice', 'USD', 'refund', 'beta', 'refunded'),
	('2027-01-04 16:53:37.507727+00', 6, -1400, 996500, 'alpha:alice', 'USD', 'debit', 'beta', 'lương-1'),
	('2027-01-04 16:53:37.742206+00', 7, -1500, 995000, 'alpha:alice', 'USD', 'debit', 'beta', 'zero​width-1'),
	('2027-01-04 16:53:38.042241+00', 8, -1600, 993400, 'alpha:alice', 'USD', 'debit', 'beta', 'captured'),
	('2027-01-04 16:53:38.440765+00', 9, -1700, 991700, 'alpha:alice', 'USD', 'debit', 'beta', 'cancelled'),
	('2027-01-04 16:53:38.840206+00', 10, 1700, 993400, 'alpha:alice', 'USD', 'refund', 'beta', 'cancelled'),
	('2027-01-04 16:53:38.9924+00', 11, -1800, 991600, 'alpha:alice', 'USD', 'debit', 'beta', 'expired'),
	('2027-01-04 16:53:40.041539+00', 12, 1800, 993400, 'alpha:alice', 'USD', 'refund', 'beta', 'expired'),
	('2027-01-04 16:53:40.23839+00', 13, -1900, 991500, 'alpha:alice', 'USD', 'debit', 'beta', 'held'),
	('2027-01-04 16:53:40.338906+00', 14, -2000, 989500, 'alpha:alice', 'USD', 'debit', 'beta', 'delayed'),
	('2027-01-04 16:53:40.918967+00', 15, -60000, 929500, 'alpha:alice', 'USD', 'debit', 'beta', 'in-review'),
	('2027-01-04 16:53:41.95813+00', 16, -60100, 869400, 'alpha:alice', 'USD', 'debit', 'beta', 'approved'),
	('2027-01-04 16:53:43.098897+00', 17, -200000, 669400, 'alpha:alice', 'USD', 'debit', 'beta', 'fraud-unavailable'),
	('2027-01-04 16:53:46.19323+00', 18, -2100, 667300, 'alpha:alice', 'USD', 'debit', 'beta', 'reversed'),
	('2027-01-04 16:53:46.406823+00', 19, 2100, 669400, 'alpha:alice', 'USD', 'refund', 'beta', 'reversed'),
	('2027-01-04 16:53:46.500111+00', 20, -2200, 667200, 'alpha:alice', 'USD', 'debit', 'beta', 'reversal-failed'),
	('2027-01-04 16:53:46.877791+00', 21, -2300, 664900, 'alpha:alice', 'USD', 'debit', 'beta', 'reversed-second-time'),
	('2027-01-04 16:53:47.680367+00', 22, 2300, 667200, 'alpha:alice', 'USD', 'refund', 'beta', 'reversed-second-time'),
	('2027-01-04 16:53:47.840704+00', 23, -2400, 664800, 'alpha:alice', 'USD', 'debit', 'napas', 'payout-unknown'),
	('2027-01-04 16:53:47.882544+00', 24, -2400, 662400, 'alpha:alice', 'USD', 'debit', 'napas', 'payout-paid'),
	('2027-01-04 16:53:47.95083+00', 25, -2400, 660000, 'alpha:alice', 'USD', 'debit', 'napas', 'payout-not-paid'),
	('2027-01-04 16:53:47.981717+00', 26, -2400, 657600, 'alpha:alice', 'USD', 'debit', 'napas', 'payout-contradicted'),
	('2027-01-04 16:54:53.470226+00', 27, 2400, 660000, 'alpha:alice', 'USD', 'refund', 'napas', 'payout-not-paid'),
	('2027-01-04 16:54:53.525744+00', 28, 2400, 662400, 'alpha:alice', 'USD', 'refund', 'napas', 'payout-contradicted'),
	('2027-01-04 16:54:53.624017+00', 2, -10000, 90000, 'alpha:co', 'USD', 'debit', 'beta', 'payroll-f2fd73f64f6fc7f6f5dbb6d0'),
	('2027-01-04 16:54:53.624017+00', 3, -10000, 80000, 'alpha:co', 'USD', 'debit', 'beta', 'payroll-463de00d1e7053ab1d3226b0'),
	('2027-01-04 16:54:53.624017+00', 4, -3050, 76950, 'alpha:co', 'USD', 'debit', 'beta', 'payroll-9c2dc91b37aaa5da25ace2d9'),
	('2027-01-04 16:54:53.624017+00', 5, -500, 76450, 'alpha:co', 'USD', 'debit', 'beta', 'payroll-bf77a45727dca0c327d66bed'),
	('2027-01-04 16:54:53.685724+00', 29, -2500, 659900, 'alpha:alice', 'USD', 'debit', 'beta', 'before-take-back'),
	('2027-01-04 16:54:53.768465+00', 30, -2600, 657300, 'alpha:alice', 'USD', 'debit', 'beta', 'after-take-back'),
	('2027-01-04 16:54:56.008625+00', 31, -2700, 654600, 'alpha:alice', 'USD', 'debit', 'beta', 'before-refund'),
	('2027-01-04 16:55:00.107645+00', 32, -2800, 651800, 'alpha:alice', 'USD', 'debit', 'beta', 'before-credit');
INSERT INTO remit.ledger VALUES
	(true, 'alpha', true, '2027-01-04 16:53:36.510107+00', 0, '2027-01-04 16:53:36.510107+00');
INSERT INTO remit.migrations VALUES
	(1, 'ledger', '2027-01-04 16:53:36.30435+00', true, '\xc6b49444694a462e5d0d8a4b9b1a1832e5c686db3bada0a0675caf05080a7c9278e374e296c6864489a4d10f8b173ee3', 10680097);
INSERT INTO remit.slots VALUES
	('2027-01-04 16:53:37.02946+00', 1100, 0, 'alpha', 'one-ledger', 'alpha:ann', 'USD', 'applied', NULL),
	('2027-01-04 16:53:37.151012+00', 100, 0, 'beta', 'from-beta', 'alpha:ann', 'USD', 'applied', NULL);
INSERT INTO remit.transfers VALUES
	('2027-01-04 16:53:36.856409+00', 1000, 'completed', 'alpha:alice', 'beta:bob', 'USD', NULL, 'an invoice', NULL, NULL, NULL, NULL, 'applied', 'COMPLETED', 0, 'applied', NULL, NULL, '2027-01-04 16:53:36.898027+00', NULL, NULL),
	('2027-01-04 16:53:36.997724+00', 1100, 'one-ledger', 'alpha:alice', 'alpha:ann', 'USD', NULL, NULL, NULL, NULL, NULL, NULL, 'applied', 'COMPLETED', 0, 'applied', NULL, NULL, '2027-01-04 16:53:37.045999+00', NULL, NULL),
	('2027-01-04 16:53:37.242986+00', 1200, 'failed', 'alpha:nobody', 'beta:bob', 'USD', NULL, NULL, NULL, NULL, NULL, NULL, 'rejected', 'FAILED', 0, NULL, 'unknown_account', '2027-01-04 16:53:37.242986+00', '2027-01-04 16:53:37.242986+00', NULL, NULL),
	('2027-01-04 16:53:37.359668+00', 1300, 'refunded', 'alpha:alice', 'beta:frozen', 'USD', NULL, NULL, NULL, NULL, NULL, NULL, 'applied', 'COMPENSATED', 0, 'rejected', 'account_frozen', '2027-01-04 16:53:37.40197+00', '2027-01-04 16:53:37.425651+00', NULL, NULL),
	('2027-01-04 16:53:37.507727+00', 1400, 'lương-1', 'alpha:alice', 'beta:lương', 'USD', NULL, NULL, NULL, NULL, NULL, NULL, 'applied', 'COMPLETED', 0, 'applied', NULL, NULL, '2027-01-04 16:53:37.553913+00', NULL, NULL),
	('2027-01-04 16:53:37.742206+00', 1500, 'zero​width-1', 'alpha:alice', 'beta:zero​width', 'USD', NULL, NULL, NULL, NULL, NULL, NULL, 'applied', 'COMPLETED', 0, 'applied', NULL, NULL, '2027-01-04 16:53:37.853865+00', NULL, NULL),
	('2027-01-04 16:53:38.042241+00', 1600, 'captured', 'alpha:alice', 'beta:bob', 'USD', NULL, NULL, NULL, 3600, NULL, NULL, 'applied', 'COMPLETED', 0, 'applied', NULL, NULL, '2027-01-04 16:53:38.294754+00', NULL, '{"ready_at": "2027-01-04T16:53:38.158971Z", "decisions": [{"at": "2027-01-04T16:53:38.158971Z", "by": "operator", "why": "shipped", "action": "capture"}]}'),
	('2027-01-04 16:53:38.440765+00', 1700, 'cancelled', 'alpha:alice', 'beta:bob', 'USD', NULL, NULL, NULL, 3600, NULL, NULL, 'applied', 'COMPENSATED', 0, 'fenced', 'cancelled', '2027-01-04 16:53:38.54311+00', '2027-01-04 16:53:38.840206+00', NULL, '{"gates": [{"gate": "hold", "until": "2027-01-04T17:53:38.440765Z"}], "decisions": [{"at": "2027-01-04T16:53:38.543110Z", "by": "operator", "why": "wrong payee", "action": "cancel"}]}'),
	('2027-01-04 16:53:38.9924+00', 1800, 'expired', 'alpha:alice', 'beta:bob', 'USD', NULL, NULL, NULL, 1, NULL, NULL, 'applied', 'COMPENSATED', 0, 'fenced', 'hold_expired', '2027-01-04 16:53:40.017127+00', '2027-01-04 16:53:40.041539+00', NULL, '{"gates": [{"gate": "hold", "until": "2027-01-04T16:53:39.992400Z"}], "decisions": [{"at": "2027-01-04T16:53:40.017127Z", "by": "remit", "why": "the hold ran out", "action": "expire"}]}'),
	('2027-01-04 16:53:40.23839+00', 1900, 'held', 'alpha:alice', 'beta:bob', 'USD', NULL, NULL, NULL, 3600, NULL, NULL, 'applied', 'PENDING', 0, NULL, NULL, NULL, NULL, '2027-01-04 17:53:40.23839+00', '{"gates": [{"gate": "hold", "until": "2027-01-04T17:53:40.238390Z"}]}'),
	('2027-01-04 16:53:40.338906+00', 2000, 'delayed', 'alpha:alice', 'beta:bob', 'USD', NULL, NULL, 3600, NULL, NULL, NULL, 'applied', 'PENDING', 0, NULL, NULL, NULL, NULL, '2027-01-04 17:53:40.338906+00', '{"gates": [{"gate": "delay", "until": "2027-01-04T17:53:40.338906Z"}]}'),
	('2027-01-04 16:53:40.918967+00', 60000, 'in-review', 'alpha:alice', 'beta:bob', 'USD', NULL, NULL, NULL, NULL, NULL, NULL, 'applied', 'MANUAL_REVIEW', 0, NULL, NULL, NULL, NULL, '2027-01-05 16:53:40.918967+00', '{"gates": [{"gate": "review", "detail": "above 500.00 USD", "reason": "large_amount"}], "review": {"owner": "operators", "since": "2027-01-04T16:53:40.918967Z", "detail": "above 500.00 USD", "reason": "large_amount", "overdue": false, "deadline": "2027-01-05T16:53:40.918967Z"}}'),
	('2027-01-04 16:53:41.95813+00', 60100, 'approved', 'alpha:alice', 'beta:bob', 'USD', NULL, NULL, NULL, NULL, NULL, NULL, 'applied', 'COMPLETED', 0, 'applied', NULL, NULL, '2027-01-04 16:53:43.010629+00', NULL, '{"ready_at": "2027-01-04T16:53:42.978014Z", "decisions": [{"at": "2027-01-04T16:53:42.978014Z", "by": "operator", "why": "a known customer", "action": "approve"}]}'),
	('2027-01-04 16:53:43.098897+00', 200000, 'fraud-unavailable', 'alpha:alice', 'beta:bob', 'USD', NULL, NULL, NULL, NULL, NULL, NULL, 'applied', 'MANUAL_REVIEW', 0, NULL, NULL, NULL, NULL, '2027-01-05 16:53:44.150115+00', '{"gates": [{"gate": "review", "detail": "large_amount, above 500.00 USD; the fraud service did not answer in time", "reason": "fraud_unavailable"}], "review": {"owner": "operators", "since": "2027-01-04T16:53:44.150115Z", "detail": "large_amount, above 500.00 USD; the fraud service did not answer in time", "reason": "fraud_unavailable", "overdue": false, "deadline": "2027-01-05T16:53:44.150115Z"}, "ready_at": "2027-01-04T16:53:44.150115Z", "decisions": [{"at": "2027-01-04T16:53:44.150115Z", "by": "remit", "why": "the fraud service did not answer in time", "action": {"fraud": "unavailable"}}]}'),
	('2027-01-04 16:53:46.19323+00', 2100, 'reversed', 'alpha:alice', 'beta:bob', 'USD', NULL, NULL, NULL, NULL, NULL, NULL, 'applied', 'COMPENSATED', 1, 'applied', 'reversed', '2027-01-04 16:53:46.389787+00', '2027-01-04 16:53:46.406823+00', NULL, '{"ready_at": "2027-01-04T16:53:46.350062Z", "decisions": [{"at": "2027-01-04T16:53:46.350062Z", "by": "operator", "why": "sent twice", "action": {"reverse": {"token": "fd3f71bd-01f9-4c32-b158-f10ccd3eadd6"}}}]}'),
	('2027-01-04 16:53:46.500111+00', 2200, 'reversal-failed', 'alpha:alice', 'beta:spender', 'USD', NULL, NULL, NULL, NULL, NULL, NULL, 'applied', 'COMPLETED', 1, 'rejected', 'insufficient_funds', '2027-01-04 16:53:46.749777+00', '2027-01-04 16:53:46.749777+00', NULL, '{"ready_at": "2027-01-04T16:53:46.723184Z", "decisions": [{"at": "2027-01-04T16:53:46.723184Z", "by": "operator", "action": {"reverse": {"token": "899d48a5-4f5c-4d2b-a682-5968ee41551b"}}}]}'),
	('2027-01-04 16:53:46.877791+00', 2300, 'reversed-second-time', 'alpha:alice', 'beta:carol', 'USD', NULL, NULL, NULL, NULL, NULL, NULL, 'applied', 'COMPENSATED', 2, 'applied', 'reversed', '2027-01-04 16:53:47.587494+00', '2027-01-04 16:53:47.680367+00', NULL, '{"ready_at": "2027-01-04T16:53:47.481080Z", "decisions": [{"at": "2027-01-04T16:53:47.178258Z", "by": "operator", "action": {"reverse": {"token": "104b2527-0bb3-4ad0-bcaa-929adb4cc2ff"}}}, {"at": "2027-01-04T16:53:47.481080Z", "by": "operator", "action": {"reverse": {"token": "e20dbed3-671a-4bc0-9418-6ebfba6adb2e"}}}]}'),
	('2027-01-04 16:53:47.882544+00', 2400, 'payout-paid', 'alpha:alice', 'napas:0123', 'USD', NULL, NULL, NULL, NULL, 5, NULL, 'applied', 'COMPLETED', 0, 'applied', NULL, NULL, '2027-01-04 16:54:53.424156+00', NULL, '{"payout": {"sending": {"since": "2027-01-04T16:53:47.981977Z", "token": "ecde9e41-677f-4bcd-ab75-c7d75d5ff707", "until": "2027-01-04T16:53:52.882544Z"}, "reference": "FT1", "task_queue": "nobody", "contradicted": false, "key_lifetime_seconds": 86400}, "decisions": [{"at": "2027-01-04T16:53:47.981977Z", "by": "remit", "action": {"send": {"token": "ecde9e41-677f-4bcd-ab75-c7d75d5ff707"}}}, {"at": "2027-01-04T16:54:53.424156Z", "by": "operator", "action": {"resolve": {"paid": true, "reference": "FT1"}}}]}'),
	('2027-01-04 16:53:47.95083+00', 2400, 'payout-not-paid', 'alpha:alice', 'napas:0123', 'USD', NULL, NULL, NULL, NULL, 5, NULL, 'applied', 'COMPENSATED', 0, 'rejected', 'payout_rejected', '2027-01-04 16:54:53.43895+00', '2027-01-04 16:54:53.470226+00', NULL, '{"payout": {"sending": {"since": "2027-01-04T16:53:48.039770Z", "token": "7f78bdb7-ad5a-413e-8cc8-33cc035fe560", "until": "2027-01-04T16:53:52.950830Z"}, "reference": "call-1", "task_queue": "nobody", "contradicted": false, "key_lifetime_seconds": 86400}, "decisions": [{"at": "2027-01-04T16:53:48.039770Z", "by": "remit", "action": {"send": {"token": "7f78bdb7-ad5a-413e-8cc8-33cc035fe560"}}}, {"at": "2027-01-04T16:54:53.438950Z", "by": "operator", "action": {"resolve": {"paid": false, "reference": "call-1"}}}, {"at": "2027-01-04T16:54:53.460018Z", "by": "operator", "action": "retry"}]}'),
	('2027-01-04 16:53:47.840704+00', 2400, 'payout-unknown', 'alpha:alice', 'napas:0123', 'USD', NULL, NULL, NULL, NULL, 5, NULL, 'applied', 'MANUAL_REVIEW', 0, NULL, NULL, NULL, NULL, '2027-01-04 16:54:52.873887+00', '{"payout": {"sending": {"since": "2027-01-04T16:53:47.945637Z", "token": "aa1fa263-d501-4e8e-9cdc-c617c60d859c", "until": "2027-01-04T16:53:52.840704Z"}, "reference": null, "task_queue": "nobody", "contradicted": false, "key_lifetime_seconds": 86400}, "review": {"owner": "operators", "since": "2027-01-04T16:54:52.873887Z", "detail": "the bank has not answered", "reason": "payout_unknown", "overdue": false, "deadline": "2027-01-05T16:54:52.873887Z"}, "decisions": [{"at": "2027-01-04T16:53:47.945637Z", "by": "remit", "action": {"send": {"token": "aa1fa263-d501-4e8e-9cdc-c617c60d859c"}}}]}'),
	('2027-01-04 16:53:47.981717+00', 2400, 'payout-contradicted', 'alpha:alice', 'napas:0123', 'USD', NULL, NULL, NULL, NULL, 5, NULL, 'applied', 'COMPENSATED', 0, 'rejected', 'payout_rejected', '2027-01-04 16:54:53.497861+00', '2027-01-04 16:54:53.525744+00', NULL, '{"payout": {"sending": {"since": "2027-01-04T16:53:48.079165Z", "token": "8e040799-ead6-4dc6-bed7-fa22048da536", "until": "2027-01-04T16:53:52.981717Z"}, "reference": "call-2", "task_queue": "nobody", "contradicted": true, "key_lifetime_seconds": 86400}, "decisions": [{"at": "2027-01-04T16:53:48.079165Z", "by": "remit", "action": {"send": {"token": "8e040799-ead6-4dc6-bed7-fa22048da536"}}}, {"at": "2027-01-04T16:54:53.497861Z", "by": "operator", "action": {"resolve": {"paid": false, "reference": "call-2"}}}, {"at": "2027-01-04T16:54:53.514722Z", "by": "operator", "action": "retry"}, {"at": "2027-01-04T16:54:53.555049Z", "by": "operator", "action": {"resolve": {"paid": true, "reference": "FT2"}}}, {"at": "2027-01-04T16:54:53.573761Z", "by": "operator", "why": "the customer paid it back", "action": "acknowledge"}]}'),
	('2027-01-04 16:54:53.624017+00', 10000, 'payroll-f2fd73f64f6fc7f6f5dbb6d0', 'alpha:co', 'beta:bob', 'USD', NULL, 'January', NULL, NULL, NULL, 'payroll', 'applied', 'COMPLETED', 0, 'applied', NULL, NULL, '2027-01-04 16:54:53.640295+00', NULL, NULL),
	('2027-01-04 16:54:53.624017+00', 10000, 'payroll-463de00d1e7053ab1d3226b0', 'alpha:co', 'beta:bob', 'USD', NULL, 'January', NULL, NULL, NULL, 'payroll', 'applied', 'COMPLETED', 0, 'applied', NULL, NULL, '2027-01-04 16:54:53.640295+00', NULL, NULL),
	('2027-01-04 16:54:53.624017+00', 3050, 'payroll-9c2dc91b37aaa5da25ace2d9', 'alpha:co', 'beta:carol', 'USD', NULL, NULL, NULL, NULL, NULL, 'payroll', 'applied', 'COMPLETED', 0, 'applied', NULL, NULL, '2027-01-04 16:54:53.640295+00', NULL, NULL),
	('2027-01-04 16:54:53.624017+00', 500, 'payroll-bf77a45727dca0c327d66bed', 'alpha:co', 'beta:zero​width', 'USD', NULL, NULL, NULL, NULL, NULL, 'payroll', 'applied', 'COMPLETED', 0, 'applied', NULL, NULL, '2027-01-04 16:54:53.640295+00', NULL, NULL),
	('2027-01-04 16:54:53.768465+00', 2600, 'after-take-back', 'alpha:alice', 'beta:bob', 'USD', NULL, NULL, NULL, NULL, NULL, NULL, 'applied', 'PENDING', 1, 'applied', 'reversed', '2027-01-04 16:54:54.12365+00', NULL, '2027-01-04 16:54:54.12365+00', '{"ready_at": "2027-01-04T16:54:54.018635Z", "decisions": [{"at": "2027-01-04T16:54:54.018635Z", "by": "operator", "action": {"reverse": {"token": "15c48805-9fad-4f71-8537-cb3f0e256c87"}}}]}'),
	('2027-01-04 16:54:56.008625+00', 2700, 'before-refund', 'alpha:alice', 'beta:nobody', 'USD', NULL, NULL, NULL, NULL, NULL, NULL, 'applied', 'PENDING', 0, 'rejected', 'unknown_account', '2027-01-04 16:54:56.027289+00', NULL, '2027-01-04 16:54:56.027289+00', NULL),
	('2027-01-04 16:54:53.685724+00', 2500, 'before-take-back', 'alpha:alice', 'beta:bob', 'USD', NULL, NULL, NULL, NULL, NULL, NULL, 'applied', 'PENDING', 1, NULL, NULL, NULL, NULL, '2027-01-04 16:54:58.059604+00', '{"ready_at": "2027-01-04T16:54:58.059604Z", "decisions": [{"at": "2027-01-04T16:54:58.059604Z", "by": "operator", "action": {"reverse": {"token": "6a11c2bb-c5a4-44a6-ac2d-de90fa721195"}}}]}'),
	('2027-01-04 16:55:00.107645+00', 2800, 'before-credit', 'alpha:alice', 'beta:bob', 'USD', NULL, NULL, NULL, NULL, NULL, NULL, 'applied', 'PENDING', 0, NULL, NULL, NULL, NULL, '2027-01-04 16:55:00.107645+00', NULL);
SELECT pg_catalog.setval('remit.events_number_seq', 33, true);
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
