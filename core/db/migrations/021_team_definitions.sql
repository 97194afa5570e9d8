-- Definitions and corrected queries follow the columns of the tables in `layout`, and not a path.
-- Only the data can give an older row its layout: it gets one when its source is next opened.
ALTER TABLE scoregraph.definitions
    ADD COLUMN kind text NOT NULL DEFAULT 'choice',
    ADD COLUMN layout json,
    ADD COLUMN reading text;
UPDATE scoregraph.definitions SET kind = 'definition' WHERE columns <> '';

ALTER TABLE scoregraph.corrections ADD COLUMN layout json, ADD COLUMN dialect text;
