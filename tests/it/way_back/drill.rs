//! A failover of a copy of the database, while `sync` goes on with the replica itself.

use std::process::Command;

use jrnsync::demo::{Server, ServerOptions};

use super::*;
use crate::support::{Replica, Signal, Sync, wait_until};

fn watch(shop: &Shop) -> Sync {
    Sync::start(shop.command("sync --watch in --interval 50ms"))
}

/// Each extract starts with the last entry of the one before.
fn upload(shop: &mut Shop, sync: &Sync, id: i32) {
    shop.add(&heads(), row![id, id.to_string(), "Ann", "2026-03-14"]);
    std::fs::rename(shop.file(shop.journal.entries()), shop.folder.join(&format!("in/{id}.bin"))).unwrap();
    let last = shop.journal.sequence().to_string();
    let is_applied = || shop.status()["position"]["sequence"] == last;
    sync.wait_until("the replica has the row, and is clean", || is_applied() && shop.status()["clean"] == true);
}

/// Fails over to the copy, works there, and comes back. The replica's source has the first row.
fn drill(shop: &Shop, server: &Server, database: &str) {
    let on_copy = |words| shop.command(words).env("JRNSYNC_TARGET", server.url(&shop.replica.name, database)).run();
    on_copy("promote --yes").exits(0).says("1 of 1 proven");
    let insert = "INSERT INTO shop.heads (code) VALUES ('NEW') RETURNING id";
    assert_eq!(server.sql(&shop.replica.name, database, insert).unwrap(), "2");
    on_copy("failback HEADS.csv --table SHOP/HEADS").exits(0).says("0 rows to remove, 0 to change, 1 to add");
    on_copy("rejoin --yes").exits(0);
}

#[test]
fn a_drill_on_a_standby_a_dump_or_a_template_leaves_the_replica_alone() {
    let server: &Server = Box::leak(Box::new(Server::launch(&ServerOptions::default()).unwrap()));
    let mut shop = Shop { site: Site::with(Replica::on(server), &[&heads()]), journal: Journal::new() };
    let name = shop.replica.name.clone();
    shop.journal.clear_member(&heads());
    shop.folder.write("in/.keep", "");
    shop.folder.write("HEADS.csv", "ID,CODE,NAME,PLACED\n1,1,Ann,2026-03-14\n");
    let sync = watch(&shop);
    upload(&mut shop, &sync, 1);

    let standby = server.standby().unwrap();
    standby.promote().unwrap();
    let create =
        |clauses: &str| server.sql(Server::SUPERUSER, "postgres", &format!("CREATE DATABASE {clauses} OWNER {name}"));
    create("dumped").unwrap();
    let dump = Command::new(server.programs().join("pg_dump")).arg(shop.replica.url()).output().unwrap();
    server.sql(&name, "dumped", str::from_utf8(&dump.stdout).unwrap()).unwrap();
    // PostgreSQL copies no template that has a session.
    sync.process.signal(Signal::TERM);
    sync.process.wait().exits(0);
    wait_until("the template is copied", || create(&format!("templated TEMPLATE {name}")).is_ok());

    let sync = watch(&shop);
    for (id, (server, database)) in (2..).zip([(&standby, &*name), (server, "dumped"), (server, "templated")]) {
        drill(&shop, server, database);
        upload(&mut shop, &sync, id);
    }
    assert_eq!(shop.select("code FROM shop.heads"), ["1", "2", "3", "4"]);
}
