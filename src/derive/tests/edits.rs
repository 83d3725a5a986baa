//! What `--force` makes of a map that was edited.

use std::fs;

use super::*;

const TABLE: &str = "a int not null primary key, b char(4) not null, c dec(5,0) not null";

struct Maps(tempfile::TempDir);

impl Maps {
    fn edited(edits: &[(&str, &str)]) -> Self {
        let maps = Self(tempfile::tempdir().unwrap());
        maps.save(TABLE, false);
        maps.write(&edits.iter().fold(maps.text(), |text, (old, new)| {
            assert!(text.contains(old), "{old} is not in {text}");
            text.replacen(old, new, 1)
        }));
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
        let drafts = derive(&[("t.sql", format!("create table t ({columns})"))]).drafts;
        Folder::read(self.0.path()).save(&drafts, force).unwrap().remove(0)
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
