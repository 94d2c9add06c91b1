CREATE TABLE webhooks (
    id               text PRIMARY KEY,
    number           bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    -- A notifier stands for a URL in SAYSO_NOTIFY. That URL is a credential, and stays in the environment.
    kind             text NOT NULL CHECK (kind IN ('webhook', 'notifier')),
    -- The URL and the signing secrets.
    endpoint         bytea NOT NULL,
    events           text[] NOT NULL,
    agents           text[],
    old_secret_until timestamptz,
    disabled_at      timestamptz,
    created_at       timestamptz NOT NULL DEFAULT now()
);

-- Written by the statement that writes the event, so an event and its deliveries commit together.
CREATE TABLE deliveries (
    webhook_id text NOT NULL REFERENCES webhooks ON DELETE CASCADE,
    event_id   text NOT NULL,
    number     bigint GENERATED ALWAYS AS IDENTITY,
    status     text NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'delivered', 'failed')),
    -- Failures since it was queued or sent again: the place in the retry schedule.
    failures   int NOT NULL DEFAULT 0,
    -- While an attempt is under way, when another replica may take over.
    due_at     timestamptz DEFAULT now(),
    -- JSON, one entry per attempt.
    attempts   text[] NOT NULL DEFAULT '{}',
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (webhook_id, event_id),
    CHECK ((status = 'pending') = (due_at IS NOT NULL))
);
CREATE INDEX deliveries_due ON deliveries (webhook_id, due_at) WHERE status = 'pending';
CREATE INDEX deliveries_in_order ON deliveries (webhook_id, number);
