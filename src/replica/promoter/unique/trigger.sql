-- Stands in for a unique index. It runs at the end of a statement, which may therefore swap keys.
-- The table's plain index finds twins that are committed. Those that are not meet in jrnsync.unique_keys.
DECLARE
    old_key bytea := CASE WHEN TG_OP <> 'INSERT' THEN {old_digest} END;
    new_key bytea := CASE WHEN TG_OP <> 'DELETE' THEN {new_digest} END;
    holders bigint;
    is_taken boolean := false;
BEGIN
    IF new_key IS NOT NULL AND ({is_overpadded}) THEN
        RAISE string_data_right_truncation USING MESSAGE = format('a value of the key "%s" has too many trailing blanks', {name});
    END IF;
    IF old_key = new_key THEN
        RETURN NULL;
    END IF;
    IF old_key IS NOT NULL THEN
        {count_old}
        IF holders = 0 THEN
            -- Whoever wants the key waits for this transaction, also if its row was older than the promotion.
            INSERT INTO jrnsync.unique_keys VALUES ({rule}, old_key) ON CONFLICT DO NOTHING;
            DELETE FROM jrnsync.unique_keys WHERE (rule, digest) = ({rule}, old_key);
        END IF;
    END IF;
    IF new_key IS NOT NULL THEN
        IF current_setting('transaction_isolation') LIKE 'read %' THEN
            INSERT INTO jrnsync.unique_keys VALUES ({rule}, new_key)
            ON CONFLICT (rule, digest) DO UPDATE SET rule = excluded.rule;
        ELSE
            BEGIN
                INSERT INTO jrnsync.unique_keys VALUES ({rule}, new_key);
            EXCEPTION WHEN unique_violation THEN
                -- A row that the snapshot cannot update is of a newer twin. Any other may be left from a swap or TRUNCATE.
                BEGIN
                    UPDATE jrnsync.unique_keys SET rule = rule WHERE (rule, digest) = ({rule}, new_key);
                    is_taken := NOT FOUND;
                EXCEPTION WHEN serialization_failure THEN
                    is_taken := true;
                END;
            END;
        END IF;
        IF NOT is_taken THEN
            {count_new}
        END IF;
        IF is_taken OR holders > 1 THEN
            RAISE unique_violation USING
                MESSAGE = format('duplicate key value violates unique constraint "%s"', {name}),
                DETAIL = format('Key (%s)=%s already exists.', {columns}, ROW({values})),
                CONSTRAINT = {name}, SCHEMA = TG_TABLE_SCHEMA, TABLE = TG_TABLE_NAME;
        END IF;
    END IF;
    RETURN NULL;
END
