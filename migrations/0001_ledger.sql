-- One ledger. Ids sort by their bytes, so every ledger agrees on their order.

-- A database remembers which ledger it is, so that a swapped URL is refused.
CREATE TABLE remit.ledger (
    is_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_only_row),
    name text NOT NULL,
    -- Whether the worker that started last has a webhook.
    notifies boolean NOT NULL DEFAULT false,
    -- The workers' daily reconciliation: its last run, what that found, and its last clean run.
    reconciled_at timestamptz,
    breaks bigint NOT NULL DEFAULT 0,
    clean_at timestamptz
);

CREATE TABLE remit.accounts (
    id text COLLATE "C" PRIMARY KEY,
    currency text NOT NULL,
    status text NOT NULL DEFAULT 'open' CHECK (status IN ('open', 'frozen', 'closed')),
    balance_minor bigint NOT NULL DEFAULT 0 CONSTRAINT no_overdraft CHECK (balance_minor >= 0),
    -- The number and the time of its last journal entry.
    entries bigint NOT NULL DEFAULT 0,
    posted_at timestamptz NOT NULL DEFAULT now(),
    -- Debited and not refunded on the UTC day of posted_at.
    sent_minor bigint NOT NULL DEFAULT 0,
    CONSTRAINT closed_is_empty CHECK (status <> 'closed' OR balance_minor = 0)
) WITH (fillfactor = 50); -- Room on the page lets a posting leave the index alone.

CREATE TABLE remit.account_decisions (
    account text COLLATE "C" NOT NULL REFERENCES remit.accounts,
    decided_at timestamptz NOT NULL,
    status text NOT NULL,
    decided_by text NOT NULL,
    why text NOT NULL
);
CREATE INDEX ON remit.account_decisions (account, decided_at);

-- Each row is both sides of a double entry: `account` gains `amount_minor`, and the counterparty
-- loses it. The counterparty is the clearing account of another ledger or a rail, or NULL for the
-- outside account. Their balances are derived, so that no row is locked by every transfer.
CREATE TABLE remit.journal (
    posted_at timestamptz NOT NULL,
    number bigint NOT NULL,
    amount_minor bigint NOT NULL,
    balance_minor bigint NOT NULL CHECK (balance_minor >= 0),
    account text COLLATE "C" NOT NULL,
    currency text NOT NULL,
    kind text COLLATE "C" NOT NULL,
    counterparty text COLLATE "C",
    -- The id of the transfer or the funding.
    reference text COLLATE "C" NOT NULL,
    PRIMARY KEY (account, posted_at, number),
    CONSTRAINT sign_fits_kind CHECK (
        CASE WHEN amount_minor < 0 THEN kind IN ('debit', 'take_back')
             ELSE amount_minor > 0 AND kind IN ('credit', 'refund', 'funding') END),
    CONSTRAINT only_funding_is_outside CHECK ((counterparty IS NULL) = (kind = 'funding'))
);
CREATE INDEX ON remit.journal USING brin (posted_at);

CREATE VIEW remit.entries AS
SELECT posted_at, kind, reference, side.account, side.amount_minor, currency
FROM remit.journal, LATERAL (VALUES
    (account, amount_minor),
    (coalesce('clearing/' || counterparty, 'outside'), -amount_minor)
) side (account, amount_minor);

CREATE TABLE remit.fundings (
    id text COLLATE "C" PRIMARY KEY,
    account text COLLATE "C" NOT NULL,
    amount_minor bigint NOT NULL CHECK (amount_minor > 0),
    currency text NOT NULL,
    created_at timestamptz NOT NULL,
    funded_by text NOT NULL
);

