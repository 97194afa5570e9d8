-- A run in a node of another program's graph is found by that graph's checkpoint.
CREATE INDEX ON scoregraph.runs ((origin ->> 'checkpoint'))
WHERE origin ->> 'checkpoint' IS NOT NULL;

-- The interrupts that each key has been sent, which are those that it can answer without an id.
CREATE TABLE scoregraph.shown_interrupts (
    thread text REFERENCES scoregraph.threads ON DELETE CASCADE,
    key_name text,
    id text,
    PRIMARY KEY (thread, key_name, id)
);
