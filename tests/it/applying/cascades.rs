//! Foreign keys of the replica that delete or change rows.

use jrnsync::demo::writer::Record;

use super::*;

const ACTIONS: [&str; 3] = ["CASCADE", "SET NULL", "SET DEFAULT"];

/// Its foreign key is part of its key.
fn bins() -> Table {
    Table::new("SHOP/BINS", [Column::char("ITEM", 8), Column::integer("BIN")]).key(&["ITEM", "BIN"])
}

/// A bolt in stock and in a bin, with one move. All three tables are proven.
struct Tied {
    site: Site,
    journal: Journal,
    bolt: Record,
    moved: Record,
    binned: Record,
}

fn tied(sql: &str) -> Tied {
    tied_after("", sql)
}

fn tied_after(tables: &str, sql: &str) -> Tied {
    let (site, mut journal) = (Site::new(&[&stock(), &moves(), &bins()]), Journal::new());
    site.replica.sql(&format!("CREATE SCHEMA shop; {tables}"));
    let [bolt, moved, binned] = [stock(), moves(), bins()].map(|table| {
        journal.clear_member(&table);
        journal.insert(NO_CYCLE, &table, row!["BOLT", 1])
    });
    site.apply(&journal.take()).exits(0);
    site.replica.sql(&format!("SET search_path = shop; {sql}; RESET search_path"));
    Tied { site, journal, bolt, moved, binned }
}

fn moves_refer(action: &str) -> Tied {
    tied(&format!("ALTER TABLE moves ADD CONSTRAINT moved FOREIGN KEY (item) REFERENCES stock {action}"))
}

impl Tied {
    #[track_caller]
    fn assert_stops(&mut self, words: &str) {
        self.site.apply(&self.journal.take()).exits(5).says(words).says("that the source kept").says("SHOP/STOCK");
        assert_eq!(self.site.select(MOVES), ["1|BOLT|1"]);
        assert_eq!(self.site.select("* FROM shop.bins"), ["BOLT|1"]);
    }

    #[track_caller]
    fn assert_applies(&mut self, moves: &[&str]) {
        self.site.apply(&self.journal.take()).exits(0);
        assert_eq!(self.site.select(MOVES), moves);
        assert_eq!(listed(&self.site, "unproven_tables"), NONE);
    }
}

#[test]
fn a_delete_or_clear_of_a_parent_stops_before_it_reaches_rows_that_the_source_kept() {
    for action in ACTIONS {
        for is_clear in [false, true] {
            let mut shop = moves_refer(&format!("ON DELETE {action}"));
            add_item(&mut shop.journal, "EARLIER");
            match is_clear {
                true => shop.journal.clear_member(&stock()),
                false => shop.journal.delete(NO_CYCLE, &shop.bolt),
            }
            add_item(&mut shop.journal, "BOLT");
            shop.assert_stops("rows of shop.moves that the source kept, such as {\"_rrn\": 1}");
            assert_eq!(shop.site.select(STOCK), ["BOLT|1", "EARLIER|1"]);
        }
    }
}

#[test]
fn only_the_parent_becomes_stale_and_it_resumes_once_the_action_is_dropped() {
    let mut shop = moves_refer("ON DELETE CASCADE");
    let cycle = shop.journal.begin();
    shop.journal.delete(cycle, &shop.bolt);
    shop.journal.insert(cycle, &stock(), row!["BOLT", 2]);
    shop.journal.commit(cycle);
    shop.journal.insert(NO_CYCLE, &moves(), row!["BOLT", 2]);
    let entries = shop.journal.take();
    for _ in 0..2 {
        shop.site.apply_with(&entries, &["--on-table-error", "stale"]).exits(5).says("\"moved\" would delete");
        assert_eq!(listed(&shop.site, "stale_tables"), ["SHOP/STOCK"]);
        assert_eq!(shop.site.select(MOVES), ["1|BOLT|1", "2|BOLT|2"]);
    }
    shop.site
        .replica
        .sql("ALTER TABLE shop.moves DROP CONSTRAINT moved, ADD FOREIGN KEY (item) REFERENCES shop.stock DEFERRABLE");
    shop.site.apply(&entries).exits(0);
    assert_eq!(shop.site.select(STOCK), ["BOLT|2"]);
    assert_eq!(shop.site.select(MOVES), ["1|BOLT|1", "2|BOLT|2"]);
}

