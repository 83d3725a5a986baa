use super::*;

fn promote(shop: &Shop, flags: &[&str]) -> Outcome {
    shop.on_replica(&["promote"]).args(flags).run()
}

#[test]
fn a_rehearsal_changes_nothing_and_is_clean_only_with_every_table_proven() {
    let (mut shop, _) = Shop::started();
    promote(&shop, &[]).exits(5).says("SHOP/STOCK").says("no load yet");
    [stock(), moves()].iter().for_each(|table| shop.journal.clear_member(table));
    shop.apply_new().exits(0);
    assert_eq!(promote(&shop, &["--json"]).exits(0).json()["clean"], true);
    assert!(shop.replica.try_sql("INSERT INTO shop.moves (item) VALUES ('NUT')").is_err());
    shop.add("NUT", 2);
    shop.apply_new().exits(0);
}

#[test]
fn a_promotion_names_the_lost_cycles_and_fences_every_writer_for_good() {
    let (mut shop, _) = Shop::started();
    let sync = shop.watch();
    let cycle = shop.journal.begin();
    shop.journal.insert(cycle, &stock(), row!["LOST", 1]);
    shop.upload_new();
    sync.wait_until("the cycle is stored", || shop.status()["open_cycles"] == 1);
    sync.wait_until_ready();
    promote(&shop, &["--yes"]).exits(0).says(&format!("Lost cycles   {}", cycle.id));
    shop.journal.commit(cycle);
    shop.upload_new();
    sync.wait_for_metric("halted", 1.0);

    let copy = "ITEM,QTY\nBOLT,1\n";
    shop.on_replica(&["mark", "--all"]).run().exits(5).says("promoted");
    shop.load(&stock(), copy, &[]).exits(5).says("promoted");
    shop.verify(&stock(), copy, &["--repair"]).exits(5).says("promoted");
    shop.verify(&stock(), copy, &[]).exits(0);
    assert_eq!(shop.state(&stock()), "unproven");
}

#[test]
fn work_past_until_must_be_applied_or_given_up() {
    let (mut shop, _) = Shop::started();
    let until = shop.now();
    shop.add("NUT", 2);
    let file = shop.site.file(&shop.journal.take());
    shop.catch_up(&[&file, "--until", &until]).exits(0);
    promote(&shop, &["--yes"]).exits(5).says("--until").says("--force");
    shop.catch_up(&[&file]).exits(0);
    promote(&shop, &["--yes"]).exits(0);
}

#[test]
fn held_changes_of_a_stale_table_are_given_up_only_by_force() {
    let (mut shop, _) = Shop::started();
    shop.journal.table_entry(NO_CYCLE, "F RG", &moves());
    shop.journal.insert(NO_CYCLE, &moves(), row!["NUT", 2]);
    shop.apply_new().exits(5);
    promote(&shop, &["--yes"]).exits(5).says("1 changes held for SHOP/MOVES");
    assert!(shop.status()["promoted_at"].is_null());
    promote(&shop, &["--yes", "--force"]).exits(0).says("1 changes held for SHOP/MOVES");
    promote(&shop, &["--yes"]).exits(0).says("promoted already");
}

#[test]
fn generators_go_on_from_the_highest_value_and_never_back() {
    let identity = |column: Column| column.with("identity = true");
    let columns =
        [identity(Column::integer("ID")), identity(Column::packed("TICKET", 20, 0)), identity(Column::bigint("OWN"))];
    let orders = Table::new("SHOP/ORDERS", columns);
    let shop = Shop::of(&[&orders]);
    shop.load(&orders, "_RRN,ID,TICKET,OWN\n3,40,500,6000\n", &[]).exits(0);
    shop.replica.sql("CREATE SEQUENCE shop.own OWNED BY shop.orders.own; ALTER TABLE shop.orders ALTER own SET DEFAULT nextval('shop.own')");
    let insert = || shop.replica.sql("INSERT INTO shop.orders DEFAULT VALUES RETURNING _rrn, id, ticket, own");
    promote(&shop, &["--yes"]).exits(0);
    assert_eq!(insert(), "4|41|501|6001");
    shop.replica.sql("DELETE FROM shop.orders WHERE id = 41");
    promote(&shop, &["--yes"]).exits(0);
    assert_eq!(insert(), "5|42|502|6002");
}

#[test]
fn a_mistyped_subscription_or_an_empty_database_is_not_promoted() {
    promote(&Shop::of(&[]), &["--yes"]).exits(2).says("no table to promote");
    let (shop, _) = Shop::started();
    promote(&shop, &["--yes", "--subscription", "defualt"]).exits(2).says("default");
}

#[test]
fn a_run_that_is_under_way_or_was_killed_is_work_not_applied() {
    let (mut shop, bolts) = Shop::started();
    shop.journal.update(NO_CYCLE, &bolts, row!["BOLT", 7]);
    let (file, hold) = (shop.site.file(&shop.journal.take()), shop.hold_stock());
    let run = shop.command().args([&file]).spawn();
    wait_until("the run is known", || !promote(&shop, &["--json"]).json()["backlog"].is_null());
    run.signal(crate::support::Signal::KILL);
    run.wait();
    drop(hold);
    wait_until("the server has seen it die", || shop.status()["writer_running"] == false);
    promote(&shop, &["--yes"]).exits(5).says("was interrupted");
    shop.catch_up(&[&file]).exits(0);
    promote(&shop, &["--yes"]).exits(0);
}

#[test]
fn a_sync_signs_off_while_its_source_keeps_reporting() {
    let shop = Shop::proven();
    for _ in 0..5 {
        let sync = shop.watch();
        sync.wait_for_metric("failover_clean", 1.0);
        sync.process.signal(crate::support::Signal::TERM);
        sync.process.wait().exits(0);
        shop.rehearse().exits(0);
    }
}
