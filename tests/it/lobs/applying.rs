use super::*;

#[test]
fn each_kind_arrives_as_its_type_and_a_skipped_one_is_stepped_over() {
    let columns = [
        Column::integer("ID"),
        Column::lob("BODY", Lob::Clob),
        Column::lob("OLD", Lob::Blob).with("skip = true"),
        Column::lob("SCAN", Lob::Blob),
        Column::lob("META", Lob::Xml),
        Column::lob("WIDE", Lob::Dbclob),
    ];
    let table = Table::new("SHOP/LETTERS", columns).key(&["ID"]);
    let (site, mut journal) = proven(&table);
    journal.insert(NO_CYCLE, &table, row![1, "QQQQQQQQQQQQQQQQé ", "old", vec![0xD8, 0], "<a> €</a>", "😀\0"]);
    journal.insert(NO_CYCLE, &table, row![2, "", "", "", Value::hex("FF"), ""]);
    export(&site, &journal.take(), &[]).exits(0);
    assert_eq!(
        site.select("*, meta IS NULL FROM shop.letters"),
        ["1|QQQQQQQQQQQQQQQQé |\\xd800|<a> €</a>|😀␀|f", "2||\\x|||t"]
    );
    let types = "DISTINCT pg_typeof(body), pg_typeof(scan), pg_typeof(meta), pg_typeof(wide) FROM shop.letters";
    assert_eq!(
        (site.select(types), site.faults()),
        (vec!["text|bytea|text|text".into()], vec!["invalid-value".into()])
    );
}

#[test]
fn an_outfile_is_refused_by_name_and_serves_once_the_lob_is_skipped() {
    let (site, mut journal) = proven(&letters());
    journal.insert(NO_CYCLE, &letters(), row![1, "Dear customer"]);
    let outfile = site.file(&journal.take());
    let refused = site.catch_up(&[&outfile]).exits(3).says(&outfile).says("SHOP/LETTERS").says("contents of BODY");
    refused.says("CSV export").says("skip = true in").says("SHOP.LETTERS.toml");
    assert!(site.select(LETTERS).is_empty());

    let query = "NULL_VALUE_INDICATORS, ENTRY_DATA FROM TABLE(QSYS2.DISPLAY_JOURNAL('LIBRARY', 'JOURNAL'";
    on_replica(&site, &["doctor", &outfile]).run().exits(5).says("contents of BODY").says(query).never_says("DSPJRN");
    let next = site.status()["next_extract"].as_str().unwrap().to_owned();
    assert!(next.contains(query) && next.ends_with("_NAME => 'RCV0001', STARTING_SEQUENCE => 1001)) AS J"), "{next}");

    site.map(&skipping());
    site.catch_up(&[&outfile]).exits(0);
    assert_eq!(site.select("id FROM shop.letters"), ["1"]);
    on_replica(&site, &["status"]).run().says("DSPJRN");
}

#[test]
fn what_an_open_cycle_took_from_an_outfile_never_passes_for_empty() {
    let (site, mut journal) = proven(&skipping());
    let cycle = journal.begin();
    journal.insert(cycle, &letters(), row![1, "Dear customer"]);
    site.apply(&journal.take()).exits(0);
    site.map(&letters());
    journal.commit(cycle);
    export(&site, &journal.take(), &[]).exits(5).says("column BODY: its contents are missing, as in every outfile");
    assert!(site.select("id FROM shop.letters").is_empty());
}

#[test]
fn an_entry_that_a_cast_has_cut_stops_until_it_is_exported_whole() {
    let (site, mut journal) = proven(&letters());
    let first = journal.insert(NO_CYCLE, &letters(), row![1, "short"]);
    // One byte more than the cast keeps.
    let second = journal.update(NO_CYCLE, &first, row![1, "x".repeat(8001 - 64)]);
    let whole = journal.take();
    let mut cut = whole.clone();
    cut[2].contents.pop();
    let file = site.file_as(Format::Csv, &cut);
    site.catch_up(&[&file]).exits(5).says(&file).says("SHOP/LETTERS").says("column BODY").says("cut short");
    assert_eq!(site.select(LETTERS), ["1|short"]);
    on_replica(&site, &["doctor", &file]).run().exits(5).says("column BODY").says("QSYS2.DISPLAY_JOURNAL");
    site.catch_up(&[&site.file_as(Format::Csv, &whole), &file]).exits(0);
    assert_eq!(site.select("length(body) FROM shop.letters"), ["7937"]);

    // A before-image gives only its key.
    journal.delete(NO_CYCLE, &second);
    let mut cut = journal.take();
    cut[0].contents.truncate(100);
    export(&site, &cut, &[]).exits(0);
    assert_eq!((site.select(LETTERS), state(&site)), (vec![], "proven".into()));
}

