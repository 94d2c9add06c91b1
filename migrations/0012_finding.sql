-- Keyed hashes of what a run or a call can be found by. See store/search_terms.py.
CREATE TABLE search_terms (
    term       bytea NOT NULL,
    -- Of the run or of the approval. The term says which.
    number     bigint NOT NULL,
    run_id     text NOT NULL,
    -- It comes from the metadata, so it goes when the run is erased.
    is_content boolean NOT NULL,
    PRIMARY KEY (term, number)
);
CREATE INDEX search_terms_to_erase ON search_terms (run_id) WHERE is_content;
ALTER TABLE search_terms ALTER term SET STATISTICS 0;

CREATE TABLE search_index (
    id              boolean PRIMARY KEY DEFAULT true CHECK (id),
    -- The key of those hashes. The first server to start makes it.
    secret          bytea,
    -- The runs with a lower number are from before this migration, and have no terms yet.
    unindexed_below bigint
);
ALTER TABLE search_index ALTER secret SET STATISTICS 0;
INSERT INTO search_index (unindexed_below) SELECT max(number) + 1 FROM runs;

CREATE INDEX runs_by_time ON runs (created_at, number);
CREATE INDEX approvals_by_time ON approvals (created_at, number);
CREATE INDEX approvals_by_settling ON approvals (settled_at) WHERE settled_at IS NOT NULL;

-- When it was started before `started_at`, by workers that never reported a result.
ALTER TABLE steps ADD earlier_starts timestamptz[] NOT NULL DEFAULT '{}';
