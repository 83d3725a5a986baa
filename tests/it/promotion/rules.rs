//! Defaults, NOT NULL and checks, and what holds for every kind of rule.

use super::*;

const ALL: &str = "promote_with = ['defaults', 'not-null']";

fn customers() -> Table {
    let columns = [
        Column::integer("ID"),
        Column::char("NAME", 8).with("default = \"O'B\\\\\""),
        Column::packed("CREDIT", 7, 2).with("default = -1.5"),
        Column::char("GRADE", 1).nullable(),
    ];
    let checks = "checks = [{ name = 'LIMIT', condition = 'CREDIT < 100' }, { condition = \"GRADE < '1'\" }]";
    Table::new("SHOP/CUSTOMERS", columns).key(&["ID"]).with(ALL).with(checks)
}

#[test]
fn new_rows_get_their_defaults_and_must_pass_and_promoting_again_changes_nothing() {
    let moments = [Column::date("DAY"), Column::timestamp("AT"), Column::raw("HOUR", "time", 8)];
    let others = [
        Column::raw("BITS", "binary(2)", 2).with("default = '00FF'"),
        Column::raw("DONE", "boolean", 1).with("default = true"),
        Column::bigint("BIG").with("default = 7"),
    ];
    let columns: Vec<_> =
        moments.map(|column| column.with("default_current = true")).into_iter().chain(others).collect();
    let mut shop = Shop::of(&[&customers(), &Table::new("SHOP/LOG", columns).with(ALL)]);
    shop.apply_new().exits(0);
    shop.run("promote").exits(0).says("Rules to come 8 defaults").says("2 checks: shop.customers.limit");
    assert_eq!(shop.outcome("INSERT INTO shop.customers (id) VALUES (1); DELETE FROM shop.customers"), OK);

    let catalog = || shop.select("oid, xmin FROM pg_constraint UNION ALL SELECT oid, xmin FROM pg_attrdef");
    shop.run("promote --yes").exits(0).says("all meet the rules");
    let first = catalog();
    shop.run("promote --yes").exits(0).never_says("Not in force");
    assert_eq!(catalog(), first);

    assert_eq!(shop.replica.sql("INSERT INTO shop.customers (id) VALUES (1) RETURNING *"), "1|O'B\\|-1.50|");
    let logged = "INSERT INTO shop.log DEFAULT VALUES
                  RETURNING day = current_date, at = localtimestamp, hour = date_trunc('second', at)::time, bits, done, big";
    assert_eq!(shop.replica.sql(logged), "t|t|t|\\x00ff|t|7");
    // In EBCDIC, letters come before digits.
    for (change, outcome) in
        [("name = NULL", CHECK_FAILS), ("credit = 100", CHECK_FAILS), ("grade = '5'", CHECK_FAILS), ("grade = 'Z'", OK)]
    {
        assert_eq!(shop.outcome(&format!("UPDATE shop.customers SET {change}")), outcome, "{change}");
    }
}

#[test]
fn a_map_without_the_keys_gets_no_rule_and_a_map_ahead_of_its_alter_does_not_count() {
    let plain =
        Table::new("SHOP/PLAIN", [Column::integer("ID"), Column::integer("QTY").with("default = 1")]).key(&["ID"]);
    let mut shop = Shop::of(&[&plain]);
    shop.add(&plain, row![1, 1]);
    shop.apply_new().exits(0);
    shop.map(&plain.adding(Column::integer("LATER").with("default = 2")).with(ALL));
    shop.add(&plain, row![2, 2]);
    shop.apply_new().exits(0);
    shop.run("promote --yes").exits(0).never_says("Rules");
    assert_eq!(shop.replica.sql("INSERT INTO shop.plain (id) VALUES (3) RETURNING *"), "3|");
}

#[test]
fn old_rows_that_break_a_rule_are_applied_and_reported_and_hold_up_nothing() {
    let mut shop = Shop::of(&[&customers()]);
    shop.add(&customers(), row![1, "RICH", 500, "9"]);
    shop.add(&customers(), row![2, "BLANK", Value::hex("40404040"), "A"]);
    shop.add(&customers(), row![3, "RICHER", 600, "A"]);
    shop.apply_new().exits(0);
    for words in ["promote", "promote --yes"] {
        let report = shop.run(words).exits(0).says("2 rows against the check shop.customers.limit, such as key (1)");
        report
            .says("1 row against the NOT NULL column shop.customers.credit, such as key (2)")
            .says("1 row against the check");
    }
    shop.run("promote --check-for 0s").says("not checked in shop.customers: `jrnsync promote --check-for 1h`");

    let sql = |pointer| shop.listed("promote", "check", &[pointer])[0].strip_prefix("limit ").unwrap().to_owned();
    assert_eq!(shop.replica.rows(&sql("/old_rows/query")).len(), 2);
    assert_eq!(shop.outcome(&sql("/old_rows/validation")), CHECK_FAILS);
    shop.replica.sql("DELETE FROM shop.customers WHERE credit > 100");
    assert_eq!(shop.outcome(&sql("/old_rows/validation")), OK);
    assert_eq!(shop.listed("promote --check-for 0s", "check", &["/old_rows/breaking"])[0], "limit 0");
}

