//! What `--force` makes of a map that was edited.

use std::fs;

use super::dds::dds;
use super::*;

const TABLE: &str = "a int not null primary key, b char(4) not null, c dec(5,0) not null";

struct Maps(tempfile::TempDir);

impl Maps {
    fn edited(edits: &[(&str, &str)]) -> Self {
        let maps = Self(tempfile::tempdir().unwrap());
        maps.save(TABLE, false);
        edits.iter().for_each(|(old, new)| maps.edit(old, new));
        maps
    }

    /// As release 0.1.0 leaves it.
    fn without_base(self) -> Self {
        fs::remove_dir_all(self.0.path().join(".derived")).unwrap();
        self
    }

    fn write(&self, text: &str) {
        fs::write(self.0.path().join("lib.t.toml"), text).unwrap();
    }

    fn text(&self) -> String {
        fs::read_to_string(self.0.path().join("lib.t.toml")).unwrap()
    }

    fn save(&self, columns: &str, force: bool) -> Outcome {
        self.save_files(&[("t.sql", format!("create table t ({columns})"))], force)
    }

    fn save_files(&self, files: &[(&str, String)], force: bool) -> Outcome {
        let (sources, folder) = (tempfile::tempdir().unwrap(), Folder::read(self.0.path()));
        files.iter().for_each(|(name, text)| fs::write(sources.path().join(name), text).unwrap());
        let findings = Findings::from_files(&[sources.path().to_owned()], in_lib(), &read_csv, &folder).unwrap();
        folder.save(&findings.drafts, force).unwrap().remove(0)
    }

    fn edit(&self, old: &str, new: &str) {
        assert!(self.text().contains(old), "{old} is not in {}", self.text());
        self.write(&self.text().replacen(old, new, 1));
    }
}

#[test]
fn edits_and_comments_outlast_one_new_definition_after_another() {
    let maps = Maps::edited(&[
        ("source = \"LIB/T\"", "# Owned by sales\nSOURCE = 'LIB/T00002'\ntarget = 'sales.t' # agreed"),
        ("ccsid = 37", "ccsid = 273"),
        ("key = [\"A\"]", "indexes = [\n  ['B'], # for the report\n]"),
        ("  { name = \"B\"", "  # Not text\n  { name = \"B\""),
        ("\"char(4)\" },", "'binary(4)', target = 'b#' }, # a hash"),
        ("\"packed(5,0)\" },", "\"packed(5,0)\", skip = true },"),
    ]);
    let first = maps.save(&format!("{TABLE}, d date not null"), true);
    assert_eq!((first.saved, first.changes), (Saved::Replaced, vec!["column D added".to_owned()]));
    assert!(first.edits.contains(&"no key, where the definition gives [\"A\"]".to_owned()));
    let second = maps.save(&format!("{}, d date not null", TABLE.replace("5,0", "9,0")), true);
    assert_eq!(second.changes, ["column C: type = \"packed(9,0)\", in place of \"packed(5,0)\""]);
    let expected = r#"# Written by `jrnsync map`. With --force it brings this map up to date, and keeps your edits.
# Owned by sales
source = 'LIB/T00002'
ccsid = 273
promote_with = ["defaults", "not-null"]
target = 'sales.t' # agreed
indexes = [
  ['B'], # for the report
]
columns = [
  { name = "A", type = "integer" },
  # Not text
  { name = "B", type = 'binary(4)',   target = 'b#' }, # a hash
  { name = "C", type = "packed(9,0)", skip = true },
  { name = "D", type = "date" },
]
"#;
    assert_eq!(maps.text(), expected);
}

#[test]
fn what_was_not_edited_follows_the_definition_and_so_does_a_type_that_both_changed() {
    let maps = Maps::edited(&[("char(4)", "binary(4)"), ("\"packed(5,0)\" },", "\"packed(5,0)\" }, # pieces")]);
    let outcome = maps.save("b char(6) not null primary key, a int", true);
    let expected = [
        "key = [\"B\"], in place of [\"A\"]",
        "column C removed",
        "column B: type = \"char(6)\", in place of \"binary(4)\"",
        "column A: nullable = true",
        "column A: default_null = true",
        "the columns in another order",
    ];
    assert_eq!(outcome.changes, expected);
    assert!(outcome.edits.is_empty() && maps.text().ends_with("]\n# pieces\n"));
}

#[test]
fn a_map_whose_edits_do_not_suit_the_new_definition_is_left_alone() {
    let maps = Maps::edited(&[("key = [\"A\"]", "key = [\"A\", \"C\"]")]);
    let (before, outcome) = (maps.text(), maps.save("a int not null primary key", true));
    assert_eq!((outcome.saved, maps.text()), (Saved::Kept, before));
    assert!(outcome.conflict.unwrap().to_string().contains("the key names \"C\""));
}

