-- Stored batches. remit.batches stays what the repeat guard remembers of a file.

-- The rows of a batch that are paid from this ledger, and how far they have come.
CREATE TABLE remit.batch_lanes (
    created_at timestamptz NOT NULL,
    batch text COLLATE "C" PRIMARY KEY,
    -- Of the whole file: its source ledgers in order, its rows, and the minor units of each currency.
    ledgers text[] NOT NULL,
    file_rows bigint NOT NULL,
    totals jsonb NOT NULL,
    rows bigint NOT NULL,
    -- The debits of this many rows, from the first on, have answered.
    debited bigint NOT NULL DEFAULT 0,
    -- NULL until a worker has seen that every source ledger has the batch.
    needs_approval boolean,
    is_approved boolean NOT NULL DEFAULT false,
    is_paused boolean NOT NULL DEFAULT false,
    stopped_at timestamptz,
    may_debit boolean NOT NULL GENERATED ALWAYS AS (
        needs_approval IS NOT NULL AND (is_approved OR NOT needs_approval) AND NOT is_paused AND stopped_at IS NULL) STORED,
    -- When the workers start its workflow, unless one has moved it by then. NULL with nothing to do.
    due_at timestamptz,
    -- Release 0.1 stored no pages, and hashed names as they were spelt. Sending the file again adds the pages.
    is_from_first_release boolean NOT NULL DEFAULT false,
    has_pages boolean NOT NULL DEFAULT true,
    has_unusual_names boolean NOT NULL DEFAULT false
) WITH (fillfactor = 50);
CREATE INDEX ON remit.batch_lanes (created_at, batch);
CREATE INDEX ON remit.batch_lanes (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE remit.batch_pages (
    batch text COLLATE "C" NOT NULL,
    -- How many of the lane's rows come before this page.
    first bigint NOT NULL,
    -- A JSON array of a line number and a request for each row, compressed with Zstandard.
    rows bytea NOT NULL,
    PRIMARY KEY (batch, first)
);
ALTER TABLE remit.batch_pages ALTER rows SET STORAGE EXTERNAL;

-- A batch's rows whose ids had been sent outside it, so that it moved nothing for them.
CREATE TABLE remit.batch_strays (
    batch text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    -- The id is that of a different transfer.
    is_conflict boolean NOT NULL,
    -- Its hash in remit.batches.payments.
    payment bigint NOT NULL,
    PRIMARY KEY (batch, id)
);

CREATE TABLE remit.batch_decisions (
    number bigint GENERATED ALWAYS AS IDENTITY,
    decided_at timestamptz NOT NULL,
    batch text COLLATE "C" NOT NULL,
    action text NOT NULL,
    decided_by text NOT NULL,
    is_verified boolean NOT NULL,
    why text NOT NULL,
    PRIMARY KEY (batch, number)
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON remit.batch_decisions
    EXECUTE FUNCTION remit.refuse();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON remit.batch_pages
    EXECUTE FUNCTION remit.refuse();

-- Comes last in a commit that debits rows of these batches, or lets such rows past a gate or to a bank.
-- A pause or a stop takes the same lock alone, so that no such commit follows it.
CREATE FUNCTION remit.hold_batches(batches text[], debits boolean) RETURNS void STRICT LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtext('remit.batch_lanes'), hashtext(batch)) FROM unnest(batches) batch;
    -- At any other level, what follows would not see a stop that this has waited for.
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE serialization_failure USING MESSAGE = 'a batch may have changed; Remit will read it again';
    ELSIF debits AND EXISTS (SELECT FROM remit.batch_lanes WHERE batch = ANY (batches) AND NOT may_debit) THEN
        RAISE SQLSTATE 'RB001' USING MESSAGE = 'the batch is paused or stopped';
    ELSIF EXISTS (SELECT FROM remit.batch_lanes WHERE batch = ANY (batches) AND stopped_at IS NOT NULL) THEN
        RAISE serialization_failure USING MESSAGE = 'a batch has been stopped; Remit will read it again';
    END IF;
END $$;

INSERT INTO remit.batch_lanes (created_at, batch, ledgers, file_rows, totals, rows, debited, is_from_first_release,
    has_pages, has_unusual_names)
SELECT created_at, id, ARRAY(SELECT name FROM remit.ledger), cardinality(payments), '{}', cardinality(payments),
    least(cardinality(payments), sent.rows), true, false, coalesce(sent.is_unusual, false)
FROM remit.batches, LATERAL (
    SELECT count(*) AS rows, bool_or(octet_length(source || target) > length(source || target)) AS is_unusual
    FROM remit.transfers WHERE batch = batches.id AND reverses IS NULL) sent;
INSERT INTO remit.batch_decisions (decided_at, batch, action, decided_by, is_verified, why)
SELECT created_at, id, 'send', sent_by, false, '' FROM remit.batches;

UPDATE remit.open_transfers open SET batch = transfers.batch
FROM remit.transfers JOIN remit.batches ON batches.id = transfers.batch
WHERE transfers.id = open.id AND transfers.reverses IS NULL;
CREATE INDEX ON remit.open_transfers (batch, (awaits = 'clock')) WHERE batch IS NOT NULL;
