//! The changes, as transactions that can become a journal or SQL. The same call always gives the same ones.

use std::ops::Range;
use std::rc::Rc;

use jrnsync::demo::writer::{Column, Table, Value};
use jrnsync::row;

use crate::report::thousands;

pub type Row = Vec<Value>;
pub type Transactions = Box<dyn Iterator<Item = Vec<Change>>>;

const ITEMS: u32 = 100_000;

pub struct Workload {
    pub title: String,
    pub tables: Vec<Shape>,
    /// The rows that are there beforehand.
    pub seed: Box<dyn Fn() -> Transactions>,
    pub changes: Box<dyn Fn() -> Transactions>,
}

pub struct Change {
    /// Its place in [`Workload::tables`].
    pub table: usize,
    pub rrn: u32,
    pub before: Option<Row>,
    pub after: Option<Row>,
}

/// A table, with its names in the replica. Its key is its first columns.
pub struct Shape {
    pub table: Table,
    pub name: String,
    pub columns: Vec<String>,
    pub key_length: usize,
}

type Field<'a> = (&'a str, fn(&str) -> Column);

impl Shape {
    fn new(file: &str, key_length: usize, fields: &[Field]) -> Self {
        let columns: Vec<_> = fields.iter().map(|(name, column)| column(name)).collect();
        let names: Vec<_> = fields.iter().map(|(name, _)| *name).collect();
        Self {
            table: Table::new(&format!("SHOP/{file}"), columns).key(&names[..key_length]),
            name: format!("shop.{}", file.to_lowercase()),
            columns: names.iter().map(|name| name.to_lowercase()).collect(),
            key_length,
        }
    }
}

impl Change {
    pub fn insert(table: usize, rrn: u32, row: Row) -> Self {
        Self { table, rrn, before: None, after: Some(row) }
    }
}

pub fn lines() -> Shape {
    lines_in("LINES")
}

fn lines_in(file: &str) -> Shape {
    let fields: [Field; 7] = [
        ("ORDNO", |name| Column::packed(name, 9, 0)),
        ("LINENO", |name| Column::zoned(name, 3, 0)),
        ("ITEM", |name| Column::char(name, 15)),
        ("QTY", |name| Column::packed(name, 7, 0)),
        ("PRICE", |name| Column::packed(name, 11, 2)),
        ("DUE", Column::date),
        ("NOTE", |name| Column::char(name, 30)),
    ];
    Shape::new(file, 2, &fields)
}

pub fn line(number: u32, item: u32) -> Row {
    let (price, due) = (format!("{}.{:02}", item % 900, item % 97), format!("2026-04-{:02}", 1 + number % 28));
    row![number / 5, number % 5, format!("ITEM-{item:07}"), 1 + number % 40, price, due, "Deliver to the north gate"]
        .to_vec()
}

pub fn stock(file: &str) -> Shape {
    let fields: [Field; 5] = [
        ("ITEM", |name| Column::char(name, 15)),
        ("DESCR", |name| Column::char(name, 30)),
        ("ONHAND", |name| Column::packed(name, 9, 0)),
        ("COST", |name| Column::packed(name, 11, 2)),
        ("MOVED", Column::date),
    ];
    Shape::new(file, 1, &fields)
}

fn item(number: u32, version: u32) -> Row {
    let (cost, moved) = (format!("{}.{:02}", number % 700, number % 89), format!("2026-03-{:02}", 1 + version % 28));
    row![format!("ITEM-{number:07}"), format!("Hex bolt, size {}", number % 977), 9_000_000 - version, cost, moved]
        .to_vec()
}

fn movement(table: usize, number: u32, version: u32) -> Change {
    Change { table, rrn: number + 1, before: Some(item(number, version)), after: Some(item(number, version + 1)) }
}

/// A change for each number, so many to a transaction.
pub fn grouped(
    numbers: Range<u32>,
    size: u32,
    change: impl Fn(u32) -> Change + 'static,
) -> Box<dyn Fn() -> Transactions> {
    let change = Rc::new(change);
    Box::new(move || {
        let (change, end) = (change.clone(), numbers.end);
        let transaction = move |first: u32| (first..end.min(first + size)).map(&*change).collect();
        Box::new(numbers.clone().step_by(size as usize).map(transaction))
    })
}

pub fn nothing() -> Box<dyn Fn() -> Transactions> {
    Box::new(|| Box::new(std::iter::empty()))
}

fn items(table: usize, count: u32) -> Box<dyn Fn() -> Transactions> {
    grouped(0..count, 1000, move |number| Change::insert(table, number + 1, item(number, 0)))
}

/// Each number below `count` once, in an order that has no locality.
fn shuffled(count: u32) -> Vec<u32> {
    let mut numbers: Vec<_> = (0..count).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut numbers);
    numbers
}

