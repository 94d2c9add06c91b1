-- Every version is kept: an approval names the one that it was created under.
CREATE TABLE policies (
    version    int PRIMARY KEY,
    -- JSON.
    rules      text NOT NULL,
    author     text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- What the policy asked of a call when it arrived. A later policy does not change it.
ALTER TABLE approvals
    ADD policy_version int,
    ADD rule           text,
    -- Why the rules could not be trusted with this call.
    ADD rule_error     text,
    ADD rule_message   text,
    ADD quorum         int NOT NULL DEFAULT 1 CHECK (quorum >= 1),
    -- JSON: lists of groups. The quorum must be met within each list.
    ADD group_sets     text NOT NULL DEFAULT '[]',
    -- Calls with the same scope are calls to the same tool, for an `always` vote.
    ADD scope          text NOT NULL DEFAULT '',
    ADD CHECK (status <> 'approved' OR cardinality(decided_by) >= quorum);

ALTER TABLE votes
    ADD always   boolean NOT NULL DEFAULT false,
    -- Cast by the service, on the strength of this voter's earlier `always`.
    ADD standing boolean NOT NULL DEFAULT false;

CREATE TABLE sign_ins (
    hash       bytea PRIMARY KEY,
    -- The hash of the key's secret, not its name: rotating the key ends its sign-ins too.
    key_hash   bytea NOT NULL,
    -- A link's token, good for one exchange, rather than a cookie.
    one_time   boolean NOT NULL,
    expires_at timestamptz NOT NULL
);
