-- `tenant` is the folded name. A run also keeps the name as the application gave it.
ALTER TABLE runs ADD tenant text, ADD tenant_name text, ADD CHECK ((tenant IS NULL) = (tenant_name IS NULL));
CREATE INDEX runs_by_tenant ON runs (tenant, number) WHERE tenant IS NOT NULL;
CREATE INDEX runs_by_tenant_and_status ON runs (tenant, status, number) WHERE tenant IS NOT NULL;
CREATE INDEX runs_ready_by_tenant ON runs (tenant, agent, coalesce(agent_version, ''), ready_at)
    WHERE tenant IS NOT NULL AND status = 'ready' AND NOT queued AND waits_for IS NULL;

ALTER TABLE approvals ADD tenant text;
CREATE INDEX approvals_by_tenant ON approvals (tenant, number) WHERE tenant IS NOT NULL;
CREATE INDEX approvals_by_tenant_and_status ON approvals (tenant, status, number) WHERE tenant IS NOT NULL;

-- Empty for none, so that a session is found by plain equality.
ALTER TABLE sessions ADD tenant text NOT NULL DEFAULT '',
    DROP CONSTRAINT sessions_name_key, ADD CONSTRAINT sessions_name_key UNIQUE (name, tenant);
CREATE INDEX sessions_by_tenant ON sessions (tenant, number) WHERE tenant <> '';

ALTER TABLE holds ADD tenant text, ADD CHECK (covers_until IS NULL OR tenant IS NULL);
-- A keyed hash, as a total outlasts the erasure of its tenant.
ALTER TABLE budget_totals ADD tenant text;
DROP INDEX budget_totals_by_name;
CREATE INDEX budget_totals_by_name ON budget_totals (name, tenant);

ALTER TABLE webhooks ADD tenants text[];
ALTER TABLE sign_ins ADD tenants text[];
ALTER TABLE offers ADD tenants text[], DROP CONSTRAINT offers_agent_version_schema_versions_features_key,
    ADD UNIQUE NULLS NOT DISTINCT (agent, version, schema_versions, features, tenants);
ALTER TABLE people ADD tenants text[],
    DROP CONSTRAINT people_role_check, ADD CONSTRAINT people_role_check CHECK (role IN ('reviewer', 'admin', 'auditor'));
ALTER TABLE api_keys ADD tenants text[], ADD CHECK (tenants IS NULL OR role <> 'admin'),
    DROP CONSTRAINT api_keys_role_check,
    ADD CONSTRAINT api_keys_role_check CHECK (role IN ('worker', 'reviewer', 'admin', 'app', 'auditor'));
CREATE OR REPLACE VIEW working_keys AS
    SELECT hash, folded, name, role, groups, agents, is_current, person, tenants FROM (
        SELECT hash, folded, name, role, groups, agents, revoked_at, true AS is_current, person, tenants FROM api_keys
        UNION ALL
        SELECT old_hash, folded, name, role, groups, agents, revoked_at, false, person, tenants FROM api_keys
        WHERE old_hash_until > now()) AS secrets
    WHERE revoked_at IS NULL AND (SELECT disabled FROM people WHERE id = secrets.person) IS NOT TRUE;

-- An event's hash covers its names and its digests each through a salted hash. Erasing them keeps
-- that hash in place of the salt. Earlier events have neither, and cannot be cleared.
ALTER TABLE events ADD name_salt uuid, ADD digest_salt uuid, ADD name_hash text, ADD digest_hash text,
    -- Only on an event about a session.
    ADD session_id text;
ALTER TABLE events ALTER name_salt SET DEFAULT gen_random_uuid(), ALTER digest_salt SET DEFAULT gen_random_uuid();
CREATE INDEX events_by_session ON events (session_id) WHERE session_id IS NOT NULL;
DROP TRIGGER events_append_only ON events;
CREATE TRIGGER events_append_only BEFORE DELETE OR TRUNCATE ON events FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER events_change_only_to_be_cleared BEFORE UPDATE ON events FOR EACH ROW
    WHEN (num_nulls(NEW.name_salt, NEW.digest_salt) <= num_nulls(OLD.name_salt, OLD.digest_salt))
    EXECUTE FUNCTION refuse_change();

-- All end users share one tag, so that it names none of them.
CREATE FUNCTION sayso_actor_tag(actor text) RETURNS text LANGUAGE sql IMMUTABLE
    RETURN 'actor:' || CASE WHEN starts_with(lower(actor), 'user:') THEN 'user:' ELSE lower(actor) END;
CREATE OR REPLACE FUNCTION sayso_tags(event events) RETURNS SETOF text LANGUAGE sql STABLE AS $$
    SELECT tag FROM unnest(
        ARRAY['type:' || event.type, sayso_actor_tag(event.actor), 'run:' || event.run_id]
        || coalesce((SELECT ARRAY['agent:' || agent, 'tenant:' || tenant] FROM runs WHERE id = event.run_id),
                    (SELECT ARRAY['tenant:' || nullif(tenant, '')] FROM sessions WHERE id = event.session_id))) AS tag
    WHERE tag IS NOT NULL
$$;
WITH named AS (DELETE FROM chain_tags WHERE starts_with(tag, 'actor:user:') RETURNING positions)
INSERT INTO chain_tags SELECT 'actor:user:', place, ARRAY[place] FROM named, unnest(positions) AS place;
