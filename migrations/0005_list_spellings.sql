-- A name is plain if it is in NFC and has none of Unicode's default ignorable code points.
WITH names (kind, stored) AS NOT MATERIALIZED (
    SELECT 'transfer', id FROM remit.transfers
    UNION ALL SELECT 'funding', id FROM remit.fundings
    UNION ALL SELECT 'account', id FROM remit.accounts
    UNION ALL SELECT 'batch', id FROM remit.batches
), odd AS (
    SELECT kind, plain, stored
    FROM (SELECT kind, stored FROM names WHERE octet_length(stored) > length(stored)) unusual,
        normalize(regexp_replace(stored,
        '[\u00ad\u034f\u061c\u115f-\u1160\u17b4-\u17b5\u180b-\u180f\u200b-\u200f\u2060-\u206f\u3164\ufe00-\ufe0f'
        '\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]', '', 'g')) AS plain
    WHERE plain <> stored
)
INSERT INTO remit.spellings (kind, plain, stored)
SELECT kind, plain, stored FROM odd
UNION SELECT odd.kind, odd.plain, names.stored FROM odd JOIN names ON (names.kind, names.stored) = (odd.kind, odd.plain);
