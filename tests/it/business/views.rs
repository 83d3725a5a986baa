//! Logical files as views and indexes.

use jrnsync::demo::writer::{Column, Journal, NO_CYCLE, Table, Value, ebcdic};
use jrnsync::row;

use crate::support::{Connection, Outcome, Site, jrnsync};

fn customers_with(name: Column, settings: &str) -> Table {
    let columns = [Column::integer("ID"), name, Column::varchar("CITY", 4).nullable(), Column::zoned("SINCE", 6, 0)];
    Table::new("SHOP/CUS", columns).key(&["ID"]).with(settings)
}

fn customers(settings: &str) -> Table {
    customers_with(Column::char("NAME", 4), settings)
}

fn orders(settings: &str) -> Table {
    Table::new("SHOP/ORD", [Column::integer("NO"), Column::integer("CUS")]).key(&["NO"]).with(settings)
}

/// A site whose table has one row.
fn started(table: &Table) -> (Site, Journal) {
    let (site, mut journal) = (Site::new(&[table]), Journal::new());
    journal.clear_member(table);
    journal.insert(NO_CYCLE, table, row![1, "Ab", "Ely ", 70314]);
    site.apply(&journal.take()).exits(0);
    (site, journal)
}

#[track_caller]
fn run_again(site: &Site, journal: &mut Journal) -> Outcome {
    journal.entry(NO_CYCLE, "C BC");
    site.apply(&journal.take()).exits(0)
}

#[track_caller]
fn load(site: &Site, table: &str, rows: &str) -> Outcome {
    let (copy, maps) = (site.folder.write("copy.csv", rows), site.folder.join("maps"));
    jrnsync(["load", &copy, "--table", table, "--maps", &maps, "--target", &site.replica.url()]).run()
}

#[test]
fn text_compares_as_its_bytes_do_when_padded_with_blanks() {
    type Test = fn(&[u8], &[u8]) -> bool;
    fn bytes(text: &str) -> Vec<u8> {
        ebcdic(&format!("{text:6}"))
    }
    let tests: [(&str, Test); 7] = [
        ("NAME = CITY", |name, city| name == city),
        ("NAME < CITY", |name, city| name < city),
        ("NAME >= 'A'", |name, _| *name >= *bytes("A")),
        ("CITY BETWEEN 'a' AND 'Z9   9'", |_, city| (bytes("a")..=bytes("Z9   9")).contains(&city.to_vec())),
        ("CITY IN ('a  ', X'C1', '')", |_, city| ["a", "A", ""].iter().any(|text| *city == *bytes(text))),
        ("SUBSTR(NAME, 2, 2) = ' 9'", |name, _| name[1..3] == *ebcdic(" 9")),
        ("NAME LIKE '_ %'", |name, _| name[1] == 0x40),
    ];
    let views = tests.iter().enumerate().map(|(n, (test, _))| format!("{{ name = 'V{n}', where = \"{test}\" }}"));
    let table = customers(&format!("views = [{}]", views.collect::<Vec<_>>().join(", ")));
    let (site, mut journal, mut random) = (Site::new(&[&table]), Journal::new(), fastrand::Rng::with_seed(2));
    let mut text =
        || String::from_iter((0..random.u8(0..4)).filter_map(|_| random.choice(*b"aAZ9  *-").map(char::from)));
    let rows: Vec<_> = (0..600).map(|id| (id, text(), text())).collect();
    rows.iter().for_each(|(id, name, city)| _ = journal.insert(NO_CYCLE, &table, row![*id, &**name, &**city, 0]));
    site.apply(&journal.take()).exits(0);
    for (n, (condition, test)) in tests.iter().enumerate() {
        let selected = rows.iter().filter(|(_, name, city)| test(&bytes(name), &bytes(city)));
        let expected: Vec<_> = selected.map(|(id, ..)| id.to_string()).collect();
        assert!(!expected.is_empty(), "{condition}");
        assert_eq!(site.replica.rows(&format!("SELECT id FROM shop.v{n} ORDER BY id")), expected, "{condition}");
    }
}

#[test]
fn a_view_renames_cuts_and_concatenates_fields() {
    let (site, _) = started(&customers(
        r#"views = [{ name = "CUSL01", comment = "It's short", columns = ["NAME AS WHO", "NAME || NAME AS TWICE",
             "CITY || NAME AS PLACE", "DECIMAL(SUBSTR(DIGITS(SINCE), 1, 2)) AS YY", "SINCE * -2 + ID AS N", "id"] }]"#,
    ));
    let row = r#"{"who":"Ab","twice":"Ab  Ab","place":"Ely Ab  ","yy":7,"n":-140627,"id":1}"#;
    assert_eq!(
        site.select("to_json(v), obj_description('shop.cusl01'::regclass) FROM shop.cusl01 v"),
        [format!("{row}|It's short")]
    );
}

