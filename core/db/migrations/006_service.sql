-- `job` is set while the workers are to see a run through. `reply` is an answer on its way to it.
-- `deaths` counts the workers that died while they owned it.
ALTER TABLE scoregraph.runs
    ADD COLUMN started boolean NOT NULL DEFAULT true,
    ADD COLUMN job bigint,
    ADD COLUMN reply json,
    ADD COLUMN deaths integer NOT NULL DEFAULT 0;
CREATE INDEX ON scoregraph.runs (job) WHERE job IS NOT NULL;
CREATE INDEX ON scoregraph.runs (tenant, status, number);
CREATE INDEX ON scoregraph.runs (tenant, updated_at);

-- An owner's transactions go one at a time, so a run's events commit in the order of their ids,
-- and a reader that goes on after the last id that it saw misses none.
CREATE OR REPLACE FUNCTION scoregraph.hold(run text, claimant text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM scoregraph.runs WHERE id = run AND owner = claimant FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RAISE 'not the owner of run %', run USING ERRCODE = 'SG001';
    END IF;
END $$;

-- Puts a job for the run on Procrastinate's queue, whose tables the service makes when it starts.
-- A job too many does no harm, as a run has one owner.
CREATE FUNCTION scoregraph.enqueue(run text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN (procrastinate_defer_jobs_v1(ARRAY[ROW(
        'scoregraph', 'advance', 0, NULL, NULL, jsonb_build_object('run_id', run), NULL
    )::procrastinate_job_to_defer_v1]))[1];
END $$;

-- A revoked key keeps its row, so that revoking the last one doesn't open the service to all.
CREATE TABLE scoregraph.api_keys (
    hash text PRIMARY KEY,
    name text NOT NULL,
    tenant text NOT NULL,
    role text NOT NULL,
    user_id text,
    revoked boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX ON scoregraph.api_keys (tenant, name) WHERE NOT revoked;

-- Uploads (with no run) and what runs drew or wrote, here so that every machine has them.
CREATE TABLE scoregraph.files (
    id uuid PRIMARY KEY,
    tenant text NOT NULL,
    run_id text NOT NULL,
    name text NOT NULL,
    size bigint,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON scoregraph.files (tenant, run_id, name);
CREATE TABLE scoregraph.file_parts (
    file uuid NOT NULL REFERENCES scoregraph.files ON DELETE CASCADE,
    n integer NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (file, n)
);

CREATE TABLE scoregraph.schedules (
    id text PRIMARY KEY,
    tenant text NOT NULL,
    user_id text,
    agent text NOT NULL,
    origin json NOT NULL,
    input json NOT NULL,
    cron text NOT NULL,
    timezone text NOT NULL,
    next_at timestamptz NOT NULL
);
CREATE INDEX ON scoregraph.schedules (next_at);
