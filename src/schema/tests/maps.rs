//! Map files and their folder.

use std::fs;

use super::{map, map_text, one_column};
use crate::error::{ErrorKind, Result};
use crate::schema::{Maps, Members, TableMap};

const ID: &str = "name = 'ID', type = 'integer'";
const NOTE: &str = "name = 'NOTE', type = 'char(5)'";

fn names(map: &TableMap) -> Vec<&str> {
    map.fields.iter().map(|field| field.name.as_str()).collect()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, words: &[&str]) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Usage);
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error} lacks one of {words:?}");
}

fn load(files: &[(&str, &[u8])]) -> Result<Maps> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    Maps::load(folder.path())
}

#[test]
fn a_map_gives_the_replicas_fields_key_and_indexes() {
    let columns = [
        "name = 'SCAN', type = 'blob', skip = true",
        "name = 'ID', type = 'integer', identity = true, comment = 'Order'",
        "name = 'ITEM#', type = 'char(5)', target = 'Item'",
    ];
    let keyed = map("target = 'sales.lines'\nkey = ['ID']\nmembers = 'all'\nindexes = [['ITEM#', 'ID']]", &columns);
    assert_eq!(keyed.target.to_string(), "sales.lines");
    assert_eq!(names(&keyed), ["id", "Item", "_member"]);
    assert_eq!((&keyed.key, &keyed.indexes[0].fields), (&vec![2, 0], &vec![1, 0]));
    let id = &keyed.fields[0];
    assert_eq!((id.column, id.identity, id.comment.as_deref()), (Some(1), true, Some("Order")));

    let unkeyed = map("members = 'jan'", &columns);
    assert_eq!(unkeyed.target.to_string(), "lib.t");
    assert_eq!(unkeyed.members, Members::One("JAN".parse().unwrap()));
    assert_eq!((names(&unkeyed), &unkeyed.key), (vec!["id", "Item", "_rrn"], &vec![2]));
    assert!(unkeyed.fields[2].identity);
}

#[test]
fn defaults_keep_their_digits() {
    for (declaration, expected) in [
        ("packed(21,1); default = 12_345_678_901_234_567_890.1", "12345678901234567890.1"),
        ("packed(5,2); default = -3", "-3.00"),
        ("char(4); default = 'EU  '", "EU"),
        ("boolean; default = true", "t"),
        ("date; format = 'mdy', default = 2024-12-31", "2024-12-31"),
    ] {
        assert_eq!(one_column(declaration).fields[0].default.as_deref(), Some(expected));
    }
}

#[test]
fn a_bom_crlf_and_letter_case_change_nothing() {
    let clean =
        map("key = ['ID']", &["name = 'ID', type = 'packed(9,2)'", "name = 'D', type = 'date', format = 'mdy'"]);
    let saved = "\u{feff}# Orders\r\n\r\nSOURCE = 'lib/t'\r\nKey = ['id']\r\n[[Columns]]\r\nNAME = 'Id'\r\n\
        Type = 'PACKED (9, 2)'\r\n[[Columns]]\r\nname = 'd'\r\ntype = 'Date'\r\nFORMAT = '*MDY'\r\n";
    let maps = load(&[("T.TOML", saved.as_bytes()), ("._T.toml", b"\xFF"), ("notes.txt", b"\xFF")]).unwrap();
    assert_eq!((maps.len(), maps.iter().count()), (1, 1));
    let loaded = maps.get(&clean.source).unwrap();
    assert!(loaded.same_layout(&clean));
    assert_eq!(TableMap::parse(&loaded.text, &loaded.file).unwrap(), **loaded);
}