#[test]
fn children_that_the_source_deletes_or_clears_after_their_parent_may_go_with_it() {
    for action in ACTIONS {
        let mut shop = moves_refer(&format!("ON DELETE {action}"));
        shop.journal.delete(NO_CYCLE, &shop.bolt);
        shop.journal.delete(NO_CYCLE, &shop.moved);
        add_item(&mut shop.journal, "BOLT");
        shop.journal.insert(NO_CYCLE, &moves(), row!["BOLT", 2]);
        shop.assert_applies(&["2|BOLT|2"]);
        shop.journal.clear_member(&stock());
        shop.journal.clear_member(&moves());
        shop.assert_applies(&[]);
    }
}

#[test]
fn an_update_of_the_child_answers_for_set_null_but_not_for_a_delete() {
    for action in ACTIONS {
        let mut shop = moves_refer(&format!("ON DELETE {action}"));
        add_item(&mut shop.journal, "NUT");
        shop.journal.delete(NO_CYCLE, &shop.bolt);
        shop.journal.update(NO_CYCLE, &shop.moved, row!["NUT", 1]);
        match action {
            "CASCADE" => shop.assert_stops("would delete"),
            _ => shop.assert_applies(&["1|NUT|1"]),
        }
    }
}

#[test]
fn a_minimized_update_must_carry_the_column_that_was_set_null() {
    for field in ["ITEM", "QTY"] {
        let mut shop = moves_refer("ON DELETE SET NULL");
        add_item(&mut shop.journal, "NUT");
        shop.journal.delete(NO_CYCLE, &shop.bolt);
        shop.journal.update_minimized(NO_CYCLE, &shop.moved, row!["NUT", 1], &[field]);
        if field == "ITEM" { shop.assert_applies(&["1|NUT|1"]) } else { shop.assert_stops("would change") }
    }
}

#[test]
fn a_chain_is_followed_through_replicated_tables_and_the_users_own() {
    let direct = "ALTER TABLE bins ADD FOREIGN KEY (item) REFERENCES stock ON DELETE CASCADE;
                  ALTER TABLE moves ADD FOREIGN KEY (item, qty) REFERENCES bins ON DELETE CASCADE";
    let through_own = "CREATE TABLE own (item text UNIQUE REFERENCES stock ON DELETE SET NULL);
                       INSERT INTO own VALUES ('BOLT');
                       ALTER TABLE moves ADD FOREIGN KEY (item) REFERENCES own (item) ON UPDATE CASCADE";
    for chain in [direct, through_own] {
        for deletes_move in [false, true] {
            let mut shop = tied(chain);
            let cycle = shop.journal.begin();
            shop.journal.delete(cycle, &shop.bolt);
            shop.journal.delete(cycle, &shop.binned);
            if deletes_move {
                shop.journal.delete(cycle, &shop.moved);
            }
            shop.journal.commit(cycle);
            if deletes_move { shop.assert_applies(&[]) } else { shop.assert_stops("rows of shop.moves") }
        }
    }
}

#[test]
fn a_table_that_refers_to_itself_loses_no_descendant() {
    let parts = Table::new("SHOP/PARTS", [Column::integer("ID"), Column::integer("WITHIN")]).key(&["ID"]);
    let (site, mut journal) = (Site::new(&[&parts]), Journal::new());
    let tree = [(1, 1), (2, 1), (3, 2), (4, 3)].map(|(id, within)| journal.insert(NO_CYCLE, &parts, row![id, within]));
    site.apply(&journal.take()).exits(0);
    site.replica.sql("ALTER TABLE shop.parts ADD FOREIGN KEY (within) REFERENCES shop.parts ON DELETE CASCADE");
    tree[..3].iter().for_each(|part| journal.delete(NO_CYCLE, part));
    let mut entries = journal.take();
    site.apply(&entries).exits(5).says("that the source kept");
    assert_eq!(site.select("count(*) FROM shop.parts"), ["4"]);
    journal.delete(NO_CYCLE, &tree[3]);
    entries.extend(journal.take());
    site.apply(&entries).exits(0);
    assert_eq!(site.select("count(*) FROM shop.parts"), ["0"]);
}

