//! `map`, from an export of DATA_AREA_INFO and from CL source.

use std::fs;

use super::*;

fn map(shop: &Shop, flags: &[&str]) -> Outcome {
    jrnsync(["map", &shop.folder.join("src"), "--library", "SHOP", "--out", &shop.folder.join("maps")])
        .args(flags)
        .run()
}

#[test]
fn one_export_gives_the_maps_and_the_first_values() {
    let mut shop = Shop { site: Site::new(&[]), ..Shop::new() };
    let export = shop.folder.write(
        "src/areas.csv",
        "DATA_AREA_LIBRARY,DATA_AREA_NAME,DATA_AREA_TYPE,LENGTH,DECIMAL_POSITIONS,TEXT_DESCRIPTION,SQL_SEQUENCE,DATA_AREA_VALUE\n\
         SHOP,NEXTORD,*DEC,9,0,Next order,NO,1000\nSHOP,OPEN,*LGL,1,,,NO,0\nSHOP,GREETING,*CHAR,20,,,NO, Hello\n\
         SHOP,SEQ,*CHAR,150,,,YES,\nOTHER,NEXTORD,*DEC,5,0,,NO,1\n",
    );
    map(&shop, &[]).exits(0).says("SHOP/NEXTORD:DTAARA").says("STRJRNOBJ").never_says("SHOP/SEQ");
    let tables = ["NEXTORD", "OPEN", "GREETING"].map(|name| format!("--table=SHOP/{name}"));
    shop.with_maps(&["load", &export]).args(tables).run().exits(0);
    shop.journal.set_area(&mut shop.next_order, row![1001]);
    shop.apply_new().exits(0);
    let values =
        "n.value, o.value, g.value, obj_description(n.tableoid) FROM shop.nextord n, shop.open o, shop.greeting g";
    assert_eq!(shop.select(values), ["1001|f| Hello|Next order"]);
    assert_eq!(shop.status()["clean"], true);
}

#[test]
fn an_area_from_cl_makes_way_for_a_file_and_keeps_the_columns_that_were_cut_by_hand() {
    let mut shop = Shop { site: Site::new(&[]), ..Shop::new() };
    shop.folder.write("src/control.sql", "CREATE TABLE CONTROL (ID INTEGER NOT NULL PRIMARY KEY);");
    shop.folder.write("src/setup.clle", "PGM\nCRTDTAARA DTAARA(CONTROL) TYPE(*CHAR) +\n  LEN(12)\nENDPGM\n");
    map(&shop, &[]).exits(0);
    let path = shop.folder.join("maps/shop.control.dtaara.toml");
    let written = fs::read_to_string(&path).unwrap();
    let columns = r#"columns = [{ name = "BRANCH", type = "char(4)" }, { name = "NEXTNO", type = "packed(7,0)" }, { name = "RATE", type = "zoned(4,2)" }]"#;
    fs::write(&path, format!("{}{columns}\n", written.split_once("columns = ").unwrap().0)).unwrap();
    map(&shop, &["--force"]).exits(0);

    shop.journal.create_area(&shop.control);
    shop.apply_new().exits(0);
    assert_eq!(shop.select("branch, nextno, rate FROM shop.control_dtaara"), ["LYON|1234567|12.50"]);
}
