-- Where tools are imported from.
CREATE TABLE sources (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    sealed_config TEXT NOT NULL,
    revision BIGINT NOT NULL, -- of its rows in source_tools
    takes_all BIGINT NOT NULL, -- every operation was picked, so new ones are offered for review
    remarks TEXT NOT NULL, -- JSON: notes, and the operations that were skipped
    problem TEXT, -- as a server last found it, for the CLI
    read_at BIGINT NOT NULL
);

-- Every operation of a source, picked or not, under the name that it keeps for good.
CREATE TABLE source_tools (
    name TEXT PRIMARY KEY,
    source_id TEXT NOT NULL REFERENCES sources (id),
    operation TEXT NOT NULL,
    picked BIGINT NOT NULL,
    state TEXT NOT NULL, -- accepted, new, changed or gone
    read_only BIGINT NOT NULL,
    title TEXT NOT NULL,
    description TEXT NOT NULL,
    input_schema TEXT NOT NULL, -- JSON, as are the next three
    mcp_listing TEXT NOT NULL,
    detail TEXT NOT NULL,
    offered TEXT -- what a changed tool would become
);
CREATE INDEX source_tools_by_source ON source_tools (source_id);

ALTER TABLE agents ADD COLUMN listing TEXT NOT NULL DEFAULT 'auto';
