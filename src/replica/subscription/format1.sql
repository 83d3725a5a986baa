CREATE TABLE jrnsync.format (version integer NOT NULL);
INSERT INTO jrnsync.format VALUES (1);

CREATE TABLE jrnsync.subscriptions (
    name text PRIMARY KEY,
    version bigint NOT NULL DEFAULT 0,
    head jsonb,
    has_cycle_starts boolean NOT NULL DEFAULT false,
    loose jsonb,
    backlog jsonb,
    feed jsonb,
    last_change bigint NOT NULL DEFAULT 0,
    applied_at timestamptz,
    promoted_at timestamptz
);
COMMENT ON COLUMN jrnsync.subscriptions.version IS 'The fence: a writer goes on only while this is as it left it';
COMMENT ON COLUMN jrnsync.subscriptions.head IS 'The position: the last journal entry that was read';
COMMENT ON COLUMN jrnsync.subscriptions.backlog IS 'Entries that a writer has seen and not applied; null when caught up';

CREATE TABLE jrnsync.stretches (subscription text NOT NULL, stretch jsonb NOT NULL);
COMMENT ON TABLE jrnsync.stretches IS 'The parts of the journal that were applied, by which a replay is recognised';

CREATE TABLE jrnsync.open_cycles (
    subscription text,
    cycle numeric(20),
    start jsonb NOT NULL,
    PRIMARY KEY (subscription, cycle)
);
CREATE TABLE jrnsync.open_entries (
    subscription text,
    cycle numeric(20),
    chunk bigint,
    entries bytea NOT NULL,
    PRIMARY KEY (subscription, cycle, chunk)
);
ALTER TABLE jrnsync.open_entries ALTER entries SET STORAGE EXTERNAL;
COMMENT ON TABLE jrnsync.open_entries IS 'The entries of commit cycles that wait for their commit';

CREATE TABLE jrnsync.tables (
    subscription text,
    source_table text,
    map text,
    state jsonb NOT NULL,
    PRIMARY KEY (subscription, source_table)
);
COMMENT ON COLUMN jrnsync.tables.map IS 'The map that the replica''s table follows';

CREATE TABLE jrnsync.kept (
    subscription text,
    source_table text,
    id bigint GENERATED ALWAYS AS IDENTITY,
    numbering integer NOT NULL,
    applied boolean NOT NULL,
    entries bytea NOT NULL,
    PRIMARY KEY (subscription, source_table, id)
);
COMMENT ON TABLE jrnsync.kept IS 'Committed entries of marked and stale tables, until a load or a new map uses them';

CREATE TABLE jrnsync.changes (
    subscription text,
    position bigint,
    cycle numeric(20) NOT NULL,
    undoes boolean NOT NULL,
    change text NOT NULL,
    PRIMARY KEY (subscription, position)
);
COMMENT ON TABLE jrnsync.changes IS 'The change feed, as JSON in the order of commits, until every subscriber has read it';

CREATE TABLE jrnsync.subscribers (
    subscription text,
    name text,
    position bigint NOT NULL,
    read_at timestamptz,
    PRIMARY KEY (subscription, name)
);
COMMENT ON COLUMN jrnsync.subscribers.position IS 'The cursor: the last change that was delivered';

CREATE TABLE jrnsync.unmapped (
    subscription text,
    source_table text,
    changes bigint NOT NULL,
    PRIMARY KEY (subscription, source_table)
);

CREATE TABLE jrnsync.faults (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    subscription text NOT NULL,
    recorded_at timestamptz NOT NULL DEFAULT now(),
    source_table text,
    sequence numeric(20) NOT NULL,
    kind text NOT NULL,
    detail text NOT NULL
);
COMMENT ON TABLE jrnsync.faults IS 'Repairs and invalid values. jrnsync only adds rows; delete those that are dealt with';

CREATE TABLE jrnsync.receivers (
    subscription text,
    receiver text,
    number bigint NOT NULL,
    passed jsonb NOT NULL,
    finished_at timestamptz,
    PRIMARY KEY (subscription, receiver)
);
COMMENT ON TABLE jrnsync.receivers IS 'The latest journal receivers that the position has passed, in the order of number';
COMMENT ON COLUMN jrnsync.receivers.finished_at IS 'NULL while a cycle that began in the receiver, or before it, is open';
