//! Three jobs at work at once: one commits, one rolls back, and one is not done when the extract is taken.

use jiff::civil::DateTime;

use super::shop::{DESK, PHONE, Shop, WEB};
use crate::demo::writer::{Entry, Journal, Value};
use crate::row;

pub struct Story {
    /// What happens in the first extract.
    pub scenes: Vec<Scene>,
    pub first: Vec<Entry>,
    /// Starts with the last entry of the first, and commits the cycle left open.
    pub second: Vec<Entry>,
}

pub struct Scene {
    pub first_sequence: u64,
    pub cycle: u64,
    pub words: &'static str,
}

impl Story {
    pub fn starting_at(time: DateTime) -> Self {
        let (shop, mut journal) = (Shop::new(), Journal::new());
        let Shop { orders, lines, .. } = &shop;
        journal.set_clock(time);
        let mut scenes = Vec::new();
        let mut first_sequence = journal.sequence() + 1;
        let mut tell = |journal: &Journal, words| {
            let cycle = journal.entries().last().map_or(0, |entry| entry.cycle.id);
            scenes.push(Scene { first_sequence, cycle, words });
            first_sequence = journal.sequence() + 1;
        };

        let [bolts, hinges, locks] = shop.open(&mut journal);
        tell(&journal, "A batch job clears the tables, and stocks 500 of each item");

        let desk = journal.begin_as(DESK);
        journal.insert(desk, orders, row![1, "Café Müller", "ENTERED", "10.00", Value::Null]);
        tell(&journal, "The desk starts order 1");

        let phone = journal.begin_as(PHONE);
        journal.insert(phone, orders, row![2, "Harbour Works", "ENTERED", "1350.00", Value::Null]);
        journal.insert(phone, lines, row![2, 1, "HINGE", 300, "4.50"]);
        journal.update(phone, &hinges, row!["HINGE", 200, ""]);
        tell(&journal, "The phone desk starts order 2, and takes 300 hinges");

        journal.insert(desk, lines, row![1, 1, "BOLT", 40, "0.25"]);
        journal.update(desk, &bolts, row!["BOLT", 460, ""]);
        tell(&journal, "Order 1 takes 40 bolts");

        let web = journal.begin_as(WEB);
        journal.insert(web, orders, row![3, "Hill Farm", "ENTERED", "39.80", "Leave at the gate"]);
        tell(&journal, "The web shop starts order 3");

        journal.rollback(phone);
        tell(&journal, "Order 2 is ROLLED BACK");

        journal.commit(desk);
        tell(&journal, "Order 1 is COMMITTED");

        journal.insert(web, lines, row![3, 1, "LOCK", 2, "19.90"]);
        journal.update(web, &locks, row!["LOCK", 498, ""]);
        tell(&journal, "Order 3 takes 2 locks, and is STILL OPEN when the extract ends");

        let first = journal.take();
        journal.commit(web);
        let second = first.last().cloned().into_iter().chain(journal.take()).collect();
        Self { scenes, first, second }
    }
}
