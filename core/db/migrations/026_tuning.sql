-- A label names the steps that a decision should have taken: none, if it should have ended the run.
-- `decision` is how many steps came before it.
CREATE TABLE scoregraph.labels (
    run_id text NOT NULL REFERENCES scoregraph.runs ON DELETE CASCADE,
    decision integer NOT NULL,
    steps text[] NOT NULL,
    by text NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (run_id, decision)
);

-- Each version of an agent's tuned values. `before` and `after` are its accuracy on held-out labels.
CREATE TABLE scoregraph.tunings (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant text NOT NULL,
    agent text NOT NULL,
    version integer NOT NULL,
    "values" jsonb NOT NULL,
    labels integer NOT NULL,
    before float8 NOT NULL,
    after float8 NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (tenant, agent, version)
);

-- A version goes out as a canary. The latest one whose status is 'applied' is in use.
ALTER TABLE scoregraph.canaries ADD COLUMN tuning integer REFERENCES scoregraph.tunings;
CREATE INDEX ON scoregraph.canaries (tuning);

-- A run's own copy of the version that it was created with.
ALTER TABLE scoregraph.runs ADD COLUMN tuned json;

-- The version for a new run, which may be on a canary. In PL/pgSQL, so that its plan is kept.
CREATE FUNCTION scoregraph.tuned(of_tenant text, of_agent text, canary integer) RETURNS json
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT json_build_object('agent', agent, 'version', version, 'values', "values")
            FROM scoregraph.tunings t JOIN scoregraph.canaries c ON c.tuning = t.id
            WHERE (tenant, agent) = (of_tenant, of_agent) AND (status = 'applied' OR c.id = canary)
            ORDER BY c.id DESC LIMIT 1);
END $$;
