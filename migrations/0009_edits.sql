ALTER TABLE approvals
    -- The name that the run's agent is registered under. `agent` is the one that asked.
    ADD run_agent    text NOT NULL DEFAULT '',
    -- JSON: what the rules allow and ask beyond a quorum and groups.
    ADD terms        text NOT NULL DEFAULT '{}',
    ADD edited       boolean NOT NULL DEFAULT false,
    ADD escalates_at timestamptz,
    -- These two repeat other columns, for the list of what needs one reviewer.
    ADD groups       text[] NOT NULL DEFAULT '{}',
    ADD requester    text;
UPDATE approvals SET run_agent = runs.agent, requester = lower(runs.requested_by), groups = ARRAY(
    SELECT DISTINCT json_array_elements_text(each) FROM json_array_elements(group_sets::json) AS each)
FROM runs WHERE runs.id = approvals.run_id;
CREATE INDEX approvals_by_run_agent ON approvals (run_agent, number);
CREATE INDEX approvals_to_escalate ON approvals (escalates_at) WHERE status = 'pending' AND escalates_at IS NOT NULL;

-- The vote was for arguments that have since been edited.
ALTER TABLE votes ADD outdated boolean NOT NULL DEFAULT false;

-- The features that a claim must list. A worker without `edit` would run the model's own arguments.
ALTER TABLE runs ADD needs text[] NOT NULL DEFAULT '{}';
ALTER TABLE offers ADD features text[] NOT NULL DEFAULT '{}',
    DROP CONSTRAINT offers_agent_version_schema_versions_key,
    ADD UNIQUE NULLS NOT DISTINCT (agent, version, schema_versions, features);
