//! Tables that the user made in the replica, which are used as they are.

use super::*;

fn shop_with(definition: &str) -> (Site, Journal) {
    let (site, journal) = shop();
    site.replica.sql(&format!("CREATE SCHEMA shop; {definition}"));
    (site, journal)
}

/// Every kind of change and repair, against a stock table of the user's.
#[track_caller]
fn takes_every_change(definition: &str) -> Site {
    let (site, mut journal) = shop_with(definition);
    add_item(&mut journal, "CLEARED");
    journal.clear_member(&stock());
    let [a, b, c] = ["A", "B", "C"].map(|item| journal.insert(NO_CYCLE, &stock(), row![item, 1]));
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.faults(), NONE);

    journal.update(NO_CYCLE, &a, row!["A", 7]);
    journal.update(NO_CYCLE, &b, row!["Z", 2]);
    journal.delete(NO_CYCLE, &c);
    site.apply(&extract_adding(&mut journal, "D")).exits(0);
    assert_eq!(site.faults(), NONE);

    journal.insert(NO_CYCLE, &stock(), row!["D", 4]);
    journal.update(NO_CYCLE, &c, row!["C", 3]);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select("item::text, qty::int FROM shop.stock"), ["A|7", "C|3", "D|4", "Z|2"]);
    assert_eq!(site.faults(), ["row-existed", "row-missing"]);
    site
}

#[test]
fn other_column_types_another_order_and_extra_columns_are_kept() {
    for (item, quantity) in
        [("varchar(8)", "bigint"), ("char(10)", "numeric(12,2)"), ("text", "double precision"), ("text", "text")]
    {
        let site = takes_every_change(&format!(
            "CREATE TABLE shop.stock (own text DEFAULT 'mine', qty {quantity}, item {item} PRIMARY KEY)"
        ));
        assert_eq!(site.select("DISTINCT own FROM shop.stock"), ["mine"]);
    }
}

#[test]
fn an_update_keeps_the_users_own_columns() {
    let (site, mut journal) = shop_with("CREATE TABLE shop.stock (item text PRIMARY KEY, qty int, own text)");
    let bolts = journal.insert(NO_CYCLE, &stock(), row!["BOLT", 1]);
    site.apply(&journal.take()).exits(0);
    site.replica.sql("UPDATE shop.stock SET own = 'mine'");
    journal.update(NO_CYCLE, &bolts, row!["BOLT", 2]);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select("* FROM shop.stock"), ["BOLT|2|mine"]);
}

#[test]
fn a_table_needs_no_unique_index() {
    takes_every_change("CREATE TABLE shop.stock (item text, qty int)");
}

#[test]
fn a_key_can_be_deferrable() {
    takes_every_change("CREATE TABLE shop.stock (item text PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, qty int)");
}

#[test]
fn a_table_can_be_partitioned() {
    takes_every_change(
        "CREATE TABLE shop.stock (item text PRIMARY KEY, qty int) PARTITION BY RANGE (item);
         CREATE TABLE shop.early PARTITION OF shop.stock FOR VALUES FROM (MINVALUE) TO ('M');
         CREATE TABLE shop.late PARTITION OF shop.stock DEFAULT",
    );
}

#[test]
fn a_table_that_takes_changes_in_order_is_repaired_like_any_other() {
    takes_every_change("CREATE TABLE shop.stock (item text PRIMARY KEY, qty int, UNIQUE (qty, item))");
}

#[test]
fn values_of_a_second_unique_index_can_change_hands() {
    let (site, mut journal) = shop_with("CREATE TABLE shop.stock (item text PRIMARY KEY, qty int UNIQUE)");
    let a = journal.insert(NO_CYCLE, &stock(), row!["A", 1]);
    let b = journal.insert(NO_CYCLE, &stock(), row!["B", 2]);
    site.apply(&journal.take()).exits(0);
    let parked = journal.update(NO_CYCLE, &a, row!["A", 0]);
    journal.update(NO_CYCLE, &b, row!["B", 1]);
    journal.update(NO_CYCLE, &parked, row!["A", 2]);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select(STOCK), ["A|2", "B|1"]);
}

