-- Lock order, everywhere: a run, then its session, then anything else.
-- Every bytea column of user content is written by store/vault.py: zstd, encrypted when a key is set.
-- It is never jsonb or text, which refuse NUL, NaN and lone surrogates.

CREATE TABLE keys (
    -- The name without case. Rows are never deleted, so a name in the audit trail means one holder for ever.
    folded      text PRIMARY KEY,
    number      bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    name        text NOT NULL UNIQUE,
    role        text NOT NULL CHECK (role IN ('worker', 'reviewer', 'admin')),
    groups      text[] NOT NULL,
    agents      text[] CHECK (agents IS NULL OR role = 'worker'),
    hash        bytea NOT NULL UNIQUE,
    created_at  timestamptz NOT NULL DEFAULT now(),
    rotated_at  timestamptz,
    revoked_at  timestamptz
);

CREATE TABLE runs (
    id               text PRIMARY KEY,
    number           bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    agent            text NOT NULL,
    agent_version    text,
    sdk_version      text,
    schema_version   text,
    session_id       text,
    requested_by     text,
    status           text NOT NULL CHECK (status IN
                         ('running', 'paused', 'ready', 'stuck', 'completed', 'failed', 'cancelled')),
    -- 0 until the first pause, then the number of pauses so far.
    leg              int NOT NULL DEFAULT 0,
    -- The last leg for which run.resumed was written.
    resumed_leg      int NOT NULL DEFAULT 0,
    -- Attempts at this leg that failed or were lost.
    attempts         int NOT NULL DEFAULT 0,
    lease            text,
    lease_expires_at timestamptz,
    -- Whether the last lease holder keeps a journal.
    journal          boolean NOT NULL DEFAULT false,
    -- The Idempotency-Key of the claim that holds the lease.
    claim_key        bytea,
    cancel_requested boolean NOT NULL DEFAULT false,
    ready_at         timestamptz,
    details          bytea,
    outcome          bytea,
    created_at       timestamptz NOT NULL DEFAULT now(),
    updated_at       timestamptz NOT NULL DEFAULT now(),
    ended_at         timestamptz,
    CHECK ((status = 'running') = (lease IS NOT NULL AND lease_expires_at IS NOT NULL)),
    CHECK ((status = 'ready') = (ready_at IS NOT NULL)),
    CHECK ((status IN ('completed', 'failed', 'cancelled')) = (ended_at IS NOT NULL))
);
-- A session has one writer: a second run would land between a call and its output.
CREATE UNIQUE INDEX runs_one_open_per_session ON runs (session_id)
    WHERE ended_at IS NULL AND session_id IS NOT NULL;
-- A repeated claim gets the lease it already has, never a second one.
CREATE UNIQUE INDEX runs_one_per_claim ON runs (claim_key) WHERE claim_key IS NOT NULL;
CREATE INDEX runs_ready ON runs (ready_at) WHERE status = 'ready';
CREATE INDEX runs_by_status ON runs (status, number);
CREATE INDEX runs_by_agent ON runs (agent, number);
CREATE INDEX runs_by_session ON runs (session_id, number) WHERE session_id IS NOT NULL;

-- What a leg starts from: the run's input for leg 0, the snapshot of an interruption for the others.
CREATE TABLE legs (
    run_id   text NOT NULL REFERENCES runs,
    leg      int NOT NULL,
    start    bytea,
    snapshot bytea,
    -- What the worker said at the leg's end, for a trace.
    notes    bytea,
    PRIMARY KEY (run_id, leg)
);
-- Already compressed.
ALTER TABLE legs ALTER start SET STORAGE EXTERNAL, ALTER snapshot SET STORAGE EXTERNAL;

