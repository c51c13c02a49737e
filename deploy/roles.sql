-- Least privilege for Remit. Create the three roles, then run this in each ledger as the role that
-- ran `remit migrate`, which owns the schema and is needed for nothing else.
GRANT USAGE ON SCHEMA remit TO remit_worker, remit_operator, remit_reader;
GRANT SELECT ON ALL TABLES IN SCHEMA remit TO remit_worker, remit_operator, remit_reader;

-- A worker moves money between accounts. It cannot open, freeze or fund one. A worker that has keys does
-- what its callers may, so it needs the operator's rights too: GRANT remit_operator TO remit_worker.
GRANT UPDATE (balance_minor, entries, posted_at, sent_minor, sent_on) ON remit.accounts TO remit_worker;
GRANT INSERT ON remit.journal, remit.slots, remit.decisions TO remit_worker;
GRANT INSERT, UPDATE ON remit.transfers TO remit_worker;
GRANT INSERT, UPDATE, DELETE ON remit.events, remit.open_transfers TO remit_worker;
GRANT UPDATE (paused_webhook, verdict_at) ON remit.ledger TO remit_worker;
GRANT UPDATE (notifies, notifies_accounts, paused_until, reconciled_at, breaks, clean_at) ON remit.ledger
    TO remit_worker, remit_operator;
GRANT UPDATE ON remit.reconciliation TO remit_worker, remit_operator;

-- An operator manages accounts, pays files and decides transfers.
GRANT INSERT, UPDATE ON remit.accounts, remit.events TO remit_operator;
GRANT INSERT ON remit.account_decisions, remit.fundings, remit.journal TO remit_operator;
GRANT INSERT ON remit.decisions TO remit_operator;
GRANT INSERT, UPDATE ON remit.transfers TO remit_operator;
GRANT INSERT, UPDATE, DELETE ON remit.open_transfers TO remit_operator;

-- Both store batches and decide on them, since a worker serves the API.
GRANT INSERT ON remit.batches, remit.batch_pages, remit.batch_decisions TO remit_worker, remit_operator;
GRANT INSERT, UPDATE ON remit.batch_lanes TO remit_worker, remit_operator;
GRANT INSERT ON remit.batch_strays TO remit_worker;

-- The console, which a worker serves.
GRANT INSERT, UPDATE, DELETE ON remit.sessions, remit.uploads, remit.volumes, remit.metadata_keys TO remit_worker;
GRANT UPDATE ON remit.counted TO remit_worker;
