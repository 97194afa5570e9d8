-- The ledger. A row is made before its write starts; each attempt raises `round` by one.
CREATE TABLE scoregraph.writes (
    key text PRIMARY KEY,
    tenant text NOT NULL,
    run_id text NOT NULL,
    call_id text NOT NULL,
    tool text NOT NULL,
    arguments json NOT NULL,
    fingerprint text NOT NULL,
    status text NOT NULL CHECK (status IN ('started', 'unknown', 'done', 'failed', 'dropped')),
    round integer NOT NULL,
    attempt text NOT NULL,
    process text NOT NULL,
    deadline timestamptz NOT NULL,
    result json,
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON scoregraph.writes (run_id);
CREATE INDEX ON scoregraph.writes (tenant, fingerprint);

-- An id is derived from a write's key and round, so a decision serves one attempt at one write.
CREATE TABLE scoregraph.approvals (
    id text PRIMARY KEY,
    kind text NOT NULL,
    tenant text NOT NULL,
    run_id text NOT NULL REFERENCES scoregraph.runs ON DELETE CASCADE,
    tool text NOT NULL,
    arguments json NOT NULL,
    fingerprint text NOT NULL,
    schema json NOT NULL,
    message text NOT NULL,
    asked_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz,
    decision text,
    edited json,
    reason text,
    decided_by text,
    decided_at timestamptz,
    receipt uuid
);
CREATE INDEX ON scoregraph.approvals (run_id);

CREATE TABLE scoregraph.cached_reads (
    tenant text NOT NULL,
    key text NOT NULL,
    result json NOT NULL,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (tenant, key)
);
CREATE INDEX ON scoregraph.cached_reads (expires_at);

-- Quotas and rate limits: a row for each use that still counts.
CREATE TABLE scoregraph.uses (
    allowance text NOT NULL,
    token text NOT NULL,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (allowance, token)
);
CREATE INDEX ON scoregraph.uses (allowance, expires_at);

-- Returns 0 if there is room, or else the seconds until there may be. Safe to repeat.
CREATE FUNCTION scoregraph.take(name text, claim text, most integer, seconds float8, keep boolean)
RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    free_at timestamptz;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended(name, 0));
    DELETE FROM scoregraph.uses WHERE allowance = name AND expires_at <= clock_timestamp();
    IF EXISTS (SELECT FROM scoregraph.uses WHERE allowance = name AND token = claim) THEN
        RETURN 0;
    END IF;
    SELECT expires_at INTO free_at FROM scoregraph.uses WHERE allowance = name
        ORDER BY expires_at DESC OFFSET most - 1 LIMIT 1;
    IF FOUND THEN
        RETURN greatest(extract(epoch FROM free_at - clock_timestamp()), 0.001);
    END IF;
    IF keep THEN
        INSERT INTO scoregraph.uses VALUES (name, claim, clock_timestamp() + seconds * interval '1 s');
    END IF;
    RETURN 0;
END $$;
