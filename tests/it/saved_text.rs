//! Definitions and maps, as Windows and older transfer programs save them.

use std::fs;

use jrnsync::demo::writer::ebcdic;

use crate::support::{Folder, Outcome, jrnsync};

const DEFINITIONS: [(&str, &str); 3] = [
    ("ITEMS.pf", "     A          R ITEMR\n     A            ITEM          15          TEXT('Größe')\n"),
    ("items.sql", "CREATE TABLE ITEMS (ITEM CHAR(15));\nLABEL ON TABLE ITEMS IS 'Größe';\n"),
    ("catalog.csv", include_str!("../../src/derive/tests/catalog.csv")),
];

fn as_saved(text: &str) -> [Vec<u8>; 3] {
    let units: Vec<_> = format!("\u{FEFF}{text}").encode_utf16().collect();
    let utf16 = |bytes: fn(u16) -> [u8; 2]| units.iter().copied().flat_map(bytes).collect();
    [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), format!("{text}\u{1A}").into()]
}

fn map(folder: &Folder, name: &str, bytes: impl AsRef<[u8]>) -> Outcome {
    jrnsync(["map", &folder.write(name, bytes), "--library", "LIB", "--out", &folder.join("maps")]).run()
}

#[test]
fn definitions_and_maps_are_the_same_in_utf16_and_with_an_end_of_file_mark() {
    for (name, text) in DEFINITIONS {
        let folder = Folder::new();
        map(&folder, name, text).exits(0);
        let mut paths = fs::read_dir(folder.join("maps")).unwrap().map(|item| item.unwrap().path());
        let path = paths.find(|path| path.is_file()).unwrap();
        let written = fs::read_to_string(&path).unwrap();
        for (definition, saved_map) in as_saved(text).into_iter().zip(as_saved(&written)) {
            fs::write(&path, saved_map).unwrap();
            map(&folder, name, definition).exits(0).says("unchanged");
            jrnsync(["doctor", "--maps", &folder.join("maps")]).run().exits(0);
        }
    }
}

#[test]
fn definitions_that_cannot_be_read_are_refused_with_the_cause() {
    for (name, text) in DEFINITIONS {
        map(&Folder::new(), name, ebcdic(text)).exits(3).says("UTF-8").says("EBCDIC");
    }
    let (name, catalog) = DEFINITIONS[2];
    map(&Folder::new(), name, "").exits(3).says("is empty");
    map(&Folder::new(), name, format!("{catalog}Total,,9\n")).exits(3).says("remove the row if it is a total");
    map(&Folder::new(), name, catalog.replace(",Notes,", ",\"3/4\" notes\",")).exits(3).says("a quote within a text");
}
