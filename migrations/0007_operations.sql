-- /readyz rewrites this one row, to learn whether the database takes writes.
CREATE TABLE write_probe (
    bytes BYTEA
);
INSERT INTO write_probe (bytes) VALUES (NULL);

-- The server process that holds each agent's browser pages.
CREATE TABLE browser_holders (
    caller_id TEXT PRIMARY KEY,
    holder TEXT NOT NULL
);
