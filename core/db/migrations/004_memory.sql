CREATE EXTENSION IF NOT EXISTS vector;

-- NULL: no user was named. Such a run reads the default user's memory, and stores no conversation.
ALTER TABLE scoregraph.runs ADD COLUMN user_id text;
CREATE INDEX ON scoregraph.runs (tenant, user_id, number);

-- The long texts and runs of list items that a thread's checkpoints share.
CREATE TABLE scoregraph.pieces (
    thread text NOT NULL,
    hash text NOT NULL,
    type text NOT NULL,
    blob bytea NOT NULL,
    stored_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (thread, hash)
);

-- `owner` is a digest of tenant and user. An id is derived from the content, so storing is safe
-- to repeat. `source` is a document's path, or the thread of a message.
CREATE TABLE scoregraph.memories (
    id text PRIMARY KEY,
    number bigint GENERATED ALWAYS AS IDENTITY,
    owner text NOT NULL,
    kind text NOT NULL,
    text text NOT NULL,
    source text,
    place text,
    role text,
    partner text,
    topic text,
    run_id text,
    data json NOT NULL DEFAULT '{}',
    status text NOT NULL DEFAULT 'active',
    replaced_by text,
    importance float8 NOT NULL,
    uses integer NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now(),
    used_at timestamptz NOT NULL DEFAULT now(),
    compared boolean NOT NULL DEFAULT false
);
CREATE INDEX ON scoregraph.memories (owner, kind, status);
CREATE INDEX ON scoregraph.memories (owner, source);
CREATE INDEX ON scoregraph.memories (replaced_by) WHERE replaced_by IS NOT NULL;

-- What is searched: the passages of active memories. Each term starts with a mark of its owner,
-- so that the index finds one user's passages without reading those of others.
CREATE TABLE scoregraph.passages (
    memory text NOT NULL REFERENCES scoregraph.memories ON DELETE CASCADE,
    n integer NOT NULL,
    owner text NOT NULL,
    kind text NOT NULL,
    model text NOT NULL,
    text text NOT NULL,
    terms text[] NOT NULL,
    embedding halfvec NOT NULL,
    PRIMARY KEY (memory, n)
);
ALTER TABLE scoregraph.passages ALTER embedding SET STORAGE MAIN;
CREATE INDEX ON scoregraph.passages (owner, model, kind);
CREATE INDEX ON scoregraph.passages USING gin (terms) WITH (fastupdate = off);

CREATE TABLE scoregraph.tool_calls (
    key uuid PRIMARY KEY,
    owner text NOT NULL,
    tool text NOT NULL,
    ok boolean NOT NULL,
    seconds float8 NOT NULL,
    at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON scoregraph.tool_calls (owner, tool, at);

-- How many passages hold each term, so that a search needn't count them.
CREATE TABLE scoregraph.terms (term text PRIMARY KEY, holders integer NOT NULL);

CREATE FUNCTION scoregraph.count_terms() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO scoregraph.terms AS known
    SELECT term, count(*) * CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END
    FROM changed, unnest(changed.terms) term GROUP BY term
    ON CONFLICT (term) DO UPDATE SET holders = known.holders + excluded.holders;
    IF TG_OP = 'DELETE' THEN
        DELETE FROM scoregraph.terms
        WHERE holders = 0 AND term IN (SELECT unnest(changed.terms) FROM changed);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER added AFTER INSERT ON scoregraph.passages REFERENCING NEW TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION scoregraph.count_terms();
CREATE TRIGGER removed AFTER DELETE ON scoregraph.passages REFERENCING OLD TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION scoregraph.count_terms();