-- The row of each transfer whose source is in this ledger.
CREATE TABLE remit.transfers (
    created_at timestamptz NOT NULL,
    amount_minor bigint NOT NULL CHECK (amount_minor > 0),
    id text COLLATE "C" PRIMARY KEY,
    source text COLLATE "C" NOT NULL,
    target text COLLATE "C" NOT NULL,
    currency text NOT NULL,
    -- The request's transaction_id, when its idempotency_key is the id.
    label text,
    memo text,
    delay_seconds integer,
    hold_seconds integer,
    deadline_seconds integer,
    batch text COLLATE "C",
    debit text NOT NULL,

    status text NOT NULL,
    -- 0 for the transfer itself and n for its nth reversal, and what that attempt's slot holds.
    attempt integer NOT NULL,
    slot text,
    stop text,
    stopped_at timestamptz,
    ended_at timestamptz,
    due_at timestamptz,
    -- Gates, review, payout and decisions. NULL on the plain path.
    controls jsonb,

    CONSTRAINT open_is_due CHECK ((ended_at IS NULL) = (due_at IS NOT NULL)),
    CONSTRAINT status_fits_answers CHECK (coalesce(CASE
        WHEN debit <> 'applied' THEN status = 'FAILED' AND slot IS NULL AND ended_at IS NOT NULL
        WHEN ended_at IS NULL THEN status IN ('PENDING', 'MANUAL_REVIEW')
        WHEN (slot = 'applied') = (attempt = 0) THEN status = 'COMPLETED'
        ELSE status = 'COMPENSATED' AND slot IS NOT NULL END, false))
);
CREATE INDEX ON remit.transfers (created_at);
CREATE INDEX ON remit.transfers (source, created_at);
CREATE INDEX ON remit.transfers (target, created_at);
CREATE INDEX ON remit.transfers (batch, created_at) WHERE batch IS NOT NULL;
CREATE INDEX ON remit.transfers (status, created_at) WHERE status <> 'COMPLETED';
CREATE INDEX ON remit.transfers (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX ON remit.transfers (id) WHERE controls @> '{"payout": {"contradicted": true}}';

-- The slots of each transfer whose target is in this ledger: the credit's (attempt 0), and each
-- take-back's. The key is what lets only one of a step and its fence happen.
CREATE TABLE remit.slots (
    created_at timestamptz NOT NULL,
    amount_minor bigint NOT NULL CHECK (amount_minor > 0),
    attempt integer NOT NULL,
    source_ledger text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    account text COLLATE "C" NOT NULL,
    currency text NOT NULL,
    answer text NOT NULL,
    reason text,
    PRIMARY KEY (source_ledger, id, attempt),
    CONSTRAINT reason_fits_answer CHECK (
        CASE WHEN reason IS NULL THEN answer IN ('applied', 'fenced') ELSE answer = 'rejected' END)
);
CREATE INDEX ON remit.slots USING brin (created_at);

-- Each file paid from this ledger.
CREATE TABLE remit.batches (
    id text COLLATE "C" PRIMARY KEY,
    -- Of the whole file's rows, in any order.
    fingerprint bytea NOT NULL,
    -- A hash of the payer, payee and amount of each row paid from this ledger.
    payments bigint[] NOT NULL,
    created_at timestamptz NOT NULL,
    sent_by text NOT NULL
);
ALTER TABLE remit.batches ALTER payments SET STORAGE EXTERNAL; -- Hashes do not compress.

-- The outbox. A row is deleted once it has been delivered.
CREATE TABLE remit.events (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- Random, because a ledger restored from a backup hands out its numbers again.
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    created_at timestamptz NOT NULL,
    due_at timestamptz NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    kind text NOT NULL,
    transfer text NOT NULL,
    state text NOT NULL,
    last_error text
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
CREATE INDEX ON remit.events (due_at);

CREATE FUNCTION remit.refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'this % of remit.% would rewrite the books', TG_OP, TG_TABLE_NAME
        USING ERRCODE = 'integrity_constraint_violation';
END $$;

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON remit.journal
    EXECUTE FUNCTION remit.refuse();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON remit.slots
    EXECUTE FUNCTION remit.refuse();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON remit.fundings
    EXECUTE FUNCTION remit.refuse();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON remit.batches
    EXECUTE FUNCTION remit.refuse();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON remit.account_decisions
    EXECUTE FUNCTION remit.refuse();
CREATE TRIGGER kept BEFORE UPDATE OF id, currency OR DELETE OR TRUNCATE ON remit.accounts
    EXECUTE FUNCTION remit.refuse();
CREATE TRIGGER kept BEFORE DELETE OR TRUNCATE OR UPDATE OF
    id, source, target, amount_minor, currency, memo, delay_seconds, hold_seconds, deadline_seconds,
    debit, created_at ON remit.transfers
    EXECUTE FUNCTION remit.refuse();
CREATE TRIGGER answers_stand AFTER UPDATE ON remit.transfers FOR EACH ROW
    WHEN (OLD.status = 'COMPENSATED' AND NEW.status <> OLD.status
        OR OLD.slot IS NOT NULL AND NEW.attempt <= OLD.attempt AND NEW.slot IS DISTINCT FROM OLD.slot)
    EXECUTE FUNCTION remit.refuse();
