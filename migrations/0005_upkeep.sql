ALTER TABLE runs ADD erased_at timestamptz, ADD CHECK (erased_at IS NULL OR ended_at IS NOT NULL);
CREATE INDEX runs_to_erase ON runs (ended_at) WHERE ended_at IS NOT NULL AND erased_at IS NULL;

-- The keys that stored content may be encrypted with. A server that lacks one of them refuses to start.
CREATE TABLE encryption_keys (id bytea PRIMARY KEY);

CREATE INDEX deliveries_by_status ON deliveries (status, created_at);

-- ANALYZE would keep samples of content, which neither erasing nor a new key reaches.
ALTER TABLE runs ALTER details SET STATISTICS 0, ALTER outcome SET STATISTICS 0;
ALTER TABLE legs ALTER start SET STATISTICS 0, ALTER snapshot SET STATISTICS 0, ALTER notes SET STATISTICS 0,
    ALTER items SET STATISTICS 0;
ALTER TABLE approvals ALTER call SET STATISTICS 0;
ALTER TABLE votes ALTER note SET STATISTICS 0;
ALTER TABLE steps ALTER body SET STATISTICS 0;
ALTER TABLE sessions ALTER groups SET STATISTICS 0;
ALTER TABLE items ALTER item SET STATISTICS 0;
ALTER TABLE webhooks ALTER endpoint SET STATISTICS 0;
ALTER TABLE replies ALTER reply SET STATISTICS 0;
