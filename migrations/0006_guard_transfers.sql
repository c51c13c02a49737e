-- What held for the old shape of a row gives way to what holds for today's.
DROP INDEX remit.transfers_status_created_at_idx, remit.transfers_id_idx;
DROP TRIGGER kept ON remit.transfers;
ALTER TABLE remit.transfers
    DROP due_at,
    ADD CONSTRAINT status_fits_answers CHECK (coalesce(status = CASE
        WHEN debit <> 'applied' THEN CASE WHEN slot IS NULL AND ended_at IS NOT NULL THEN 'FAILED' END
        WHEN ended_at IS NULL THEN CASE status WHEN 'MANUAL_REVIEW' THEN status ELSE 'PENDING' END
        WHEN slot <> 'applied' OR slot = 'applied' AND stop = ANY ('{reversed,payout_returned}') THEN 'COMPENSATED'
        WHEN slot = 'applied' THEN 'COMPLETED' END, false)) NOT VALID,
    ADD CONSTRAINT no_more_than_was_kept CHECK (
        kept_minor < amount_minor AND reversed_minor <= coalesce(kept_minor, amount_minor)) NOT VALID;

CREATE TRIGGER kept BEFORE DELETE OR TRUNCATE OR UPDATE OF
    id, source, target, amount_minor, currency, memo, delay_seconds, hold_seconds, deadline_seconds, debit,
    created_at, attempt, split_accounts, split_minors, metadata, reverses, sent_by, is_verified ON remit.transfers
    EXECUTE FUNCTION remit.refuse();
CREATE TRIGGER answers_stand AFTER UPDATE ON remit.transfers FOR EACH ROW
    WHEN (OLD.slot IS NOT NULL AND (NEW.slot IS DISTINCT FROM OLD.slot
        OR OLD.status = 'COMPENSATED' AND NEW.status <> OLD.status))
    EXECUTE FUNCTION remit.refuse();
