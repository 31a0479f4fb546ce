-- One schema serves SQLite and PostgreSQL. Text from users and tools is BYTEA,
-- as PostgreSQL's TEXT cannot hold a NUL. Times are microseconds since 1970.

-- +goose Up
CREATE TABLE runs (
    id           TEXT PRIMARY KEY,
    tenant       TEXT NOT NULL,
    status       TEXT NOT NULL,
    created_at   BIGINT NOT NULL,
    ended_at     BIGINT NOT NULL DEFAULT 0,
    -- The process that executes the run, or '' for none.
    owner        TEXT NOT NULL,
    -- Grows with each change of owner. A write for an earlier attempt is refused.
    attempt      BIGINT NOT NULL,
    durable      BOOLEAN NOT NULL,
    -- The run goes on if its owner dies: it is durable, or was waiting.
    revivable    BOOLEAN NOT NULL,
    cancel       BOOLEAN NOT NULL DEFAULT FALSE,
    config       TEXT NOT NULL,
    -- When a patrol last asked the cluster to find the run a node, and how often one has in vain.
    placed_at    BIGINT NOT NULL DEFAULT 0,
    reminders    BIGINT NOT NULL DEFAULT 0,
    -- Set once the run is part of a session's state.
    session_id   TEXT NOT NULL DEFAULT '',
    session_turn BIGINT NOT NULL DEFAULT 0,
    resumed_by   TEXT NOT NULL DEFAULT '',
    -- The run had a task or called a tool, so memory can find it.
    memorable    BOOLEAN NOT NULL DEFAULT FALSE,
    tokens_saved BIGINT NOT NULL DEFAULT 0,
    bytes        BIGINT NOT NULL DEFAULT 0,
    summary      BYTEA,
    spec         BYTEA NOT NULL,
    code         BYTEA,
    context      BYTEA,
    value        BYTEA,
    stdout       BYTEA,
    stderr       BYTEA,
    images       BYTEA
);
CREATE INDEX runs_by_time ON runs (tenant, created_at);
CREATE INDEX runs_memorable ON runs (tenant, ended_at) WHERE memorable;
CREATE INDEX runs_stirring ON runs (owner) WHERE ended_at = 0 AND (status = 'running' OR owner <> '' OR cancel);
CREATE INDEX runs_by_session ON runs (session_id, session_turn) WHERE session_id <> '';

CREATE TABLE calls (
    run_id    TEXT NOT NULL,
    seq       BIGINT NOT NULL,
    detail    BYTEA NOT NULL,
    arguments BYTEA,
    result    BYTEA,
    PRIMARY KEY (run_id, seq)
);

-- What a run has printed so far. It moves into runs when the run ends.
CREATE TABLE output (
    run_id TEXT NOT NULL,
    stream BIGINT NOT NULL,
    start  BIGINT NOT NULL,
    text   BYTEA NOT NULL,
    PRIMARY KEY (run_id, stream, start)
);

CREATE TABLE waits (
    id         TEXT PRIMARY KEY,
    run_id     TEXT NOT NULL,
    tenant     TEXT NOT NULL,
    call_seq   BIGINT NOT NULL,
    state      TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    decision   BYTEA,
    detail     BYTEA NOT NULL
);
CREATE INDEX waits_by_run ON waits (run_id);
CREATE INDEX waits_open ON waits (expires_at) WHERE state = 'open';

CREATE TABLE sessions (
    tenant   TEXT NOT NULL,
    name     TEXT NOT NULL,
    language TEXT NOT NULL,
    -- Changes when the session starts again from nothing.
    id       TEXT NOT NULL,
    turns    BIGINT NOT NULL,
    faithful BOOLEAN NOT NULL,
    -- The run whose turn it is, if that run has not ended.
    holder   TEXT NOT NULL,
    used_at  BIGINT NOT NULL,
    rights   BYTEA NOT NULL,
    PRIMARY KEY (tenant, name, language)
);

CREATE TABLE skills (
    tenant TEXT NOT NULL,
    name   TEXT NOT NULL,
    hash   TEXT NOT NULL,
    detail BYTEA NOT NULL,
    PRIMARY KEY (tenant, name)
);

-- What can be learned again if lost: tool lists and result shapes.
CREATE TABLE cache (
    shelf TEXT NOT NULL,
    name  BYTEA NOT NULL,
    value BYTEA NOT NULL,
    PRIMARY KEY (shelf, name)
);

CREATE TABLE audit (
    seq    BIGINT PRIMARY KEY,
    hash   TEXT NOT NULL,
    record BYTEA NOT NULL
);
-- The trail's last record, so that writers take turns and a lost tail shows.
CREATE TABLE audit_head (
    seq  BIGINT NOT NULL,
    hash TEXT NOT NULL
);
INSERT INTO audit_head (seq, hash) VALUES (0, '');

CREATE TABLE tokens (
    id         TEXT PRIMARY KEY,
    hash       BYTEA NOT NULL,
    name       BYTEA,
    tenant     TEXT NOT NULL,
    role       TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    revoked_at BIGINT NOT NULL,
    -- Set for a browser's cookie: the id of the token that was traded for it.
    parent     TEXT NOT NULL DEFAULT ''
);

-- When each run of the last minute was admitted, for tenants with a rate limit.
CREATE TABLE admissions (
    tenant TEXT NOT NULL,
    at     BIGINT NOT NULL
);
CREATE INDEX admissions_by_time ON admissions (tenant, at);
