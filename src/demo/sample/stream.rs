//! Orders without end. Every row follows from its order's number, so a few numbers are enough to write any extract.

use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

use super::shop::{DESK, FULL_SHELF, ITEMS, PHONE, Shop, WEB};
use crate::demo::writer::{Cycle, Entry, Job, Journal, Record, Value};
use crate::row;

const CUSTOMERS: [&str; 4] = ["Café Müller", "Harbour Works", "Hill Farm", "Corner Hardware"];
const PRICES: [i64; ITEMS.len()] = [1, 4, 20];
const QUANTITY: i64 = 5;
/// An order is shipped, and then purged, when so many more have been entered. The tables stay small for ever.
const SHIPPED_AFTER: u64 = 10;
const PURGED_AFTER: u64 = 1_000;
const ROLLBACK_EVERY: u64 = 12;
const ORDER_NUMBERS: u64 = 100_000_000;

/// The order that an extract leaves open. Its last entry is the first of the next extract.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct OpenOrder {
    number: u64,
    cycle: u64,
    time: DateTime,
}

/// All that decides one extract's bytes.
#[derive(Serialize, Deserialize)]
pub struct Round {
    /// None at the start of the journal.
    pub after: Option<OpenOrder>,
    pub orders: u16,
    pub time: DateTime,
}

impl Round {
    /// Whether its numbers leave room to count on.
    pub fn is_plausible(&self) -> bool {
        self.after.is_none_or(|open| open.number < open.cycle && open.cycle < u64::MAX / 2)
    }

    pub fn entries(&self) -> (Vec<Entry>, OpenOrder) {
        let shop = Shop::new();
        let mut journal = self.after.map_or_else(Journal::new, |open| Journal::starting_at(open.cycle));
        let mut overlap = None;
        match self.after {
            None => drop(shop.open(&mut journal)),
            Some(open) => {
                let cycle = shop.enter(&mut journal, WEB, open.number);
                overlap = journal.take().pop().map(|entry| Entry { time: open.time, ..entry });
                journal.commit(cycle);
            }
        }
        let first = self.after.map_or(0, |open| open.number + 1);
        let last = first + u64::from(self.orders.saturating_sub(1));
        for number in first..last {
            shop.now_and_then_roll_back(&mut journal, number);
            let cycle = shop.enter(&mut journal, DESK, number);
            journal.commit(cycle);
        }
        shop.now_and_then_roll_back(&mut journal, last);
        let cycle = shop.enter(&mut journal, WEB, last);
        let fresh = journal.take().into_iter().map(|entry| Entry { time: self.time, ..entry });
        (overlap.into_iter().chain(fresh).collect(), OpenOrder { number: last, cycle: cycle.id, time: self.time })
    }
}

impl Shop {
    fn now_and_then_roll_back(&self, journal: &mut Journal, number: u64) {
        if number.is_multiple_of(ROLLBACK_EVERY) {
            let cycle = self.enter(journal, PHONE, number);
            journal.rollback(cycle);
        }
    }

    /// Starts a cycle that enters an order, takes its item off the shelf, and ships and purges older orders.
    fn enter(&self, journal: &mut Journal, job: Job, number: u64) -> Cycle {
        let cycle = journal.begin_as(job);
        if let Some(old) = number.checked_sub(PURGED_AFTER) {
            journal.delete(cycle, &self.line(old));
            journal.delete(cycle, &self.order(old, "SHIPPED"));
        }
        journal.insert_at(cycle, &self.orders, rrn(number), &order_row(number, "ENTERED"));
        journal.insert_at(cycle, &self.lines, rrn(number), &line_row(number));
        let (item, sales) = (item(number), number / ITEMS.len() as u64);
        let shelf = self.stock.record(item as u64 + 1, &stock_row(item, sales));
        journal.update(cycle, &shelf, &stock_row(item, sales + 1));
        if let Some(old) = number.checked_sub(SHIPPED_AFTER) {
            journal.update(cycle, &self.order(old, "ENTERED"), &order_row(old, "SHIPPED"));
        }
        cycle
    }

    fn order(&self, number: u64, status: &str) -> Record {
        self.orders.record(rrn(number), &order_row(number, status))
    }

    fn line(&self, number: u64) -> Record {
        self.lines.record(rrn(number), &line_row(number))
    }
}

fn rrn(number: u64) -> u64 {
    number % PURGED_AFTER + 1
}

fn item(number: u64) -> usize {
    (number % ITEMS.len() as u64) as usize
}

fn key(number: u64) -> i64 {
    (number % ORDER_NUMBERS + 1) as i64
}

fn order_row(number: u64, status: &str) -> Vec<Value> {
    let customer = CUSTOMERS[(number % CUSTOMERS.len() as u64) as usize];
    row![key(number), customer, status, QUANTITY * PRICES[item(number)], Value::Null].to_vec()
}

fn line_row(number: u64) -> Vec<Value> {
    row![key(number), 1, ITEMS[item(number)], QUANTITY, PRICES[item(number)]].to_vec()
}

/// The last sale from a shelf fills it again.
fn stock_row(item: usize, sales: u64) -> Vec<Value> {
    row![ITEMS[item], FULL_SHELF - (sales % (FULL_SHELF / QUANTITY) as u64) as i64 * QUANTITY, ""].to_vec()
}
