-- Users' data is json, not jsonb, which would reorder its keys.
CREATE TABLE scoregraph.runs (
    id text PRIMARY KEY,
    number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    tenant text NOT NULL,
    thread text NOT NULL,
    agent text NOT NULL,
    origin json NOT NULL,
    input json NOT NULL,
    status text NOT NULL DEFAULT 'running',
    output json,
    waiting json NOT NULL DEFAULT '[]',
    error text,
    error_kind text,
    usage json NOT NULL DEFAULT '{}',
    owner text,
    lease_until timestamptz,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON scoregraph.runs (thread, number);
CREATE UNIQUE INDEX one_unfinished_run_a_thread ON scoregraph.runs (thread)
    WHERE status IN ('running', 'waiting');

CREATE TABLE scoregraph.events (
    id bigint GENERATED ALWAYS AS IDENTITY,
    key uuid PRIMARY KEY,
    run_id text NOT NULL REFERENCES scoregraph.runs ON DELETE CASCADE,
    at timestamptz NOT NULL,
    kind text NOT NULL,
    agent text NOT NULL,
    step text,
    data json NOT NULL
);
CREATE INDEX ON scoregraph.events (run_id, id);

-- Starts each of an owner's transactions. The lock keeps a takeover out until it commits.
CREATE FUNCTION scoregraph.hold(run text, claimant text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM scoregraph.runs WHERE id = run AND owner = claimant FOR SHARE;
    IF NOT FOUND THEN
        RAISE 'not the owner of run %', run USING ERRCODE = 'SG001';
    END IF;
END $$;
