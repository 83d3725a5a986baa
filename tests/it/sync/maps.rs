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
fn what_a_dba_does_between_two_extracts_is_seen_before_the_table_is_written() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let sync = shop.watch(&replica.url(), &[]);
    shop.journal.clear_member(&stock());
    shop.upload_adding("A");
    wait_for_items(&sync, &replica, "A");
    // The extract that ends this cycle does not name its table.
    let cycle = shop.journal.begin();
    let added = shop.journal.insert(cycle, &stock(), row!["X", 1]);
    shop.journal.update(cycle, &added, row!["C", 1]);
    shop.upload_adding("B");
    wait_for_items(&sync, &replica, "A B");
    replica.sql(
        "CREATE TABLE public.seen (operation text);
         CREATE FUNCTION public.see() RETURNS trigger LANGUAGE plpgsql AS $$
         BEGIN INSERT INTO public.seen VALUES (TG_OP); RETURN NULL; END $$;
         CREATE TRIGGER see AFTER INSERT OR UPDATE ON shop.stock FOR EACH ROW EXECUTE FUNCTION public.see()",
    );
    shop.journal.commit(cycle);
    let entries = shop.journal.take();
    shop.last = entries.last().cloned();
    shop.upload("end.bin", &entries);
    wait_for_items(&sync, &replica, "A B C");
    assert_eq!(replica.rows("TABLE public.seen"), ["INSERT", "UPDATE"]);

    sync.wait_for_metric("table_state SHOP/STOCK state=\"proven\"", 1.0);
    replica.sql("TRUNCATE shop.stock");
    shop.upload_adding("D");
    wait_for_items(&sync, &replica, "D");
    assert_eq!(
        jrnsync(["status", "--json", "--target", &replica.url()]).run().json()["unproven_tables"][0],
        "SHOP/STOCK"
    );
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
    // During each new try, the reason is that a run is at work.
    sync.wait_until("status tells why", || status()["backlog"]["reason"].as_str().unwrap().contains("no_c"));
    replica.sql("ALTER TABLE shop.stock DROP CONSTRAINT no_c");
    wait_for_items(&sync, &replica, "A B C D");
    sync.wait_until_ready();
    assert_eq!(sync.process.stderr().matches("no_c").count(), 1);
    sync.wait_until("nothing waits", || status()["backlog"].is_null());
}

#[test]
fn a_table_that_rejected_a_row_goes_on_by_itself_each_time_that_it_is_corrected() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let sync = shop.watch(&replica.url(), &[]);
    shop.upload_adding("A");
    wait_for_items(&sync, &replica, "A");
    let status = || jrnsync(["status", "--target", &replica.url()]).run().stdout;
    for (item, all) in [("B", "A B"), ("C", "A B C")] {
        replica.sql(&format!("ALTER TABLE shop.stock ADD CONSTRAINT picky CHECK (item <> '{item}')"));
        shop.upload_adding(item);
        sync.wait_until("a try has failed", || status().contains("rejects the changes that were held"));
        replica.sql("ALTER TABLE shop.stock DROP CONSTRAINT picky");
        wait_for_items(&sync, &replica, all);
        sync.wait_for_metric("stale_tables", 0.0);
    }
    assert_eq!(sync.process.stderr().matches("this process is the writer").count(), 1);
}

fn notes() -> Table {
    Table::new("SHOP/NOTES", [Column::integer("ID")]).key(&["ID"])
}

/// Starts `sync`, and waits until it has taken every file for applied.
#[track_caller]
fn assert_no_file_is_refused(shop: &Shop, replica: &Replica) -> Sync {
    let sync = shop.watch(&replica.url(), &["--remove-after", "0s"]);
    sync.wait_until("the files are removed", || {
        assert_eq!(sync.metric("halted"), 0.0);
        fs::read_dir(shop.folder.join("in")).unwrap().next().is_none()
    });
    sync
}

#[test]
fn the_files_that_were_applied_before_a_map_was_added_or_came_back_stay_applied() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    shop.journal.clear_member(&stock());
    for (item, all, id) in [("A", "A", 1), ("B", "A B", 2)] {
        shop.journal.insert(NO_CYCLE, &notes(), row![id]);
        shop.upload_adding(item);
        wait_for_items(&shop.watch(&replica.url(), &[]), &replica, all);
        let maps = Folder::new();
        notes().write_map(maps.path()).unwrap();
        let name = fs::read_dir(maps.path()).unwrap().next().unwrap().unwrap().file_name();
        notes().write_map(shop.folder.join("maps")).unwrap();
        let sync = assert_no_file_is_refused(&shop, &replica);
        sync.wait_for_metric("table_state SHOP/STOCK state=\"proven\"", 1.0);
        sync.wait_for_metric("table_state SHOP/NOTES state=\"unproven\"", 1.0);
        drop(sync);
        fs::remove_file(std::path::Path::new(&shop.folder.join("maps")).join(name)).unwrap();
    }
    assert_eq!(replica.sql("SELECT count(*) FROM shop.notes"), "0");
}

