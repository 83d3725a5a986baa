use super::*;

fn keyed(script: &str) -> Vec<String> {
    steps(loaded(KEYED), script)
}

#[test]
fn changes_fold_to_one_a_key_across_transactions() {
    let script = "RPT 11 | RUB 21; RUP 22 | RDL 31 | RUB 11; RUP 12 | RPX 41 | RDL 41 | RDL 51; RPT 52";
    assert_eq!(keyed(script), ["insert ID=1 (1,2); update ID=2 (2,2); delete ID=3; no ID=4; update ID=5 (5,2)"]);
}

#[test]
fn a_changed_key_moves_the_row() {
    assert_eq!(keyed("RUB 15; RUP 25"), ["delete ID=1; insert ID=2 (2,5)"]);
}

#[test]
fn images_pair_by_record_and_not_by_place() {
    let script = "RUB 15 rrn=1; RUB 26 rrn=2; RPT 90 rrn=9; RDL 80 rrn=8; RUP 35 rrn=1; RUP 46 rrn=2";
    assert_eq!(
        keyed(script),
        ["delete ID=1; delete ID=2; insert ID=3 (3,5); insert ID=4 (4,6); delete ID=8; insert ID=9 (9,0)"]
    );
}

#[test]
fn a_before_image_pairs_with_no_insert_and_with_nothing_in_a_later_transaction() {
    assert_eq!(keyed("RUB 15; RPT 25"), ["insert ID=2 (2,5)"]);
    assert_eq!(
        keyed("RUB 15 rrn=1; RUB 25 rrn=2 | RUP 35 rrn=1; RUP 45 rrn=2"),
        ["update ID=3 (3,5); update ID=4 (4,5)"]
    );
}

#[test]
fn undo_entries_apply_like_any_change() {
    assert_eq!(keyed("RBR 15; RUR 16; RDR 20; RUR 30"), ["update ID=1 (1,6); delete ID=2; insert ID=3 (3,0)"]);
}

#[test]
fn an_ordered_table_takes_each_change_as_it_is() {
    let steps = steps(TableSetup { ordered: true, ..loaded(KEYED) }, "RPT 15 | RUB 15; RUP 25 | RUP 26 | RDL 26");
    assert_eq!(steps, ["none -> ID=1 (1,5)", "ID=1 -> ID=2 (2,5)", "end", "ID=2 -> ID=2 (2,6)", "ID=2 -> none"]);
}

#[test]
fn rows_known_by_record_number_need_no_before_images() {
    let steps = steps(loaded(BY_RRN), "RUP 15 rrn=7 | RDL rrn=8 | RUB rrn=9; RUP 16 rrn=9");
    assert_eq!(steps, ["update _rrn=7 (1,5,7); delete _rrn=8; update _rrn=9 (1,6,9)"]);
}

#[test]
fn a_row_that_cannot_be_identified_stops_its_table() {
    assert_stops(loaded(KEYED), "RDL", "LIB/T: entry 1 (R DL) cannot be applied: it has no image");
    assert_stops(loaded(BY_RRN), "RPT 15 rrn=0", "it has no record number");
    assert_stops(loaded(KEYED), "RPT _5", "(hex 40); it is in the key");
    assert_stops(loaded(KEYED), "RDL _5", "Change t.toml");
    assert_eq!(keyed("RPT 15 rrn=0"), ["insert ID=1 (1,5)"]);
}

#[test]
fn an_invalid_value_is_a_fault_and_a_null_is_none() {
    let batch = batch(loaded(KEYED), "RPT 1_ | RPT 2_ nulls=01 | RDL 3_");
    assert_eq!(describe(&batch), ["insert ID=1 (1,Null); insert ID=2 (2,Null); delete ID=3"]);
    let [Fault { table, sequence, kind, detail }] = &batch.faults[..] else { panic!("one fault was expected") };
    assert_eq!((*table, *sequence, *kind), (Some(object("T")), 1, FaultKind::InvalidValue));
    assert!(detail.starts_with("ID=1: column QTY: ") && detail.contains("(hex 40)"), "{detail}");
}

#[test]
fn a_repair_that_shows_in_the_fold_becomes_a_fault_with_its_key() {
    let Step { map, action } = batch(loaded(KEYED), "RPT 15 | RPT 16 | RDL 16 | RDL 16").steps.remove(0);
    let Action::Set(set) = action else { panic!("a set was expected") };
    let faults = set.repairs.iter().map(|repair| repair.fault(&map));
    let faults: Vec<_> =
        faults.map(|fault| format!("{} {} {}", fault.sequence, fault.kind.name(), fault.detail)).collect();
    assert_eq!(
        faults,
        [
            "2 row-existed ID=1: a row was already there, and was overwritten",
            "4 row-missing ID=1: an update or delete found no row"
        ]
    );
}

