ALTER TABLE runs
    -- It waits for the session's earlier runs to end.
    ADD queued       boolean NOT NULL DEFAULT false,
    -- No worker has had it yet.
    ADD unstarted    boolean NOT NULL DEFAULT false,
    ADD stream       boolean NOT NULL DEFAULT false,
    -- The model step whose text is being streamed and is not in the journal yet, and how much there is.
    ADD draft_key    text,
    ADD draft_length int NOT NULL DEFAULT 0,
    -- The revisions at which it became `running`, which has no event of its own.
    ADD leased_at    bigint[] NOT NULL DEFAULT '{}',
    -- JSON: the last agent, the last response's id, and the usage.
    ADD progress     text,
    ADD CHECK (NOT queued OR unstarted AND status IN ('ready', 'cancelled'));

DROP INDEX runs_one_open_per_session, runs_ready;
CREATE UNIQUE INDEX runs_one_open_per_session ON runs (session_id)
    WHERE ended_at IS NULL AND session_id IS NOT NULL AND NOT queued;
CREATE INDEX runs_ready ON runs (ready_at) WHERE status = 'ready' AND NOT queued;

-- The ids of its queued runs, in order.
ALTER TABLE sessions ADD waiting text[] NOT NULL DEFAULT '{}';

-- The run's revision that wrote the row. It puts a run's stream in order.
ALTER TABLE events ADD revision bigint NOT NULL DEFAULT 0;
ALTER TABLE steps ADD revision bigint NOT NULL DEFAULT 0;

CREATE TABLE deltas (
    run_id   text NOT NULL REFERENCES runs,
    revision bigint NOT NULL,
    delta    bytea NOT NULL,
    PRIMARY KEY (run_id, revision)
);
ALTER TABLE deltas ALTER delta SET STATISTICS 0;
