-- These read every row, and block neither readers nor writers.
ALTER TABLE remit.accounts VALIDATE CONSTRAINT within_overdraft, VALIDATE CONSTRAINT overdraft_is_a_limit;
ALTER TABLE remit.journal VALIDATE CONSTRAINT entry_fits_kind;
ALTER TABLE remit.transfers VALIDATE CONSTRAINT status_fits_answers, VALIDATE CONSTRAINT no_more_than_was_kept;