#[test]
fn what_cannot_be_put_in_force_is_named_and_the_next_run_finishes_it() {
    let named = |name: &str| {
        Table::new(name, [Column::integer("ID"), Column::integer("QTY").with("default = 1")]).key(&["ID"]).with(ALL)
    };
    let mut shop = Shop::of(&[&customers(), &named("SHOP/FOREIGN"), &named("SHOP/BUSY"), &named("SHOP/MOVED")]);
    shop.apply_new().exits(0);
    let as_superuser = |sql: &str| shop.replica.server.sql("postgres", &shop.replica.name, sql).unwrap();
    as_superuser("ALTER TABLE shop.foreign OWNER TO postgres");
    shop.replica.sql("ALTER TABLE shop.customers ALTER name SET DEFAULT 'OWN'; CREATE SCHEMA away; ALTER TABLE shop.moved SET SCHEMA away");
    let holder = shop.session();
    holder.query("BEGIN; LOCK shop.busy");

    shop.run("promote").exits(5).says("default shop.foreign.qty and 1 other rule: only the table's owner");
    let report =
        shop.run("promote --yes").exits(5).says("the replica is promoted, but").says("not checked in shop.busy:");
    report
        .says("default shop.busy.qty and 1 other rule: another session")
        .says("has a default of its own, 'OWN'::text");
    assert_eq!(shop.replica.sql("INSERT INTO shop.customers (id) VALUES (1) RETURNING name, credit"), "OWN|-1.50");

    holder.query("COMMIT");
    as_superuser(&format!("ALTER TABLE shop.foreign OWNER TO {}", shop.replica.name));
    shop.run("promote").exits(5).says("it waits for another run");
    shop.run("promote --yes").exits(0);
    for table in ["shop.foreign", "shop.busy", "away.moved"] {
        assert_eq!(shop.replica.sql(&format!("INSERT INTO {table} (id) VALUES (1) RETURNING qty")), "1");
    }
}

fn with_every_rule(file: &str, parent: &str, more_columns: usize) -> Table {
    let columns = [
        Column::integer("ID"),
        Column::integer("SERIAL").with("identity = true"),
        Column::char("CODE", 8).with("default = ''"),
        Column::integer("PARENT").with("default = 1"),
    ];
    let more = (0..more_columns).map(|number| Column::integer(&format!("MORE{number}")).with("default = 0"));
    let table =
        Table::new(&format!("SHOP/{file}"), columns.into_iter().chain(more).collect::<Vec<_>>()).key(&["ID"]).with(ALL);
    let table =
        table.with("indexes = [{ columns = ['CODE'], unique = true }]\nchecks = [{ condition = 'PARENT > 0' }]");
    table.with(&format!("foreign_keys = [{{ columns = ['PARENT'], references = 'SHOP/{parent}' }}]"))
}

#[test]
fn a_promotion_reads_no_row_of_a_large_table_and_rewrites_none() {
    let table = with_every_rule("LARGE", "LARGE", 0);
    let mut shop = Shop::of(&[&table]);
    shop.apply_new().exits(0);
    let rows: String = (1..=30_000).map(|id| format!("{id},{id},C{id},1\n")).collect();
    shop.copy("load", &table, &format!("ID,SERIAL,CODE,PARENT\n{rows}")).exits(0);
    let files =
        || shop.select("relfilenode FROM pg_class WHERE relnamespace = 'shop'::regnamespace AND relkind <> 'S'");
    let before = (shop.rows_read(), files());
    shop.run("promote --yes").exits(0).says("not checked in shop.large").never_says("Not in force");
    assert_eq!((shop.rows_read(), files()), before);

    assert_eq!(shop.replica.sql("INSERT INTO shop.large (id) VALUES (0) RETURNING serial"), "30001");
    assert!(shop.rows_read() < before.0 + 10);
    shop.run("promote").says("all meet the rules");
    assert!(shop.rows_read() > before.0 + 30_000);
}

/// `JRNSYNC_TABLES=1000` with `--nocapture` measures a large library.
#[test]
fn the_report_of_a_library_fits_a_screen() {
    let count = crate::support::setting("JRNSYNC_TABLES").unwrap_or(30) as usize;
    let tables: Vec<_> =
        (0..count).map(|number| with_every_rule(&format!("T{number}"), &format!("T{}", number / 2), 26)).collect();
    let mut shop = Shop::of(&tables.iter().collect::<Vec<_>>());
    let row: Vec<Value> = [1.into(), 1.into(), "A".into()].into_iter().chain((0..27).map(|_| 2.into())).collect();
    tables.iter().for_each(|table| _ = shop.add(table, &row));
    shop.apply_new().exits(0);
    for words in ["promote", "promote --yes"] {
        let started = std::time::Instant::now();
        let report = shop.run(words).exits(0).says("more, which --json lists").stdout;
        println!("{words}: {:?}\n{report}", started.elapsed());
        assert!(report.lines().count() <= 28, "{report}");
    }
    let states = shop.listed("promote --check-for 0s", "foreign-key", &["/state"]);
    assert_eq!(states.iter().filter(|state| state.ends_with(" in-force")).count(), count);
}
