ALTER TABLE sessions
    ADD number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    -- How its compaction stands, a summary that waits for a run to end, and outputs that were popped.
    ADD state  bytea;
ALTER TABLE sessions ALTER state SET STATISTICS 0;

-- The endpoint has asked for this with Retry-After.
ALTER TABLE webhooks ADD waits_until timestamptz;
ALTER TABLE deliveries
    -- It waits for its next attempt, and a success at its endpoint brings that forward.
    ADD can_hurry boolean NOT NULL DEFAULT false,
    ADD hurries   int NOT NULL DEFAULT 0;
UPDATE deliveries SET can_hurry = true WHERE status = 'pending' AND failures > 0;
CREATE INDEX deliveries_to_hurry ON deliveries (webhook_id) WHERE can_hurry;
