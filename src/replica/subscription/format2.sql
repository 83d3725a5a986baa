UPDATE jrnsync.format SET version = 2;

ALTER TABLE jrnsync.subscriptions ADD halts jsonb;
COMMENT ON COLUMN jrnsync.subscriptions.halts IS 'What a sync says that an operator must act on; null once it has signed off';
COMMENT ON COLUMN jrnsync.subscriptions.backlog IS 'How far the journal is known to reach. It is over once the position is there';

ALTER TABLE jrnsync.tables ADD target jsonb, ADD relation regclass, ADD storage jsonb,
    ADD CONSTRAINT a_table_has_one_owner UNIQUE (target) DEFERRABLE INITIALLY DEFERRED;
COMMENT ON COLUMN jrnsync.tables.target IS 'The name of the replica''s table, which this subscription owns';
COMMENT ON COLUMN jrnsync.tables.relation IS 'That table itself. Another of the same name is not proven';

CREATE TABLE jrnsync.views (
    subscription text NOT NULL,
    source_table text NOT NULL,
    name text NOT NULL,
    sources text[] NOT NULL,
    relation regclass,
    tables regclass[],
    query text,
    PRIMARY KEY (subscription, source_table, name)
);
COMMENT ON TABLE jrnsync.views IS 'The views of each map. One that could not be created has no relation';
