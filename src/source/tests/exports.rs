use super::*;
use crate::text::tests::as_saved;

fn clean() -> String {
    String::from_utf8(bytes_of(Format::Csv, &day())).unwrap().replace('"', "")
}

/// The export with each cell of one column, below the header, changed.
fn with_column(name: &str, change: impl Fn(&str) -> String) -> Vec<u8> {
    let clean = clean();
    let (header, rows) = clean.split_once('\n').unwrap();
    let place = header.split(',').position(|column| column == name).unwrap();
    let line = |line: &str| {
        let cells = line.split(',').enumerate().map(|(at, cell)| if at == place { change(cell) } else { cell.into() });
        cells.collect::<Vec<_>>().join(",") + "\n"
    };
    format!("{header}\n{}", rows.lines().map(line).collect::<String>()).into_bytes()
}

#[test]
fn an_export_gives_the_entries_of_an_outfile() {
    let mut expected = read(&bytes_of(type5(), &day())).unwrap();
    for entry in &mut expected {
        entry.job = crate::journal::Job { number: entry.job.number, ..Default::default() };
    }
    assert_eq!(read(clean().as_bytes()).unwrap(), expected);
}

#[test]
fn an_export_reads_the_same_however_it_was_saved() {
    let clean = clean();
    let (header, rows) = clean.split_once('\n').unwrap();
    let quoted: String = clean.lines().map(|line| format!("\"{}\"\r\n", line.replace(',', "\",\""))).collect();
    let or = |empty: &'static str| move |cell: &str| if cell.is_empty() { empty.into() } else { cell.to_owned() };
    for saved in [
        format!("\u{FEFF}{}", clean.replace(',', ";").replace('\n', "\r\n")).into_bytes(),
        format!("\u{FEFF}{quoted}").into_bytes(),
        format!("sep=|\nJournal \"A, object\n\n{}", clean.replace(',', "|")).into_bytes(),
        format!("{}\n,,,\n\n{rows}{header}\n", header.to_lowercase().replace('_', " ")).into_bytes(),
        clean.replace(',', "\t").replace('\n', "\r").into_bytes(),
        clean.replace(",,\n", "\n").trim_end().into(),
        gzip(clean.as_bytes()),
        quoted.replace(',', ", ").into_bytes(),
        with_column("SEQUENCE_NUMBER", |cell| format!("\"{},{}.0\"", &cell[..1], &cell[1..])),
        with_column("COMMIT_CYCLE", or("NULL")),
        with_column("ENTRY_DATA", or("-")),
        with_column("ENTRY_DATA", str::to_lowercase),
        with_column("OBJECT", |cell| cell.trim().into()),
        with_column("IGNORE_ON_APPLY", |_| "No".into()),
        with_column("NULL_VALUE_INDICATORS", |cell| cell.chars().flat_map(|digit| ['F', digit]).collect()),
    ] {
        assert!(read(&saved).unwrap() == read(clean.as_bytes()).unwrap(), "{}", String::from_utf8_lossy(&saved));
    }
}

#[test]
fn what_a_spreadsheet_spoiled_is_refused_by_column() {
    let always = |text: &'static str| move |_: &str| text.to_owned();
    assert_refused(&with_column("SEQUENCE_NUMBER", always("1.23457E+11")), "line 2: SEQUENCE_NUMBER");
    assert_refused(&with_column("SEQUENCE_NUMBER", always("12345678901234500000")), "rounded");
    assert_refused(&with_column("COMMIT_CYCLE", always("1.23457E+11")), "COMMIT_CYCLE \"1.23457E+11\" was rounded");
    assert_refused(&with_column("ENTRY_DATA", always("1.2E+45")), "ENTRY_DATA \"1.2E+45\" was rounded");
    assert_refused(&with_column("ENTRY_DATA", always("5")), "leading zeros");
    assert_refused(&with_column("RECEIVER_NAME", always("ELEVENCHARS")), "RECEIVER_NAME");
    assert_refused(&with_column("ENTRY_TIMESTAMP", always("00:41.7")), "ENTRY_TIMESTAMP");
    assert_refused(&with_column("OBJECT", |cell| cell.split_whitespace().collect::<Vec<_>>().join(" ")), "OBJECT");
    assert_refused(&with_column("NULL_VALUE_INDICATORS", |cell| cell.replace("001", "1")), "NULL_VALUE_INDICATORS");
}

#[test]
fn a_missing_or_repeated_column_is_named() {
    for name in ["ENTRY_TIMESTAMP", "SEQUENCE_NUMBER", "COUNT_OR_RRN", "COMMIT_CYCLE", "OBJECT"] {
        assert_refused(clean().replacen(name, "OTHER", 1).as_bytes(), &format!("lacks {name};"));
    }
    assert_refused(clean().replace("JOB_NUMBER", "OBJECT").as_bytes(), "two columns are named OBJECT");
    let without = clean().replace("NULL_VALUE_INDICATORS", "OTHER");
    assert_eq!(read_with(without.as_bytes(), &ReadOptions::default()).unwrap().0.indicator_room(), Some(0));
}

#[test]
fn a_rollback_without_its_flag_is_refused() {
    assert_refused(clean().replace("INDICATOR_FLAG", "OTHER").replace("C,CM", "C,RB").as_bytes(), "INDICATOR_FLAG");
}

#[test]
fn an_export_cut_within_its_last_row_is_refused() {
    let clean = clean();
    let last_row = clean.trim_end().rfind('\n').unwrap() + 2;
    (last_row..clean.len() - 1).for_each(|length| assert_refused(&clean.as_bytes()[..length], "cut short"));
}

#[test]
fn errors_name_the_line_below_a_title_and_with_either_line_end() {
    let damaged = format!("Title\n\n{}", clean().replacen("R,PT", "R,P", 1));
    assert_refused(damaged.as_bytes(), "line 5: JOURNAL_ENTRY_TYPE");
    assert_refused(damaged.replace('\n', "\r\n").as_bytes(), "line 5: JOURNAL_ENTRY_TYPE");
}

#[test]
fn an_endless_row_a_bare_quote_and_ebcdic_are_refused() {
    assert_refused(format!("{}\"{}", clean(), "X,".repeat(18 << 20)).as_bytes(), "unclosed quote");
    assert_refused(&with_column("RECEIVER_NAME", |_| "\"RCV\"1\"".into()), "line 2: a quote within a text");
    assert_refused(&writer::ebcdic(&clean()), "still in EBCDIC");
}

#[test]
fn an_export_is_whole_and_the_same_in_utf16_and_with_an_end_of_file_mark() {
    let (folder, expected) = (TempDir::new().unwrap(), read(clean().as_bytes()).unwrap());
    let open = |bytes: &[u8]| {
        std::fs::write(folder.path().join("export"), bytes).unwrap();
        Extract::open(&folder.path().join("export"), &ReadOptions::default()).unwrap()
    };
    for (text, is_cut) in [(clean().as_str(), false), (clean().trim_end(), true)] {
        for saved in as_saved(text) {
            let extract = open(&saved);
            assert!(all_entries(&extract).unwrap() == expected && extract.ends_in_mid_line() == is_cut);
            assert!(read(&gzip(&saved)).unwrap() == expected);
        }
    }
    as_saved("\r\n").iter().for_each(|saved| assert_eq!(open(saved).format(), "empty file"));
}
