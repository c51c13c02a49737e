-- The journal as statements and exports show it.
CREATE VIEW remit.dated_journal AS
SELECT account, number, posted_at, coalesce(clock_at, posted_at) AS dated_at, kind, reference, counterparty,
    amount_minor, balance_minor, currency,
    -- Release 0.1 posted a reversal under its original's id. A paid transfer has no other refund.
    coalesce(reverses, CASE kind WHEN 'take_back' THEN reference WHEN 'refund' THEN (
        SELECT id FROM remit.transfers WHERE id = reference AND slot = 'applied') END) AS reverses
FROM remit.journal;

-- What the last reconciliation of all the ledgers found, with its first breaks. Each ledger has a copy.
CREATE TABLE remit.reconciliation (
    is_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_only_row),
    found jsonb
);
INSERT INTO remit.reconciliation DEFAULT VALUES;
