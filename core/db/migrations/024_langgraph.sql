-- The threads of LangGraph's clients, which exist before their first run and have metadata.
CREATE TABLE scoregraph.threads (
    id text PRIMARY KEY,
    tenant text NOT NULL,
    user_id text,
    metadata jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON scoregraph.threads (tenant, created_at);

-- What a run streams to those clients. It is kept for a while, so that they can reconnect.
CREATE TABLE scoregraph.stream_parts (
    id bigint GENERATED ALWAYS AS IDENTITY,
    key uuid PRIMARY KEY,
    run_id text NOT NULL,
    leg text NOT NULL,
    event text NOT NULL,
    data json
);
CREATE INDEX ON scoregraph.stream_parts (run_id, id);

CREATE FUNCTION scoregraph.store_parts(parts json) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO scoregraph.stream_parts (key, run_id, leg, event, data)
    SELECT key, run_id, leg, event, data
    FROM json_populate_recordset(NULL::scoregraph.stream_parts, parts) ON CONFLICT DO NOTHING;
    PERFORM pg_notify('scoregraph', parts -> 0 ->> 'run_id');
END $$;