#[test]
fn a_wrong_column_is_named_with_its_line_and_the_way_out() {
    for (keys, cause) in [
        ("type = 'pakced(9,0)'", "unknown type \"pakced(9,0)\": use char(n)"),
        ("type = 'packed(64,0)'", "p from 1 to 63"),
        ("type = 'zoned(3,4)'", "s from 0 to p"),
        ("type = 'char'", "must be written char(n)"),
        ("type = 'char(0)'", "n from 1"),
        ("type = 'integer(4)'", "no brackets"),
        ("type = 'decfloat(8)'", "decfloat(16) or decfloat(34)"),
        ("type = 'timestamp(13)'", "from 0 to 12"),
        ("type = 'char(1)', ccsid = 4711", "unknown CCSID 4711"),
        ("type = 'char(1)', ccsid = '37'", "without quotes"),
        ("type = 'graphic(1)'", "CCSID 37 has no double bytes"),
        ("type = 'char(3)', ccsid = 1200", "use graphic"),
        ("type = 'binary(3)', ccsid = 37", "use char"),
        ("type = 'date', format = 'hms'", "one of iso, usa"),
        ("type = 'packed(5,0)', scale = 2", "`scale` does not go with"),
        ("type = 'smallint', scale = 6", "from 0 to 5"),
        ("type = 'rowid'", "add skip = true"),
        ("type = 'dbclob'", "CCSID 37 has no double bytes"),
        ("type = 'blob', length = 28", "29 bytes or more"),
        ("type = 'real', invalid = 'skip'", "one of null, zero, stop"),
        ("type = 'real', nullable = 'yes'", "true or false"),
        ("type = 'real', identity = true", "whole number"),
        ("type = 'integer', next_value = 7", "needs `identity = true`"),
        ("type = 'integer', identity = true, next_value = 7.5", "whole number"),
        ("type = 'packed(3,1)', default = 1.25", "the default \"1.25\" has more"),
        ("type = 'real', default_null = true", "needs `nullable = true`"),
        ("type = 'real', nullable = true, default = 1, default_null = true", "both `default` and `default_null`"),
        ("type = 'real', target = 'xmin'", "keeps the name xmin"),
        ("type = 'real', target = 'id'", "it and ID would both be \"id\""),
        ("type = 'real', target = ''", "empty"),
        ("type = 'real', comment = \"\\u0000\"", "NUL"),
        ("target = 'v'", "`type` is missing"),
    ] {
        let text = map_text("", &[ID, &format!("name = 'V', {keys}")]);
        assert_refused(TableMap::parse(&text, "t.toml"), &["t.toml, line 6: column V: ", cause]);
    }
}

#[test]
fn a_wrong_table_key_is_named_with_its_line_and_the_way_out() {
    let columns = [ID, "name = 'N', type = 'real', nullable = true", "name = 'S', type = 'real', skip = true"];
    for (keys, cause) in [
        ("keys = ['ID']", "unknown key \"keys\": a map has source"),
        ("CCSID = 273", "`ccsid` is given twice"),
        ("key = 'ID'", "must be a list"),
        ("key = ['ORDNUM']", "\"ORDNUM\", which is not among the columns"),
        ("key = ['ID', 'id']", "twice"),
        ("key = ['N']", "nullable column N"),
        ("key = ['S']", "skipped"),
        ("indexes = ['ID']", "[[\"CUSTNO\""),
        ("indexes = [[]]", "no column"),
        ("target = 'orders'", "a schema and a table"),
        ("target = 'jrnsync.faults'", "belongs to jrnsync"),
        ("target = 'pg_temp.t'", "belongs to PostgreSQL"),
        ("members = '*FIRST'", "the name of a member"),
        ("key = [ID]", "not TOML"),
    ] {
        assert_refused(TableMap::parse(&map_text(keys, &columns), "t.toml"), &["t.toml, line ", cause]);
    }
}

#[test]
fn missing_parts_are_named() {
    let parse = |text: &str| TableMap::parse(text, "t.toml");
    assert_refused(parse(""), &["t.toml: `source` is missing"]);
    assert_refused(parse("source = 'ORDERS'"), &["LIBRARY/NAME"]);
    assert_refused(parse("source = 'L/T'\ncolumns = []"), &["line 2", "no column"]);
    assert_refused(parse(&format!("source = 'L/T'\ncolumns = [{{ {NOTE} }}]")), &["NOTE", "CCSID is not given"]);
    assert_refused(parse(&map_text("", &["name = 'L', type = 'datalink', skip = true", ID])), &["give L a `length`"]);
}

#[test]
fn fields_that_would_share_a_name_are_refused() {
    let parse = |keys, columns: &[&str]| TableMap::parse(&map_text(keys, columns), "t.toml");
    assert_refused(parse("", &[ID, "name = 'id', type = 'real', target = 'x'"]), &["listed twice"]);
    assert_refused(parse("", &["name = '_RRN', type = 'real'"]), &["_RRN", "another `target`"]);
    assert_refused(parse("members = 'all'", &["name = '_MEMBER', type = 'real'"]), &["_member"]);
    let long = |end| format!("name = '{}{end}', type = 'real'", "É".repeat(31));
    assert_refused(parse("", &[&long("É1"), &long("É2")]), &["would both be"]);
    assert_eq!(parse("", &[&long("A1"), &long("B1")]).unwrap().fields[1].name, format!("{}b", "é".repeat(31)));
}

