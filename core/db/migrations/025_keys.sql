-- A viewer's or runner's key reaches every user's runs only if it was made to.
ALTER TABLE scoregraph.api_keys ADD COLUMN all_users boolean NOT NULL DEFAULT false;
