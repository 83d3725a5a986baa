//! Random rows of every type and code page go through the journal, the replica and `export`.
//!
//! `JRNSYNC_SEED` chooses other rows.

use std::collections::HashMap;

use fastrand::Rng;

use super::*;
use crate::support::setting;

const ROWS: i32 = 60;
const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/schema/code_page/data");
/// Each with its double-byte set.
const MIXED: [(u32, u32); 10] = [
    (930, 4396),
    (939, 4396),
    (1390, 16684),
    (1399, 16684),
    (933, 834),
    (1364, 4930),
    (935, 837),
    (1388, 4933),
    (937, 835),
    (1371, 9027),
];

/// A column, and what makes its values with no help from the encoder.
type Sample = (Column, Box<dyn Fn(&mut Rng) -> Value>);

#[derive(Default)]
struct Samples(Vec<Sample>);

impl Samples {
    fn add<V: Into<Value>>(&mut self, column: impl FnOnce(&str) -> Column, value: impl Fn(&mut Rng) -> V + 'static) {
        self.0.push((column(&format!("F{}", self.0.len())), Box::new(move |random| value(random).into())));
    }

    fn raw<V: Into<Value>>(&mut self, kind: &str, width: usize, more: &str, value: impl Fn(&mut Rng) -> V + 'static) {
        self.add(|name| Column::raw(name, kind, width).with(&format!("invalid = 'stop'{more}")), value);
    }

    /// A fixed and a varying column of 12 bytes. `piece` makes up to 4 of them.
    fn text(
        &mut self,
        ccsid: u32,
        unit: usize,
        pad: &'static [u8],
        piece: impl Fn(&mut Rng) -> Vec<u8> + Clone + 'static,
    ) {
        for is_varying in [false, true] {
            let kind =
                format!("{}{}({})", if is_varying { "var" } else { "" }, ["char", "graphic"][unit - 1], 12 / unit);
            let piece = piece.clone();
            self.raw(&kind, if is_varying { 14 } else { 12 }, &format!(", ccsid = {ccsid}"), move |random| {
                let text = join((0..random.usize(..=3)).map(|_| piece(random)), ccsid);
                let length = ((text.len() / unit) as u16).to_be_bytes().into_iter().filter(|_| is_varying);
                length.chain(text.into_iter().chain(pad.iter().copied().cycle()).take(12)).collect::<Vec<_>>()
            });
        }
    }
}

/// Double bytes that follow each other share their shifts.
fn join(pieces: impl Iterator<Item = Vec<u8>>, ccsid: u32) -> Vec<u8> {
    pieces.fold(Vec::new(), |text, piece| match (&text[..], &piece[..]) {
        ([start @ .., 0x0F], [0x0E, rest @ ..]) if MIXED.iter().any(|it| it.0 == ccsid) => [start, rest].concat(),
        _ => [text, piece].concat(),
    })
}

/// The codes whose character no other code has, less those of the shifts and the euro, which a mixed page has twice.
fn distinct<T: Copy>(codes: Vec<(T, &str)>) -> Vec<T> {
    let mut counts = HashMap::<_, u32>::new();
    codes.iter().for_each(|(_, text)| *counts.entry(*text).or_default() += 1);
    let is_wanted = |text: &str| counts[text] == 1 && !["", "FFFF", "000E", "000F", "€", "\u{3000}"].contains(&text);
    codes.iter().filter(|(_, text)| is_wanted(text)).map(|&(code, _)| code).collect()
}

fn double_bytes(set: u32) -> Vec<u16> {
    let file = std::fs::File::open(format!("{DATA}/double-{set}.gz")).unwrap();
    let text = std::io::read_to_string(flate2::read::GzDecoder::new(file)).unwrap();
    distinct((0x4040..=u16::MAX).zip(text.split('\n')).collect())
}

fn add_text(samples: &mut Samples) {
    for line in std::fs::read_to_string(format!("{DATA}/single-byte.txt")).unwrap().lines() {
        let (ccsid, units) = line.split_once(' ').unwrap();
        let (ccsid, singles) = (ccsid.parse().unwrap(), distinct((0..=u8::MAX).zip(units.split(' ')).collect()));
        let set = MIXED.iter().find(|it| it.0 == ccsid).map(|it| it.1);
        let doubles = set.map(double_bytes).unwrap_or_default();
        if let Some(set) = set {
            let doubles = doubles.clone();
            samples.text(set, 2, &[0x40], move |random| random.choice(&doubles).unwrap().to_be_bytes().to_vec());
        }
        samples.text(ccsid, 1, &[0x40], move |random| match random.choice(&doubles).filter(|_| random.bool()) {
            Some(code) => [&[0x0E][..], &code.to_be_bytes(), &[0x0F]].concat(),
            None => vec![*random.choice(&singles).unwrap()],
        });
    }
    let letter = |random: &mut Rng| {
        let last = random.choice(['\x7F', '\u{2000}', char::MAX]).unwrap();
        random.char(..=last).to_string()
    };
    samples.text(1208, 1, b" ", move |random| letter(random).into_bytes());
    for ccsid in [1200, 13488] {
        samples
            .text(ccsid, 2, b"\0 ", move |random| letter(random).encode_utf16().flat_map(u16::to_be_bytes).collect());
    }
}

