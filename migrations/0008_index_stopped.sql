-- no-transaction
-- For listing the failed and the compensated.
CREATE INDEX CONCURRENTLY IF NOT EXISTS transfers_stopped ON remit.transfers ((debit = 'applied'), created_at)
    WHERE stop IS NOT NULL
