-- A large value is stored once for its owner: a session, or a run that has none. See wire/large_values.py.
CREATE TABLE large_values (
    id        text PRIMARY KEY,
    owner     text NOT NULL,
    refers_to text[] NOT NULL,
    content   bytea NOT NULL
);
CREATE INDEX large_values_by_owner ON large_values (owner);

-- The values that a run, or the history item at a position, refers to. One that nothing leads to is deleted.
CREATE TABLE large_value_uses (
    owner    text NOT NULL,
    run_id   text,
    position int,
    ids      text[] NOT NULL,
    CHECK ((run_id IS NULL) <> (position IS NULL))
);
CREATE INDEX large_value_uses_by_owner ON large_value_uses (owner);

-- The parts of a body that is too large for one request, until that request comes.
CREATE TABLE uploads (
    id         text NOT NULL,
    part       int NOT NULL,
    content    bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (id, part)
);
CREATE INDEX uploads_by_age ON uploads (created_at);

ALTER TABLE large_values ALTER content SET STORAGE EXTERNAL, ALTER content SET STATISTICS 0;
ALTER TABLE uploads ALTER content SET STORAGE EXTERNAL, ALTER content SET STATISTICS 0;

-- The last attempt's worker went silent. This run may be what killed it.
ALTER TABLE runs ADD lost_worker boolean NOT NULL DEFAULT false;

-- When a tool has changed, its call is asked about again. The new approval takes the old one's place.
ALTER TABLE approvals ADD replaced_by text, DROP CONSTRAINT approvals_run_id_leg_position_key;
ALTER TABLE approvals ADD CONSTRAINT approvals_one_per_call
    UNIQUE NULLS NOT DISTINCT (run_id, leg, position, replaced_by) DEFERRABLE;