fn add_numbers(samples: &mut Samples) {
    for (count, scale) in [(1, 0), (4, 0), (9, 0), (18, 0), (19, 0), (6, 2), (7, 7), (63, 31)] {
        let digits = move |random: &mut Rng| {
            let digits: String = (0..count).map(|_| if random.bool() { '0' } else { random.digit(10) }).collect();
            let is_negative = random.bool() && digits.contains(|digit| digit != '0');
            (digits, if is_negative { 'D' } else { 'F' })
        };
        samples.raw(&format!("packed({count},{scale})"), count / 2 + 1, "", move |random| {
            let (digits, sign) = digits(random);
            Value::hex(&format!("{digits:0>0$}{sign}", count | 1))
        });
        samples.raw(&format!("zoned({count},{scale})"), count, "", move |random| {
            let (digits, sign) = digits(random);
            let zoned = digits.char_indices().flat_map(|(at, digit)| [if at + 1 == count { sign } else { 'F' }, digit]);
            Value::hex(&zoned.collect::<String>())
        });
    }
    for (kind, width) in [("smallint", 2), ("integer", 4), ("bigint", 8), ("binary(5)", 5)] {
        for scale in ["", ", scale = 3"].into_iter().take(if width == 5 { 1 } else { 2 }) {
            samples.raw(kind, width, scale, move |random| (0..width).map(|_| random.u8(..)).collect::<Vec<_>>());
        }
    }
    samples.raw(
        "varbinary(3)",
        5,
        "",
        |random| if random.bool() { vec![0, 1, random.u8(..), 0, 0] } else { vec![0; 5] },
    );
    samples.raw("real", 4, "", |random| (random.u32(..) & !(1 << 23)).to_be_bytes().to_vec());
    samples.raw("double", 8, "", |random| (random.u64(..) & !(1 << 52)).to_be_bytes().to_vec());
    samples.raw("boolean", 1, "", |random| vec![random.u8(0xF0..=0xF1)]);
}

fn add_dates(samples: &mut Samples) {
    for (kind, format, spelling) in [
        ("date", "iso", "%F"),
        ("date", "jis", "%F"),
        ("date", "usa", "%m/%d/%Y"),
        ("date", "eur", "%d.%m.%Y"),
        ("date", "mdy", "%m/%d/%y"),
        ("date", "dmy", "%d/%m/%y"),
        ("date", "ymd", "%y/%m/%d"),
        ("date", "jul", "%y/%j"),
        ("time", "iso", "%H.%M.%S"),
        ("time", "eur", "%H.%M.%S"),
        ("time", "jis", "%T"),
        ("time", "hms", "%T"),
        ("time", "usa", "%I:17 %p"),
        ("timestamp(0)", "iso", "%F-%H.%M.%S"),
        ("timestamp(3)", "iso", "%F-%H.%M.%S%.3f"),
        ("timestamp", "iso", "%F-%H.%M.%S%.6f"),
        ("timestamp(12)", "iso", "%F-%H.%M.%S%.6f000000"),
    ] {
        let spell = move |random: &mut Rng| {
            let year = random.i16(if spelling.contains("%y") { 1969..=2039 } else { 1..=9999 });
            let first = jiff::civil::date(year, 1, 1);
            let day = first.with().day_of_year(random.i16(1..=first.days_in_year())).build().unwrap();
            let moment = day.at(random.i8(0..24), random.i8(0..60), random.i8(0..60), random.i32(0..1_000_000) * 1000);
            moment.strftime(spelling).to_string()
        };
        samples.raw(kind, spell(&mut Rng::with_seed(0)).len(), &format!(", format = '{format}'"), spell);
    }
}

#[test]
fn random_rows_of_every_type_and_code_page_come_back_as_they_went_in() {
    let random = &mut Rng::with_seed(setting("JRNSYNC_SEED").unwrap_or(0));
    let [mut exact, mut by_value] = [(); 2].map(|()| Samples::default());
    [add_text, add_numbers, add_dates].iter().for_each(|add| add(&mut exact));
    // Any bits are a DECFLOAT, and many values have several patterns.
    for (kind, width) in [("decfloat(16)", 8), ("decfloat(34)", 16)] {
        by_value.raw(kind, width, "", move |random| {
            let first = random.u8(..0x78) | random.u8(..) & 0x80;
            [first].into_iter().chain((1..width).map(|_| random.u8(..))).collect::<Vec<_>>()
        });
    }
    let tables = [("SHOP/EXACT", &exact), ("SHOP/BYVALUE", &by_value)].map(|(name, Samples(samples))| {
        let columns = [Column::integer("ID")].into_iter().chain(samples.iter().map(|(column, _)| column.clone()));
        (Table::new(name, columns.collect::<Vec<_>>()).key(&["ID"]), samples)
    });
    let mut shop = Shop::of(&tables.each_ref().map(|(table, _)| table));
    let [records, _] = tables.map(|(table, samples)| {
        let mut row = |id: i32| [id.into()].into_iter().chain(samples.iter().map(|(_, value)| value(random))).collect();
        (0..ROWS).map(|id| shop.add(&table, &Vec::into_boxed_slice(row(id))).image).collect::<Vec<_>>()
    });
    shop.apply_new().exits(0);

    for format in ["records", "csv"] {
        shop.run(&format!("export --out {format} --format {format}")).exits(0);
        shop.run(&format!("verify {format}")).exits(0).says(&format!("EXACT: compared with a copy of {ROWS} rows"));
    }
    let exported = shop.read("records/SHOP.EXACT.bin");
    assert!(exact.0.len() > 150 && exported.len() == records.concat().len(), "{} columns", exact.0.len());
    for (id, (exported, record)) in exported.chunks(records[0].len()).zip(&records).enumerate() {
        let place = exported.iter().zip(record).position(|(exported, own)| exported != own);
        assert_eq!(place, None, "row {id} differs at this byte");
    }
}
