-- What the console keeps. None of it is part of the books, and no transfer's commit writes to it.

-- Who is signed in. Only the first ledger's is used. Both hashes are SHA-256, so a copy signs nobody in.
CREATE TABLE remit.sessions (
    token_hash bytea PRIMARY KEY,
    key_hash bytea NOT NULL,
    created_at timestamptz NOT NULL,
    used_at timestamptz NOT NULL
);

-- Files that wait to be sent, in parts. Only the first ledger's is used.
CREATE TABLE remit.uploads (
    created_at timestamptz NOT NULL,
    part integer NOT NULL,
    id text COLLATE "C" NOT NULL,
    uploaded_by text NOT NULL,
    file_name text NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (id, part)
);

-- The last day's transfers, by the minute of their debit. The workers count them in the background.
CREATE TABLE remit.volumes (
    minute timestamptz NOT NULL,
    refused bigint NOT NULL,
    debited bigint NOT NULL,
    -- How many of the debited have gone back whole, and how many have no ending.
    refunded bigint NOT NULL,
    open bigint NOT NULL,
    debited_minor numeric NOT NULL,
    currency text NOT NULL,
    PRIMARY KEY (minute, currency)
);

-- The keys that metadata has had lately. Its index finds a value only under a key.
CREATE TABLE remit.metadata_keys (
    key text COLLATE "C" PRIMARY KEY,
    seen_at timestamptz NOT NULL
);

-- How far those two have been brought. It is not in remit.ledger, whose row every step reads.
CREATE TABLE remit.counted (
    is_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_only_row),
    until timestamptz NOT NULL
);
INSERT INTO remit.counted (until) VALUES (now() - interval '1 day');

-- Release 0.2 is the oldest that can serve this schema.
UPDATE remit.ledger SET served_from = 16;
ALTER TABLE remit.ledger ALTER served_from SET DEFAULT 16;
