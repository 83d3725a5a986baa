use jrnsync::demo::writer::{Outfile, Slot};

use super::*;
use crate::support::shop::moves;

/// The identity is not its key, and has no index.
fn orders_with(settings: &str) -> Table {
    let id = Column::integer("ID");
    let columns = [Column::char("NAME", 8), if settings.is_empty() { id } else { id.with(settings) }];
    Table::new("SHOP/ORDERS", columns).key(&["NAME"])
}

fn orders() -> Table {
    orders_with("identity = true")
}

#[track_caller]
fn next_number(shop: &Shop) -> String {
    shop.run("promote --yes --force").exits(0);
    shop.replica.sql("INSERT INTO shop.orders (name) VALUES (random()) RETURNING id")
}

#[test]
fn a_number_is_used_up_whatever_became_of_its_row() {
    let stories: [fn(&mut Shop, &Table); 8] = [
        |shop, orders| {
            let last = shop.add(orders, row!["LAST", 70]);
            shop.journal.delete(NO_CYCLE, &last);
        },
        |shop, orders| shop.journal.delete(NO_CYCLE, &orders.record(9, row!["UNSEEN", 70])),
        |shop, orders| _ = shop.journal.update(NO_CYCLE, &orders.record(9, row!["UNSEEN", 70]), row!["UNSEEN", 2]),
        |shop, orders| {
            shop.add(orders, row!["LAST", 70]);
            shop.journal.clear_member(orders);
        },
        |shop, orders| {
            let cycle = shop.journal.begin();
            shop.journal.insert(cycle, orders, row!["UNDONE", 70]);
            shop.journal.rollback(cycle);
        },
        |shop, orders| {
            let cycle = shop.journal.begin();
            let savepoint = shop.journal.savepoint(cycle);
            shop.journal.insert(cycle, orders, row!["UNDONE", 70]);
            shop.journal.rollback_to(savepoint);
            shop.journal.commit(cycle);
        },
        |shop, orders| {
            let cycle = shop.journal.begin();
            shop.journal.insert(cycle, orders, row!["OPEN", 70]);
        },
        |shop, orders| {
            shop.journal.interrupt_journaling(orders);
            shop.add(orders, row!["HELD", 70]);
        },
    ];
    for (number, story) in stories.iter().enumerate() {
        let mut shop = Shop::of(&[&orders()]);
        story(&mut shop, &orders());
        shop.apply_new();
        shop.add(&orders(), row!["LATER", 3]);
        shop.apply_new();
        assert_eq!(next_number(&shop), "71", "story {number}");
    }
}

#[test]
fn a_write_behind_an_open_fast_clear_uses_up_its_number() {
    let mut shop = Shop::of(&[&orders()]);
    let cycle = shop.journal.begin();
    shop.journal.truncate(cycle, &orders());
    shop.journal.insert(NO_CYCLE, &orders(), row!["WAITING", 70]);
    shop.apply_new().exits(0);
    assert_eq!(next_number(&shop), "71");
}

#[test]
fn a_record_number_is_not_given_twice_either() {
    let mut shop = Shop::of(&[&moves().after_images_only()]);
    shop.journal.delete(NO_CYCLE, &moves().after_images_only().record(12, row!["NUT", 1]));
    shop.apply_new().exits(0);
    shop.run("promote --yes").exits(0);
    assert_eq!(shop.replica.sql("INSERT INTO shop.moves DEFAULT VALUES RETURNING _rrn"), "13");
}

#[test]
fn the_padding_of_a_delete_with_no_image_is_no_number() {
    let keyless = Table::new("SHOP/ORDERS", [Column::char("NAME", 8), Column::integer("ID").with("identity = true")])
        .after_images_only();
    let mut shop = Shop::of(&[&keyless]);
    let only = shop.add(&keyless, row!["ONLY", 4]);
    shop.journal.delete(NO_CYCLE, &only);
    let entries = shop.journal.take();
    shop.catch_up(&[&shop.file_as(Outfile::new(5).data(Slot::Fixed(130)), &entries)]).exits(0);
    assert_eq!(next_number(&shop), "5");
}