#[test]
fn a_trigger_sees_each_change_in_journal_order_and_an_update_as_an_update() {
    let (site, mut journal) = shop_with(
        "CREATE TABLE shop.stock (item text PRIMARY KEY, qty int);
         CREATE TABLE shop.audit (number serial, change text);
         CREATE FUNCTION shop.audit() RETURNS trigger LANGUAGE plpgsql AS $$
         BEGIN INSERT INTO shop.audit (change) VALUES (concat_ws(' ', TG_OP, OLD, NEW)); RETURN NULL; END $$;
         CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON shop.stock FOR EACH ROW EXECUTE FUNCTION shop.audit()",
    );
    let added = journal.insert(NO_CYCLE, &stock(), row!["B", 1]);
    let counted = journal.update(NO_CYCLE, &added, row!["B", 2]);
    let renamed = journal.update(NO_CYCLE, &counted, row!["A", 2]);
    journal.delete(NO_CYCLE, &renamed);
    site.apply(&journal.take()).exits(0);
    assert_eq!(
        site.replica.rows("SELECT change FROM shop.audit ORDER BY number"),
        ["INSERT (B,1)", "UPDATE (B,1) (B,2)", "UPDATE (B,2) (A,2)", "DELETE (A,2)"]
    );
}

const PARENT_AND_CHILD: &str = "CREATE TABLE shop.stock (item text PRIMARY KEY, qty int);
    CREATE TABLE shop.moves (_rrn bigint PRIMARY KEY, qty int,
                             item text REFERENCES shop.stock ON DELETE CASCADE ON UPDATE CASCADE)";

#[test]
fn cascades_take_only_the_rows_that_the_source_lost() {
    let (site, mut journal) = shop_with(PARENT_AND_CHILD);
    let [kept, renamed, replaced] = ["KEPT", "RENAMED", "REPLACED"].map(|item| {
        (journal.insert(NO_CYCLE, &stock(), row![item, 1]), journal.insert(NO_CYCLE, &moves(), row![item, 1]))
    });
    site.apply(&journal.take()).exits(0);

    let cycle = journal.begin();
    journal.update(cycle, &kept.0, row!["KEPT", 2]);
    journal.update(cycle, &renamed.0, row!["NEWNAME", 1]);
    journal.update(cycle, &renamed.1, row!["NEWNAME", 1]);
    journal.delete(cycle, &replaced.1);
    journal.delete(cycle, &replaced.0);
    journal.insert(cycle, &stock(), row!["REPLACED", 5]);
    journal.insert(cycle, &moves(), row!["REPLACED", 5]);
    journal.commit(cycle);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select(STOCK), ["KEPT|2", "NEWNAME|1", "REPLACED|5"]);
    assert_eq!(site.select(MOVES), ["1|KEPT|1", "2|NEWNAME|1", "4|REPLACED|5"]);
    assert_eq!(site.faults(), NONE);
}

#[test]
fn parents_that_swap_keys_stop_the_run_before_a_cascade_takes_their_children() {
    let (site, mut journal) = shop_with(PARENT_AND_CHILD);
    let [bolt, nut] = ["BOLT", "NUT"].map(|item| journal.insert(NO_CYCLE, &stock(), row![item, 1]));
    journal.insert(NO_CYCLE, &moves(), row!["NUT", 1]);
    let cycle = journal.begin();
    journal.update(cycle, &bolt, row!["NUT", 1]);
    journal.update(cycle, &nut, row!["BOLT", 1]);
    journal.commit(cycle);
    site.apply(&journal.take()).exits(5).says("ON DELETE");
    assert_eq!(site.select(MOVES), ["1|NUT|1"]);
}

#[test]
fn a_table_that_others_refer_to_can_be_cleared() {
    let (site, mut journal) = shop_with(PARENT_AND_CHILD);
    add_item(&mut journal, "BOLT");
    journal.insert(NO_CYCLE, &moves(), row!["BOLT", 1]);
    site.apply(&journal.take()).exits(0);
    journal.clear_member(&moves());
    journal.clear_member(&stock());
    site.apply(&extract_adding(&mut journal, "NUT")).exits(0);
    assert_eq!(site.select(STOCK), ["NUT|1"]);
    assert_eq!(site.select(MOVES), NONE);
}

