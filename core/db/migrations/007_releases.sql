-- `stable` and `candidate` are origins, as a run stores them. `looked` is how many of the
-- candidate's runs had ended at the last review, and `stage_from` at the stage's start.
CREATE TABLE scoregraph.canaries (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    stable text NOT NULL,
    candidate json NOT NULL,
    status text NOT NULL DEFAULT 'running',
    share float8 NOT NULL,
    looked integer NOT NULL DEFAULT 0,
    stage_from integer NOT NULL DEFAULT 0,
    reason text,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX ON scoregraph.canaries (stable) WHERE status IN ('running', 'promoted');

-- A canary's id for its candidate's runs, and the negative for those that they are compared with.
ALTER TABLE scoregraph.runs ADD COLUMN canary integer;
CREATE INDEX ON scoregraph.runs (canary, number) WHERE canary IS NOT NULL;

-- The alerts that are firing, so that of many workers one reports each change.
CREATE TABLE scoregraph.alerts (
    tenant text NOT NULL,
    name text NOT NULL,
    since timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant, name)
);
CREATE INDEX ON scoregraph.runs (updated_at);
