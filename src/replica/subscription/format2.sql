UPDATE jrnsync.format SET version = 2;

ALTER TABLE jrnsync.subscriptions ADD halts jsonb, ADD library jsonb;
COMMENT ON COLUMN jrnsync.subscriptions.library IS 'The libraries whose tables it follows, and their journal';
COMMENT ON COLUMN jrnsync.subscriptions.halts IS 'What a sync says that an operator must act on; null once it has signed off';
ALTER TABLE jrnsync.subscriptions ADD forgotten jsonb, ADD earlier_numberings integer NOT NULL DEFAULT 0;
COMMENT ON COLUMN jrnsync.subscriptions.forgotten IS 'What was read before a rejoin, so that it is not applied after it';
COMMENT ON COLUMN jrnsync.subscriptions.earlier_numberings IS 'How many were read before the last rejoin. The feed''s ids count on';
COMMENT ON COLUMN jrnsync.subscriptions.backlog IS 'How far the journal is known to reach. It is over once the position is there';

ALTER TABLE jrnsync.tables ADD target jsonb, ADD relation regclass, ADD storage jsonb, ADD proven_at jsonb, ADD listing jsonb,
    ADD CONSTRAINT a_table_has_one_owner UNIQUE (target) DEFERRABLE INITIALLY DEFERRED;
COMMENT ON COLUMN jrnsync.tables.target IS 'The name of the replica''s table, which this subscription owns';
COMMENT ON COLUMN jrnsync.tables.relation IS 'That table itself. Another of the same name is not proven';
COMMENT ON COLUMN jrnsync.tables.listing IS 'What the catalog of its library last said, with the map that it is to follow next';

CREATE TABLE jrnsync.copies (subscription text PRIMARY KEY, progress jsonb NOT NULL);
COMMENT ON TABLE jrnsync.copies IS 'How the loads and audits of a library are getting on';

CREATE TABLE jrnsync.views (
    subscription text NOT NULL,
    source_table text NOT NULL,
    name text NOT NULL,
    sources text[] NOT NULL,
    relation regclass,
    tables regclass[],
    query text,
    grants jsonb,
    PRIMARY KEY (subscription, source_table, name)
);
CREATE INDEX ON jrnsync.views USING gin (sources) WITH (fastupdate = off);
COMMENT ON COLUMN jrnsync.views.grants IS 'Those of a view that had to make way for an ALTER, until it is made again';
COMMENT ON TABLE jrnsync.views IS 'The views of each map. One that could not be created has no relation';

CREATE TABLE jrnsync.high_water_marks (
    subscription text,
    source_table text,
    source_column text,
    value numeric NOT NULL,
    covers regclass,
    PRIMARY KEY (subscription, source_table, source_column)
);
COMMENT ON TABLE jrnsync.high_water_marks IS 'The highest number that each identity column has had. Its generator starts past it';
COMMENT ON COLUMN jrnsync.high_water_marks.covers IS 'The table whose older rows were measured, so that promotion need not read it';

CREATE TABLE jrnsync.added_rules (
    subscription text,
    relation regclass,
    kind text,
    name text,
    PRIMARY KEY (subscription, relation, kind, name)
);
COMMENT ON TABLE jrnsync.added_rules IS 'What a promotion has added to the tables. A rejoin removes nothing else';

CREATE UNLOGGED TABLE jrnsync.unique_keys (rule text, digest bytea, PRIMARY KEY (rule, digest));
COMMENT ON TABLE jrnsync.unique_keys IS 'The unique keys that were written since promotion. Writers of the same key meet here';