#[test]
fn old_files_cast_no_doubt_on_a_new_table_that_was_loaded_while_a_cycle_was_open() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let (_open, later) = (shop.journal.begin(), shop.journal.begin());
    shop.journal.insert(later, &notes(), row![1]);
    shop.journal.commit(later);
    shop.upload_adding("A");
    wait_for_items(&shop.watch(&replica.url(), &[]), &replica, "A");
    notes().write_map(shop.folder.join("maps")).unwrap();
    on_notes(&shop, &replica, &["mark"]).exits(0);
    on_notes(&shop, &replica, &["load", &shop.folder.write("notes.csv", "ID\n1\n")]).exits(0);
    let sync = assert_no_file_is_refused(&shop, &replica);
    sync.wait_for_metric("table_state SHOP/NOTES state=\"proven\"", 1.0);
}

#[test]
fn a_file_with_entries_that_were_left_out_while_their_table_had_a_map_is_refused() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let sync = shop.watch(&replica.url(), &[]);
    shop.upload_adding("A");
    wait_for_items(&sync, &replica, "A");
    notes().write_map(shop.folder.join("maps")).unwrap();
    sync.wait_for_metric("table_state SHOP/NOTES", 1.0);
    shop.journal.insert(NO_CYCLE, &notes(), row![1]);
    let whole = shop.extract_adding("B");
    shop.upload("filtered.bin", &[&whole[..1], &whole[2..]].concat());
    wait_for_items(&sync, &replica, "A B");
    shop.upload("whole.bin", &whole);
    sync.wait_for_metric("halt_reason refused-file", 1.0);
}

fn on_notes(shop: &Shop, replica: &Replica, words: &[&str]) -> crate::support::Outcome {
    let (maps, target) = (shop.folder.join("maps"), replica.url());
    jrnsync(words).args(["--table", "SHOP/NOTES", "--maps", &maps, "--target", &target]).run()
}

#[test]
fn a_copy_from_before_the_skipped_entries_does_not_prove_a_new_table() {
    for is_synced in [false, true] {
        let (mut shop, replica) = (Shop::new(), Replica::new());
        shop.journal.clear_member(&stock());
        let as_of = format!("--as-of={}", shop.journal.sequence());
        shop.journal.insert(NO_CYCLE, &notes(), row![1]);
        shop.upload_adding("A");
        wait_for_items(&shop.watch(&replica.url(), &[]), &replica, "A");
        notes().write_map(shop.folder.join("maps")).unwrap();
        if is_synced {
            assert_no_file_is_refused(&shop, &replica);
        }
        let copy = shop.folder.write("notes.csv", "ID\n");
        on_notes(&shop, &replica, &["load", &copy, &as_of]).exits(0);
        on_notes(&shop, &replica, &["verify", &copy, &as_of]);
        let status = jrnsync(["status", "--json", "--target", &replica.url()]).run().json();
        assert_eq!(status["unproven_tables"], serde_json::json!(["SHOP/NOTES"]));
    }
}

#[test]
fn an_entry_that_was_left_out_of_a_cycle_that_was_open_when_the_map_came_is_refused() {
    let (mut shop, replica) = (Shop::new(), Replica::new());
    let cycle = shop.journal.begin();
    shop.journal.insert(cycle, &notes(), row![1]);
    let whole = shop.extract_adding("A");
    let filtered: Vec<_> = whole.iter().filter(|entry| !entry.concerns(&notes())).cloned().collect();
    shop.upload("filtered.bin", &filtered);
    wait_for_items(&shop.watch(&replica.url(), &[]), &replica, "A");
    notes().write_map(shop.folder.join("maps")).unwrap();
    on_notes(&shop, &replica, &["mark"]).exits(0);
    on_notes(&shop, &replica, &["load", &shop.folder.write("notes.csv", "ID\n")]).exits(0);
    shop.upload("whole.bin", &whole);
    let sync = shop.watch(&replica.url(), &[]);
    sync.wait_for_metric("halt_reason refused-file", 1.0);
    sync.wait_for_metric("table_state SHOP/NOTES state=\"unproven\"", 1.0);
}