#[test]
fn with_no_base_the_layout_follows_the_definition_and_the_other_settings_stay() {
    let maps = Maps::edited(&[]).without_base();
    maps.write(
        "source = 'lib/t'\r\nccsid = 273\r\n[[columns]]\r\nname = 'a'\r\n# the id\r\ntype = 'smallint'\r\n\
         target = 'id'\r\n[[columns]]\r\nname = 'B'\r\ntype = 'char(4)'\r\nnullable = true\r\ndefault = 'x'\r\n",
    );
    maps.save("a int not null primary key, b char(4), c int", true);
    let expected = r#"source = 'lib/t'
ccsid = 273
promote_with = ["defaults", "not-null"]
columns = [
  # the id
  { name = 'a', type = "integer", target = 'id' },
  { name = 'B', type = "char(4)", nullable = true, default = 'x' },
  { name = "C", type = "integer", nullable = true, default_null = true },
]
"#;
    assert_eq!(maps.text().split_once('\n').unwrap().1, expected);
}

#[test]
fn with_no_base_an_outdated_key_or_ccsid_is_not_taken_for_an_edit_and_the_old_map_is_saved() {
    let maps = Maps::edited(&[("ccsid = 37", "ccsid = 500")]).without_base();
    let before = maps.text();
    let table = "create table t (a int not null, b char(4) not null, c dec(5,0) not null, primary key (a, b))";
    let mut drafts = derive(&[("t.sql", table)]).drafts;
    drafts[0].text = drafts[0].text.replace("ccsid = 37", "ccsid = 273");
    Folder::read(maps.0.path()).save(&drafts, true).unwrap();
    assert!(maps.text().contains("ccsid = 273\nkey = [\"A\", \"B\"]"), "{}", maps.text());
    assert_eq!(fs::read_to_string(maps.0.path().join("lib.t.toml.old")).unwrap(), before);
}

#[test]
fn columns_that_were_cut_by_hand_are_never_shifted() {
    let cut = "{ name = 'B1', type = 'char(2)' }, { name = 'B2', type = 'char(2)' }";
    let maps = Maps::edited(&[("{ name = \"B\", type = \"char(4)\" }", cut)]);
    let (before, inserted) = (maps.text(), TABLE.replace("b char", "x char(1) not null, b char"));
    for changed in [&inserted, &TABLE.replace("char(4)", "char(9)")] {
        assert!(maps.save(changed, true).conflict.unwrap().to_string().contains("cut by hand"));
        assert_eq!(maps.text(), before);
    }
    maps.write(&before.replace(cut, &format!("{{ name = 'X', type = 'char(1)' }}, {cut}")));
    assert!(maps.save(&inserted, true).conflict.is_none());
    let grown = maps.save(&format!("{inserted}, d date not null"), true);
    assert_eq!(
        grown.map.columns.iter().map(|column| &*column.name).collect::<Vec<_>>(),
        ["A", "X", "B1", "B2", "C", "D"]
    );
}

#[test]
fn a_map_of_an_earlier_release_that_lacks_only_defaults_is_not_taken_for_an_edited_one() {
    let maps = Maps::edited(&[(". With --force it brings", ", which replaces")]).without_base();
    let with_default = format!("{TABLE} with default");
    assert_eq!(maps.save(&with_default, false).saved, Saved::Unchanged);
    assert_eq!(maps.save(&with_default, true).changes, ["column C: default = 0"]);
    assert_eq!(maps.save(TABLE, false).saved, Saved::Kept);
}

#[test]
fn a_map_of_another_table_under_the_same_file_name_is_not_touched() {
    let maps = Maps::edited(&[("LIB/T", "LIB/U")]).without_base();
    let (before, outcome) = (maps.text(), maps.save(TABLE, true));
    assert_eq!((outcome.saved, maps.text()), (Saved::Kept, before));
}

#[test]
fn lists_are_merged_item_by_item() {
    let maps = Maps(tempfile::tempdir().unwrap());
    let checks = |limits: &[(&str, u8)]| {
        limits.iter().fold(TABLE.to_owned(), |sql, (name, most)| format!("{sql}, constraint {name} check (c < {most})"))
    };
    maps.save(&checks(&[("plain", 1), ("edited", 2), ("removed", 3), ("dropped", 4)]), false);
    maps.edit("C < 2\" },", "C < 20\" }, # agreed");
    maps.edit("  { name = \"REMOVED\", condition = \"C < 3\" },", "  # Ours\n  { condition = 'A > 0' },");
    maps.edit("\"packed(5,0)\"", "\"packed(5,0)\", date = 'cyyddd'");
    maps.edit("\"defaults\", ", "");
    maps.write(&(maps.text() + "[[views]]\nname = 'MINE'\nwhere = 'C > 0'\n"));
    let outcome = maps.save(&checks(&[("plain", 5), ("edited", 6), ("removed", 7), ("added", 8)]), true);
    assert_eq!(outcome.changes, ["check DROPPED removed", "check PLAIN altered", "check ADDED added"]);
    let expected = r#"promote_with = ["not-null"]
checks = [
  { name = "PLAIN", condition = "C < 5" },
  { name = "EDITED", condition = "C < 20" }, # agreed
  { name = "ADDED", condition = "C < 8" },
  # Ours
  { condition = 'A > 0' },
]
views = [{ name = "MINE", where = "C > 0" }]
"#;
    assert!(maps.text().contains(expected) && maps.text().contains("date = 'cyyddd'"), "{}", maps.text());
}

