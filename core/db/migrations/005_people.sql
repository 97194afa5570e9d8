ALTER TABLE scoregraph.runs ADD COLUMN parent text;

-- The event bus. A notice names a run whose log or status has news; the tables say what it is.
CREATE FUNCTION scoregraph.announce() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_TABLE_NAME = 'runs' THEN
        PERFORM pg_notify('scoregraph', NEW.id);
    ELSE
        PERFORM pg_notify('scoregraph', NEW.run_id);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER announce AFTER INSERT ON scoregraph.events
    FOR EACH ROW EXECUTE FUNCTION scoregraph.announce();
CREATE TRIGGER announce AFTER UPDATE OF status ON scoregraph.runs
    FOR EACH ROW EXECUTE FUNCTION scoregraph.announce();

-- The secretary's. `made_by` and `dispatched_by` are its runs, which makes their steps repeatable.
CREATE TABLE scoregraph.todos (
    tenant text NOT NULL,
    user_id text NOT NULL,
    id integer NOT NULL,
    made_by text NOT NULL UNIQUE,
    idea text NOT NULL,
    priority text NOT NULL,
    status text NOT NULL DEFAULT 'idea',
    details json NOT NULL DEFAULT '[]',
    requirement text,
    criteria json NOT NULL DEFAULT '[]',
    executor text,
    child text,
    dispatched_by text,
    dispatched_at timestamptz,
    result text,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant, user_id, id)
);

-- `wait` names the one thing that a decision is about, so a repeated command decides nothing else.
CREATE TABLE scoregraph.todo_decisions (
    tenant text NOT NULL,
    user_id text NOT NULL,
    number integer NOT NULL,
    todo integer NOT NULL,
    child text NOT NULL,
    wait text NOT NULL,
    kind text NOT NULL,
    question text NOT NULL,
    choice text,
    decided_by text,
    PRIMARY KEY (tenant, user_id, number),
    UNIQUE (child, wait),
    FOREIGN KEY (tenant, user_id, todo) REFERENCES scoregraph.todos ON DELETE CASCADE
);

-- The publisher's. An article is claimed by its title and by its text, before it is posted.
CREATE TABLE scoregraph.publications (
    tenant text NOT NULL,
    channel text NOT NULL,
    title text NOT NULL,
    text text NOT NULL,
    claim text NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant, channel, title),
    UNIQUE (tenant, channel, text)
);

-- The shop. Each tenant has one.
CREATE TABLE scoregraph.shops (tenant text PRIMARY KEY, shipped boolean NOT NULL);
CREATE TABLE scoregraph.shop_items (
    tenant text NOT NULL REFERENCES scoregraph.shops ON DELETE CASCADE,
    item_id text NOT NULL,
    product_id text NOT NULL,
    name text NOT NULL,
    options json NOT NULL,
    price numeric NOT NULL,
    available boolean NOT NULL,
    PRIMARY KEY (tenant, item_id)
);
CREATE INDEX ON scoregraph.shop_items (tenant, product_id);
CREATE TABLE scoregraph.shop_customers (
    tenant text NOT NULL REFERENCES scoregraph.shops ON DELETE CASCADE,
    id text NOT NULL,
    first_name text NOT NULL,
    last_name text NOT NULL,
    email text NOT NULL,
    zip text NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE UNIQUE INDEX ON scoregraph.shop_customers (tenant, lower(email));
CREATE INDEX ON scoregraph.shop_customers (tenant, zip);
CREATE TABLE scoregraph.shop_payment_methods (
    tenant text NOT NULL REFERENCES scoregraph.shops ON DELETE CASCADE,
    customer text NOT NULL,
    id text NOT NULL,
    source text NOT NULL,
    brand text,
    last_four text,
    balance numeric,
    PRIMARY KEY (tenant, customer, id)
);
-- `request` is the cancellation, return or exchange, and `change_key` the write that made it.
CREATE TABLE scoregraph.shop_orders (
    tenant text NOT NULL REFERENCES scoregraph.shops ON DELETE CASCADE,
    order_id text NOT NULL,
    user_id text NOT NULL,
    status text NOT NULL,
    items json NOT NULL,
    fulfillments json NOT NULL,
    payment_history json NOT NULL,
    request json,
    change_key text,
    PRIMARY KEY (tenant, order_id)
);
CREATE INDEX ON scoregraph.shop_orders (tenant, user_id);
CREATE TABLE scoregraph.shop_discounts (
    tenant text NOT NULL REFERENCES scoregraph.shops ON DELETE CASCADE,
    code text NOT NULL,
    percent numeric NOT NULL,
    product text,
    until date,
    PRIMARY KEY (tenant, code)
);
CREATE TABLE scoregraph.handovers (
    key text PRIMARY KEY,
    tenant text NOT NULL,
    thread text NOT NULL,
    customer text,
    summary text NOT NULL,
    at timestamptz NOT NULL DEFAULT now()
);