#[test]
fn a_row_that_breaks_a_check_stops_the_run_with_all_before_its_transaction_applied() {
    let (site, mut journal) =
        shop_with("CREATE TABLE shop.stock (item text PRIMARY KEY, qty int CONSTRAINT in_stock CHECK (qty >= 0))");
    ["A", "B", "C"].iter().for_each(|item| add_item(&mut journal, item));
    let cycle = journal.begin();
    journal.insert(cycle, &moves(), row!["SAME", 1]);
    journal.insert(cycle, &stock(), row!["OWED", -1]);
    journal.commit(cycle);
    let entries = extract_adding(&mut journal, "LATER");

    site.apply(&entries).exits(5).says("in_stock");
    assert_eq!(site.select(STOCK), ["A|1", "B|1", "C|1"]);
    assert_eq!(site.select(MOVES), NONE);

    site.replica.sql("ALTER TABLE shop.stock DROP CONSTRAINT in_stock");
    site.apply(&entries).exits(0);
    assert_eq!(site.select(STOCK), ["A|1", "B|1", "C|1", "LATER|1", "OWED|-1"]);
    assert_eq!(site.faults(), NONE);
}

#[test]
fn a_column_that_would_round_or_cut_a_value_is_refused() {
    let columns = [Column::char("NAME", 8), Column::packed("PRICE", 9, 2), Column::timestamp("SEEN")];
    let prices = Table::new("SHOP/PRICES", columns).key(&["NAME"]);
    let (site, mut journal) = (Site::new(&[&prices]), Journal::new());
    journal.insert(NO_CYCLE, &prices, row!["BOLT", "1.25", "2026-03-14 07:00:00.123456"]);
    let entries = journal.take();
    site.replica.sql("CREATE SCHEMA shop");
    for (column, narrow) in [
        ("name", "varchar(7)"),
        ("price", "numeric(11,1)"),
        ("price", "bigint"),
        ("price", "real"),
        ("seen", "timestamp(3)"),
        ("seen", "date"),
    ] {
        site.replica.sql(&format!(
            "DROP TABLE IF EXISTS shop.prices;
             CREATE TABLE shop.prices (name text PRIMARY KEY, price numeric, seen timestamp);
             ALTER TABLE shop.prices ALTER {column} TYPE {narrow}"
        ));
        site.apply(&entries).exits(2).says(column);
        assert!(site.has_no_rows_in("shop.prices"));
    }
}

#[test]
fn integers_keep_their_values_in_wider_columns_when_there_are_enough_to_copy() {
    let columns = [Column::integer("ID"), Column::smallint("SMALL").nullable(), Column::bigint("LARGE")];
    let table = Table::new("SHOP/COUNTS", columns).key(&["ID"]);
    let (site, mut journal) = (Site::new(&[&table]), Journal::new());
    site.replica
        .sql("CREATE SCHEMA shop; CREATE TABLE shop.counts (id bigint PRIMARY KEY, small integer, large numeric)");
    journal.insert(NO_CYCLE, &table, row![i32::MIN, -32768, i64::MIN]);
    journal.insert(NO_CYCLE, &table, row![-1, Value::Null, 100_000_000]);
    journal.insert(NO_CYCLE, &table, row![i32::MAX, 32767, i64::MAX]);
    (0..5000).for_each(|id| _ = journal.insert(NO_CYCLE, &table, row![id, 0, 0]));
    site.apply(&journal.take()).exits(0);
    let rows =
        ["-1||100000000", "-2147483648|-32768|-9223372036854775808", "0|0|0", "2147483647|32767|9223372036854775807"];
    assert_eq!(site.select("* FROM shop.counts WHERE id NOT BETWEEN 1 AND 4999"), rows);
}

#[test]
fn a_row_survives_a_new_key_that_its_column_takes_for_the_old_one() {
    for (quantity, drift) in [("int", ""), ("int UNIQUE", "DELETE FROM shop.stock WHERE qty = 2")] {
        let (site, mut journal) = shop_with(&format!(
            "CREATE EXTENSION citext; CREATE TABLE shop.stock (item citext PRIMARY KEY, qty {quantity})"
        ));
        let bolts = journal.insert(NO_CYCLE, &stock(), row!["bolt", 1]);
        let nuts = journal.insert(NO_CYCLE, &stock(), row!["nut", 2]);
        site.apply(&journal.take()).exits(0);
        site.replica.sql(drift);
        journal.update(NO_CYCLE, &bolts, row!["BOLT", 1]);
        journal.delete(NO_CYCLE, &nuts);
        site.apply(&journal.take()).exits(0);
        assert_eq!(site.select(STOCK), ["BOLT|1"]);
        assert_eq!(site.faults().len(), usize::from(!drift.is_empty()));
    }
}

