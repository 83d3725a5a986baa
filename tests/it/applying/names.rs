//! Names of tables, columns, members and subscriptions.

use super::*;

#[test]
fn names_are_read_in_the_systems_code_page() {
    let site = Site::new(&[&Table::new("SHOP/A@B", item_and_quantity())]);
    let mut journal = Journal::new();
    // The byte that is @ in CCSID 273 is § in 37, in which the journal is written.
    journal.insert(NO_CYCLE, &Table::new("SHOP/A§B", item_and_quantity()), row!["BOLT", 1]);
    let entries = journal.take();
    site.apply_with(&entries, &["--system-ccsid", "273"]).exits(0);
    assert_eq!(site.select("item FROM shop.\"a@b\""), ["BOLT"]);

    let unaware = Site::new(&[&Table::new("SHOP/A@B", item_and_quantity())]);
    unaware.apply(&entries).exits(0).says("SHOP/A§B");
}

#[test]
fn a_name_that_the_systems_code_page_cannot_hold_is_refused_at_the_start() {
    // The byte that is $ in CCSID 37, in which the journal is written, is £ in 285.
    let mut journal = Journal::new();
    journal.insert(NO_CYCLE, &Table::new("SHOP/ORD$H", item_and_quantity()), row!["BOLT", 1]);
    let site = Site::new(&[&Table::new("SHOP/ORD£H", item_and_quantity()).with("target = \"shop.orders\"")]);
    let (file, maps, target) = (site.file(&journal.take()), site.folder.join("maps"), site.replica.url());
    for (words, code) in [
        (&["catch-up", &file, "--target", &target][..], 2),
        (&["sync", "--watch", &maps, "--target", &target, "--listen", "127.0.0.1:0"], 2),
        (&["inspect", &file], 2),
        (&["doctor", &file], 5),
    ] {
        let outcome = crate::support::jrnsync(words).args(["--maps", &maps]).run();
        outcome.exits(code).says("no entry can match ORD£H").says("--system-ccsid");
    }
    let embedded = jrnsync::CatchUp::new(&maps, &target);
    assert!(embedded.run([&file]).unwrap_err().to_string().contains("ORD£H"));
    embedded.system_ccsid(285).run([&file]).unwrap();
    site.catch_up(&[&file, "--system-ccsid", "285"]).exits(0);
    assert_eq!(site.select("item FROM shop.orders"), ["BOLT"]);

    journal.insert_at(NO_CYCLE, &Table::new("SHOP/ORD£H", item_and_quantity()), 2, row!["NUT", 2]);
    site.catch_up(&[&site.file_as(jrnsync::demo::writer::Format::Csv, &journal.take())]).exits(0);
    assert_eq!(site.select("item FROM shop.orders"), ["BOLT", "NUT"]);

    let named = |source| Table::new(source, item_and_quantity());
    for (table, code) in [
        (named("ÄLIB/T"), 2),
        (named("LIB/T").with("members = \"M£\""), 2),
        (named("LIB/\"€\""), 2),
        (named("LIB/\"£\""), 0),
    ] {
        let site = Site::new(&[&table]);
        site.apply(&[]).exits(code);
    }
}

#[test]
fn names_that_differ_only_in_their_signs_stay_apart() {
    let columns = ["ITEM#", "ITEM$", "ITEM@", "ORDER"].map(Column::integer);
    let table = Table::new("$LIB/SELECT", columns).key(&["ITEM#", "ORDER"]);
    let site = super::values::replicated(&table, &[row![1, 2, 3, 4]]);
    assert_eq!(site.select(r#""item#", "item$", "item@", "order" FROM "$lib"."select""#), ["1|2|3|4"]);
}

#[test]
fn names_that_would_collide_are_refused_before_any_table_is_created() {
    let same_column = Table::new("SHOP/PAIR", [Column::integer("A"), Column::integer("B").with("target = \"a\"")]);
    let same_table = moves().with("target = \"shop.stock\"");
    for clash in [same_column, same_table] {
        let site = Site::new(&[&stock(), &clash]);
        site.apply(&extract_adding(&mut Journal::new(), "BOLT")).exits(2);
        assert_eq!(site.select("tablename FROM pg_tables WHERE schemaname = 'shop'"), NONE);
    }
}

#[test]
fn quotes_semicolons_and_control_characters_in_names_stay_text() {
    let columns = [Column::integer("A").with(r#"target = "a\"; --""#), Column::integer("B").with("target = \"b'$1\"")];
    let table = Table::new("SHOP/A';B", columns).key(&["A"]).with("members = \"all\"");
    let (site, mut journal) = (Site::new(&[&table]), Journal::new());
    let flags = &["--subscription", "it's; \"mine\""];
    let [kept, cleared] = ["K';\\--", "C';\\--"].map(|name| journal.insert(NO_CYCLE, &table.member(name), row![1, 1]));
    journal.insert(NO_CYCLE, &Table::new("SHOP/\u{1b}[2J", item_and_quantity()), row!["BOLT", 1]);
    site.apply_with(&journal.take(), flags).exits(0).never_says("\u{1b}[2J");

    journal.update(NO_CYCLE, &kept, row![1, 2]);
    journal.clear_member(&cleared.table);
    site.apply_with(&journal.take(), flags).exits(0);
    assert_eq!(site.select(r#"_member, "a""; --", "b'$1" FROM shop."a';b""#), ["K';\\--|1|2"]);
    assert_eq!(site.faults(), NONE);
    crate::support::jrnsync(["status", "--target", &site.replica.url()])
        .args(flags)
        .run()
        .says("SHOP/A';B")
        .never_says("\u{1b}[2J");
}
