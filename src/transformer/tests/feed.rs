use serde_json::{Value, json};

use super::*;

fn everything() -> FeedSettings {
    FeedSettings {
        tables: [].into(),
        operations: Operation::ALL.into(),
        procedure: None,
        instead_of_tables: false,
        earlier_numberings: 0,
    }
}

fn feeding(setup: TableSetup, settings: FeedSettings) -> Transformer {
    Transformer::new([setup], &[]).feeding("shop", Some(&settings))
}

/// These fields of each change.
fn fields(batch: &Batch, names: &[&str]) -> Value {
    let bodies =
        batch.feed.iter().map(|change| serde_json::from_slice::<Value>(&change.json("applied").concat()).unwrap());
    bodies.map(|body| Value::from_iter(names.iter().map(|&name| body[name].clone()))).collect()
}

fn fed(setup: TableSetup, script: &str, names: &[&str]) -> Value {
    fields(&next_batch(&mut feeding(setup, everything()), script), names)
}

#[test]
fn a_change_says_who_did_what_to_which_row() {
    let mut transformer = feeding(loaded(KEYED), everything());
    let mut update = entry(6, "RUP 2_ nulls=01 cycle=4 rrn=7");
    (update.job.number, update.job.name) = (42, "PAY".parse().unwrap());
    update.job.user = "ANN".parse().unwrap();
    transformer.apply(at(9), &entry(5, "RUB 15 cycle=4 rrn=7")).unwrap();
    transformer.apply(at(9), &update).unwrap();
    let change: Value = serde_json::from_slice(&transformer.take_batch().feed[0].json("applied").concat()).unwrap();
    let expected = json!({
        "id": "shop:0:6", "subscription": "shop", "transaction": "9", "number": 1, "cycle": "4", "sequence": "6",
        "time": "1970-01-01 00:00:00.000000", "table": "LIB/T", "target": "lib.t", "member": "T", "record": "7",
        "job": "000042/ANN/PAY", "user": "ANN", "program": null, "operation": "update", "action": "applied",
        "key_before": { "id": "1" }, "key_after": { "id": "2" },
        "before": { "id": "1", "qty": "5" }, "after": { "id": "2", "qty": null },
    });
    assert_eq!(change, expected);
}

#[test]
fn changes_are_unfolded_and_numbered_within_their_transaction() {
    let script = "RPT 15; RUB 15 | RUP 16; FCE; RDL 16; FCR";
    let expected = json!([
        [1, "insert", null, "1"],
        [1, "update", null, "1"],
        [2, "delete", { "id": "1" }, "1"],
        [3, "clear", null, null],
    ]);
    assert_eq!(fed(loaded(KEYED), script, &["number", "operation", "key_before", "record"]), expected);
    assert_eq!(fed(loaded(BY_RRN), "FCE rrn=7", &["operation", "record"]), json!([["clear", "7"]]));
}

#[test]
fn an_undo_entry_passes_the_filter_with_the_change_that_it_takes_back() {
    let passing = |operation| {
        let mut transformer = feeding(loaded(KEYED), FeedSettings { operations: [operation].into(), ..everything() });
        let batch = next_batch(&mut transformer, "RPT 15; RUB 15; RUP 16; RDL 16; RUR 16; RBR 16; RUR 15; RDR 15");
        batch.feed.iter().map(|change| (change.sequence, change.undoes)).collect::<Vec<_>>()
    };
    assert_eq!(passing(Operation::Insert), [(1, false), (8, true)]);
    assert_eq!(passing(Operation::Update), [(3, false), (7, true)]);
    assert_eq!(passing(Operation::Delete), [(4, false), (5, true)]);
}

