-- An audit log from the change feed. Run this as the role that jrnsync connects with, and then:
--
--     jrnsync feed on --procedure audit.record
--
-- The procedure runs in the transaction that applies the change, so each change is logged exactly once.

CREATE SCHEMA audit;

CREATE TABLE audit.log (
    position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id text NOT NULL UNIQUE,
    transaction numeric(20) NOT NULL,
    changed_at timestamp NOT NULL, -- on the IBM i's clock
    source_table text NOT NULL,
    operation text NOT NULL,
    job text,
    user_name text,
    program text,
    key jsonb,
    before jsonb,
    after jsonb,
    action text NOT NULL
);
CREATE INDEX ON audit.log (source_table, key);

CREATE PROCEDURE audit.record(change jsonb) LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO audit.log (id, transaction, changed_at, source_table, operation, job, user_name, program,
                           key, before, after, action)
    VALUES (change->>'id', (change->>'transaction')::numeric, (change->>'time')::timestamp, change->>'table',
            change->>'operation', change->>'job', change->>'user', change->>'program',
            coalesce(nullif(change->'key_after', 'null'), nullif(change->'key_before', 'null')),
            nullif(change->'before', 'null'), nullif(change->'after', 'null'), change->>'action');
END
$$;

-- One row for each column that an update changed.
CREATE VIEW audit.changed_columns AS
SELECT position, changed_at, user_name, program, source_table, log.key,
       new.key AS column_name, before->>new.key AS old_value, new.value AS new_value
FROM audit.log, jsonb_each_text(after) new
WHERE operation = 'update' AND before->>new.key IS DISTINCT FROM new.value;