#[test]
fn a_new_key_cascades_only_to_children_that_the_source_moves_too() {
    let action = "ALTER TABLE bins ADD FOREIGN KEY (item) REFERENCES stock ON UPDATE CASCADE";
    for fate in ["kept", "deleted", "moved"] {
        let mut shop = tied(action);
        shop.journal.update(NO_CYCLE, &shop.bolt, row!["NUT", 1]);
        match fate {
            "kept" => {}
            "deleted" => shop.journal.delete(NO_CYCLE, &shop.binned),
            _ => _ = shop.journal.update(NO_CYCLE, &shop.binned, row!["NUT", 1]),
        }
        if fate == "moved" { shop.assert_applies(&["1|BOLT|1"]) } else { shop.assert_stops("change rows of shop.bins") }
    }
}

#[test]
fn an_update_outside_the_key_stops_only_if_it_changes_what_children_refer_to() {
    let mut shop = tied(
        "ALTER TABLE stock ADD UNIQUE (qty); ALTER TABLE moves ADD FOREIGN KEY (qty) REFERENCES stock (qty) ON UPDATE CASCADE",
    );
    let renamed = shop.journal.update(NO_CYCLE, &shop.bolt, row!["NUT", 1]);
    shop.assert_applies(&["1|BOLT|1"]);
    shop.journal.update(NO_CYCLE, &renamed, row!["NUT", 2]);
    shop.assert_stops("would change");
}

#[test]
fn keys_on_partitioned_tables_and_on_their_partitions_are_seen() {
    let tables = "CREATE TABLE shop.stock (item text PRIMARY KEY, qty int) PARTITION BY LIST (item);
                  CREATE TABLE shop.all_stock PARTITION OF shop.stock DEFAULT;
                  CREATE TABLE shop.moves (_rrn bigint PRIMARY KEY, item text, qty int) PARTITION BY LIST (_rrn);
                  CREATE TABLE shop.all_moves PARTITION OF shop.moves DEFAULT";
    for (child, parent) in [("moves", "stock"), ("all_moves", "all_stock")] {
        let mut shop = tied_after(
            tables,
            &format!("ALTER TABLE {child} ADD FOREIGN KEY (item) REFERENCES {parent} ON DELETE CASCADE"),
        );
        shop.journal.delete(NO_CYCLE, &shop.bolt);
        shop.assert_stops("rows of shop.moves");
    }
}

#[test]
fn the_users_own_rows_go_with_their_parent_and_those_of_another_subscription_do_not() {
    let mut shop = tied(
        "CREATE TABLE own (item text REFERENCES stock ON DELETE CASCADE); INSERT INTO own VALUES ('BOLT');
         ALTER TABLE moves ADD mine text DEFAULT 'BOLT' REFERENCES stock ON DELETE SET NULL",
    );
    shop.journal.delete(NO_CYCLE, &shop.bolt);
    let nut = shop.journal.insert(NO_CYCLE, &stock(), row!["NUT", 1]);
    shop.assert_applies(&["1|BOLT|1"]);
    assert_eq!(shop.site.select("* FROM shop.own"), NONE);

    shop.site.replica.sql(
        "INSERT INTO shop.own VALUES ('NUT');
         INSERT INTO jrnsync.tables (subscription, source_table, state, relation)
         SELECT 'other', 'SHOP/OWN', state, 'shop.own' FROM jrnsync.tables LIMIT 1",
    );
    shop.journal.delete(NO_CYCLE, &nut);
    shop.assert_stops("rows of shop.own");
}

#[test]
fn the_entries_of_the_children_may_come_in_a_later_part_of_a_large_transaction() {
    let wide = Table::new("SHOP/WIDE", [Column::char("TEXT", 30_000)]);
    for deletes_move in [false, true] {
        let mut shop = moves_refer("ON DELETE CASCADE");
        shop.site.map(&wide);
        shop.journal.clear_member(&wide);
        let (cycle, text) = (shop.journal.begin(), "X".repeat(30_000));
        shop.journal.delete(cycle, &shop.bolt);
        (0..500).for_each(|_| _ = shop.journal.insert(cycle, &wide, row![text.as_str()]));
        if deletes_move {
            shop.journal.delete(cycle, &shop.moved);
        }
        shop.journal.commit(cycle);
        if deletes_move { shop.assert_applies(&[]) } else { shop.assert_stops("would delete") }
    }
}