#[test]
fn the_catalog_s_number_counts_also_when_a_later_map_lacks_it() {
    let mut shop = Shop::of(&[&orders()]);
    for map in [orders(), orders_with("identity = true, next_value = 5001"), orders()] {
        shop.map(&map);
        shop.journal.clear_member(&map);
        shop.apply_new().exits(0);
    }
    assert_eq!(shop.run("promote --json").exits(0).json()["generators"][0]["counts"], "past 5000");
    assert_eq!(next_number(&shop), "5001");
}

#[test]
fn the_mark_takes_in_a_copy_and_outlasts_an_alter_and_a_smaller_copy() {
    for words in ["load", "verify --repair"] {
        let mut shop = Shop::of(&[&orders()]);
        shop.apply_new().exits(0);
        shop.copy(words, &orders(), "NAME,ID\nCOPIED,70\n");
        assert_eq!(shop.select("id FROM shop.orders"), ["70"]);
        let columns = [Column::bigint("ID").with("identity = true"), Column::char("NAME", 20)];
        let altered = Table::new("SHOP/ORDERS", columns).key(&["NAME"]);
        shop.journal.alter(NO_CYCLE, &altered);
        shop.map(&altered);
        shop.apply_new().exits(5);
        shop.copy("load", &altered, "ID,NAME\n1,FIRST\n").exits(0);
        assert_eq!(next_number(&shop), "71", "{words}");
    }
}

#[test]
fn rows_that_no_mark_has_seen_are_measured_by_the_writer_so_that_promotion_reads_none() {
    let mut named_later = Shop::of(&[&orders_with("")]);
    named_later.add(&orders(), row!["OLD", 70]);
    named_later.apply_new().exits(0);
    named_later.map(&orders());

    let mut own_table = Shop { site: Site::new(&[&orders()]), journal: Journal::new() };
    own_table.replica.sql(
        "CREATE SCHEMA shop; CREATE TABLE shop.orders (name text PRIMARY KEY, id bigint);
         INSERT INTO shop.orders VALUES ('OLD', 70), ('NONE', NULL)",
    );
    for shop in [&mut named_later, &mut own_table] {
        shop.add(&orders(), row!["NEW", 3]);
        shop.apply_new().exits(0);
        let read = shop.rows_read();
        assert_eq!(next_number(shop), "71");
        assert_eq!(shop.rows_read(), read);
    }
}

#[test]
fn a_generator_that_had_to_wait_counts_past_what_applications_wrote_meanwhile() {
    let mut shop = Shop::of(&[&orders(), &moves()]);
    shop.apply_new().exits(0);
    let application = shop.session();
    application.query("BEGIN; INSERT INTO shop.orders VALUES ('BY HAND', 70)");
    shop.run("promote --yes").exits(5).says("shop.orders.id cannot get one: another session keeps the table locked");
    assert_eq!(shop.replica.sql("INSERT INTO shop.moves DEFAULT VALUES RETURNING _rrn"), "1");
    application.query("COMMIT");
    shop.run("promote").exits(5).says("shop.orders.id cannot get one");
    assert_eq!(next_number(&shop), "71");
}

#[test]
fn a_sequence_that_is_ahead_stays_and_one_that_cannot_count_so_far_is_named() {
    let mut shop = Shop::of(&[&orders()]);
    shop.add(&orders(), row!["OLD", 70]);
    shop.apply_new().exits(0);
    shop.replica.sql(
        "ALTER TABLE shop.orders ALTER id SET NOT NULL, ALTER id ADD GENERATED BY DEFAULT AS IDENTITY (START 900)",
    );
    assert_eq!(next_number(&shop), "900");

    let mut shop = Shop::of(&[&orders_with("identity = true, next_value = 3000000000")]);
    shop.apply_new().exits(0);
    shop.run("promote").exits(5).says("has counted to 2999999999, and a generator here ends at 2147483647");
}
