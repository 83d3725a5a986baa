//! Indexes that a table lacks: those of its map, and one on its key.

use jrnsync::demo::Server;

use super::*;
use crate::support::jrnsync;

fn indexed() -> Table {
    stock().with(r#"indexes = [["QTY", "ITEM"]]"#)
}

#[track_caller]
fn indexes(site: &Site) -> Vec<String> {
    site.select(r"substring(indexdef FROM '\((.*)\)') FROM pg_indexes WHERE tablename = 'stock'")
}

#[test]
fn an_index_that_is_added_to_a_map_is_created_once() {
    for own_table in ["", "CREATE SCHEMA shop; CREATE TABLE shop.stock (item text PRIMARY KEY, qty int)"] {
        let (site, mut journal) = shop();
        site.replica.sql(own_table);
        journal.clear_member(&stock());
        site.apply(&extract_adding(&mut journal, "BOLT")).exits(0);
        site.map(&indexed());
        for item in ["NUT", "WASHER"] {
            site.apply(&extract_adding(&mut journal, item)).exits(0);
            assert_eq!(indexes(&site), ["item", "qty, item"]);
        }
        assert_eq!(listed(&site, "unproven_tables"), ["SHOP/MOVES"]);

        // Only a table of jrnsync's making gets back what was dropped.
        site.replica.sql("DROP INDEX shop.stock_qty_item_idx");
        site.apply(&extract_adding(&mut journal, "PIN")).exits(0);
        assert_eq!(indexes(&site).len(), if own_table.is_empty() { 2 } else { 1 });
    }
}

#[test]
fn a_load_creates_an_added_index() {
    for tie in ["", "ALTER TABLE shop.stock ADD FOREIGN KEY (item) REFERENCES shop.stock"] {
        let (site, mut journal) = shop();
        site.apply(&extract_adding(&mut journal, "BOLT")).exits(0);
        site.replica.sql(tie);
        site.map(&indexed());
        let (copy, maps) = (site.folder.write("stock.csv", "ITEM,QTY\nNUT,2\n"), site.folder.join("maps"));
        jrnsync(["load", &copy, "--table", "SHOP/STOCK", "--maps", &maps, "--target", &site.replica.url()])
            .run()
            .exits(0);
        assert_eq!(indexes(&site), ["item", "qty, item"]);
    }
}

#[test]
fn an_index_of_an_added_column_comes_with_the_column() {
    let (site, mut journal) = shop();
    site.apply(&extract_adding(&mut journal, "BOLT")).exits(0);
    site.map(&stock().adding(Column::char("BIN", 4)).with(r#"indexes = [["BIN"]]"#));
    journal.alter(NO_CYCLE, &stock());
    site.apply(&journal.take()).exits(0);
    assert_eq!(indexes(&site), ["bin", "item"]);
}

#[test]
fn changes_in_order_do_not_each_read_a_table_that_had_no_index_on_its_whole_key() {
    const ROWS: usize = 500;
    let lines = Table::new("SHOP/STOCK", [Column::integer("FIRM"), Column::integer("ID"), Column::integer("QTY")]);
    let lines = lines.key(&["FIRM", "ID"]);
    for index in ["", "CREATE INDEX ON shop.stock (firm)"] {
        let (site, mut journal) = (Site::new(&[&lines]), Journal::new());
        // The trigger runs in the writer's transaction, whose counts of rows read are exact.
        site.replica.sql(&format!(
            "CREATE SCHEMA shop; CREATE TABLE shop.stock (firm int, id int, qty int); CREATE TABLE reads (rows bigint);
             CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
               INSERT INTO reads SELECT seq_tup_read + coalesce(idx_tup_fetch, 0) FROM pg_stat_xact_user_tables
               WHERE relid = TG_RELID; RETURN NULL; END $$;
             CREATE TRIGGER note AFTER UPDATE ON shop.stock FOR EACH ROW WHEN (NEW.id = {ROWS}) EXECUTE FUNCTION note();
             {index}"
        ));
        let rows: Vec<_> = (1..=ROWS as i32).map(|id| (id, journal.insert(NO_CYCLE, &lines, row![1, id, 0]))).collect();
        rows.iter().for_each(|(id, record)| _ = journal.update(NO_CYCLE, record, row![1, *id, 1]));
        site.apply(&journal.take()).exits(0).says("has no index on its key");
        assert_eq!(site.select("sum(qty) FROM shop.stock"), [ROWS.to_string()]);
        let read: usize = site.replica.sql("SELECT rows FROM reads").parse().unwrap();
        assert!(read < 10 * ROWS, "{read} rows were read");
    }
}

#[test]
fn an_index_that_the_role_cannot_create_is_named_and_stops_nothing() {
    let (site, mut journal) = shop();
    let table = "CREATE SCHEMA shop; CREATE TABLE shop.stock (item text, qty int);
                 GRANT ALL ON SCHEMA shop TO PUBLIC; GRANT ALL ON shop.stock TO PUBLIC";
    site.replica.server.sql(Server::SUPERUSER, &site.replica.name, table).unwrap();
    site.apply(&extract_adding(&mut journal, "BOLT")).exits(0).says(r#"Run CREATE INDEX ON "shop"."stock" ("item")"#);
    site.map(&indexed());
    site.apply(&extract_adding(&mut journal, "NUT")).exits(0).says("must be owner").says(r#"("qty", "item")"#);
    assert_eq!(site.select(STOCK), ["BOLT|1", "NUT|1"]);
}
