-- no-transaction
-- Gives the rows of release 0.1 today's shape, a few thousand in each commit. A row that has it is
-- passed over, so this can be stopped and run again.
DO $$
DECLARE
    after text COLLATE "C" := '';
    last text COLLATE "C";
    old remit.transfers;
    asked jsonb;
    reversal text;
    is_failed boolean;
BEGIN
    LOOP
        -- The server goes on with a run whose program was killed, so the next takes turns with it.
        PERFORM pg_advisory_xact_lock(hashtext('remit.move_transfers'));
        SET LOCAL lock_timeout = '1200ms';
        SELECT max(id) INTO last
        FROM (SELECT id FROM remit.transfers WHERE id > after ORDER BY id LIMIT 5000) chunk;
        EXIT WHEN last IS NULL;

        -- A reversal reopened its transfer's row. The last one of each becomes a row of its own.
        FOR old IN SELECT * FROM remit.transfers WHERE id > after AND id <= last AND attempt > 0 AND reverses IS NULL
        LOOP
            asked := jsonb_path_query_array(old.controls, '$.decisions[*] ? (exists (@.action.reverse))');
            reversal := asked -> -1 #>> '{action,reverse,token}';
            IF reversal IS NULL OR EXISTS (SELECT FROM remit.transfers WHERE id = reversal) THEN
                reversal := gen_random_uuid();
            END IF;
            is_failed := old.ended_at IS NOT NULL AND old.slot <> 'applied';
            INSERT INTO remit.transfers (
                created_at, amount_minor, id, source, target, currency, deadline_seconds, debit, status, attempt,
                slot, stop, stopped_at, ended_at, controls, sent_by, reverses, decisions)
            VALUES (
                (old.controls ->> 'ready_at')::timestamptz, old.amount_minor, reversal, old.source, old.target,
                old.currency, old.deadline_seconds, 'applied',
                CASE WHEN old.ended_at IS NULL THEN old.status WHEN is_failed THEN 'COMPENSATED' ELSE 'COMPLETED' END,
                old.attempt, old.slot, nullif(old.stop, 'reversed'),
                CASE WHEN old.stop <> 'reversed' THEN old.stopped_at END, old.ended_at,
                nullif(jsonb_strip_nulls(jsonb_build_object('review', old.controls -> 'review')), '{}'),
                asked -> -1 ->> 'by', old.id, 1);
            INSERT INTO remit.decisions (decided_at, number, is_verified, transfer, action, detail, decided_by, why)
            VALUES ((asked -> -1 ->> 'at')::timestamptz, 1, false, reversal, 'reverse', asked -> -1 -> 'action',
                asked -> -1 ->> 'by', coalesce(asked -> -1 ->> 'why', ''));
            INSERT INTO remit.open_transfers (created_at, due_at, in_flight_minor, moving_since, review_since, awaits, source, id)
            SELECT (old.controls ->> 'ready_at')::timestamptz, now(),
                CASE old.slot WHEN 'applied' THEN old.amount_minor ELSE 0 END,
                (old.controls ->> 'ready_at')::timestamptz, (old.controls #>> '{review,since}')::timestamptz,
                'target:' || split_part(old.target, ':', 1), old.source, reversal
            WHERE old.ended_at IS NULL;
            UPDATE remit.transfers SET attempt = 0, slot = 'applied', due_at = NULL,
                status = CASE old.status WHEN 'COMPENSATED' THEN 'COMPENSATED' ELSE 'COMPLETED' END,
                -- Reopening erased when it was paid, which was before it was first asked to be reversed.
                ended_at = (asked -> 0 ->> 'at')::timestamptz,
                stop = CASE old.status WHEN 'COMPENSATED' THEN 'reversed' END,
                stopped_at = CASE old.status WHEN 'COMPENSATED' THEN old.ended_at END,
                reversed_minor = CASE old.status WHEN 'COMPENSATED' THEN amount_minor END,
                controls = controls - 'ready_at' - 'review' || jsonb_build_object('reversals', jsonb_build_object(
                    'count', old.attempt,
                    'claimed', jsonb_build_object('amount_minor', CASE WHEN is_failed THEN 0 ELSE amount_minor END),
                    'reversed_minor', CASE old.status WHEN 'COMPENSATED' THEN amount_minor ELSE 0 END,
                    'failed', old.attempt - 1 + is_failed::int,
                    'failure', CASE WHEN is_failed THEN jsonb_build_array(old.stop, target) END))
            WHERE id = old.id;
        END LOOP;

        WITH moved AS MATERIALIZED (
            SELECT id, source, target, amount_minor, created_at, stopped_at, due_at, controls FROM remit.transfers
            WHERE id > after AND id <= last
                AND (due_at IS NOT NULL OR controls ? 'decisions' OR controls ? 'payout' AND NOT is_payout)
        ), decided AS (
            INSERT INTO remit.decisions (decided_at, number, is_verified, transfer, action, detail, decided_by, why)
            SELECT (decision ->> 'at')::timestamptz, number, false, id,
                CASE jsonb_typeof(decision -> 'action') WHEN 'string' THEN decision ->> 'action'
                    ELSE (SELECT jsonb_object_keys(decision -> 'action')) END,
                CASE jsonb_typeof(decision -> 'action') WHEN 'object' THEN decision -> 'action' END,
                decision ->> 'by', coalesce(decision ->> 'why', '')
            FROM moved, jsonb_array_elements(controls -> 'decisions') WITH ORDINALITY AS each (decision, number)
        ), opened AS (
            INSERT INTO remit.open_transfers (created_at, due_at, in_flight_minor, moving_since, review_since, awaits, source, id)
            SELECT created_at, due_at, amount_minor,
                CASE WHEN controls ? 'gates' THEN stopped_at
                    ELSE coalesce((controls ->> 'ready_at')::timestamptz, created_at) END,
                (controls #>> '{review,since}')::timestamptz,
                CASE WHEN stopped_at IS NOT NULL OR (controls ? 'gates') IS NOT TRUE THEN 'target:' || split_part(target, ':', 1)
                    WHEN controls #>> '{gates,0,gate}' = 'fraud' THEN 'fraud' ELSE 'clock' END, source, id
            FROM moved WHERE due_at IS NOT NULL
        )
        UPDATE remit.transfers SET due_at = NULL,
            decisions = coalesce(jsonb_array_length(moved.controls -> 'decisions'), decisions),
            is_payout = coalesce(moved.controls ? 'payout', false),
            is_contradicted = coalesce(moved.controls @> '{"payout": {"contradicted": true}}', false),
            bank_reference = moved.controls #>> '{payout,reference}',
            controls = nullif(moved.controls - 'decisions', '{}')
        FROM moved WHERE transfers.id = moved.id AND transfers.id > after AND transfers.id <= last;

        after := last;
        COMMIT;
    END LOOP;
END $$
