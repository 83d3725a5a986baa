//! Files with several members.

use super::*;

const BY_MEMBER: &str = "_member, item, qty FROM shop.stock";

fn two_members(journal: &mut Journal) {
    journal.insert(NO_CYCLE, &stock(), row!["BOLT", 1]);
    journal.insert(NO_CYCLE, &stock().member("NORTH"), row!["BOLT", 2]);
}

#[test]
fn a_member_that_the_map_says_nothing_about_stops_the_run() {
    let (site, mut journal) = shop();
    two_members(&mut journal);
    site.apply(&journal.take()).exits(5).says("NORTH").says("members");
    assert_eq!(site.select(STOCK), ["BOLT|1"]);
}

#[test]
fn a_chosen_member_is_the_only_one_that_counts() {
    let (site, mut journal) = (Site::new(&[&stock().with("members = \"NORTH\"")]), Journal::new());
    two_members(&mut journal);
    journal.clear_member(&stock());
    journal.table_entry(NO_CYCLE, "F MR", &stock());
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select(STOCK), ["BOLT|2"]);
}

#[test]
fn the_member_is_part_of_a_rows_identity() {
    let all = "members = \"all\"";
    let (site, mut journal) = (Site::new(&[&stock().with(all), &moves().with(all)]), Journal::new());
    for table in [stock(), moves()] {
        journal.insert(NO_CYCLE, &table, row!["BOLT", 1]);
        let north = journal.insert(NO_CYCLE, &table.member("NORTH"), row!["BOLT", 1]);
        let south = journal.insert(NO_CYCLE, &table.member("SOUTH"), row!["BOLT", 1]);
        journal.update(NO_CYCLE, &north, row!["BOLT", 2]);
        journal.delete(NO_CYCLE, &south);
    }
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select(BY_MEMBER), ["NORTH|BOLT|2", "STOCK|BOLT|1"]);
    assert_eq!(site.select("_member, _rrn, qty FROM shop.moves"), ["MOVES|1|1", "NORTH|1|2"]);
    assert_eq!(site.faults(), NONE);
}

#[test]
fn clearing_or_removing_a_member_takes_its_rows_and_no_others() {
    for kind in ["F CR", "F MD"] {
        let (site, mut journal) = (Site::new(&[&stock().with("members = \"all\"")]), Journal::new());
        two_members(&mut journal);
        site.apply(&journal.take()).exits(0);
        journal.insert(NO_CYCLE, &stock(), row!["NUT", 1]);
        journal.insert(NO_CYCLE, &stock().member("NORTH"), row!["NUT", 2]);
        journal.table_entry(NO_CYCLE, kind, &stock().member("NORTH"));
        site.apply(&journal.take()).exits(0);
        assert_eq!(site.select(BY_MEMBER), ["STOCK|BOLT|1", "STOCK|NUT|1"], "{kind}");
    }
}
