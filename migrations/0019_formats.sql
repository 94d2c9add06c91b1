ALTER TABLE runs
    -- What its snapshots are. Only a claim that lists this may have it.
    ADD format text NOT NULL DEFAULT 'openai-agents-python',
    -- A keyed hash of the tenant and the `key` that it was asked under. It outlasts erasure.
    ADD key    text;
CREATE UNIQUE INDEX runs_one_per_key ON runs (key) WHERE key IS NOT NULL;

ALTER TABLE offers ADD formats text[] NOT NULL DEFAULT '{openai-agents-python}';
DO $$ BEGIN
    EXECUTE (SELECT format('ALTER TABLE offers DROP CONSTRAINT %I', conname) FROM pg_constraint
             WHERE conrelid = 'offers'::regclass AND contype = 'u');
END $$;
ALTER TABLE offers ADD CONSTRAINT offers_one_of_a_kind
    UNIQUE NULLS NOT DISTINCT (agent, version, schema_versions, features, tenants, formats);
