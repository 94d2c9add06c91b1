-- One row. A save that starts a call fails unless `revision` is still the one that was loaded.
CREATE TABLE gate (
    id       boolean PRIMARY KEY DEFAULT true CHECK (id),
    revision bigint NOT NULL DEFAULT 1,
    -- Which database this was when Sayso last looked, and on which timeline. See store/core/continuity.py.
    database text,
    timeline text
);
INSERT INTO gate DEFAULT VALUES;

-- Waits for a `sayso_close_gate` that is under way. Being a function, it then reads what that committed.
CREATE FUNCTION sayso_pass_gate(loaded bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtext('sayso.gate'));
    IF (SELECT revision FROM gate WHERE id) <> loaded THEN
        PERFORM sayso_changed_meanwhile();
    END IF;
END $$;

-- For whatever may stop a call. Starts under way commit first, and all others are judged anew.
CREATE FUNCTION sayso_close_gate() RETURNS void LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock(hashtext('sayso.gate'));
    UPDATE gate SET revision = revision + 1 WHERE id;
$$;

CREATE TABLE holds (
    id           text PRIMARY KEY,
    number       bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    tool         text,
    agent        text,
    reason       bytea NOT NULL,
    placed_by    text NOT NULL,
    placed_at    timestamptz NOT NULL DEFAULT now(),
    -- Only on Sayso's own hold: the runs created up to here were open in the state that it found.
    covers_until timestamptz,
    -- The processes that have yet to find their last writes. NULL if only an admin can lift it.
    awaited      text[],
    lifted_by    text,
    lifted_at    timestamptz,
    comment      bytea,
    nothing_lost boolean,
    CHECK ((lifted_by IS NULL) = (lifted_at IS NULL)),
    CHECK (covers_until IS NULL OR (tool IS NULL AND agent IS NULL AND (lifted_at IS NULL) = (nothing_lost IS NULL)))
);
CREATE INDEX holds_in_force ON holds (number) WHERE lifted_at IS NULL;
ALTER TABLE holds ALTER reason SET STATISTICS 0, ALTER comment SET STATISTICS 0;

-- Each save raises the mark of the connection that it uses, so a process can tell that one was lost.
CREATE TABLE write_marks (
    process    text,
    slot       int,
    mark       bigint NOT NULL,
    written_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (process, slot)
) WITH (fillfactor = 20);

CREATE FUNCTION sayso_server_changed() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE no_data_found USING MESSAGE = 'the database has restarted or been replaced; Sayso will check what it kept';
END $$;

-- A managed service may keep either of these from us.
CREATE FUNCTION sayso_system_identifier() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT system_identifier FROM pg_control_system());
EXCEPTION WHEN insufficient_privilege OR feature_not_supported THEN
    RETURN '';
END $$;
CREATE FUNCTION sayso_timeline() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN left(pg_walfile_name(pg_current_wal_lsn()), 8);
EXCEPTION WHEN insufficient_privilege OR feature_not_supported OR object_not_in_prerequisite_state THEN
    RETURN '';
END $$;

ALTER TABLE runs
    -- The hold or the subject that the gate has stopped it for. No claim looks at it meanwhile.
    ADD waits_for        text,
    -- JSON: the subjects that it has, by the key of their step.
    ADD subjects         text,
    -- It was open in a state that the database went back to, and is yet to be stopped for an admin.
    ADD may_have_gone_on boolean NOT NULL DEFAULT false;
DO $$ BEGIN
    EXECUTE (SELECT format('ALTER TABLE runs DROP CONSTRAINT %I', conname) FROM pg_constraint
             WHERE conrelid = 'runs'::regclass AND pg_get_constraintdef(oid) LIKE '%NOT queued%');
END $$;
ALTER TABLE runs ADD CONSTRAINT runs_queued_check
    CHECK (NOT queued OR unstarted AND status IN ('ready', 'stuck', 'cancelled'));
DROP INDEX runs_ready;
CREATE INDEX runs_ready ON runs (agent, coalesce(agent_version, ''), ready_at)
    WHERE status = 'ready' AND NOT queued AND waits_for IS NULL;
CREATE INDEX runs_waiting ON runs (waits_for, number) WHERE status = 'ready' AND waits_for IS NOT NULL;
CREATE INDEX runs_to_doubt ON runs (number) WHERE may_have_gone_on;

-- Keyed hashes, as are the keys of budgets.
CREATE TABLE subjects (
    key    text PRIMARY KEY,
    run_id text NOT NULL REFERENCES runs
);
ALTER TABLE approvals ADD subject text;
CREATE INDEX approvals_by_subject ON approvals (subject, number) WHERE subject IS NOT NULL;

-- One for each budget and value of its `per`. `used` is the sum of its charges, expired ones included.
CREATE TABLE budget_totals (
    key  text PRIMARY KEY,
    name text NOT NULL,
    used bigint NOT NULL CHECK (used >= 0)
);
CREATE INDEX budget_totals_by_name ON budget_totals (name);

CREATE TABLE charges (
    approval_id    text,
    key            text,
    amount         bigint NOT NULL CHECK (amount > 0),
    window_seconds float8 NOT NULL,
    -- NULL until the call starts.
    expires_at     timestamptz,
    PRIMARY KEY (approval_id, key)
);
CREATE INDEX charges_by_key ON charges (key, expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX charges_by_expiry ON charges (expires_at) WHERE expires_at IS NOT NULL;
