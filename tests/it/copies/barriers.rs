//! Kept changes that cannot all be replayed, or may not all be there.

use super::*;

const RENUMBERED: &str = "_RRN,ITEM,QTY\n5,BOLT,1\n";

fn reorganize(shop: &mut Shop) -> String {
    shop.journal.table_entry(NO_CYCLE, "F RG", &moves());
    shop.now()
}

fn add_move(shop: &mut Shop, rrn: u64) {
    shop.journal.insert_at(NO_CYCLE, &moves(), rrn, row!["NUT", 2]);
}

/// Applies an extract that follows missing entries.
fn pass_gap(shop: &mut Shop) -> Outcome {
    shop.journal.skip_numbers(50);
    shop.add("GAP", 1);
    shop.site.apply_with(&shop.journal.take(), &["--require-overlap", "--allow-gap"])
}

#[test]
fn only_what_follows_a_reorganize_is_replayed_and_an_older_copy_is_refused() {
    let (mut shop, _) = Shop::started();
    shop.mark(&moves());
    add_move(&mut shop, 2);
    let (before, after) = (shop.now(), reorganize(&mut shop));
    add_move(&mut shop, 6);
    shop.apply_new().exits(5);
    shop.load(&moves(), RENUMBERED, &["--as-of", &before]).exits(3).says("F RG").says("Copy the table again");
    assert_eq!(shop.state(&moves()), "stale, marked");
    shop.load(&moves(), RENUMBERED, &["--as-of", &after]).exits(0);
    assert_eq!(shop.select(MOVES), ["5|BOLT|1", "6|NUT|2"]);
    assert_eq!(shop.state(&moves()), "proven");
}

#[test]
fn without_as_of_a_copy_that_could_predate_a_reorganize_proves_nothing() {
    for (is_marked, is_repeated, state) in
        [(false, false, "proven"), (true, false, "unproven"), (false, true, "unproven")]
    {
        let (mut shop, _) = Shop::started();
        if is_marked {
            shop.mark(&moves());
        }
        reorganize(&mut shop);
        add_move(&mut shop, 6);
        if is_repeated {
            reorganize(&mut shop);
        }
        shop.apply_new().exits(5);
        shop.load(&moves(), RENUMBERED, &[]).exits(0).says("taken to be later than entry");
        assert_eq!(shop.state(&moves()), state);
    }
}

#[test]
fn an_alter_that_changes_a_type_and_the_key_is_ended_by_a_load() {
    let (mut shop, _) = Shop::started();
    let wider =
        Table::new("SHOP/STOCK", [Column::integer("BIN"), Column::char("ITEM", 8), Column::packed("QTY", 9, 2)]);
    let wider = wider.key(&["BIN", "ITEM"]);
    shop.map(&wider);
    shop.journal.alter(NO_CYCLE, &stock());
    shop.journal.insert(NO_CYCLE, &wider, row![2, "BOLT", 3]);
    shop.apply_new().exits(5);
    shop.load(&wider, "BIN,ITEM,QTY\n1,BOLT,1.5\n", &[]).exits(0);
    shop.journal.insert(NO_CYCLE, &wider, row![3, "BOLT", 4]);
    shop.apply_new().exits(0);
    assert_eq!(shop.select("bin, item FROM shop.stock"), ["1|BOLT", "2|BOLT", "3|BOLT"]);
    assert_eq!(
        (shop.select("qty FROM shop.stock WHERE bin = 1"), shop.state(&wider)),
        (vec!["1.50".into()], "proven".into())
    );
}

#[test]
fn a_table_that_is_still_not_journaled_loads_unproven() {
    let (mut shop, _) = Shop::started();
    shop.journal.table_entry(NO_CYCLE, "F EJ", &moves());
    shop.journal.interrupt_journaling(&stock());
    shop.apply_new().exits(5);
    shop.load(&moves(), RENUMBERED, &[]).exits(0).says("STRJRNPF");
    shop.load(&stock(), "ITEM,QTY\nBOLT,4\n", &[]).exits(0);
    assert_eq!([shop.state(&moves()), shop.state(&stock())], ["unproven", "proven"]);
}

#[test]
fn a_second_entry_that_cannot_be_applied_leaves_a_load_unproven() {
    let (mut shop, _) = Shop::started();
    for item in ["NUT", "PIN"] {
        let record = shop.journal.insert(NO_CYCLE, &stock().after_images_only(), row![item, 1]);
        shop.journal.delete(NO_CYCLE, &record);
    }
    shop.site.apply_with(&shop.journal.take(), &["--on-table-error", "stale"]).exits(5);
    shop.load(&stock(), "ITEM,QTY\nBOLT,1\n", &[]).exits(0).says("IMAGES(*BOTH)");
    assert_eq!((shop.select(STOCK), shop.state(&stock())), (vec!["BOLT|1".into()], "unproven".into()));
}

#[test]
fn after_a_gap_since_the_mark_neither_load_nor_verify_proves() {
    let (mut shop, _) = Shop::started();
    shop.on_replica(&["mark", "--all"]).run().exits(0);
    pass_gap(&mut shop).exits(0);
    shop.load(&stock(), "ITEM,QTY\nBOLT,1\n", &[]).exits(0).says("may be missing");
    shop.verify(&moves(), "_RRN,ITEM,QTY\n1,BOLT,1\n", &[]).exits(0).says("may be missing");
    assert_eq!([shop.state(&stock()), shop.state(&moves())], ["unproven", "unproven"]);
}

#[test]
fn marking_again_renews_only_a_mark_that_a_gap_has_spoiled() {
    let (mut shop, _) = Shop::started();
    shop.mark(&stock());
    shop.mark(&stock()).says("marked already");
    pass_gap(&mut shop).exits(0);
    shop.mark(&stock()).says("Discard any copy");
    shop.load(&stock(), "ITEM,QTY\nBOLT,1\n", &[]).exits(0);
    assert_eq!(shop.state(&stock()), "proven");
}

#[test]
fn a_mark_after_a_gap_keeps_older_changes_from_undoing_the_copy() {
    let (mut shop, _) = Shop::started();
    reorganize(&mut shop);
    // The gap hides the delete of this row.
    add_move(&mut shop, 6);
    shop.apply_new().exits(5);
    pass_gap(&mut shop).exits(5);
    shop.mark(&moves());
    add_move(&mut shop, 7);
    shop.apply_new().exits(5);
    shop.load(&moves(), RENUMBERED, &[]).exits(0);
    assert_eq!(shop.select(MOVES), ["5|BOLT|1", "7|NUT|2"]);
    assert_eq!(shop.state(&moves()), "proven");
}