#[test]
fn a_domain_over_a_domain_is_judged_by_the_type_beneath() {
    let table = |length| {
        format!(
            "CREATE DOMAIN code AS varchar({length}); CREATE DOMAIN item AS code;
             CREATE TABLE shop.stock (item item PRIMARY KEY, qty int)"
        )
    };
    takes_every_change(&table(8));
    let (site, mut journal) = shop_with(&table(7));
    site.apply(&extract_adding(&mut journal, "BOLT")).exits(2).says("round or cut");
}

#[test]
fn a_key_generated_always_takes_changes_in_order_until_one_moves_it() {
    let (site, mut journal) =
        shop_with("CREATE TABLE shop.stock (item text UNIQUE, qty int GENERATED ALWAYS AS IDENTITY PRIMARY KEY)");
    let numbered = Table::new("SHOP/STOCK", item_and_quantity()).key(&["QTY"]);
    site.map(&numbered);
    let added = journal.insert(NO_CYCLE, &numbered, row!["BOLT", 7]);
    let renamed = journal.update(NO_CYCLE, &added, row!["NUT", 7]);
    journal.update(NO_CYCLE, &renamed, row!["WASHER", 8]);
    site.apply(&journal.take()).exits(5).says("QTY=7").says("so an update that changes it would be rejected");
    assert_eq!(site.select(STOCK), ["NUT|7"]);
}

#[test]
fn a_mapped_column_generated_always_is_refused_before_any_row() {
    for (generated, way_out) in [("IDENTITY", "SET GENERATED BY DEFAULT"), ("(length(item)) STORED", "DROP EXPRESSION")]
    {
        let (site, mut journal) = shop_with(&format!(
            "CREATE TABLE shop.stock (item text PRIMARY KEY, qty int GENERATED ALWAYS AS {generated})"
        ));
        let entries = extract_adding(&mut journal, "BOLT");
        site.apply(&entries).exits(2).says("\"qty\" as GENERATED ALWAYS").says(way_out);
        assert!(site.has_no_rows_in("shop.stock"));
        site.replica.sql(&format!("ALTER TABLE shop.stock ALTER qty {way_out}"));
        site.apply(&entries).exits(0);
        assert_eq!(site.select(STOCK), ["BOLT|1"]);
    }
}

#[test]
fn a_key_of_all_columns_can_start_with_one_generated_always() {
    let (site, mut journal) =
        shop_with("CREATE TABLE shop.stock (id int GENERATED ALWAYS AS IDENTITY, item text, PRIMARY KEY (id, item))");
    let pairs = Table::new("SHOP/STOCK", [Column::integer("ID"), Column::char("ITEM", 8)]).key(&["ID", "ITEM"]);
    site.map(&pairs);
    let added = journal.insert(NO_CYCLE, &pairs, row![7, "BOLT"]);
    site.apply(&journal.take()).exits(0);
    journal.update(NO_CYCLE, &added, row![7, "BOLT"]);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select("* FROM shop.stock"), ["7|BOLT"]);
}

#[test]
fn the_hint_of_a_trigger_reaches_the_user() {
    let (site, mut journal) = shop_with(
        "CREATE TABLE shop.stock (item text PRIMARY KEY, qty int);
         CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
         BEGIN RAISE 'closed' USING HINT = 'Ask the warehouse.'; END $$;
         CREATE TRIGGER refuse BEFORE INSERT ON shop.stock FOR EACH ROW EXECUTE FUNCTION refuse()",
    );
    site.apply(&extract_adding(&mut journal, "BOLT")).exits(5).says("closed (PostgreSQL's hint: Ask the warehouse)");
}

#[test]
fn row_security_is_refused_since_a_clear_would_leave_hidden_rows() {
    let (site, mut journal) = shop_with(
        "CREATE TABLE shop.stock (item text PRIMARY KEY, qty int); CREATE POLICY few ON shop.stock USING (qty < 5);
         ALTER TABLE shop.stock ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
    );
    let entries = extract_adding(&mut journal, "BOLT");
    site.apply(&entries).exits(2).says("row security");
    site.replica.sql("ALTER TABLE shop.stock NO FORCE ROW LEVEL SECURITY");
    site.apply(&entries).exits(0);
}

#[test]
fn a_table_that_is_unlogged_or_has_no_index_gets_a_warning() {
    let (site, mut journal) = shop_with("CREATE UNLOGGED TABLE shop.stock (item text, qty int)");
    site.apply(&extract_adding(&mut journal, "BOLT")).exits(0).says("SET LOGGED").says("CREATE INDEX");
}
