-- What tools need that is no setting, such as a first document.
CREATE TABLE prerequisites (
    name TEXT PRIMARY KEY
);

-- For each table that processes keep an index of. Every row that is written takes the next revision.
CREATE TABLE revisions (
    name TEXT PRIMARY KEY,
    latest BIGINT NOT NULL,
    last_removal BIGINT NOT NULL -- the last revision that deleted or rewrote a row
);
INSERT INTO revisions (name, latest, last_removal) VALUES ('memories', 0, 0), ('documents', 0, 0);

CREATE TABLE memories (
    id TEXT PRIMARY KEY,
    revision BIGINT NOT NULL UNIQUE,
    caller_id TEXT NOT NULL,
    agent TEXT NOT NULL,
    digest TEXT NOT NULL, -- of the text without its letter case and spacing
    waiting BIGINT NOT NULL,
    shared BIGINT NOT NULL,
    stored_at BIGINT NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (caller_id, digest)
);
CREATE INDEX memories_by_state ON memories (waiting, id);

CREATE TABLE documents (
    name TEXT PRIMARY KEY,
    revision BIGINT NOT NULL UNIQUE,
    title TEXT NOT NULL,
    file_bytes BIGINT NOT NULL,
    passage_count BIGINT NOT NULL,
    added_by TEXT NOT NULL,
    added_at BIGINT NOT NULL,
    passages BYTEA NOT NULL -- JSON. The file itself is not kept.
);
