-- no-transaction
-- A reversal's number is the key of its slot, so no two may share one.
CREATE UNIQUE INDEX CONCURRENTLY IF NOT EXISTS transfers_reversals ON remit.transfers (reverses, attempt)
    WHERE reverses IS NOT NULL
