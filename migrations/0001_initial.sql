-- One set for SQLite and PostgreSQL: TEXT, BIGINT (flags and times too) and BYTEA only.
-- Times are milliseconds since the Unix epoch. Ids sort by time. "Sealed" is encrypted with the master key.

-- What every process follows. Writers take turns, so `seq` has no gaps but those left by pruning.
CREATE TABLE changes (
    seq BIGINT PRIMARY KEY,
    at BIGINT NOT NULL,
    topic TEXT NOT NULL,
    subject TEXT NOT NULL
);

-- Sealed facts about the installation itself.
CREATE TABLE installation (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL,
    sealed BIGINT NOT NULL
);

CREATE TABLE switched_off_tools (
    name TEXT PRIMARY KEY
);

CREATE TABLE agents (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    name_lower TEXT NOT NULL UNIQUE,
    key_hash TEXT UNIQUE, -- NULL once revoked
    key_hint TEXT NOT NULL,
    tools TEXT NOT NULL,
    gates TEXT NOT NULL,
    instructions TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    last_used_at BIGINT
);

CREATE TABLE skills (
    slug TEXT PRIMARY KEY,
    shipped_as TEXT UNIQUE, -- its folder in share/skills
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    body TEXT NOT NULL,
    enabled BIGINT NOT NULL,
    version BIGINT NOT NULL,
    updated_by TEXT NOT NULL,
    updated_at BIGINT NOT NULL
);

CREATE TABLE agent_skills (
    agent_id TEXT NOT NULL REFERENCES agents (id),
    slug TEXT NOT NULL REFERENCES skills (slug) ON DELETE CASCADE,
    PRIMARY KEY (agent_id, slug)
);

CREATE TABLE users (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    name_lower TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    password_hash TEXT, -- NULL until an invitation is taken up
    disabled BIGINT NOT NULL,
    scope_tools TEXT NOT NULL,
    scope_agents TEXT NOT NULL,
    epoch BIGINT NOT NULL, -- a login of an earlier epoch has ended
    created_at BIGINT NOT NULL
);

CREATE TABLE invitations (
    token_hash TEXT PRIMARY KEY,
    user_id TEXT REFERENCES users (id), -- NULL for the first admin
    expires_at BIGINT NOT NULL
);

CREATE TABLE sessions (
    id_hash TEXT PRIMARY KEY,
    user_id TEXT,
    data TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE login_attempts (
    subject_hash TEXT PRIMARY KEY,
    attempts BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE allowances (
    id TEXT PRIMARY KEY,
    caller_id TEXT NOT NULL,
    agent TEXT NOT NULL,
    tool TEXT NOT NULL,
    granted_by TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE calls (
    id TEXT PRIMARY KEY,
    at BIGINT NOT NULL,
    caller_id TEXT NOT NULL,
    agent TEXT NOT NULL,
    tool TEXT NOT NULL,
    status TEXT NOT NULL,
    size BIGINT NOT NULL, -- what it counts towards the size cap
    duration_micros BIGINT,
    error_code TEXT,
    decided_by TEXT,

    -- Only for calls that were committed before they ended.
    fingerprint TEXT,
    idempotency_key TEXT,
    collected BIGINT,
    owner TEXT,
    heartbeat_at BIGINT,
    ended_at BIGINT,

    -- Only for gated calls.
    expires_at BIGINT,
    decided_at BIGINT,
    repeat_of TEXT,
    sentence TEXT,

    -- Long values come last: SQLite reads through a row to reach a column.
    error TEXT,
    arguments_preview TEXT NOT NULL,
    result_preview TEXT,
    sealed_result TEXT,
    sealed_request TEXT
);

-- Each holds the other two filters as well, so that a combined filter reads no row in vain.
CREATE INDEX calls_by_status ON calls (status, id, agent, tool);
CREATE INDEX calls_by_agent ON calls (agent, id, tool, status);
CREATE INDEX calls_by_tool ON calls (tool, id, agent, status);

CREATE INDEX calls_uncollected ON calls (fingerprint, id) WHERE collected = 0;
CREATE INDEX calls_gated_by_fingerprint ON calls (fingerprint, id) WHERE expires_at IS NOT NULL;
CREATE INDEX calls_gated ON calls (id, agent, tool, status) WHERE expires_at IS NOT NULL;
CREATE INDEX calls_with_result ON calls (ended_at) WHERE sealed_result IS NOT NULL;
CREATE UNIQUE INDEX calls_by_idempotency_key ON calls (caller_id, idempotency_key)
    WHERE idempotency_key IS NOT NULL;

-- The sum of calls.size.
CREATE TABLE calls_size (
    bytes BIGINT NOT NULL
);
INSERT INTO calls_size (bytes) VALUES (0);

CREATE TABLE tool_usage (
    hour BIGINT NOT NULL,
    tool TEXT NOT NULL,
    calls BIGINT NOT NULL,
    errors BIGINT NOT NULL,
    total_micros BIGINT NOT NULL,
    PRIMARY KEY (hour, tool)
);

CREATE TABLE notices (
    call_id TEXT NOT NULL,
    channel TEXT NOT NULL,
    attempts BIGINT NOT NULL,
    retry_at BIGINT, -- NULL once sent
    sent_at BIGINT,
    error TEXT,
    PRIMARY KEY (call_id, channel)
);
CREATE INDEX notices_due ON notices (retry_at) WHERE retry_at IS NOT NULL;

CREATE TABLE admin_changes (
    id TEXT PRIMARY KEY,
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail TEXT NOT NULL
);

CREATE TABLE files (
    id TEXT PRIMARY KEY,
    caller_id TEXT NOT NULL,
    name TEXT NOT NULL,
    media_type TEXT NOT NULL,
    size BIGINT NOT NULL, -- what it counts towards its caller's cap
    bytes BYTEA NOT NULL
);
CREATE INDEX files_by_caller ON files (caller_id, id, size);