#[test]
fn only_chosen_tables_and_members_are_fed_and_their_clears_keep_the_repairs_before_them() {
    let only = |table| {
        let mut transformer = feeding(loaded(KEYED), FeedSettings { tables: [object(table)].into(), ..everything() });
        let batch = next_batch(&mut transformer, "RPT 15 | RPT 25 | FCR");
        (batch.feed.len(), describe(&batch).remove(0))
    };
    assert_eq!(only("T"), (3, "insert ID=1 (1,5); insert ID=2 (2,5)".to_owned()));
    assert_eq!(only("OTHER"), (0, "clear".to_owned()));
    let script = "RPT 15 member=JAN | RPT 15 member=FEB | DCG subtype=8";
    assert_eq!(fed(loaded("members = 'JAN'"), script, &["sequence"]), json!([["1"], ["3"]]));
}

#[test]
fn a_minimized_update_has_its_whole_key_and_only_the_values_that_it_carries() {
    let changes = fed(loaded(KEYED), "RUB 15; RUP 06 carries=90", &["key_after", "after", "raw_after"]);
    assert_eq!(changes, json!([[{ "id": "1" }, { "qty": "6" }, null]]));
}

#[test]
fn a_row_known_by_record_number_has_a_key_even_without_an_image() {
    let changes = fed(loaded(BY_RRN), "RDL rrn=7 | RDL 153 rrn=8", &["key_before", "before", "raw_before"]);
    assert_eq!(changes, json!([[{ "_rrn": "7" }, null, null], [{ "_rrn": "8" }, null, "F1F5F3"]]));
}

#[test]
fn a_stale_table_feeds_raw_images_and_values_only_where_its_map_still_holds() {
    let sides = |map, remedy, script| {
        let setup = after(TableSetup { map, ..loaded(KEYED) }, Event::Stale(Stale { remedy, ..stale() }));
        let batch = next_batch(&mut feeding(setup, everything()), script);
        assert!(batch.feed[0].skipped);
        fields(&batch, &["key_after", "after", "raw_after"])[0].take()
    };
    let (same, raw_only) = (|| map("key = ['ID']\ncomment = 'Stock'", &[]), json!([null, null, "F1F5"]));
    assert_eq!(sides(same(), Remedy::Load, "RPT 15"), json!([{ "id": "1" }, { "id": "1", "qty": "5" }, "F1F5"]));
    assert_eq!(sides(same(), Remedy::Correction { at_alter: true }, "RPT 15"), raw_only);
    assert_eq!(sides(map(BY_RRN, &[]), Remedy::Load, "RPT 15"), raw_only);
    assert_eq!(sides(same(), Remedy::Load, "RUP 15 carries=0"), raw_only);
    assert_eq!(sides(same(), Remedy::Load, "RUP 15 unreadable"), raw_only);
    assert_eq!(sides(same(), Remedy::Load, "RPT 153"), json!([null, null, "F1F5F3"]));
}

#[test]
fn a_restart_of_the_numbers_ends_a_batch_only_if_there_is_a_feed() {
    let ends = |mut transformer: Transformer| {
        [0, 0, 1, 1].map(|numbering| transformer.renumbers_feed(Position { numbering, sequence: 1 }))
    };
    assert_eq!(ends(feeding(loaded(KEYED), everything())), [false, false, true, false]);
    assert_eq!(ends(Transformer::new([loaded(KEYED)], &[])), [false; 4]);
}

#[test]
fn the_feed_has_its_own_count_of_memory_and_can_go_ahead_of_the_rows() {
    let mut transformer = feeding(loaded(KEYED), everything());
    apply(&mut transformer, "RPT 15").unwrap();
    let (bytes, length) = (transformer.feed_bytes(), transformer.take_feed()[0].json("").concat().len());
    assert!((length..3 * length).contains(&bytes), "{bytes} for {length}");
    let (bytes, batch) = (transformer.feed_bytes(), transformer.take_batch());
    assert!(bytes == 0 && batch.feed.is_empty() && !batch.steps.is_empty());
}

#[test]
fn settings_are_read_and_shown_as_people_write_them() {
    assert_eq!(["insert", " Update ", "DELETE", "clear"].map(|word| word.parse().ok()), Operation::ALL.map(Some));
    assert_eq!("upsert".parse::<Operation>(), Err("write insert, update, delete or clear"));
    assert_eq!(Procedure { schema: "audit".to_owned(), name: "note".to_owned() }.to_string(), "audit.note");
}
