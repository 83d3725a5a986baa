use super::*;

#[test]
fn a_csv_copy_is_loaded_under_the_held_changes_and_verified() {
    let table = letters().adding(Column::lob("SCAN", Lob::Blob));
    let (site, mut journal) = proven(&table);
    on_replica(&site, &["mark", "--table", "SHOP/LETTERS"]).run().exits(0);
    journal.update(NO_CYCLE, &table.record(2, row![2, "draft", ""]), row![2, "y".repeat(600_000), "b"]);
    export(&site, &journal.take(), &[]).exits(0);
    // Longer than a row without LOBs can be.
    let long = "a \"\"line\"\"\n".repeat(120_000);
    given(&site, &["load", "--as-of", "1003"], &format!("ID,BODY,SCAN\n1,\"{long}\",00FF\n2,draft,\n3,,\n")).exits(0);
    let rows = site.select("id, length(body), scan FROM shop.letters");
    assert_eq!(
        (rows, state(&site)),
        (vec!["1|1080000|\\x00ff".into(), "2|600000|\\x62".into(), "3||\\x".into()], "proven".into())
    );

    let copy = |last| format!("ID,BODY,SCAN\n1,\"{long}\",00FF\n2,{}{last},62\n3,,\n", "y".repeat(599_999));
    given(&site, &["verify"], &copy("y")).exits(0);
    let differs = given(&site, &["verify", "--repair"], &copy("z")).exits(1).says("600000 characters, SHA-256");
    assert!(differs.to_string().len() < 3000);
    assert_eq!(site.select("right(body, 2) FROM shop.letters WHERE id = 2"), ["yz"]);
}

#[test]
fn a_copy_that_lacks_the_contents_or_has_too_much_is_refused_by_name() {
    let table = letters_with(Column::lob("BODY", Lob::Clob));
    let site = Site::new(&[&table]);
    let raw = site.folder.write("raw.bin", table.record(1, row![1, "Dear"]).image);
    let load = on_replica(&site, &["load", &raw, "--table", "SHOP/LETTERS"]).run();
    load.exits(3).says("raw records carry no contents of LOBs").says("does not skip BODY").says("as CSV");
    given(&site, &["load"], "ID\n1\n").exits(3).says("lacks BODY");
    given(&site, &["load"], "ID,BODY\n1,*POINTER\n").exits(3).says("column BODY").says("left out");
    for length in [LIMIT + 1, 3 * LIMIT] {
        let refused = given(&site, &["load"], &format!("ID,BODY\n1,\"{}\"\n", "x".repeat(length)));
        refused.exits(3).says("line 2: column BODY").says("16 MiB");
    }
    assert!(site.has_no_rows_in("shop.letters"));
}
