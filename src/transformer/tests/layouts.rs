use super::*;

const ADDED: &str = "name = 'NEW', default = 7";
const ALTER: &str = "DCG subtype=0";

/// A loaded table whose map in the folder has changed.
fn changed(keys: &str, more: &[&str], alter_ahead: bool) -> TableSetup {
    TableSetup { map: map(keys, more), alter_ahead, ..loaded(KEYED) }
}

#[test]
fn an_alter_with_no_new_map_stops_its_table_unless_it_is_accepted() {
    let TableError { table, commit, stale } = stop(loaded(KEYED), &format!("RPT 15 | {ALTER}; RPT 25"));
    assert_eq!((table, commit, stale.remedy), (object("T"), at(3), Remedy::Correction { at_alter: true }));
    assert!(stale.reason.contains("Bring t.toml up to date") && stale.reason.ends_with("--accept 2"));
    let batch = next_batch(&mut Transformer::new([loaded(KEYED)], &[1]), &format!("{ALTER}; {ALTER}; RPT 25"));
    assert_eq!(describe(&batch), ["insert ID=2 (2,5)"]);
}

#[test]
fn added_columns_wait_for_their_alter() {
    for alter_ahead in [true, false] {
        let steps = steps(changed(KEYED, &[ADDED], alter_ahead), &format!("RPT 15 | {ALTER}; {ALTER} | RPT 256"));
        assert_eq!(steps, ["insert ID=1 (1,5)", "adopt 3 columns", "insert ID=2 (2,5,6)"]);
    }
}

#[test]
fn one_new_map_serves_one_alter_and_an_accepted_one_leaves_it_for_the_next() {
    let script = format!("{ALTER} | RPT 15 | {ALTER}");
    assert_stops(changed(KEYED, &[ADDED], true), &format!("{ALTER} | {ALTER}"), "--accept 2");
    let batch = next_batch(&mut Transformer::new([changed(KEYED, &[ADDED], true)], &[1]), &script);
    assert_eq!(describe(&batch), ["insert ID=1 (1,5)", "adopt 3 columns"]);
}

#[test]
fn a_longer_image_stands_in_for_an_alter_that_the_extract_lacks() {
    assert_eq!(steps(changed(KEYED, &[ADDED], false), "RPT 256"), ["adopt 3 columns", "insert ID=2 (2,5,6)"]);
    assert_stops(changed(KEYED, &[ADDED], false), "RPT 2567", "its image has 4 bytes, but t.toml describes 2");
}

#[test]
fn a_map_that_waits_for_an_alter_serves_as_a_correction_once_only_it_fits() {
    assert_eq!(
        steps(changed(BY_RRN, &[ADDED], true), "RPT 256"),
        ["adopt 3 columns", "doubt: its map was changed after rows were applied", "insert _rrn=1 (2,5,6,1)"]
    );
}

#[test]
fn an_added_column_is_a_doubt_unless_the_map_tells_what_older_rows_have() {
    let added = |column| steps(changed(KEYED, &[column], true), ALTER).split_off(1);
    assert_eq!(added("name = 'NEW'"), ["doubt: the map does not tell what older rows have in the added column new"]);
    assert_eq!(added("name = 'NEW', nullable = true"), added("name = 'NEW'"));
    assert_eq!(added("name = 'NEW', identity = true, default = 1"), added("name = 'NEW'"));
    for known in [ADDED, "name = 'NEW', nullable = true, default_null = true", "name = 'NEW', skip = true"] {
        assert!(added(known).is_empty(), "{known}");
    }
}

#[test]
fn an_alter_that_does_more_than_add_columns_needs_a_load() {
    let stale = "stale: at entry 1 (D CG) ALTER TABLE did more than add columns. Copy the table, and `load` it";
    assert_eq!(steps(changed(BY_RRN, &[], true), ALTER), [stale]);
}

#[test]
fn a_corrected_map_serves_at_once_and_is_a_doubt_if_it_reads_applied_rows_differently() {
    let unused = |setup| TableSetup { state: empty(KEYED).state, ..setup };
    let doubt = "doubt: its map was changed after rows were applied";
    assert_eq!(steps(changed(BY_RRN, &[], false), ""), ["adopt 2 columns", doubt]);
    assert_eq!(steps(unused(changed(BY_RRN, &[], false)), ""), ["adopt 2 columns"]);
    assert_eq!(steps(changed("key = ['ID']\ncomment = 'Stock'", &[], true), ""), ["adopt 2 columns"]);
}

/// The table with another type of QTY in the stored map, and in the folder's.
fn retyped(setup: TableSetup, types: [&str; 2]) -> TableSetup {
    let [stored, map] = types.map(|kind| {
        let text = setup.map.text.replace("'zoned(1,0)', name = 'QTY'", &format!("'{kind}', name = 'QTY'"));
        Arc::new(TableMap::parse(&text, "t.toml").unwrap())
    });
    TableSetup { stored, map, ..setup }
}

