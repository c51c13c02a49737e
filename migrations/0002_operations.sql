ALTER TABLE remit.ledger
    -- The oldest schema whose programs can serve this one. A migration that they cannot serve raises it.
    ADD served_from bigint NOT NULL DEFAULT 2,
    -- An endpoint that asked for a pause, by the SHA-256 of its URL, and when the pause ends.
    ADD paused_webhook bytea,
    ADD paused_until timestamptz;
