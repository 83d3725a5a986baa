//! Random rows and random damage give the same report with hashes and without.

use fastrand::Rng;

use super::*;
use crate::support::setting;

const LETTERS: [char; 7] = ['0', '1', ' ', '\'', 'a', 'é', '\\'];
const KEYS: [&[&str]; 6] = [&["CODE"], &["AMOUNT"], &["NUMBER"], &["STAMP"], &["KIND", "NUMBER"], &[]];

/// Any of the first four fields tells it from the rows of other places.
fn record(table: &Table, place: i64, random: &mut Rng) -> Record {
    let mut text = |most| (0..random.usize(..=most)).map(|_| random.choice(LETTERS).unwrap()).collect();
    let [code, left, right]: [String; 3] = [text(3), text(2), text(2)];
    let stamp = format!("20{:02}-01-01 00:00:00.{place:06}", random.u8(..40));
    let amount = format!("{}.{place:04}", random.i32(-3000..3000));
    let (number, kind) = (place * 4099 - 2_000_000, random.i32(1..3));
    let [left, right] = [left, right].map(|text| Some(text).filter(|_| random.u8(..5) > 0));
    table.record(place as u64 * 3 + 1, row![format!("{code}-{place}"), amount, number, stamp, kind, left, right])
}

#[test]
fn hashes_change_nothing_but_the_transfer() {
    let seed = setting("JRNSYNC_SEED").unwrap_or(1);
    let (mut random, host) = (Rng::with_seed(seed), StandIn::start());
    let table = |(index, key): (usize, &&[&str])| {
        let keys = [Column::varchar("CODE", 9), Column::zoned("AMOUNT", 8, 4), Column::integer("NUMBER")];
        let texts = [Column::varchar("LEFT", 2).nullable(), Column::char("RIGHT", 2).nullable()];
        let columns = [&keys[..], &[Column::timestamp("STAMP"), Column::packed("KIND", 2, 0)], &texts].concat();
        let table = Table::new(&format!("SHOP/T{index}"), columns);
        if key.is_empty() { table } else { table.key(key) }
    };
    let tables: Vec<_> = KEYS.iter().enumerate().map(table).collect();
    let mut damaged = Vec::new();
    for (index, table) in tables.iter().enumerate() {
        let mut records: Vec<_> = (0..ROWS as i64).map(|place| record(table, place, &mut random)).collect();
        host.system().set_rows(table, &format!("T{index}"), &records);
        for new in 0..3 {
            let place = random.usize(..records.len());
            match random.u8(..4) {
                0 => drop(records.swap_remove(place)),
                1 => records.push(record(table, ROWS as i64 + new, &mut random)),
                2 => *records[place].image.last_mut().unwrap() = 0xE9,
                _ => records[place] = record(table, records[place].rrn as i64 / 3, &mut random),
            }
        }
        damaged.push(records);
    }
    let pair = Pair::loaded(host, &tables.iter().collect::<Vec<_>>());
    for (index, records) in damaged.iter().enumerate() {
        pair.host.system().set_rows(&tables[index], &format!("T{index}"), records);
    }
    let [mut with, mut without] = [&[][..], &["--no-hashes"]].map(|flags| pair.reports(flags, 1));
    let [some, all] = [&mut with, &mut without].map(|reports| {
        reports.iter_mut().map(|report| report["rows_transferred"].take().as_u64().unwrap()).sum::<u64>()
    });
    assert_eq!(with, without, "JRNSYNC_SEED={seed}");
    assert!(some < all * 2 / 3, "{some} of {all} rows were transferred");
}
