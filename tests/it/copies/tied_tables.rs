//! Tables with foreign keys or a second unique index.

use super::*;

/// Every move belongs to an item of the stock.
fn tied(action: &str) -> (Shop, Record) {
    let (shop, bolts) = Shop::started();
    shop.replica.sql(&format!("ALTER TABLE shop.moves ADD FOREIGN KEY (item) REFERENCES shop.stock {action}"));
    (shop, bolts)
}

#[test]
fn loading_a_parent_leaves_its_children_and_replays_the_kept_changes() {
    let (mut shop, bolts) = tied("ON DELETE CASCADE");
    shop.mark(&stock());
    shop.journal.update(NO_CYCLE, &bolts, row!["BOLT", 7]);
    shop.add("NUT", 2);
    shop.journal.insert(NO_CYCLE, &moves(), row!["NUT", 2]);
    shop.apply_new().exits(0);
    shop.load(&stock(), "ITEM,QTY\nBOLT,1\nOLD,9\n", &[]).exits(0);
    assert_eq!(shop.select(STOCK), ["BOLT|7", "NUT|2", "OLD|9"]);
    assert_eq!(shop.select(MOVES), ["1|BOLT|1", "2|NUT|2"]);
    assert_eq!(shop.state(&stock()), "proven");
}

#[test]
fn no_cascade_reaches_another_table() {
    for action in ["ON DELETE CASCADE", "ON DELETE SET NULL", "", "DEFERRABLE"] {
        let (shop, _) = tied(action);
        shop.load(&stock(), "ITEM,QTY\nOLD,9\n", &[]).exits(3).says("moves");
        shop.verify(&stock(), "ITEM,QTY\nOLD,9\n", &["--repair"]).exits(5).says("moves");
        assert_eq!([shop.select(STOCK), shop.select(MOVES)], [["BOLT|1"], ["1|BOLT|1"]]);
        assert_eq!(shop.state(&stock()), "unproven");
    }
}

#[test]
fn a_copy_sets_off_no_cascade_within_its_table_or_by_an_update() {
    let parts = Table::new("SHOP/PARTS", [Column::integer("ID"), Column::integer("WITHIN")]).key(&["ID"]);
    let shop = Shop::of(&[&parts]);
    shop.load(&parts, "ID,WITHIN\n1,1\n2,1\n", &[]).exits(0);
    shop.replica.sql("ALTER TABLE shop.parts ADD FOREIGN KEY (within) REFERENCES shop.parts ON DELETE CASCADE");
    shop.load(&parts, "ID,WITHIN\n2,1\n", &[]).exits(3).says("1 rows of shop.parts");
    shop.load(&parts, "ID,WITHIN\n2,2\n", &[]).exits(0);
    assert_eq!(shop.select("* FROM shop.parts"), ["2|2"]);

    let (shop, _) = Shop::started();
    shop.replica.sql("ALTER TABLE shop.stock ADD UNIQUE (qty)");
    shop.replica.sql("ALTER TABLE shop.moves ADD FOREIGN KEY (qty) REFERENCES shop.stock (qty) ON UPDATE CASCADE");
    shop.load(&stock(), "ITEM,QTY\nBOLT,2\n", &[]).exits(3).says("moves");
    assert_eq!(shop.select(MOVES), ["1|BOLT|1"]);
}

#[test]
fn a_folder_is_loaded_in_an_order_that_the_foreign_keys_allow() {
    let (shop, _) = tied("");
    shop.folder.write("copies/moves.csv", "_RRN,ITEM,QTY\n1,NUT,2\n");
    shop.folder.write("copies/Shop.Stock.CSV", "ITEM,QTY\nBOLT,1\nNUT,2\n");
    shop.folder.write("copies/README.txt", "of Monday\n");
    shop.with_maps(&["load", &shop.folder.join("copies")]).run().exits(0).says("README.txt is left out");
    assert_eq!(shop.select(MOVES), ["1|NUT|2"]);
    shop.with_maps(&["verify", &shop.folder.join("copies")]).run().exits(0);
    assert_eq!([shop.state(&stock()), shop.state(&moves())], ["proven", "proven"]);
}

#[test]
fn rows_may_swap_the_values_of_a_second_unique_index() {
    let shop = Shop::of(&[&stock()]);
    shop.load(&stock(), "ITEM,QTY\nA,1\nB,2\n", &[]).exits(0);
    shop.replica.sql("CREATE UNIQUE INDEX ON shop.stock (qty)");
    shop.load(&stock(), "ITEM,QTY\nA,2\nB,1\n", &[]).exits(0);
    assert_eq!(shop.select(STOCK), ["A|2", "B|1"]);
}