#[test]
fn the_limits_of_postgresql_are_met_before_anything_is_created() {
    let columns: Vec<_> = (0..1600).map(|n| format!("name = 'C{n}', type = 'real'")).collect();
    let parse = |keys: &str| {
        TableMap::parse(&map_text(keys, &columns.iter().map(String::as_str).collect::<Vec<_>>()), "t.toml")
    };
    let key = |count| format!("key = {:?}", (0..count).map(|n| format!("C{n}")).collect::<Vec<_>>());
    assert_eq!(parse(&key(32)).unwrap().fields.len(), 1600);
    assert_refused(parse(&key(33)), &["32 columns"]);
    assert_refused(parse(""), &["1601 columns", "skip = true"]);
}

#[test]
fn a_folder_is_refused_if_it_is_missing_empty_or_at_odds_with_itself() {
    let first = map_text("", &[ID]);
    let other = map_text("target = 'lib.t'", &[ID]).replace("LIB/T", "LIB/U");
    let both = |second: &str| load(&[("a.toml", first.as_bytes()), ("b.toml", second.as_bytes())]);
    assert_refused(both(&first), &["a.toml", "b.toml", "both map LIB/T"]);
    assert_refused(both(&other), &["a.toml", "b.toml", "LIB/T and LIB/U into the table lib.t"]);
    assert_refused(load(&[]), &["holds no map", "jrnsync map"]);
    assert_refused(load(&[("a.toml", b"# M\xFCller")]), &["a.toml", "save it as UTF-8"]);
    assert_refused(load(&[("a.toml", &vec![b' '; (4 << 20) + 1])]), &["at most 4 MiB"]);
    assert_refused(Maps::load(&tempfile::tempdir().unwrap().path().join("absent")), &["absent", "cannot read"]);
}

#[test]
fn the_widest_table_has_room_and_denser_text_is_refused_unparsed() {
    let column = |n| {
        let (target, comment) = (format!("{n:_>63}"), "{[.".repeat(80));
        format!(
            "[[columns]]\nname = 'C{n}'\ntype = 'packed(9,2)'\ntarget = '{target}'\nnullable = true\n\
             invalid = 'zero'\ndefault = 1.5\nidentity = false\nskip = {}\ncomment = '{comment}'\n",
            n > 1000
        )
    };
    let widest = "source = 'LIB/T'\n".to_owned() + &(0..8000).map(column).collect::<String>();
    assert_eq!(load(&[("t.toml", widest.as_bytes())]).unwrap().iter().next().unwrap().columns.len(), 8000);
    for piece in ["{a=1},", "{a.a.a.a=1},", "[],", "1,", "\n\n"] {
        let dense = format!("columns = [{}]", piece.repeat(4_000_000 / piece.len()));
        assert_refused(load(&[("t.toml", dense.as_bytes())]), &["t.toml, line", "8,000 columns"]);
    }
}

#[test]
fn a_layout_changes_only_with_what_changes_its_rows() {
    let old = map("", &[ID, NOTE]);
    let remarks = format!("{NOTE}, nullable = true, invalid = 'stop', default = 'x', comment = 'y'");
    let same = map("comment = 'z'\nindexes = [['ID']]", &[&format!("{ID}, identity = true"), &remarks]);
    assert!(same.same_layout(&old) && !same.extends(&old));

    let added = "name = 'NEW', type = 'real'";
    let longer = map("", &[ID, NOTE, added]);
    assert!(longer.extends(&old) && !longer.same_layout(&old) && !old.extends(&longer));

    for (keys, second) in [
        ("key = ['ID']", NOTE),
        ("members = 'all'", NOTE),
        ("target = 'a.b'", NOTE),
        ("", "name = 'NOTE', type = 'zoned(5,0)'"),
        ("", "name = 'NOTE', type = 'char(5)', ccsid = 273"),
        ("", "name = 'NOTE', type = 'char(5)', target = 'memo'"),
        ("", "name = 'NOTE', type = 'char(5)', skip = true"),
        ("", "name = 'MEMO', type = 'char(5)', target = 'note'"),
    ] {
        assert!(!map(keys, &[ID, second]).same_layout(&old), "{keys} {second}");
        assert!(!map(keys, &[ID, second, added]).extends(&old), "{keys} {second}");
    }
}