const WIDENED: [&str; 2] = ["zoned(1,0)", "zoned(2,0)"];
const MAP_CHANGED: &str = "doubt: its map was changed after rows were applied";

#[test]
fn a_map_of_another_length_waits_for_its_alter_even_if_the_table_has_no_rows() {
    let never_loaded = || TableSetup { state: TableState::default(), ..empty(KEYED) };
    let without_state = |steps: Vec<String>| steps.into_iter().filter(|step| step != "RowsApplied").collect::<Vec<_>>();
    for setup in [&|| loaded(KEYED), &|| empty(KEYED), &never_loaded] as [&dyn Fn() -> TableSetup; 3] {
        assert!(steps(retyped(setup(), WIDENED), "").is_empty());
        let widened = without_state(steps(retyped(setup(), WIDENED), &format!("RPT 15 | {ALTER} | RPT 256")));
        assert!(matches!(&widened[..], [row, stale] if row == "insert ID=1 (1,5)" && stale.starts_with("stale")));
        let narrowed = steps(retyped(setup(), ["zoned(2,0)", "zoned(1,0)"]), "RPT 156");
        assert_eq!(without_state(narrowed), ["insert ID=1 (1,56)"]);
        let added = steps(TableSetup { map: map(KEYED, &[ADDED]), ..setup() }, &format!("RPT 15 | {ALTER}"));
        assert_eq!(without_state(added), ["insert ID=1 (1,5)", "adopt 3 columns"]);
    }
}

#[test]
fn a_map_of_another_length_is_a_correction_once_an_image_fits_it_alone() {
    assert_eq!(
        steps(retyped(loaded(KEYED), WIDENED), "RPT 156"),
        ["adopt 2 columns", MAP_CHANGED, "insert ID=1 (1,56)"]
    );
    let longer = TableSetup { map: map(KEYED, &["name = 'NEW'"]), ..empty(KEYED) };
    assert_eq!(steps(longer, "RPT 156"), ["adopt 3 columns", "RowsApplied", "insert ID=1 (1,5,6)"]);
}

#[test]
fn where_both_maps_fit_an_image_its_values_decide_or_else_the_table_is_in_doubt() {
    let padded = |types, image: &str| steps(retyped(loaded(KEYED), types), &format!("RPT {image} padded"));
    assert_eq!(padded(WIDENED, "15__"), ["insert ID=1 (1,5)"]);
    assert_eq!(padded(["char(1)", "char(2)"], "15__"), ["insert ID=1 (1,5)"]);
    assert_eq!(padded(["zoned(2,0)", "zoned(1,0)"], "15__"), ["adopt 2 columns", MAP_CHANGED, "insert ID=1 (1,5)"]);
    assert_eq!(padded(["char(1)", "binary(2)"], "15__"), [MAP_CHANGED, "insert ID=1 (1,5)"]);
    let never_loaded = TableSetup { state: TableState::default(), ..empty(KEYED) };
    assert_eq!(steps(retyped(never_loaded, ["char(1)", "binary(2)"]), "RPT 15__ padded")[0], "adopt 2 columns");
}

#[test]
fn one_more_digit_in_the_same_bytes_waits_until_a_value_needs_it() {
    let first_step = |packed: [u8; 2]| {
        let mut transformer = Transformer::new([retyped(loaded(KEYED), ["packed(2,0)", "packed(3,0)"])], &[]);
        transformer.apply(at(1), &Entry { data: [0xF1, packed[0], packed[1]].into(), ..entry(1, "RPT") }).unwrap();
        describe(&transformer.take_batch()).remove(0)
    };
    assert_eq!(first_step([0x09, 0x9F]), "insert ID=1 (1,99)");
    assert_eq!(first_step([0x10, 0x0F]), "adopt 2 columns");
}

#[test]
fn one_more_digit_that_needs_another_type_is_no_doubt() {
    let mut transformer = Transformer::new([retyped(loaded(KEYED), ["packed(4,0)", "packed(5,0)"])], &[]);
    transformer.apply(at(1), &Entry { data: [0xF1, 0x00, 0x01, 0x3F].into(), ..entry(1, "RPT") }).unwrap();
    assert_eq!(describe(&transformer.take_batch()), ["insert ID=1 (1,13)"]);
}

#[test]
fn a_stale_table_keeps_its_map() {
    assert!(steps(after(changed(BY_RRN, &[], false), Event::Stale(stale())), "").is_empty());
}

#[test]
fn an_image_of_another_length_stops_its_table_but_padding_does_not() {
    assert_eq!(stop(loaded(KEYED), "RPT 1").stale.remedy, Remedy::Correction { at_alter: false });
    assert_stops(loaded(KEYED), "RDL 15_", "its image has 3 bytes, but t.toml describes 2");
    assert_stops(loaded(KEYED), "RPT 15_7__ padded", "its image has at least 4 bytes");
    assert_eq!(steps(loaded(KEYED), "RPT 15_ padded; RUP 16__ padded"), ["insert ID=1 (1,6)"]);
}
