use super::*;

fn heads() -> Table {
    let columns = [Column::integer("REGION"), Column::char("ID", 4), Column::integer("TICKET")];
    Table::new("SHOP/HEADS", columns).key(&["REGION", "ID"])
}

fn lines_with(id: Column, key: &str) -> Table {
    let columns = [Column::integer("LINE"), Column::integer("REGION").with("default = 1"), id.with("default = 'KEPT'")];
    let table = Table::new("SHOP/LINES", columns).key(&["LINE"]).with("promote_with = ['defaults', 'not-null']");
    table.with(&format!("foreign_keys = [{{ name = 'HEAD', references = 'SHOP/HEADS', {key} }}]"))
}

fn lines(settings: &str) -> Table {
    lines_with(Column::char("ID", 6).nullable(), &format!("columns = ['REGION', 'ID'], {settings}"))
}

/// The journal has the line before its head, and a line that never gets one.
fn stocked(lines: &Table) -> Shop {
    let mut shop = Shop::of(&[&heads(), lines]);
    shop.add(lines, row![1, 1, "GONE"]);
    shop.add(lines, row![2, 1, "NONE"]);
    shop.apply_new().exits(0);
    shop.add(&heads(), row![1, "GONE", 1]);
    shop.add(&heads(), row![1, "KEPT", 2]);
    shop.apply_new().exits(0);
    shop
}

#[test]
fn each_action_is_the_source_s_and_an_old_orphan_is_reported() {
    for (action, outcome, left) in
        [("no-action", NO_PARENT, "1|GONE"), ("cascade", OK, ""), ("set-null", OK, "1|"), ("set-default", OK, "1|KEPT")]
    {
        let shop = stocked(&lines(&format!("on_delete = '{action}', on_update = 'restrict'")));
        if action == "set-null" && shop.select("current_setting('server_version_num')::int < 150000") == ["t"] {
            shop.run("promote --yes").exits(0).says("from release 15");
            continue;
        }
        shop.run("promote --yes").exits(0).says("1 row against the foreign key shop.lines.head, such as key (2)");
        assert_eq!(shop.outcome("INSERT INTO shop.lines VALUES (3, 1, 'NEW')"), NO_PARENT);
        assert_eq!(shop.outcome("INSERT INTO shop.lines VALUES (3, 1, NULL)"), OK);
        assert_eq!(shop.outcome("DELETE FROM shop.heads WHERE id = 'GONE'"), outcome);
        assert_eq!(shop.replica.sql("SELECT region, id FROM shop.lines WHERE line = 1"), left);
    }
}

#[test]
fn one_that_cannot_be_exact_is_named_and_is_no_failure() {
    for (lines, words) in [
        (lines_with(Column::varchar("ID", 4), "columns = ['REGION', 'ID']"), "keep their trailing blanks differently"),
        (lines_with(Column::char("ID", 4), "columns = ['ID']"), "has not as many columns"),
        (lines("parent_key = ['REGION', 'OTHER']"), "replicates no column OTHER"),
    ] {
        let shop = stocked(&lines);
        shop.run("promote").exits(0).says(words);
        shop.run("promote --yes").exits(0).says(words);
        assert_eq!(shop.outcome("INSERT INTO shop.lines VALUES (3, 1, 'NEW')"), OK);
    }
}

#[test]
fn one_to_another_unique_key_waits_for_the_index_that_the_report_asks_for() {
    let shop = stocked(&lines_with(Column::char("ID", 4), "columns = ['REGION'], parent_key = ['ticket']"));
    let report = shop.run("promote --yes").exits(0).stdout;
    let statement = report.split_once("Run ").unwrap().1.split_once(" once").unwrap().0;
    shop.replica.sql(statement);
    shop.run("promote --yes").exits(0).never_says("Not in force");
    assert_eq!(shop.outcome("INSERT INTO shop.lines VALUES (3, 9, 'NEW')"), NO_PARENT);
}

#[test]
fn one_to_a_table_of_another_subscription_waits_for_its_promotion() {
    let mut shop = Shop::of(&[&lines("on_delete = 'cascade'")]);
    shop.apply_new().exits(0);
    shop.run("promote").exits(0).says("its parent SHOP/HEADS is not replicated");

    let maps = shop.folder.join("other maps");
    heads().write_map(&maps).unwrap();
    shop.add(&heads(), row![1, "KEPT", 2]);
    let file = shop.site.file(&shop.journal.take());
    shop.command("catch-up --subscription other").args([&file, "--maps", &maps]).run().exits(0);
    shop.run("promote --yes").exits(0).says("subscription \"other\" still writes its parent");
    assert_eq!(shop.select("count(*) FROM pg_trigger WHERE tgrelid = 'shop.heads'::regclass"), ["0"]);

    shop.run("promote --yes --subscription other").exits(0);
    shop.run("promote --yes").exits(0).never_says("Not in force");
    assert_eq!(shop.outcome("INSERT INTO shop.lines VALUES (3, 1, 'NEW')"), NO_PARENT);
}