#[test]
fn a_join_waits_for_its_tables_and_gives_defaults_for_what_it_misses() {
    let join = "joins = [{ table = 'SHOP/CUS', on = 'CUS = T2.ID' }], columns = ['NO', 'NAME', 'CITY', 'SINCE']";
    let orders =
        orders(&format!("views = [{{ name = 'J1', {join} }}, {{ name = 'J2', join_defaults = true, {join} }}]"));
    let site = Site::new(&[&orders, &customers_with(Column::char("NAME", 4).with("default = '?'"), "")]);
    load(&site, "SHOP/ORD", "NO,CUS\n7,1\n8,2\n").exits(0);
    load(&site, "SHOP/CUS", "ID,NAME,CITY,SINCE\n1,Ab,Ely,5\n").exits(0);
    assert_eq!(site.select("* FROM shop.j1"), ["7|Ab|Ely|5"]);
    assert_eq!(site.select("*, city IS NULL FROM shop.j2"), ["7|Ab|Ely|5|f", "8|?||0|t"]);
}

#[test]
fn views_follow_the_map_and_one_that_is_dropped_comes_back() {
    let (site, mut journal) = started(&customers("views = [{ name = 'A' }, { name = 'B' }]"));
    site.replica.sql("GRANT SELECT ON shop.a TO PUBLIC");
    site.map(&customers("views = [{ name = 'A', columns = ['NAME'] }, { name = 'C' }]"));
    for _ in 0..2 {
        run_again(&site, &mut journal).never_says("view");
        assert_eq!(site.select("viewname FROM pg_views WHERE schemaname = 'shop'"), ["a", "c"]);
        site.replica.sql("DROP VIEW shop.c");
    }
    assert_eq!(site.select("*, has_table_privilege('public', 'shop.a', 'SELECT') FROM shop.a"), ["Ab|t"]);
    site.map(&customers(""));
    run_again(&site, &mut journal);
    assert_eq!(site.select("count(*) FROM pg_views WHERE schemaname = 'shop'"), ["0"]);
    assert_eq!(site.status()["clean"], true);
}

#[test]
fn no_view_or_index_blocks_an_alter_or_a_load_that_retypes_its_column() {
    let with = |test| {
        format!(
            "views = [{{ name = 'A', where = \"{test}\" }}]\nindexes = [{{ columns = ['ID'], where = \"{test}\" }}]"
        )
    };
    let table = customers(&with("NAME > 'a'"));
    let (site, mut journal) = started(&table);
    site.map(&orders(
        "views = [{ name = 'J', joins = [{ table = 'SHOP/CUS', on = 'CUS = ID' }], columns = ['NAME'] }]",
    ));
    site.map(&table.adding(Column::integer("MORE").with("default = 3")));
    journal.alter(NO_CYCLE, &table);
    journal.insert(NO_CYCLE, &orders(""), row![7, 1]);
    site.apply(&journal.take()).exits(0);
    assert_eq!(site.select("name, more FROM shop.a"), ["Ab|3"]);

    site.replica.sql("GRANT SELECT ON shop.a TO PUBLIC; GRANT SELECT (name) ON shop.j TO PUBLIC");
    site.map(&customers_with(Column::integer("NAME"), &with("NAME > 4")));
    load(&site, "SHOP/CUS", "ID,NAME,CITY,SINCE\n1,5,,0\n2,4,,0\n").exits(0).never_says("view");
    assert_eq!(site.select("a.id, j.name + 1 FROM shop.a, shop.j"), ["1|6"]);
    let rights =
        "has_table_privilege('public', 'shop.a', 'SELECT'), has_column_privilege('public', 'shop.j', 'name', 'SELECT')";
    assert_eq!(site.select(rights), ["t|t"]);
}

#[test]
fn a_view_that_cannot_be_made_is_named_and_stops_nothing() {
    let (site, mut journal) = started(&customers(""));
    site.replica.sql("CREATE VIEW shop.mine AS SELECT 42");
    let table =
        customers("views = [{ name = 'MINE' }, { name = 'J', joins = [{ table = 'SHOP/ORD', on = 'CUS = ID' }] }]");
    site.map(&table);
    journal.insert(NO_CYCLE, &table, row![2, "Cy", Value::Null, 0]);
    run_again(&site, &mut journal)
        .says("the view mine")
        .says("already exists")
        .says("joins SHOP/ORD, which has no map");
    assert_eq!(site.select("count(*) FROM shop.cus"), ["2"]);
    let doctor = jrnsync(["doctor", "--maps", &site.folder.join("maps"), "--target", &site.replica.url()]).run();
    doctor.says("its view j: it joins SHOP/ORD");
    site.map(&customers(""));
    run_again(&site, &mut journal);
    assert_eq!(site.select("* FROM shop.mine"), ["42"]);
}

