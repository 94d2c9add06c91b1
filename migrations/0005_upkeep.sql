ALTER TABLE runs ADD erased_at timestamptz, ADD CHECK (erased_at IS NULL OR ended_at IS NOT NULL);
CREATE INDEX runs_to_erase ON runs (ended_at) WHERE ended_at IS NOT NULL AND erased_at IS NULL;

-- The keys that stored content may be encrypted with. A server that lacks one of them refuses to start.
CREATE TABLE encryption_keys (id bytea PRIMARY KEY);

CREATE INDEX deliveries_by_status ON deliveries (status, created_at);
