use super::*;

const DDL: &str =
    "CREATE TABLE shop.letters (id INTEGER NOT NULL PRIMARY KEY, body CLOB(1M) CCSID 1208 NOT NULL DEFAULT 'none',
                   scan BLOB(1M), meta XML, wide NCLOB(1K));";

#[test]
fn map_skips_lobs_unless_it_is_told_otherwise_and_then_keeps_them() {
    let site = Site::new(&[]);
    let (ddl, maps) = (site.folder.write("letters.sql", DDL), site.folder.join("maps"));
    let map = |flags: &[&str]| jrnsync(["map", &ddl, "--out", &maps]).args(flags).run().exits(0);
    let columns = [("BODY", Lob::Clob), ("SCAN", Lob::Blob), ("META", Lob::Xml), ("WIDE", Lob::Dbclob)];
    let columns = columns.map(|(name, lob)| Column::lob(name, lob).nullable());
    let (table, mut journal) = (
        columns
            .into_iter()
            .fold(Table::new("SHOP/LETTERS", [Column::integer("ID")]), |table, column| table.adding(column)),
        Journal::new(),
    );
    let mut letter = |id: i32| {
        journal.insert(NO_CYCLE, &table, row![id, Value::hex("E282AC"), "a", "<é/>", "é"]);
        journal.take()
    };
    map(&[]).says("--lobs");
    site.apply(&letter(1)).exits(0);
    assert_eq!(site.select("* FROM shop.letters"), ["1"]);

    map(&["--force", "--lobs"]).never_says("is skipped");
    map(&["--force"]).says("unchanged");
    export(&site, &letter(2), &[]).exits(0);
    assert_eq!(site.select("* FROM shop.letters"), ["1||||", "2|€|\\x61|<é/>|é"]);
    assert_eq!(state(&site), "unproven");
}
