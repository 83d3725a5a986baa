SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA jrnsync;
CREATE SCHEMA shop;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE jrnsync.changes (
    subscription text NOT NULL,
    "position" bigint NOT NULL,
    cycle numeric(20,0) NOT NULL,
    undoes boolean NOT NULL,
    change text NOT NULL
);
COMMENT ON TABLE jrnsync.changes IS 'The change feed, as JSON in the order of commits, until every subscriber has read it';
CREATE TABLE jrnsync.faults (
    id bigint NOT NULL,
    subscription text NOT NULL,
    recorded_at timestamp with time zone DEFAULT now() NOT NULL,
    source_table text,
    sequence numeric(20,0) NOT NULL,
    kind text NOT NULL,
    detail text NOT NULL
);
COMMENT ON TABLE jrnsync.faults IS 'Repairs and invalid values. jrnsync only adds rows; delete those that are dealt with';
ALTER TABLE jrnsync.faults ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME jrnsync.faults_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE jrnsync.format (
    version integer NOT NULL
);
CREATE TABLE jrnsync.kept (
    subscription text NOT NULL,
    source_table text NOT NULL,
    id bigint NOT NULL,
    numbering integer NOT NULL,
    applied boolean NOT NULL,
    entries bytea NOT NULL
);
COMMENT ON TABLE jrnsync.kept IS 'Committed entries of marked and stale tables, until a load or a new map uses them';
ALTER TABLE jrnsync.kept ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME jrnsync.kept_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE jrnsync.open_cycles (
    subscription text NOT NULL,
    cycle numeric(20,0) NOT NULL,
    start jsonb NOT NULL
);
CREATE TABLE jrnsync.open_entries (
    subscription text NOT NULL,
    cycle numeric(20,0) NOT NULL,
    chunk bigint NOT NULL,
    entries bytea NOT NULL
);
ALTER TABLE ONLY jrnsync.open_entries ALTER COLUMN entries SET STORAGE EXTERNAL;
COMMENT ON TABLE jrnsync.open_entries IS 'The entries of commit cycles that wait for their commit';
CREATE TABLE jrnsync.receivers (
    subscription text NOT NULL,
    receiver text NOT NULL,
    number bigint NOT NULL,
    passed jsonb NOT NULL,
    finished_at timestamp with time zone
);
COMMENT ON TABLE jrnsync.receivers IS 'The latest journal receivers that the position has passed, in the order of number';
COMMENT ON COLUMN jrnsync.receivers.finished_at IS 'NULL while a cycle that began in the receiver, or before it, is open';
CREATE TABLE jrnsync.stretches (
    subscription text NOT NULL,
    stretch jsonb NOT NULL
);
COMMENT ON TABLE jrnsync.stretches IS 'The parts of the journal that were applied, by which a replay is recognised';
CREATE TABLE jrnsync.subscribers (
    subscription text NOT NULL,
    name text NOT NULL,
    "position" bigint NOT NULL,
    read_at timestamp with time zone
);
COMMENT ON COLUMN jrnsync.subscribers."position" IS 'The cursor: the last change that was delivered';
CREATE TABLE jrnsync.subscriptions (
    name text NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    head jsonb,
    has_cycle_starts boolean DEFAULT false NOT NULL,
    loose jsonb,
    backlog jsonb,
    feed jsonb,
    last_change bigint DEFAULT 0 NOT NULL,
    applied_at timestamp with time zone,
    promoted_at timestamp with time zone
);
COMMENT ON COLUMN jrnsync.subscriptions.version IS 'The fence: a writer goes on only while this is as it left it';
COMMENT ON COLUMN jrnsync.subscriptions.head IS 'The position: the last journal entry that was read';
COMMENT ON COLUMN jrnsync.subscriptions.backlog IS 'Entries that a writer has seen and not applied; null when caught up';
CREATE TABLE jrnsync.tables (
    subscription text NOT NULL,
    source_table text NOT NULL,
    map text,
    state jsonb NOT NULL
);
COMMENT ON COLUMN jrnsync.tables.map IS 'The map that the replica''s table follows';
CREATE TABLE jrnsync.unmapped (
    subscription text NOT NULL,
    source_table text NOT NULL,
    changes bigint NOT NULL
);
CREATE TABLE shop.moves (
    item text,
    qty integer,
    _rrn bigint NOT NULL
);
CREATE TABLE shop.orders (
    item text NOT NULL,
    qty integer
);
CREATE TABLE shop.parts (
    item text NOT NULL,
    qty integer
);
CREATE TABLE shop.prices (
    item text NOT NULL,
    qty integer
);
CREATE TABLE shop.stock (
    item text NOT NULL,
    qty integer
);
INSERT INTO jrnsync.changes VALUES ('default', 12, 0, false, '{"id":"default:0:1012","subscription":"default","transaction":"1012","number":1,"cycle":null,"sequence":"1012","time":"2026-03-14 07:00:00.012193","table":"SHOP/STOCK","target":"shop.stock","member":"STOCK","record":"2","job":"104200/QPGMR/BATCH","user":"QPGMR","program":"UPDATE","operation":"insert","key_before":null,"key_after":{"item":"UNREAD"},"before":null,"after":{"item":"UNREAD","qty":"7"},"action":"applied"}');
INSERT INTO jrnsync.changes VALUES ('default', 13, 0, false, '{"id":"default:0:1014","subscription":"default","transaction":"1014","number":1,"cycle":null,"sequence":"1014","time":"2026-03-14 07:00:00.014225","table":"SHOP/ORDERS","target":"shop.orders","member":"ORDERS","record":"1","job":"104200/QPGMR/BATCH","user":"QPGMR","program":"UPDATE","operation":"update","key_before":{"item":"FIRST"},"key_after":{"item":"FIRST"},"before":{"item":"FIRST","qty":"3"},"after":{"item":"FIRST","qty":"8"},"action":"applied"}');
INSERT INTO jrnsync.changes VALUES ('default', 14, 0, false, '{"id":"default:0:1015","subscription":"default","transaction":"1015","number":1,"cycle":null,"sequence":"1015","time":"2026-03-14 07:00:00.015241","table":"SHOP/ORDERS","target":"shop.orders","member":"ORDERS","record":"2","job":"104200/QPGMR/BATCH","user":"QPGMR","program":"UPDATE","operation":"insert","key_before":null,"key_after":{"item":"SECOND"},"before":null,"after":{"item":"SECOND","qty":"9"},"action":"applied"}');
INSERT INTO jrnsync.changes VALUES ('default', 15, 0, false, '{"id":"default:0:1020","subscription":"default","transaction":"1020","number":1,"cycle":null,"sequence":"1020","time":"2026-03-14 07:00:00.020321","table":"SHOP/PARTS","target":"shop.parts","member":"PARTS","record":"2","job":"104200/QPGMR/BATCH","user":"QPGMR","program":"UPDATE","operation":"insert","key_before":null,"key_after":null,"before":null,"after":null,"raw_after":"D5C5E640404040400000010FC2F74040","action":"skipped-stale"}');
INSERT INTO jrnsync.changes VALUES ('default', 16, 0, false, '{"id":"default:0:1022","subscription":"default","transaction":"1022","number":1,"cycle":null,"sequence":"1022","time":"2026-03-14 07:00:00.022353","table":"SHOP/MOVES","target":"shop.moves","member":"MOVES","record":"2","job":"104200/QPGMR/BATCH","user":"QPGMR","program":"UPDATE","operation":"insert","key_before":null,"key_after":{"_rrn":"2"},"before":null,"after":{"item":"HELD","qty":"11","_rrn":"2"},"raw_after":"C8C5D3C4404040400000011F","action":"skipped-stale"}');
INSERT INTO jrnsync.changes VALUES ('default', 17, 0, false, '{"id":"default:0:1029","subscription":"default","transaction":"1029","number":1,"cycle":null,"sequence":"1029","time":"2026-03-14 07:00:00.029465","table":"SHOP/STOCK","target":"shop.stock","member":"STOCK","record":"4","job":"104200/QPGMR/BATCH","user":"QPGMR","program":"UPDATE","operation":"insert","key_before":null,"key_after":{"item":"REACHED"},"before":null,"after":{"item":"REACHED","qty":"15"},"action":"applied"}');
INSERT INTO jrnsync.format VALUES (1);
INSERT INTO jrnsync.kept OVERRIDING SYSTEM VALUE VALUES ('default', 'SHOP/PARTS', 1, 0, false, '\xfa030000000000007103bd88f64c0600f803000000000000000000000000000009970100000000007000000044434730010053484f502020202020200050415254532020202020002020202020202020202000434c45524b20202020200051504144455630303031004f5244454e5452592020d7c1d9e3e24040404040e2c8d6d740404040404040404040404040404040404040404040404040404040404040404040404040404040404040404040404040404040404040404040404040404040404040404040404040404040404040404040404040404040404040404040f0f34040fc03000000000000610bbd88f64c06000000000000000000020000000000000008970100000000001000000052505430010053484f5020202020202000504152545320202020200050415254532020202020005150474d52202020202000424154434820202020200055504441544520202020d5c5e640404040400000010fc2f74040');
INSERT INTO jrnsync.kept OVERRIDING SYSTEM VALUE VALUES ('default', 'SHOP/MOVES', 2, 0, false, '\xfd03000000000000590fbd88f64c06000000000000000000000000000000000008970100000000000000000046524730010053484f50202020202020004d4f5645532020202020004d4f5645532020202020005150474d52202020202000424154434820202020200055504441544520202020fe030000000000005113bd88f64c06000000000000000000020000000000000008970100000000000c00000052505830010053484f50202020202020004d4f5645532020202020004d4f5645532020202020005150474d52202020202000424154434820202020200055504441544520202020c8c5d3c4404040400000011f');
INSERT INTO jrnsync.kept OVERRIDING SYSTEM VALUE VALUES ('default', 'SHOP/ORDERS', 3, 0, true, '\xf50300000000000099efbc88f64c06000000000000000000010000000000000008970100000000000c00000052554231010053484f50202020202020004f524445525320202020004f524445525320202020005150474d52202020202000424154434820202020200055504441544520202020c6c9d9e2e34040400000003ff60300000000000091f3bc88f64c06000000000000000000010000000000000008970100000000000c00000052555030010053484f50202020202020004f524445525320202020004f524445525320202020005150474d52202020202000424154434820202020200055504441544520202020c6c9d9e2e34040400000008ff70300000000000089f7bc88f64c06000000000000000000020000000000000008970100000000000c00000052505430010053484f50202020202020004f524445525320202020004f524445525320202020005150474d52202020202000424154434820202020200055504441544520202020e2c5c3d6d5c440400000009f');
INSERT INTO jrnsync.open_cycles VALUES ('default', 1023, '{"id": 1023, "job": "104201/CLERK/QPADEV0001", "time": 1773471600023369, "position": {"sequence": 1023, "numbering": 0}, "receiver": "JRNLIB/RCV0001"}');
INSERT INTO jrnsync.open_cycles VALUES ('default', 1024, '{"id": 1024, "job": "104201/CLERK/QPADEV0001", "time": 1773471600024385, "position": {"sequence": 1024, "numbering": 0}, "receiver": "JRNLIB/RCV0001"}');
INSERT INTO jrnsync.open_entries VALUES ('default', 1023, 0, '\x0104000000000000391fbd88f64c0600ff03000000000000010000000000000009970100000000000c00000052554231010053484f502020202020200053544f434b20202020200053544f434b202020202000434c45524b20202020200051504144455630303031004f5244454e5452592020c2d6d3e3404040400000001f02040000000000003123bd88f64c0600ff03000000000000010000000000000009970100000000000c00000052555030010053484f502020202020200053544f434b20202020200053544f434b202020202000434c45524b20202020200051504144455630303031004f5244454e5452592020c2d6d3e3404040400000012f03040000000000002927bd88f64c0600ff03000000000000030000000000000009970100000000000c00000052505430010053484f50202020202020004f524445525320202020004f52444552532020202000434c45524b20202020200051504144455630303031004f5244454e5452592020e3c8c9d9c44040400000013f');
INSERT INTO jrnsync.open_entries VALUES ('default', 1024, 0, '\x0404000000000000212bbd88f64c06000004000000000000030000000000000009970100000000000c00000052505430010053484f502020202020200053544f434b20202020200053544f434b202020202000434c45524b20202020200051504144455630303031004f5244454e5452592020e4d5c4d6d5c540400000014f');
INSERT INTO jrnsync.stretches VALUES ('default', '{"span": {"last": 1011, "first": 1001, "latest": 1773471600011177, "earliest": 1773471600001017}, "tables": ["SHOP/MOVES", "SHOP/ORDERS", "SHOP/PARTS", "SHOP/PRICES", "SHOP/STOCK"], "numbering": 0, "receivers": ["JRNLIB/RCV0001"]}');
INSERT INTO jrnsync.stretches VALUES ('default', '{"span": {"last": 1029, "first": 1012, "latest": 1773471600030481, "earliest": 1773471600012193}, "tables": ["SHOP/MOVES", "SHOP/ORDERS", "SHOP/PARTS", "SHOP/STOCK"], "numbering": 0, "receivers": ["JRNLIB/RCV0001"]}');
INSERT INTO jrnsync.subscribers VALUES ('default', 'audit', 11, '2026-12-27 07:41:05.276522+00');
INSERT INTO jrnsync.subscriptions VALUES ('default', 4, '{"time": 1773471600029465, "position": {"sequence": 1029, "numbering": 0}, "receiver": "JRNLIB/RCV0001", "next_receiver": null}', true, '{"swaps": {}, "waiting": [], "last_gap": null}', '{"first": {"sequence": 1030, "numbering": 0}, "reason": "catch-up ended at --until 1029", "entries": 1}', '{"tables": [], "procedure": null, "operations": ["insert", "update", "delete", "clear"], "instead_of_tables": false}', 17, '2026-12-27 07:41:05.485751+00', NULL);
INSERT INTO jrnsync.tables VALUES ('default', 'SHOP/PRICES', 'source = "SHOP/PRICES"
ccsid = 37
key = ["ITEM"]
columns = [
  { name = "ITEM", type = "char(8)" },
  { name = "QTY", type = "packed(7,0)" },
]
', '{"gap": null, "used": true, "doubt": "no load yet", "stale": null, "marked": false, "created": true, "settling": null, "marked_at": null, "kept_before_mark": 0, "marked_by_command": false}');
INSERT INTO jrnsync.tables VALUES ('default', 'SHOP/STOCK', 'source = "SHOP/STOCK"
ccsid = 37
key = ["ITEM"]
columns = [
  { name = "ITEM", type = "char(8)" },
  { name = "QTY", type = "packed(7,0)" },
]
', '{"gap": null, "used": true, "doubt": null, "stale": null, "marked": false, "created": true, "settling": null, "marked_at": null, "kept_before_mark": 0, "marked_by_command": false}');
INSERT INTO jrnsync.tables VALUES ('default', 'SHOP/ORDERS', 'source = "SHOP/ORDERS"
ccsid = 37
key = ["ITEM"]
columns = [
  { name = "ITEM", type = "char(8)" },
  { name = "QTY", type = "packed(7,0)" },
]
', '{"gap": null, "used": true, "doubt": null, "stale": null, "marked": true, "created": true, "settling": null, "marked_at": {"time": 1773471600011177, "position": {"sequence": 1011, "numbering": 0}, "receiver": "JRNLIB/RCV0001", "next_receiver": null}, "kept_before_mark": 0, "marked_by_command": false}');
INSERT INTO jrnsync.tables VALUES ('default', 'SHOP/MOVES', 'source = "SHOP/MOVES"
ccsid = 37
columns = [
  { name = "ITEM", type = "char(8)" },
  { name = "QTY", type = "packed(7,0)" },
]
', '{"gap": null, "used": true, "doubt": null, "stale": {"reason": "at entry 1021 (F RG) it was reorganized, and its rows are known only by record number. Copy the table, and `load` it", "remedy": "load"}, "marked": false, "created": true, "settling": null, "marked_at": null, "kept_before_mark": 0, "marked_by_command": false}');
INSERT INTO jrnsync.tables VALUES ('default', 'SHOP/PARTS', 'source = "SHOP/PARTS"
ccsid = 37
key = ["ITEM"]
columns = [
  { name = "ITEM", type = "char(8)" },
  { name = "QTY", type = "packed(7,0)" },
]
', '{"gap": null, "used": true, "doubt": null, "stale": {"reason": "second.bin: entry 1018 (D CG) cannot be applied: ALTER TABLE or CHGPF changed the table. Bring maps/SHOP.PARTS.toml up to date and run again; if the record layout is as before, pass --accept 1018", "remedy": {"correction": {"at_alter": true}}}, "marked": false, "created": true, "settling": null, "marked_at": null, "kept_before_mark": 0, "marked_by_command": false}');
INSERT INTO shop.moves VALUES ('STAYS', 6, 2);
INSERT INTO shop.orders VALUES ('SECOND', 9);
INSERT INTO shop.orders VALUES ('FIRST', 8);
INSERT INTO shop.parts VALUES ('OLD', 4);
INSERT INTO shop.prices VALUES ('BOLT', 2);
INSERT INTO shop.stock VALUES ('BOLT', 1);
INSERT INTO shop.stock VALUES ('UNREAD', 7);
INSERT INTO shop.stock VALUES ('REACHED', 15);
SELECT pg_catalog.setval('jrnsync.faults_id_seq', 1, false);
SELECT pg_catalog.setval('jrnsync.kept_id_seq', 3, true);
ALTER TABLE ONLY jrnsync.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (subscription, "position");
ALTER TABLE ONLY jrnsync.faults
    ADD CONSTRAINT faults_pkey PRIMARY KEY (id);
ALTER TABLE ONLY jrnsync.kept
    ADD CONSTRAINT kept_pkey PRIMARY KEY (subscription, source_table, id);
ALTER TABLE ONLY jrnsync.open_cycles
    ADD CONSTRAINT open_cycles_pkey PRIMARY KEY (subscription, cycle);
ALTER TABLE ONLY jrnsync.open_entries
    ADD CONSTRAINT open_entries_pkey PRIMARY KEY (subscription, cycle, chunk);
ALTER TABLE ONLY jrnsync.receivers
    ADD CONSTRAINT receivers_pkey PRIMARY KEY (subscription, receiver);
ALTER TABLE ONLY jrnsync.subscribers
    ADD CONSTRAINT subscribers_pkey PRIMARY KEY (subscription, name);
ALTER TABLE ONLY jrnsync.subscriptions
    ADD CONSTRAINT subscriptions_pkey PRIMARY KEY (name);
ALTER TABLE ONLY jrnsync.tables
    ADD CONSTRAINT tables_pkey PRIMARY KEY (subscription, source_table);
ALTER TABLE ONLY jrnsync.unmapped
    ADD CONSTRAINT unmapped_pkey PRIMARY KEY (subscription, source_table);
ALTER TABLE ONLY shop.moves
    ADD CONSTRAINT moves_pkey PRIMARY KEY (_rrn);
ALTER TABLE ONLY shop.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (item);
ALTER TABLE ONLY shop.parts
    ADD CONSTRAINT parts_pkey PRIMARY KEY (item);
ALTER TABLE ONLY shop.prices
    ADD CONSTRAINT prices_pkey PRIMARY KEY (item);
ALTER TABLE ONLY shop.stock
    ADD CONSTRAINT stock_pkey PRIMARY KEY (item);
