//! Tables with foreign keys or several unique indexes, whose changes are written as sets where the replica takes that.

use super::*;

/// More than the writer leaves to PostgreSQL's own checks.
const MANY: i32 = 600;
const TIED: &str = "CREATE SCHEMA shop; CREATE TABLE shop.stock (item text PRIMARY KEY, qty int);
    CREATE TABLE shop.moves (_rrn bigint PRIMARY KEY, item text CONSTRAINT moved REFERENCES shop.stock, qty int)";

/// One site whose role may set `session_replication_role`, and one whose role may not.
fn with_each_role(sql: &str) -> impl Iterator<Item = (Site, Journal)> {
    [false, true].into_iter().map(move |has_right| {
        let (site, journal) = shop();
        site.replica.sql(&format!("{TIED}; {sql}"));
        has_right.then(|| site.replica.allow_replication_role());
        (site, journal)
    })
}

fn move_many(journal: &mut Journal, item: &str) {
    (0..MANY).for_each(|quantity| _ = journal.insert(NO_CYCLE, &moves(), row![item, quantity]));
}

/// How many statements wrote the table's rows.
fn statements(site: &Site, table: &str) -> Vec<String> {
    site.select(&format!("count(DISTINCT (xmin::text, cmin::text)) FROM shop.{table}"))
}

#[test]
fn parents_and_children_go_as_one_statement_each() {
    for (site, mut journal) in with_each_role("CREATE UNIQUE INDEX ON shop.moves (item, qty)") {
        for item in ["NUT", "BOLT"] {
            add_item(&mut journal, item);
            move_many(&mut journal, item);
        }
        site.apply(&journal.take()).exits(0);
        assert_eq!(site.select("count(*) FROM shop.moves"), ["1200"]);
        assert_eq!([statements(&site, "stock"), statements(&site, "moves")], [["1"], ["1"]]);
        assert_eq!(site.faults(), NONE);
    }
}

#[test]
fn a_child_with_no_parent_stops_the_run_at_its_transaction_for_any_role() {
    for is_parent_deleted in [false, true] {
        for (site, mut journal) in with_each_role("") {
            add_item(&mut journal, "BOLT");
            let nut = journal.insert(NO_CYCLE, &stock(), row!["NUT", 1]);
            site.apply(&journal.take()).exits(0);
            move_many(&mut journal, "BOLT");
            is_parent_deleted.then(|| journal.delete(NO_CYCLE, &nut));
            journal.insert(NO_CYCLE, &moves(), row![if is_parent_deleted { "NUT" } else { "ORPHAN" }, 1]);
            move_many(&mut journal, "BOLT");
            site.apply(&journal.take()).exits(5).says("moved").says("SHOP/MOVES");
            assert_eq!(site.select("item, count(*) FROM shop.moves GROUP BY item"), ["BOLT|600"]);
        }
    }
}

#[test]
fn a_parent_that_the_replica_has_lost_is_repaired_for_its_children() {
    for (site, mut journal) in with_each_role("") {
        let bolt = journal.insert(NO_CYCLE, &stock(), row!["BOLT", 1]);
        site.apply(&journal.take()).exits(0);
        site.replica.sql("DELETE FROM shop.stock");
        journal.update(NO_CYCLE, &bolt, row!["BOLT", 2]);
        move_many(&mut journal, "BOLT");
        site.apply(&journal.take()).exits(0);
        assert_eq!(
            site.select("stock.*, count(*) FROM shop.stock JOIN shop.moves USING (item) GROUP BY 1"),
            ["BOLT|2|600"]
        );
        assert_eq!(site.faults(), ["row-missing"]);
    }
}

#[test]
fn triggers_fire_for_any_role_and_see_the_parent_as_it_was_at_each_change() {
    let sql = "ALTER TABLE shop.moves ADD on_hand int;
        CREATE FUNCTION shop.note() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN NEW.on_hand = (SELECT qty FROM shop.stock WHERE item = NEW.item); RETURN NEW; END $$;
        CREATE TRIGGER note BEFORE INSERT ON shop.moves FOR EACH ROW EXECUTE FUNCTION shop.note()";
    for (site, mut journal) in with_each_role(sql) {
        let bolt = journal.insert(NO_CYCLE, &stock(), row!["BOLT", 1]);
        move_many(&mut journal, "BOLT");
        journal.update(NO_CYCLE, &bolt, row!["BOLT", 2]);
        move_many(&mut journal, "BOLT");
        site.apply(&journal.take()).exits(0);
        assert_eq!(site.select("on_hand, count(*) FROM shop.moves GROUP BY 1"), ["1|600", "2|600"]);
    }
}

