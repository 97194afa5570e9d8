-- Queries that users gave the analyst in place of its own. `slots` are the question's values,
-- numbers and dates, and `shape` is the question without them.
CREATE TABLE scoregraph.corrections (
    tenant text NOT NULL,
    source text NOT NULL,
    shape text NOT NULL,
    question text NOT NULL,
    slots json NOT NULL,
    sql text NOT NULL,
    saved_at timestamptz NOT NULL DEFAULT now(),
    key text PRIMARY KEY
);
CREATE INDEX ON scoregraph.corrections (tenant, source, saved_at);