#[test]
fn a_minimized_entry_keeps_a_lob_that_it_leaves_out_and_stops_at_one_that_it_records() {
    let table = letters().adding(Column::integer("COPIES"));
    let (site, mut journal) = proven(&table);
    let first = journal.insert(NO_CYCLE, &table, row![1, "Dear", 1]);
    let second = journal.update_minimized(NO_CYCLE, &first, row![1, "Dear", 2], &["ID", "COPIES"]);
    journal.update_minimized(NO_CYCLE, &second, row![1, "Sir", 2], &["ID", "BODY"]);
    export(&site, &journal.take(), &[]).exits(5).says("column BODY: the entry is minimized").says("MINENTDTA(*NONE)");
    assert_eq!(site.select("* FROM shop.letters"), ["1|Dear|2"]);
}

#[test]
fn a_lob_at_the_limit_arrives() {
    let table = letters_with(Column::lob("BODY", Lob::Blob));
    let (site, mut journal) = proven(&table);
    let cycle = journal.begin();
    journal.insert(cycle, &table, row![1, vec![0xAB; LIMIT]]);
    journal.commit(cycle);
    export(&site, &journal.take(), &[]).exits(0);
    assert_eq!(site.select("length(body), length(btrim(body, '\\xab')) FROM shop.letters"), [format!("{LIMIT}|0")]);
}

#[test]
fn a_lob_past_the_limit_is_named_and_passed_over_once_it_is_skipped() {
    let scans = |setting| letters_with(Column::lob("BODY", Lob::Blob).with(setting));
    let table = scans("skip = false");
    let (site, mut journal) = proven(&table);
    journal.insert(NO_CYCLE, &table, row![2, vec![0xAB; LIMIT + (1 << 20)]]);
    journal.insert(NO_CYCLE, &table, row![3, "after it"]);
    let file = site.file_as(Format::Csv, &journal.take());
    site.catch_up(&[&file]).exits(5).says("column BODY: the row's LOBs have 17825792 bytes, and the limit is 16 MiB");
    site.map(&scans("skip = true"));
    site.catch_up(&[&file]).exits(0);
    assert_eq!(site.select("id FROM shop.letters"), ["2", "3"]);
}

#[test]
fn a_lob_that_an_alter_adds_leaves_the_table_proven_only_if_old_rows_have_a_known_value() {
    for (setting, expected) in [("default_null = true", "proven"), ("skip = false", "unproven")] {
        let new = letters().adding(Column::lob("REPLY", Lob::Clob).nullable().with(setting));
        let (site, mut journal) = proven(&letters());
        // With its contents, this image is as long as a record after the ALTER.
        journal.insert(NO_CYCLE, &letters(), row![1, "sixteen letters."]);
        journal.alter(NO_CYCLE, &letters());
        journal.insert(NO_CYCLE, &new, row![2, "Dear", "Thanks"]);
        site.map(&new);
        export(&site, &journal.take(), &[]).exits(0);
        assert_eq!(site.select("* FROM shop.letters"), ["1|sixteen letters.|", "2|Dear|Thanks"]);
        assert_eq!(state(&site), expected);
    }
}

#[test]
fn taking_skip_off_leaves_the_table_unproven_until_it_is_loaded() {
    let (site, mut journal) = proven(&skipping());
    journal.insert(NO_CYCLE, &letters(), row![1, "old"]);
    site.apply(&journal.take()).exits(0);
    site.map(&letters());
    journal.insert(NO_CYCLE, &letters(), row![2, "new"]);
    export(&site, &journal.take(), &[]).exits(0);
    assert_eq!(state(&site), "unproven");
    on_replica(&site, &["mark", "--table", "SHOP/LETTERS"]).run().exits(0);
    given(&site, &["load", "--as-of", "1003"], "ID,BODY\n1,old\n2,new\n").exits(0);
    assert_eq!((site.select(LETTERS), state(&site)), (vec!["1|old".into(), "2|new".into()], "proven".into()));
}

#[test]
fn an_export_whose_hex_is_all_digits_is_not_taken_for_a_spreadsheets() {
    let table = letters_with(Column::lob("BODY", Lob::Blob)).separated_by(crate::writer::Separator {
        byte: b'Q',
        before_empty: false,
        ..Default::default()
    });
    let (site, mut journal) = proven(&table);
    for (id, body) in [(1, "abc"), (2, ""), (3, "a")] {
        journal.insert(NO_CYCLE, &table, row![id, body]);
    }
    export(&site, &journal.take(), &[]).exits(0);
    assert_eq!(site.select("* FROM shop.letters"), ["1|\\x616263", "2|\\x", "3|\\x61"]);
}
