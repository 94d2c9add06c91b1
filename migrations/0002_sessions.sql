CREATE TABLE sessions (
    id            text PRIMARY KEY,
    -- Rises with every change to the items, so a compaction can tell that it read an older history.
    version       bigint NOT NULL DEFAULT 0,
    length        int NOT NULL DEFAULT 0,
    next_position int NOT NULL DEFAULT 0,
    -- The open groups, kept up to date by every write: the gate never has to read the history.
    groups        bytea,
    -- The agents that have used it. A worker key limited to other agents does not see it.
    agents        text[] NOT NULL,
    updated_at    timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE items (
    session_id text NOT NULL REFERENCES sessions,
    position   int NOT NULL,
    item       bytea NOT NULL,
    PRIMARY KEY (session_id, position)
);

ALTER TABLE runs
    -- Whether the run's history is kept here. If not, its session is only a gate.
    ADD history boolean NOT NULL DEFAULT false,
    -- How many items the SDK holds in the snapshot until its output guardrails pass.
    ADD held    int NOT NULL DEFAULT 0;

-- The history items of an attempt that did not end its leg. They count only if the run is then cancelled.
ALTER TABLE legs ADD items bytea;
