use jrnsync::demo::writer::{Column, Journal, NO_CYCLE, Table};
use jrnsync::{CatchUp, ErrorKind, row};

use crate::support::Site;

#[tokio::test]
async fn a_program_can_apply_extracts_even_from_inside_its_own_runtime() {
    let table = Table::new("SHOP/STOCK", [Column::integer("ITEM")]).key(&["ITEM"]);
    let (site, mut journal) = (Site::new(&[&table]), Journal::starting_at(7));
    journal.insert(NO_CYCLE, &table, row![1]);
    journal.begin();
    let catch_up = CatchUp::new(site.folder.join("maps"), site.replica.url()).subscription("own");

    let summary = catch_up.run([site.file(&journal.take())]).unwrap();
    assert_eq!((summary.transactions, summary.open_cycles, summary.faults, summary.position), (1, 1, 0, Some(8)));
    assert_eq!(site.select("name, item FROM jrnsync.subscriptions, shop.stock"), ["own|1"]);

    journal.alter(NO_CYCLE, &table);
    assert_eq!(catch_up.run([site.file(&journal.take())]).unwrap_err().kind(), ErrorKind::Halted);
}
