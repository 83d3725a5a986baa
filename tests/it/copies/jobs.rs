//! Several tables at once.

use super::*;

/// Writes a copy of each table, and gives the folder.
fn copies(shop: &Shop, tables: &[&str], csv: impl Fn(&str) -> String) -> String {
    tables.iter().for_each(|name| _ = shop.folder.write(&format!("copies/{name}.csv"), csv(name)));
    shop.folder.join("copies")
}

#[test]
fn a_table_that_waits_holds_up_no_other() {
    let (shop, _) = Shop::started();
    let totals = Table::new("SHOP/TOTALS", item_and_quantity()).key(&["ITEM"]);
    shop.map(&totals);
    let (folder, hold) = (copies(&shop, &["stock", "totals"], |_| "ITEM,QTY\nNUT,2\n".into()), shop.hold_stock());
    let load = shop.with_maps(&["load", &folder, "--jobs", "2"]).spawn();
    wait_until("the second table is loaded", || !shop.has_no_rows_in("shop.totals"));
    assert_eq!(shop.select(STOCK), ["BOLT|1"]);
    drop(hold);
    load.wait().exits(0);
    assert_eq!(shop.select(STOCK), ["NUT|2"]);
}

#[test]
fn any_number_of_jobs_gives_the_same_rows_states_and_report() {
    let names = ["A", "B", "C", "D", "E", "F", "G"];
    let tables = names.map(|name| Table::new(&format!("SHOP/{name}"), item_and_quantity()).key(&["ITEM"]));
    let [one, several] = ["1", "4"].map(|jobs| {
        let shop = Shop::of(&tables.each_ref());
        let folder =
            copies(&shop, &names, |name| format!("ITEM,QTY\n{name},{}\n", if name == "C" { "x" } else { "1" }));
        shop.with_maps(&["load", &folder, "--jobs", jobs]).run().exits(3).says("C.csv").says("SHOP/G: loaded 1 rows");
        copies(&shop, &["C", "E"], |name| format!("ITEM,QTY\n{name},2\n"));
        let verified = shop.with_maps(&["verify", &folder, "--jobs", jobs]).run();
        assert_eq!(shop.select("* FROM shop.a UNION TABLE shop.e UNION TABLE shop.g"), ["A|1", "E|1", "G|1"]);
        (verified.code, verified.stdout.replace(&folder, ""), tables.each_ref().map(|table| shop.state(table)))
    });
    assert_eq!(one, several);
}
