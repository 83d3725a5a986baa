DO $$
DECLARE dependents text;
BEGIN
    SELECT string_agg(DISTINCT pg_describe_object(classid, objid, 0), ', ') INTO dependents FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = 'jrnsync.changes'::regclass
      AND (deptype = 'n' OR deptype = 'a' AND classid <> 'pg_constraint'::regclass);
    IF dependents IS NOT NULL THEN
        RAISE wrong_object_type USING MESSAGE = format(
            'jrnsync.changes becomes a view, and these depend on the table: %s. Drop them, run again, and create your views anew',
            dependents);
    END IF;
END $$;

-- Each row becomes a block of one change, so the table is not rewritten.
ALTER TABLE jrnsync.changes RENAME TO change_blocks;
ALTER TABLE jrnsync.change_blocks ADD size integer NOT NULL DEFAULT 1, ADD undoing boolean[];
UPDATE jrnsync.change_blocks SET undoing = '{t}' WHERE undoes;
COMMENT ON TABLE jrnsync.change_blocks IS 'The change feed, until every subscriber has read it. Query jrnsync.changes';
COMMENT ON COLUMN jrnsync.change_blocks.position IS 'That of its last change';
COMMENT ON COLUMN jrnsync.change_blocks.change IS 'Its changes, as lines of JSON';
COMMENT ON COLUMN jrnsync.change_blocks.undoing IS 'Whether each is from an undo entry; null if none is';

DO $$
BEGIN
    EXECUTE 'ALTER TABLE jrnsync.change_blocks ALTER change SET COMPRESSION lz4';
EXCEPTION WHEN syntax_error OR feature_not_supported THEN
    -- The only other method would halve the writer's speed.
    ALTER TABLE jrnsync.change_blocks ALTER change SET STORAGE EXTERNAL;
END $$;

CREATE VIEW jrnsync.changes AS
SELECT subscription, b.position - size + place AS position,
       replace(btrim(split_part(split_part(line, ',"cycle":', 2), ',', 1), '"'), 'null', '0')::numeric(20) AS cycle,
       lines.undoes IS TRUE AS undoes, line AS change, b.position AS block_end
FROM jrnsync.change_blocks b, unnest(string_to_array(change, chr(10)), undoing) WITH ORDINALITY lines (line, undoes, place);
COMMENT ON VIEW jrnsync.changes IS 'The change feed, as JSON in the order of commits, until every subscriber has read it';
COMMENT ON COLUMN jrnsync.changes.block_end IS 'At least the position. Only a test of this has an index';

DO $$
DECLARE statement text;
BEGIN
    FOR statement IN
        SELECT format('GRANT SELECT %s ON jrnsync.changes TO %s %s', '(' || quote_ident(name) || ', block_end)',
                      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                      CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
        FROM (SELECT oid, NULL, coalesce(relacl, acldefault('r', relowner)) FROM pg_class UNION ALL
              SELECT attrelid, attname, attacl FROM pg_attribute WHERE attnum > 0) rights (relation, name, acl), aclexplode(acl)
        WHERE relation = 'jrnsync.change_blocks'::regclass AND privilege_type = 'SELECT'
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;

ALTER TABLE jrnsync.change_blocks DROP cycle, DROP undoes;
