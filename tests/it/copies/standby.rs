//! Entries of the journal itself that hide changes of any table.

use super::*;

const EMPTY: &str = "ITEM,QTY\n";

impl Shop {
    fn apply_entry(&mut self, kind: &'static str) {
        self.journal.entry(NO_CYCLE, kind);
        self.apply_new().exits(0);
    }
}

#[test]
fn nothing_proves_a_table_until_the_standby_is_over() {
    let mut shop = Shop::proven();
    shop.apply_entry("J SI");
    shop.rehearse().exits(5).says("in standby since entry 1002").says("JRNSTATE(*ACTIVE)");
    assert_eq!(shop.status()["journal_standby"], true);

    shop.journal.clear_member(&stock());
    shop.apply_new().exits(0);
    assert_eq!(shop.state(&stock()), "unproven");
    for command in ["load", "verify"] {
        for is_marked in [true, false] {
            is_marked.then(|| shop.mark(&stock()));
            shop.given(command, &stock(), EMPTY).run().says("standby");
            assert_eq!(shop.state(&stock()), "unproven", "{command}");
        }
    }

    shop.mark(&stock());
    shop.apply_entry("J SX");
    assert_eq!(shop.status()["journal_standby"], false);
    shop.mark(&stock()).says("marked anew");
    shop.verify(&stock(), EMPTY, &[]).exits(0);
    assert_eq!([shop.state(&stock()), shop.state(&moves())], ["proven", "unproven"]);
}

#[test]
fn a_standby_or_an_unknown_entry_of_the_journal_doubts_every_table_also_one_whose_map_is_away() {
    for (kind, reason) in
        [("J SI", "standby"), ("J SX", "standby"), ("J ZZ", "J ZZ"), ("C ZZ", "C ZZ"), ("C CN", "C CN")]
    {
        let mut shop = Shop::proven();
        std::fs::remove_dir_all(shop.folder.join("maps")).unwrap();
        shop.map(&moves());
        shop.apply_entry(kind);
        shop.rehearse().exits(5).says(reason).says("0 of 2 proven");
    }
}

#[test]
fn a_row_ends_a_standby_whose_last_entry_was_lost() {
    let mut shop = Shop::proven();
    shop.apply_entry("J SI");
    shop.add("BOLT", 1);
    [stock(), moves()].iter().for_each(|table| shop.journal.clear_member(table));
    shop.apply_new().exits(0);
    shop.rehearse().exits(0);
}

#[test]
fn a_standby_that_was_seen_and_not_reached_is_a_backlog() {
    let mut shop = Shop::proven();
    shop.journal.entry(NO_CYCLE, "J RS");
    let until = shop.now();
    shop.journal.entry(NO_CYCLE, "J SI");
    shop.site.apply_with(&shop.journal.take(), &["--until", &until]).exits(0);
    shop.rehearse().exits(5).says("2 of 2 proven");
}