#[test]
fn a_minimized_update_changes_only_what_it_carries_and_ends_folding_for_its_batch() {
    let mut transformer = Transformer::new([loaded(KEYED)], &[]);
    let batch = next_batch(&mut transformer, "RPT 15 | RUB 10 carries=09; RUP 20 carries=09 | RPT 30");
    assert_eq!(describe(&batch), ["insert ID=1 (1,5)", "ID=1 -> ID=2 (2,Absent)", "end", "none -> ID=3 (3,0)"]);
    assert_eq!(describe(&next_batch(&mut transformer, "RPT 40")), ["insert ID=4 (4,0)"]);
}

#[test]
fn a_minimized_update_takes_the_key_that_it_leaves_out_from_its_before_image() {
    assert_eq!(keyed("RUB 15; RUP 06 carries=90"), ["ID=1 -> ID=1 (Absent,6)"]);
    assert_eq!(steps(loaded(BY_RRN), "RUP 06 carries=90"), ["_rrn=1 -> _rrn=1 (Absent,6,1)"]);
}

#[test]
fn a_minimized_entry_that_leaves_out_nothing_replicated_is_folded() {
    let map = map(KEYED, &["name = 'NOTE', skip = true"]);
    let setup = TableSetup { stored: map.clone(), map, ..loaded(KEYED) };
    assert_eq!(steps(setup, "RPT 150 carries=009"), ["insert ID=1 (1,5)"]);
}

#[test]
fn a_minimized_entry_that_says_too_little_stops_its_table() {
    for (script, cause) in [
        ("RUP 15 unreadable", "MINENTDTA(*FILE) has made its image unreadable"),
        ("RUP 15 carries=", "its indicators do not say which fields it carries"),
        ("RPT 15 carries=09", "it adds a row, and leaves fields out"),
        ("RUP 15 carries=90", "it leaves out the row's key"),
        ("RUB 15 carries=90", "it leaves out the row's key"),
    ] {
        assert_stops(loaded(KEYED), script, &format!("it is minimized, and {cause}. Set MINENTDTA(*NONE)"));
    }
}

#[test]
fn only_a_keyed_table_is_warned_of_updates_with_no_before_image() {
    let warned = |keys, script: &str| {
        let (mut rows, mut output) = Default::default();
        let mut table = table::Table::new(loaded(keys), &mut output);
        script
            .split(';')
            .for_each(|line| _ = table.change_row(at(1), &entry(1, line), &mut rows, &mut output).unwrap());
        table.warned_of_after_images
    };
    assert!(warned(KEYED, "RUP 15"));
    assert!(!warned(KEYED, "RPT 15; RUB 15; RUP 16") && !warned(BY_RRN, "RUP 15"));
}

#[test]
fn too_few_null_indicators_stop_the_table() {
    assert_stops(
        loaded(KEYED),
        "RPT 15 nulls=1",
        "it has 1 null indicators, but t.toml has a nullable column at place 2",
    );
}

#[test]
fn only_an_update_of_the_key_counts_as_moving_its_row() {
    let batch = batch(TableSetup { ordered: true, ..loaded(KEYED) }, "RPT 15 | RUB 15; RUP 25 | RUP 26 | RDL 26");
    let moves = batch.steps.iter().map(|step| matches!(&step.action, Action::Row(change) if change.moves_row()));
    assert_eq!(moves.collect::<Vec<_>>(), [false, true, false, false, false]);
}

#[test]
fn a_change_of_key_that_may_cost_a_row_casts_doubt_while_repairs_go_unrecorded() {
    let doubts = |end: Option<CopyEnd>, script| {
        let steps = steps(end.map_or_else(|| loaded(KEYED), copied_until), script);
        steps.iter().filter(|step| step.starts_with("doubt: the change of key at entry 2")).count()
    };
    let (end, moves) = (Some(CopyEnd::Position(at(99))), "RUB 15; RUP 20 carries=09; RUB 25; RUP 30 carries=09");
    assert_eq!([doubts(end, moves), doubts(None, moves), doubts(end, "RUB 15; RUP 25")], [1, 0, 0]);
}
