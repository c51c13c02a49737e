-- no-transaction
-- With no list of pending entries, a search takes as long after a burst as before it.
CREATE INDEX CONCURRENTLY IF NOT EXISTS transfers_metadata ON remit.transfers USING gin (metadata jsonb_path_ops)
    WITH (fastupdate = off) WHERE metadata IS NOT NULL
