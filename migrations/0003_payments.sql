-- Senders, decisions, splits, captures, reversals, returns, withdrawals and overdrafts.
-- This file changes only the catalogue. The next ones move the stored rows and build the indexes.

ALTER TABLE remit.ledger
    -- `notifies` is now turned on by any worker that has a webhook, and off only by an operator.
    ADD notifies_accounts boolean NOT NULL DEFAULT false;

ALTER TABLE remit.accounts
    ADD overdraft_minor bigint NOT NULL DEFAULT 0,
    ADD CONSTRAINT overdraft_is_a_limit CHECK (overdraft_minor >= 0) NOT VALID,
    -- The UTC day that sent_minor is for. NULL is the day of posted_at.
    ADD sent_on date,
    DROP CONSTRAINT no_overdraft,
    ADD CONSTRAINT within_overdraft CHECK (balance_minor >= -overdraft_minor) NOT VALID;

ALTER TABLE remit.account_decisions
    -- Set if this decision changed the overdraft limit, and not the status.
    ADD overdraft_minor bigint,
    ADD is_verified boolean NOT NULL DEFAULT false;

ALTER TABLE remit.journal
    -- The transfer that a reversal's entry undoes. Release 0.1 put that in `reference`.
    ADD reverses text COLLATE "C",
    -- What the clock said, if it had gone back behind the account's last entry. posted_at never does.
    ADD clock_at timestamptz,
    DROP CONSTRAINT journal_balance_minor_check,
    DROP CONSTRAINT sign_fits_kind,
    DROP CONSTRAINT only_funding_is_outside,
    ADD CONSTRAINT entry_fits_kind CHECK (CASE
        WHEN counterparty IS NULL THEN kind = CASE WHEN amount_minor < 0 THEN 'withdrawal' ELSE 'funding' END
        WHEN amount_minor < 0 THEN kind = ANY ('{debit,take_back,split_take_back}')
        ELSE kind = ANY ('{credit,refund,release,return,split}') END AND amount_minor <> 0) NOT VALID;

ALTER TABLE remit.fundings
    ADD kind text NOT NULL DEFAULT 'funding',
    ADD memo text,
    ADD metadata jsonb,
    ADD is_verified boolean NOT NULL DEFAULT false;

-- amount_minor is what all the payees in this ledger share: the splits, and `account` the rest.
ALTER TABLE remit.slots
    ADD split_accounts text[] COLLATE "C",
    ADD split_minors bigint[],
    -- The account that `reason` is about, if it is not `account`.
    ADD refused_by text COLLATE "C";

ALTER TABLE remit.transfers
    -- How often it has changed. A change is stored only on the revision that it was made to.
    ADD revision integer NOT NULL DEFAULT 0,
    ADD sent_by text,
    ADD is_verified boolean NOT NULL DEFAULT false,
    ADD is_direct boolean NOT NULL DEFAULT false,
    ADD is_payout boolean NOT NULL DEFAULT false,
    ADD is_contradicted boolean NOT NULL DEFAULT false,
    -- The last workflow that moved it.
    ADD workflow text,
    -- How many rows it has in remit.decisions, if any.
    ADD decisions integer,
    ADD split_accounts text[] COLLATE "C",
    ADD split_minors bigint[],
    ADD metadata jsonb,
    -- Set in a reversal's row, whose `attempt` is its number among the reversals of that transfer.
    ADD reverses text COLLATE "C",
    -- The rest repeat what `controls` holds, for SQL to read. First, a capture that kept less than all.
    ADD kept_at timestamptz,
    ADD kept_minor bigint,
    ADD kept_split_minors bigint[],
    -- What goes through its slot, if that is not amount_minor.
    ADD slot_minor bigint,
    ADD reversed_minor bigint,
    ADD bank_reference text,
    DROP CONSTRAINT open_is_due,
    DROP CONSTRAINT status_fits_answers,
    -- Ending a row changes no indexed column, so room on its page lets that leave the indexes alone.
    SET (fillfactor = 50);
DROP TRIGGER answers_stand ON remit.transfers;

-- The rows with no ending. The workers run each again at due_at, if nothing has moved it by then.
CREATE TABLE remit.open_transfers (
    created_at timestamptz NOT NULL,
    due_at timestamptz NOT NULL,
    in_flight_minor bigint NOT NULL,
    -- Since when it has had no gate to wait at, and since when it has waited for a person.
    moving_since timestamptz,
    review_since timestamptz,
    -- The clock, the fraud service or its target.
    awaits text COLLATE "C" NOT NULL,
    source text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    -- The stored batch that sent it, if one did.
    batch text COLLATE "C",
    PRIMARY KEY (source, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false);
CREATE INDEX ON remit.open_transfers (awaits, due_at);

CREATE TABLE remit.decisions (
    decided_at timestamptz NOT NULL,
    number integer NOT NULL,
    -- Whether decided_by is the name of a key, or only what somebody claimed.
    is_verified boolean NOT NULL,
    transfer text COLLATE "C" NOT NULL,
    action text NOT NULL,
    -- The action with its particulars, such as a verdict or a bank's reference, unless it has none.
    detail jsonb,
    -- The amounts of a capture or a reversal, as they were given.
    part jsonb,
    decided_by text NOT NULL,
    why text NOT NULL,
    PRIMARY KEY (transfer, number)
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON remit.decisions
    EXECUTE FUNCTION remit.refuse();

-- The names that release 0.1 stored in a spelling that is not plain, and their plain twins.
CREATE TABLE remit.spellings (
    kind text NOT NULL,
    plain text COLLATE "C" NOT NULL,
    stored text COLLATE "C" NOT NULL,
    PRIMARY KEY (kind, plain, stored)
);
