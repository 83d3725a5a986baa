use jrnsync::demo::writer::NO_CYCLE;

use super::*;

#[test]
fn an_altered_table_is_stale_while_the_others_go_on_and_a_new_map_applies_what_was_kept() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let notes = Table::new("SHOP/NOTES", [Column::integer("ID")]).key(&["ID"]);
    let wider = notes.adding(Column::char("TEXT", 4).with("default = \"old\""));
    notes.write_map(shop.folder.join("maps")).unwrap();
    let sync = shop.watch(&replica.url(), &[]);
    shop.journal.insert(NO_CYCLE, &notes, row![1]);
    shop.journal.alter(NO_CYCLE, &notes);
    shop.journal.insert(NO_CYCLE, &wider, row![2, "new"]);
    shop.upload_adding("A");
    wait_for_items(&sync, &replica, "A");
    sync.wait_for_metric("table_state SHOP/NOTES state=\"stale\"", 1.0);
    assert_eq!(replica.rows("TABLE shop.notes"), ["1"]);

    wider.write_map(shop.folder.join("maps")).unwrap();
    sync.wait_for_metric("stale_tables", 0.0);
    assert_eq!(replica.rows("SELECT * FROM shop.notes ORDER BY id"), ["1|old", "2|new"]);
    assert_eq!(replica.sql("SELECT count(*) FROM jrnsync.kept"), "0");
}

#[test]
fn a_broken_map_is_reported_and_the_maps_as_they_were_go_on() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let sync = shop.watch(&replica.url(), &[]);
    sync.wait_until_ready();
    let broken = shop.folder.write("maps/broken.toml", "source = ");
    sync.wait_for_metric("halt_reason maps", 1.0);
    assert!(sync.process.stderr().contains("broken.toml"));
    shop.upload_adding("A");
    wait_for_items(&sync, &replica, "A");
    fs::remove_file(broken).unwrap();
    sync.wait_until_ready();
}

#[test]
fn told_to_stop_it_stays_up_says_why_once_and_goes_on_when_the_cause_is_gone() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let sync = shop.watch(&replica.url(), &["--on-table-error", "stop"]);
    shop.upload_adding("A");
    wait_for_items(&sync, &replica, "A");
    replica.sql("ALTER TABLE shop.stock ADD CONSTRAINT no_c CHECK (item <> 'C')");
    ["B", "C"].iter().for_each(|item| shop.add(item));
    shop.upload_adding("D");
    sync.wait_for_metric("halt_reason stopped", 1.0);
    assert_eq!(items(&replica), "A B");
    let status = || jrnsync(["status", "--json", "--target", &replica.url()]).run().json();
    assert!(status()["backlog"]["reason"].as_str().unwrap().contains("no_c"));
    replica.sql("ALTER TABLE shop.stock DROP CONSTRAINT no_c");
    wait_for_items(&sync, &replica, "A B C D");
    sync.wait_until_ready();
    assert_eq!(sync.process.stderr().matches("no_c").count(), 1);
    sync.wait_until("nothing waits", || status()["backlog"].is_null());
}

#[test]
fn an_old_file_that_holds_a_newly_mapped_table_casts_no_doubt_on_the_others() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let notes = Table::new("SHOP/NOTES", [Column::integer("ID")]).key(&["ID"]);
    shop.journal.clear_member(&stock());
    shop.journal.insert(NO_CYCLE, &notes, row![1]);
    shop.upload_adding("A");
    wait_for_items(&shop.watch(&replica.url(), &[]), &replica, "A");
    notes.write_map(shop.folder.join("maps")).unwrap();
    let sync = shop.watch(&replica.url(), &[]);
    sync.wait_for_metric("halt_reason refused-file", 1.0);
    assert_eq!(sync.metric("table_state SHOP/STOCK state=\"proven\""), 1.0);
}