CREATE TABLE approvals (
    id         text PRIMARY KEY,
    number     bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    run_id     text NOT NULL REFERENCES runs,
    leg        int NOT NULL,
    position   int NOT NULL,
    kind       text NOT NULL,
    agent      text NOT NULL,
    tool       text NOT NULL,
    digest     text NOT NULL,
    call       bytea,
    status     text NOT NULL DEFAULT 'pending' CHECK (status IN
                   ('pending', 'approved', 'rejected', 'expired', 'cancelled')),
    decided_by text[] NOT NULL DEFAULT '{}',
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz,
    settled_at timestamptz,
    -- Call ids repeat, even within one pause. Positions do not.
    UNIQUE (run_id, leg, position),
    CHECK ((status = 'pending') = (settled_at IS NULL)),
    -- Nothing is approved by nobody.
    CHECK (status <> 'approved' OR decided_by <> '{}')
);
CREATE INDEX approvals_by_status ON approvals (status, number);
CREATE INDEX approvals_by_agent ON approvals (agent, number);
CREATE INDEX approvals_by_tool ON approvals (tool, number);
CREATE INDEX approvals_due ON approvals (expires_at) WHERE status = 'pending' AND expires_at IS NOT NULL;

CREATE TABLE votes (
    approval_id text NOT NULL REFERENCES approvals,
    voter       text NOT NULL,
    approve     boolean NOT NULL,
    note        bytea,
    created_at  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (approval_id, voter)
);

CREATE TABLE steps (
    id          text PRIMARY KEY,
    number      bigint GENERATED ALWAYS AS IDENTITY,
    run_id      text NOT NULL REFERENCES runs,
    leg         int NOT NULL,
    key         text NOT NULL,
    kind        text NOT NULL,
    name        text NOT NULL,
    approval_id text REFERENCES approvals,
    -- The lease that last started the step: the only one whose report of it counts.
    lease       text NOT NULL,
    -- Whether the step may start again if it never reports.
    repeatable  boolean NOT NULL,
    raised      text,
    resolution  text CHECK (resolution IN ('done', 'skip')),
    body        bytea,
    started_at  timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz,
    UNIQUE (run_id, leg, key),
    CHECK (resolution IS NULL OR finished_at IS NOT NULL)
);
-- An approval is spent on one step.
CREATE UNIQUE INDEX steps_one_per_approval ON steps (approval_id) WHERE approval_id IS NOT NULL;

CREATE TABLE events (
    id         text PRIMARY KEY,
    number     bigint GENERATED ALWAYS AS IDENTITY,
    -- The place in the feed, given after commit: see store/events.py.
    position   bigint,
    type       text NOT NULL,
    actor      text NOT NULL,
    run_id     text,
    sequence   int,
    -- JSON. Names and digests only, so that erasing a run's content leaves its events whole.
    data       text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (run_id, sequence)
);
CREATE UNIQUE INDEX events_feed ON events (position) WHERE position IS NOT NULL;
CREATE INDEX events_unplaced ON events (number) WHERE position IS NULL;
CREATE INDEX events_by_type ON events (type, position) WHERE position IS NOT NULL;

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN RAISE EXCEPTION 'events are append-only'; END $$;
CREATE TRIGGER events_append_only
    BEFORE DELETE OR TRUNCATE OR UPDATE OF id, type, actor, run_id, sequence, data, created_at ON events
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER events_placed_once BEFORE UPDATE OF position ON events
    FOR EACH ROW WHEN (OLD.position IS NOT NULL) EXECUTE FUNCTION refuse_change();

-- First results of requests that may be sent again.
CREATE TABLE replies (
    id         bytea PRIMARY KEY,
    request    bytea NOT NULL,
    subject    text,
    reply      bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX replies_by_age ON replies (created_at);
CREATE INDEX replies_by_subject ON replies (subject);

-- What workers have lately asked for, to explain a ready run that none takes.
CREATE TABLE offers (
    agent           text NOT NULL,
    version         text,
    schema_versions text[],
    seen_at         timestamptz NOT NULL DEFAULT now(),
    UNIQUE NULLS NOT DISTINCT (agent, version, schema_versions)
);
