-- How a step reads and stores, in one round trip each. The rules are in the program, not here.
--
-- These are functions so that they can run outside a transaction and still choose their plans: each finds
-- its rows by key, and a plan cached while a table was small would go on scanning it as it grows.
-- An account's version is its xmin. Older programs call these too, so a later change adds a function.

CREATE FUNCTION remit.read_transfers(ids text[], locks boolean) RETURNS TABLE (
    now timestamptz, notifies boolean, revision integer, id text, label text, source text, target text,
    amount_minor bigint, currency text, memo text, delay_seconds integer, hold_seconds integer,
    deadline_seconds integer, split_accounts text[], split_minors bigint[], metadata jsonb, reverses text,
    batch text, debit text, created_at timestamptz, attempt integer, slot text, stop text, stopped_at timestamptz,
    ended_at timestamptz, controls jsonb, decisions jsonb, sent_by text, is_verified boolean, workflow text,
    is_direct boolean
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
BEGIN
    IF locks THEN
        PERFORM FROM remit.transfers t WHERE t.id = ANY (ids) ORDER BY t.id FOR NO KEY UPDATE;
    ELSIF current_setting('lock_timeout') = '0' THEN
        PERFORM set_config('lock_timeout', '3s', true);
    END IF;
    RETURN QUERY SELECT (SELECT clock_timestamp()), (SELECT l.notifies FROM remit.ledger l), t.revision,
        t.id, t.label, t.source, t.target, t.amount_minor, t.currency, t.memo, t.delay_seconds, t.hold_seconds,
        t.deadline_seconds, t.split_accounts, t.split_minors, t.metadata, t.reverses, t.batch, t.debit, t.created_at,
        t.attempt, t.slot, t.stop, t.stopped_at, t.ended_at, t.controls,
        CASE WHEN t.decisions > 0 THEN (
            SELECT jsonb_agg(jsonb_build_array(d.decided_at, coalesce(d.detail, to_jsonb(d.action)), d.part,
                d.decided_by, d.is_verified, d.why) ORDER BY d.number)
            FROM remit.decisions d WHERE d.transfer = t.id) END,
        t.sent_by, t.is_verified, t.workflow, t.is_direct
    FROM remit.transfers t WHERE t.id = ANY (ids);
END $$;

-- The accounts, and whether any of `ids` has a row, or with `slots_of` a slot of that source ledger.
-- Most have none, which saves asking for them. With no account there is one row of the rest.
CREATE FUNCTION remit.read_accounts(names text[], ids text[], slots_of text, locks boolean) RETURNS TABLE (
    now timestamptz, notifies boolean, knows_any boolean, version bigint, id text, currency text, status text,
    balance_minor bigint, entries bigint, posted_at timestamptz, sent_minor bigint, sent_on date,
    overdraft_minor bigint
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
BEGIN
    IF locks THEN
        PERFORM FROM remit.accounts a WHERE a.id = ANY (names) ORDER BY a.id FOR NO KEY UPDATE;
    ELSIF current_setting('lock_timeout') = '0' THEN
        PERFORM set_config('lock_timeout', '3s', true);
    END IF;
    RETURN QUERY SELECT (SELECT clock_timestamp()), l.notifies,
        CASE WHEN slots_of IS NULL THEN EXISTS (SELECT FROM remit.transfers t WHERE t.id = ANY (ids))
            -- One descent of the index for each id, whatever the statistics say.
            ELSE EXISTS (SELECT FROM unnest(ids) wanted, LATERAL (
                SELECT FROM remit.slots s WHERE s.source_ledger = slots_of AND s.id = wanted LIMIT 1) slot) END,
        a.xmin::text::bigint, a.id, a.currency, a.status, a.balance_minor, a.entries, a.posted_at, a.sent_minor,
        least(a.sent_on, (a.posted_at AT TIME ZONE 'UTC')::date), a.overdraft_minor
    FROM remit.ledger l LEFT JOIN remit.accounts a ON a.id = ANY (names);
END $$;

CREATE FUNCTION remit.read_slots(slots_of text, ids text[]) RETURNS TABLE (
    id text, attempt integer, account text, amount_minor bigint, currency text, split_accounts text[],
    split_minors bigint[], answer text, reason text, refused_by text
) LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off
    SET lock_timeout = '3s' AS $$
BEGIN
    RETURN QUERY SELECT slot.* FROM unnest(ids) wanted, LATERAL (
        SELECT s.id, s.attempt, s.account, s.amount_minor, s.currency, s.split_accounts, s.split_minors, s.answer,
            s.reason, s.refused_by
        FROM remit.slots s WHERE s.source_ledger = slots_of AND s.id = wanted ORDER BY s.attempt) slot;
END $$;

-- Up to `count` accounts from `first` on, as people see them, each with its last `decisions_max` decisions.
CREATE FUNCTION remit.show_accounts(first text, count bigint, decisions_max bigint) RETURNS TABLE (
    id text, currency text, status text, balance_minor bigint, overdraft_minor bigint, in_flight_minor bigint,
    decisions jsonb
) LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off
    SET enable_bitmapscan = off SET lock_timeout = '3s' AS $$
BEGIN
    RETURN QUERY SELECT a.id, a.currency, a.status, a.balance_minor, a.overdraft_minor,
        (SELECT coalesce(sum(o.in_flight_minor), 0)::bigint FROM remit.open_transfers o WHERE o.source = a.id),
        (SELECT jsonb_agg(jsonb_build_array(d.decided_at, d.status, d.overdraft_minor, d.decided_by, d.is_verified, d.why))
            FROM (SELECT * FROM remit.account_decisions WHERE account = a.id ORDER BY decided_at DESC LIMIT decisions_max) d)
    FROM remit.accounts a WHERE a.id >= first ORDER BY a.id LIMIT count;
END $$;

CREATE TYPE remit.new_row AS (
    label text, target text, amount_minor bigint, currency text, memo text, delay_seconds integer,
    hold_seconds integer, deadline_seconds integer, split_accounts text[], split_minors bigint[], metadata jsonb,
    reverses text, batch text, debit text, attempt integer, sent_by text, is_verified boolean, is_direct boolean,
    is_payout boolean);
CREATE TYPE remit.progress AS (
    id text, source text, revision integer, status text, slot text, stop text, stopped_at timestamptz,
    ended_at timestamptz, controls jsonb, decisions integer, workflow text, kept_at timestamptz, kept_minor bigint,
    kept_split_minors bigint[], slot_minor bigint, reversed_minor bigint, bank_reference text,
    is_contradicted boolean, due_at timestamptz, in_flight_minor bigint, moving_since timestamptz,
    review_since timestamptz, awaits text);
CREATE TYPE remit.balance AS (
    id text, version bigint, balance_minor bigint, entries bigint, posted_at timestamptz, sent_minor bigint);
CREATE TYPE remit.new_entry AS (
    account text, number bigint, posted_at timestamptz, kind text, amount_minor bigint, balance_minor bigint,
    currency text, counterparty text, reference text, reverses text);
CREATE TYPE remit.new_slot AS (
    id text, attempt integer, account text, amount_minor bigint, currency text, split_accounts text[],
    split_minors bigint[], answer text, reason text, refused_by text);
CREATE TYPE remit.new_decision AS (
    transfer text, number integer, action text, detail jsonb, part jsonb, decided_by text, is_verified boolean,
    why text);
CREATE TYPE remit.new_event AS (kind text, transfer text, state text);

-- Stores all that a step has done, or nothing if a row or an account has changed since it was read.
-- Each array is in the order of its key, which is the order of the locks. `started` is the progress of
-- each of `created`.
CREATE FUNCTION remit.store(
    now timestamptz, lock_wait_ms integer, changed remit.progress[], balances remit.balance[], promised text[],
    created remit.new_row[], started remit.progress[], slots_of text, slots remit.new_slot[],
    entries remit.new_entry[], decided remit.new_decision[], events remit.new_event[]
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off
    SET enable_hashjoin = off SET enable_mergejoin = off AS $$
DECLARE
    stored bigint;
    moved remit.progress;
BEGIN
    -- The commit must wait for the disk, and for the synchronous standby if there is one.
    PERFORM set_config('lock_timeout', lock_wait_ms::text, true),
        CASE WHEN current_setting('synchronous_commit') IN ('off', 'local')
            THEN set_config('synchronous_commit', 'on', true) END;

    IF cardinality(changed) > 0 THEN
        UPDATE remit.transfers t
        SET (revision, status, slot, stop, stopped_at, ended_at, controls, decisions, workflow, kept_at, kept_minor,
                kept_split_minors, slot_minor, reversed_minor, bank_reference, is_contradicted)
            = (p.revision, p.status, p.slot, p.stop, p.stopped_at, p.ended_at, p.controls, p.decisions, p.workflow, p.kept_at,
                p.kept_minor, p.kept_split_minors, p.slot_minor, p.reversed_minor, p.bank_reference, p.is_contradicted)
        FROM unnest(changed) p WHERE t.id = p.id AND t.revision = p.revision - 1;
        GET DIAGNOSTICS stored = ROW_COUNT;
        IF stored < cardinality(changed) THEN
            RAISE serialization_failure USING MESSAGE = 'a transfer has changed; Remit will read it again';
        END IF;
        -- Row by row: ANALYZE mostly finds this table empty, and a join is then planned to compare all with all.
        FOREACH moved IN ARRAY changed LOOP
            IF moved.due_at IS NULL THEN
                DELETE FROM remit.open_transfers o WHERE o.source = moved.source AND o.id = moved.id;
            ELSE
                UPDATE remit.open_transfers o SET (due_at, in_flight_minor, moving_since, review_since, awaits)
                    = (moved.due_at, moved.in_flight_minor, moved.moving_since, moved.review_since, moved.awaits)
                WHERE o.source = moved.source AND o.id = moved.id;
            END IF;
        END LOOP;
    END IF;

    IF cardinality(balances) > 0 THEN
        UPDATE remit.accounts a SET (balance_minor, entries, posted_at, sent_minor, sent_on)
            = (b.balance_minor, b.entries, b.posted_at, b.sent_minor, (now AT TIME ZONE 'UTC')::date)
        FROM unnest(balances) b WHERE a.id = b.id AND a.xmin::text::bigint = b.version;
        GET DIAGNOSTICS stored = ROW_COUNT;
        IF stored < cardinality(balances) THEN
            RAISE serialization_failure USING MESSAGE = 'an account has changed; Remit will read it again';
        END IF;
        INSERT INTO remit.journal (account, number, posted_at, kind, amount_minor, balance_minor, currency,
            counterparty, reference, reverses, clock_at)
        SELECT e.*, nullif(now, e.posted_at) FROM unnest(store.entries) e;
    END IF;

    -- This lock lets postings pass, and takes turns with closing the account.
    IF cardinality(promised) > 0 THEN
        PERFORM FROM remit.accounts WHERE id = ANY (promised) AND status <> 'closed' ORDER BY id FOR KEY SHARE;
        GET DIAGNOSTICS stored = ROW_COUNT;
        IF stored < cardinality(promised) THEN
            RAISE serialization_failure USING MESSAGE = 'an account has closed; Remit will read it again';
        END IF;
    END IF;

    IF cardinality(created) > 0 THEN
        INSERT INTO remit.transfers (created_at, label, target, amount_minor, currency, memo, delay_seconds,
            hold_seconds, deadline_seconds, split_accounts, split_minors, metadata, reverses, batch, debit, attempt,
            sent_by, is_verified, is_direct, is_payout, id, source, status, slot, stop, stopped_at, ended_at,
            controls, decisions, workflow, slot_minor)
        SELECT now, label, target, amount_minor, currency, memo, delay_seconds,
            hold_seconds, deadline_seconds, split_accounts, split_minors, metadata, reverses, batch, debit, attempt,
            sent_by, is_verified, is_direct, is_payout, id, source, status, slot, stop, stopped_at, ended_at,
            controls, decisions, workflow, slot_minor
        FROM unnest(created, started);
        INSERT INTO remit.open_transfers (created_at, source, id, due_at, in_flight_minor, moving_since, review_since,
            awaits, batch)
        SELECT now, source, id, due_at, in_flight_minor, moving_since, review_since,
            awaits, CASE WHEN is_direct THEN batch
                -- Release 0.1 may have left rows of its batch queued in Temporal.
                WHEN batch IS NOT NULL AND reverses IS NULL THEN (SELECT lane.batch FROM remit.batch_lanes lane
                    WHERE lane.batch = opened.batch AND lane.is_from_first_release) END
        FROM unnest(created, started) opened WHERE due_at IS NOT NULL;
    END IF;

    IF cardinality(slots) > 0 THEN
        INSERT INTO remit.slots (created_at, source_ledger, id, attempt, account, amount_minor, currency,
            split_accounts, split_minors, answer, reason, refused_by)
        SELECT now, slots_of, s.* FROM unnest(slots) s;
    END IF;

    IF cardinality(decided) > 0 THEN
        INSERT INTO remit.decisions (decided_at, transfer, number, action, detail, part, decided_by, is_verified, why)
        SELECT now, d.* FROM unnest(decided) d;
    END IF;

    IF cardinality(events) > 0 THEN
        INSERT INTO remit.events (created_at, due_at, kind, transfer, state) SELECT now, now, e.* FROM unnest(events) e;
    END IF;
END $$;
