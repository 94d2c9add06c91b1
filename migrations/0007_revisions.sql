-- A request loads a run or a session, decides, and saves only if the revision is still the one it loaded.
ALTER TABLE runs
    ADD revision       bigint NOT NULL DEFAULT 1,
    -- A claim has picked this ready run and is about to lease it. Other claims pass it over until then.
    ADD reserved_until timestamptz;
ALTER TABLE sessions ADD revision bigint NOT NULL DEFAULT 1;

CREATE FUNCTION sayso_changed_meanwhile() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE serialization_failure USING MESSAGE = 'another request changed this first; Sayso will load it again';
END $$;

-- A replica of the first release knows no revisions, edits or queued turns, so it may do nothing from here on.
-- It is known by the name of its connections. It takes this error for an outage, and answers 503.
CREATE FUNCTION sayso_refuse_replica() RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RAISE object_not_in_prerequisite_state
        USING MESSAGE = 'a newer Sayso has migrated this database; stop this replica and upgrade it';
END $$;
CREATE FUNCTION sayso_refuse_write() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM sayso_refuse_replica();
    RETURN NULL;
END $$;

-- Each of its requests begins by reading `keys`, so that name now leads through the refusal.
ALTER TABLE keys RENAME TO api_keys;
CREATE VIEW keys AS
SELECT folded, number, name, role, groups, agents, hash, created_at, rotated_at, revoked_at FROM api_keys
WHERE CASE WHEN current_setting('application_name') LIKE 'sayso, key %' THEN sayso_refuse_replica() ELSE true END;

-- Its background jobs, and requests that were under way, are stopped when they write.
DO $$
DECLARE
    guarded text;
BEGIN
    FOREACH guarded IN ARRAY ARRAY['runs', 'legs', 'approvals', 'votes', 'steps', 'sessions', 'items', 'events',
                                   'webhooks', 'deliveries', 'policies', 'api_keys', 'sign_ins']
    LOOP
        EXECUTE format(
            'CREATE TRIGGER refuse_first_release BEFORE INSERT OR UPDATE OR DELETE ON %I FOR EACH STATEMENT '
            'WHEN (starts_with(current_setting(''application_name''), ''sayso, key '')) '
            'EXECUTE FUNCTION sayso_refuse_write()', guarded);
    END LOOP;
END $$;