/// Half of the sales are of an eighth of the items, which lie all over the table.
pub fn order_entry(orders: u32) -> Workload {
    let changes = move || -> Transactions {
        let (mut random, by_rank) = (fastrand::Rng::with_seed(2), shuffled(ITEMS));
        let mut versions = vec![0; ITEMS as usize];
        let mut sale = move |number: u32| {
            let sold = by_rank[(random.f64().powi(3) * f64::from(ITEMS)) as usize];
            versions[sold as usize] += 1;
            [Change::insert(0, number + 1, line(number, sold)), movement(1, sold, versions[sold as usize] - 1)]
        };
        Box::new((0..orders).map(move |order| (order * 5..order * 5 + 5).flat_map(&mut sale).collect()))
    };
    Workload {
        title: format!("Order entry, {} transactions", thousands(orders)),
        tables: vec![lines(), stock("STOCK")],
        seed: items(1, ITEMS),
        changes: Box::new(changes),
    }
}

pub fn inserts(count: u32) -> Workload {
    Workload {
        title: format!("{} inserts", thousands(count)),
        tables: vec![lines()],
        seed: nothing(),
        changes: grouped(0..count, 10, |number| Change::insert(0, number + 1, line(number, number % ITEMS))),
    }
}

/// No row is updated twice.
pub fn updates(count: u32, rows: u32) -> Workload {
    let order = shuffled(rows);
    Workload {
        title: format!("{} uniform updates over {} rows", thousands(count), thousands(rows)),
        tables: vec![stock("STOCK")],
        seed: items(0, rows),
        changes: grouped(0..count, 10, move |number| movement(0, order[number as usize], 0)),
    }
}

/// The oldest rows go.
pub fn purge(count: u32, rows: u32) -> Workload {
    let old = |number| line(number, number % ITEMS);
    Workload {
        title: format!("A purge of {} of {} rows", thousands(count), thousands(rows)),
        tables: vec![lines()],
        seed: grouped(0..rows, 1000, move |number| Change::insert(0, number + 1, old(number))),
        changes: grouped(0..count, 100, move |number| Change {
            table: 0,
            rrn: number + 1,
            before: Some(old(number)),
            after: None,
        }),
    }
}

/// Each table gets `each` changes: inserts, updates and deletes of different rows.
pub fn thin(tables: u32, each: u32) -> Workload {
    const ROWS: u32 = 1000;
    let change = move |number: u32| {
        let (table, turn) = ((number % tables) as usize, number / tables);
        let row = turn * 7 % ROWS;
        match turn % 5 {
            0 | 1 => Change::insert(table, ROWS + turn + 1, item(ROWS + turn, 0)),
            2 | 3 => movement(table, row, 0),
            _ => Change { after: None, ..movement(table, row, 0) },
        }
    };
    let seeded = |number: u32| Change::insert((number / ROWS) as usize, number % ROWS + 1, item(number % ROWS, 0));
    Workload {
        title: format!("{tables} tables, {each} changes each"),
        tables: (0..tables).map(|number| stock(&format!("T{number:03}"))).collect(),
        seed: grouped(0..tables * ROWS, 1000, seeded),
        changes: grouped(0..tables * each.min(ROWS), 5, change),
    }
}

/// `each` order lines for every table.
pub fn library(tables: u32, each: u32) -> Workload {
    let insert = move |number: u32| Change::insert((number / each) as usize, number % each + 1, line(number, number));
    Workload {
        title: format!("{tables} tables of {} rows", thousands(each)),
        tables: (0..tables).map(|number| lines_in(&format!("T{number:03}"))).collect(),
        seed: nothing(),
        changes: grouped(0..tables * each, 1000, insert),
    }
}

/// `count` inserts, and as many updates of other rows.
pub fn wide(columns: u32, count: u32) -> Workload {
    // 1,500 columns fit a page of PostgreSQL only if they are short.
    let kinds: [fn(&str) -> Column; 4] = match columns {
        ..=400 => [
            |name| Column::packed(name, 9, 0),
            |name| Column::char(name, 10),
            |name| Column::packed(name, 9, 2),
            |name| Column::zoned(name, 5, 0),
        ],
        _ => [Column::integer, |name| Column::char(name, 3), Column::smallint, |name| Column::zoned(name, 4, 0)],
    };
    let names: Vec<_> = (0..columns).map(|column| format!("F{column:04}")).collect();
    let fields: Vec<Field> = names.iter().map(String::as_str).zip(kinds.into_iter().cycle()).collect();
    let row = move |number: u32, version: u32| -> Row {
        let value = |column: u32| match (column, (number + column + version) % 1000) {
            (0, _) => number.into(),
            (_, value) if column % 4 == 1 => value.to_string().into(),
            (_, value) => value.into(),
        };
        (0..columns).map(value).collect()
    };
    let change = move |turn: u32| match (turn % 2, turn / 2) {
        (0, number) => Change::insert(0, count + number + 1, row(count + number, 0)),
        (_, number) => Change { table: 0, rrn: number + 1, before: Some(row(number, 0)), after: Some(row(number, 1)) },
    };
    Workload {
        title: format!("{} inserts and updates of {} columns", thousands(2 * count), thousands(columns)),
        tables: vec![Shape::new("WIDE", 1, &fields)],
        seed: grouped(0..count, 100, move |number| Change::insert(0, number + 1, row(number, 0))),
        changes: grouped(0..2 * count, 10, change),
    }
}