#[test]
fn a_view_reads_the_table_that_has_the_name_now() {
    let table = customers("views = [{ name = 'A' }]");
    let (site, mut journal) = started(&table);
    site.replica.sql("ALTER TABLE shop.cus RENAME TO old; CREATE TABLE shop.cus (LIKE shop.old INCLUDING ALL)");
    journal.insert(NO_CYCLE, &table, row![2, "Cy", Value::Null, 0]);
    run_again(&site, &mut journal);
    assert_eq!(site.select("id FROM shop.a"), ["2"]);
}

#[test]
fn indexes_descend_and_select_and_a_unique_one_never_rejects_the_journal() {
    let table = customers(
        r#"indexes = [{ columns = ["NAME", "SINCE DESC"] }, { columns = ["SINCE desc"] }, { columns = ["ID"], unique = true },
                      { name = "CUSL01", columns = ["NAME"], unique = true, where = "CITY <> 'X' AND NAME >= 'a'" }]"#,
    );
    let (site, mut journal) = started(&table);
    journal.insert(NO_CYCLE, &table, row![2, "Ab", "Ely", 0]);
    run_again(&site, &mut journal).never_says("Adding");
    let indexes = || {
        site.select(r"substring(indexdef FROM '\((.*?)\)'), indexdef ~ 'WHERE' FROM pg_indexes WHERE tablename = 'cus'")
    };
    assert_eq!(indexes(), ["id|f", "name, since DESC|f", "name|t", "since|f"]);
    site.replica
        .sql(&site.replica.sql("SELECT 'DROP INDEX shop.' || indexname FROM pg_indexes WHERE indexdef ~ 'cus.*WHERE'"));
    run_again(&site, &mut journal);
    assert_eq!(indexes().len(), 4);
}

#[test]
fn a_join_follows_two_maps_that_change_in_one_run() {
    let (site, mut journal) = started(&customers(""));
    site.map(&orders(""));
    journal.insert(NO_CYCLE, &orders(""), row![7, 1]);
    run_again(&site, &mut journal);
    let join = "views = [{ name = 'J', joins = [{ table = 'SHOP/ORD', on = 'CUS = ID' }], columns = ['NO', 'MORE'] }]";
    site.map(&customers(join));
    site.map(&orders("views = [{ name = 'O' }]").adding(Column::integer("MORE").with("default = 3")));
    journal.alter(NO_CYCLE, &orders(""));
    run_again(&site, &mut journal);
    assert_eq!(site.select("* FROM shop.j, shop.o"), ["7|3|7|1|3"]);
}

#[test]
fn a_view_that_is_in_use_holds_nothing_up_and_follows_later() {
    let (site, mut journal) = started(&customers("views = [{ name = 'A' }]"));
    let reader = Connection::open(&site.replica.url());
    reader.query("BEGIN; TABLE shop.a");
    site.map(&customers(""));
    run_again(&site, &mut journal).says("is in use");
    reader.query("COMMIT");
    run_again(&site, &mut journal);
    assert_eq!(site.select("to_regclass('shop.a') IS NULL"), ["t"]);
}

#[test]
fn grants_wait_for_a_view_that_a_load_cannot_make_again_and_no_former_index_is_in_its_way() {
    let index = |test| format!("indexes = [{{ columns = ['ID'], where = \"NAME = '{test}'\" }}]");
    let join = |test| format!("views = [{{ name = 'J', joins = [{{ table = 'SHOP/CUS', on = \"NAME = {test}\" }}] }}]");
    let (site, mut journal) = started(&customers(&index("A")));
    site.map(&customers(&index("B")));
    site.map(&orders(&join("'A'")));
    run_again(&site, &mut journal);
    site.replica.sql("GRANT SELECT ON shop.j TO PUBLIC");
    site.map(&customers_with(Column::integer("NAME"), ""));
    site.map(&orders(&join("5")));
    load(&site, "SHOP/CUS", "ID,NAME,CITY,SINCE\n1,5,,0\n").exits(0);
    run_again(&site, &mut journal);
    assert_eq!(site.select("has_table_privilege('public', 'shop.j', 'SELECT')"), ["t"]);
}