#[test]
fn what_an_edit_rules_out_is_left_out_and_said() {
    let maps = Maps::edited(&[("\"packed(5,0)\"", "\"packed(5,0)\", skip = true")]);
    let table = format!("{TABLE}, constraint on_b check (b <> ''), constraint on_c check (c > 0)");
    let outcome = maps.save(&table, true);
    assert_eq!((outcome.saved, &outcome.changes[..]), (Saved::Replaced, &["check ON_B added".to_owned()][..]));
    assert!(outcome.edits.iter().any(|edit| edit.contains("C is skipped")), "{:?}", outcome.edits);
    assert_eq!(maps.save(&table, true).saved, Saved::Unchanged);
}

#[test]
fn the_key_of_a_logical_file_is_a_change_once_and_then_stays() {
    let maps = Maps(tempfile::tempdir().unwrap());
    let unique = |field: &str| dds(&["||||||UNIQUE", "R|REC|||||PFILE(T)", &format!("K|{field}")]);
    let files = [("T.pf", dds(&["R|REC", "|A||1", "|B||1"])), ("L2.lf", unique("B")), ("L1.lf", unique("A"))];
    maps.save_files(&files[..1], false);
    let asked = maps.save_files(&files[..2], false);
    assert!(asked.changes_key && asked.saved == Saved::Kept);
    assert!(maps.save_files(&files[..2], true).changes_key);
    assert!(!maps.save_files(&files, true).changes_key);
    assert!(maps.text().contains("key = [\"B\"]"));
}

#[test]
fn a_map_that_was_given_all_members_gets_no_key_from_a_logical_file() {
    let maps = Maps(tempfile::tempdir().unwrap());
    let files = [("T.pf", dds(&["R|REC", "|A||1"])), ("L.lf", dds(&["||||||UNIQUE", "R|REC|||||PFILE(T)", "K|A"]))];
    maps.save_files(&files[..1], false);
    maps.edit("ccsid = 37", "ccsid = 37\nmembers = 'all'");
    let map = maps.save_files(&files, true).map;
    assert!(map.by_rrn() && !map.indexes[0].unique && map.text.contains("may not cover them all"));
}

#[test]
fn a_new_note_reaches_the_map_with_force() {
    let maps = Maps::edited(&[]);
    let table = format!("{TABLE}, check (abs(c) < 9)");
    assert_eq!(maps.save(&table, false).saved, Saved::Unchanged);
    assert_eq!(maps.save(&table, true).changes, ["the notes at the top"]);
    maps.save(TABLE, true);
    assert!(!maps.text().contains("ABS"));
}

fn with_logical_file(keyword: &str) -> [(&'static str, String); 2] {
    let logical = dds(&[&format!("||||||{keyword}"), "R|REC|||||PFILE(T)", "K|A"]);
    [("T.pf", dds(&["R|REC", "|A||1", "|B||1"])), ("L.lf", logical)]
}

#[test]
fn members_beside_the_key_of_a_logical_file_are_warned_of() {
    let (maps, files) = (Maps(tempfile::tempdir().unwrap()), with_logical_file("UNIQUE"));
    assert!(!maps.save_files(&files, false).map.text.contains("the map has `members`"));
    maps.edit("ccsid = 37", "ccsid = 37\nmembers = 'all'");
    let map = maps.save_files(&files, true).map;
    assert!(!map.by_rrn() && map.text.contains("the map has `members`, and its key is that of L"), "{}", map.text);
}

#[test]
fn a_kept_key_that_is_no_longer_unique_is_warned_of_each_time() {
    let maps = Maps(tempfile::tempdir().unwrap());
    maps.save_files(&with_logical_file("UNIQUE"), false);
    maps.edit("key = [\"A\"]", "key = [\"B\", \"A\"]");
    assert!(!maps.save_files(&with_logical_file("UNIQUE"), true).doubts_key);
    let maps = maps.without_base();
    for force in [false, true, true] {
        assert!(maps.save_files(&with_logical_file("FIFO"), force).doubts_key);
    }
}

#[test]
fn a_unique_path_on_a_skipped_field_gives_no_key() {
    let (maps, files) = (Maps(tempfile::tempdir().unwrap()), with_logical_file("UNIQUE"));
    maps.save_files(&files[..1], false);
    maps.edit("name = \"A\",", "name = \"A\", skip = true,");
    let outcome = maps.save_files(&files, true);
    assert!(outcome.conflict.is_none() && outcome.map.by_rrn(), "{:?}", outcome.conflict);
}

#[test]
fn a_foreign_key_finds_a_parent_that_an_earlier_run_mapped() {
    let maps = Maps::edited(&[]);
    for (parent, keys) in [("t", 1), ("lib.t (a)", 1), ("t (c)", 0), ("t (gone)", 0), ("test.t", 0)] {
        let child = format!("create table child (x int references {parent})");
        assert_eq!(maps.save_files(&[("c.sql", child)], true).map.foreign_keys.len(), keys, "{parent}");
    }
}
