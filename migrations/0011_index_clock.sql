-- no-transaction
-- The few entries that a balance at a past time cannot find by posted_at.
CREATE INDEX CONCURRENTLY IF NOT EXISTS journal_clock ON remit.journal (account, clock_at) WHERE clock_at IS NOT NULL
