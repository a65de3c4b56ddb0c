-- A code is short enough to be found from a plain hash, so its hash is keyed with the master key.
CREATE TABLE pairing_codes (
    code_hash TEXT PRIMARY KEY,
    caller_id TEXT NOT NULL,
    credential TEXT NOT NULL, -- of the caller: a code ends with the key that made it
    label TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX pairing_codes_by_caller ON pairing_codes (caller_id);

CREATE TABLE devices (
    id TEXT PRIMARY KEY,
    token_hash TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL, -- as the device gave it
    label TEXT NOT NULL, -- as the agent gave it
    agent TEXT NOT NULL,
    words_lower TEXT NOT NULL,
    paired_at BIGINT NOT NULL,
    last_seen_at BIGINT
);