#[test]
fn the_trigger_of_another_table_fires_after_checks_were_skipped() {
    let sql = "CREATE TABLE shop.notes (id int PRIMARY KEY);
        CREATE FUNCTION shop.negate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.id = -NEW.id; RETURN NEW; END $$;
        CREATE TRIGGER negate BEFORE INSERT ON shop.notes FOR EACH ROW EXECUTE FUNCTION shop.negate()";
    let notes = Table::new("SHOP/NOTES", [Column::integer("ID")]).key(&["ID"]);
    for (site, mut journal) in with_each_role(sql) {
        site.map(&notes);
        add_item(&mut journal, "BOLT");
        move_many(&mut journal, "BOLT");
        journal.insert(NO_CYCLE, &notes, row![7]);
        site.apply(&journal.take()).exits(0);
        assert_eq!(
            (site.select("* FROM shop.notes"), statements(&site, "moves")),
            (vec!["-7".into()], vec!["1".into()])
        );
    }
}

#[test]
fn a_deferrable_unique_index_is_checked_for_any_role() {
    for (site, mut journal) in with_each_role("ALTER TABLE shop.moves ADD CONSTRAINT once UNIQUE (qty) DEFERRABLE") {
        add_item(&mut journal, "BOLT");
        move_many(&mut journal, "BOLT");
        journal.insert(NO_CYCLE, &moves(), row!["BOLT", 0]);
        site.apply(&journal.take()).exits(5).says("once");
        assert_eq!(site.select("count(*) FROM shop.moves"), ["600"]);
    }
}

#[test]
fn a_parents_new_key_sets_off_no_action_on_delete() {
    let sql = "ALTER TABLE shop.moves DROP CONSTRAINT moved,
               ADD CONSTRAINT moved FOREIGN KEY (item) REFERENCES shop.stock ON DELETE CASCADE";
    for (site, mut journal) in with_each_role(sql) {
        let bolt = journal.insert(NO_CYCLE, &stock(), row!["BOLT", 1]);
        journal.insert(NO_CYCLE, &moves(), row!["BOLT", 1]);
        site.apply(&journal.take()).exits(0);
        journal.update(NO_CYCLE, &bolt, row!["SCREW", 1]);
        site.apply(&journal.take()).exits(5).says("moved");
        assert_eq!([site.select(STOCK), site.select(MOVES)], [["BOLT|1"], ["1|BOLT|1"]]);
    }
}

#[test]
fn the_delete_of_a_missing_parent_leaves_a_new_one_whose_key_compares_equal() {
    let (site, mut journal) = shop();
    site.replica.sql(&format!("CREATE EXTENSION citext; {}", TIED.replace("item text", "item citext")));
    let bolt = journal.insert(NO_CYCLE, &stock(), row!["bolt", 1]);
    site.apply(&journal.take()).exits(0);
    site.replica.sql("DELETE FROM shop.stock");
    journal.delete(NO_CYCLE, &bolt);
    journal.insert(NO_CYCLE, &stock(), row!["BOLT", 2]);
    site.apply(&journal.take()).exits(0);
    assert_eq!([site.select(STOCK), site.faults()], [["BOLT|2"], ["row-missing"]]);
}

#[test]
fn a_row_that_is_deleted_and_inserted_again_gets_new_values_in_the_users_columns() {
    for (site, mut journal) in with_each_role("ALTER TABLE shop.stock ADD reviewed boolean DEFAULT false") {
        let bolt = journal.insert(NO_CYCLE, &stock(), row!["BOLT", 1]);
        site.apply(&journal.take()).exits(0);
        site.replica.sql("UPDATE shop.stock SET reviewed = true");
        journal.delete(NO_CYCLE, &bolt);
        add_item(&mut journal, "BOLT");
        site.apply(&journal.take()).exits(0);
        assert_eq!(site.select("item FROM shop.stock WHERE NOT reviewed"), ["BOLT"]);
    }
}

#[test]
fn a_trigger_that_a_default_sets_off_fires_for_any_role() {
    let sql = "CREATE TABLE shop.log (id int);
        CREATE FUNCTION shop.negate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.id = -NEW.id; RETURN NEW; END $$;
        CREATE TRIGGER negate BEFORE INSERT ON shop.log FOR EACH ROW EXECUTE FUNCTION shop.negate();
        CREATE FUNCTION shop.logged() RETURNS int LANGUAGE sql AS 'INSERT INTO shop.log VALUES (7) RETURNING id';
        ALTER TABLE shop.moves ADD logged int DEFAULT shop.logged()";
    for (site, mut journal) in with_each_role(sql) {
        add_item(&mut journal, "BOLT");
        move_many(&mut journal, "BOLT");
        site.apply(&journal.take()).exits(0);
        assert_eq!(site.select("logged, count(*) FROM shop.moves GROUP BY 1"), ["-7|600"]);
    }
}
