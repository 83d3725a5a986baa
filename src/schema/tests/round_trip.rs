//! Random values of every type go from their bytes into a real PostgreSQL, which judges them, and back.
//!
//! `JRNSYNC_TEST_SEED` chooses other values.

use std::pin::pin;

use bytes::Bytes;
use fastrand::Rng;
use futures_util::{SinkExt, TryStreamExt};
use tokio_postgres::{Client, NoTls};

use super::{bytes, ebcdic, first_value, one_column};
use crate::schema::{Cell, CodePage, ValueType};

const SAMPLES: usize = 200;

/// The bytes of a value, and the same value as text, each made without the decoders.
type Sample = (Vec<u8>, String);

struct Postgres {
    client: Client,
    random: Rng,
}

impl Postgres {
    async fn new() -> Self {
        let (client, connection) = tokio_postgres::connect(&crate::demo::test_database(), NoTls).await.unwrap();
        tokio::spawn(connection);
        let seed = std::env::var("JRNSYNC_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
        Self { client, random: Rng::with_seed(seed) }
    }

    async fn check(&mut self, declaration: &str, mut sample: impl FnMut(&mut Rng) -> Sample) {
        let map = one_column(declaration);
        let value_type = map.fields[0].value_type;
        let mut copy = b"PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0".to_vec();
        let mut values = Vec::new();
        for _ in 0..SAMPLES {
            let (data, text) = sample(&mut self.random);
            let value = first_value(&map, &data).unwrap_or_else(|| panic!("{declaration}: {text} is invalid"));
            let mut exported = Vec::new();
            map.columns[0].parse(&text, &mut exported).unwrap();
            assert_eq!(exported, value, "{declaration}: {text} from a CSV");
            let mut written = Vec::new();
            map.columns[0].write_bytes(&value, &mut written).unwrap();
            assert_eq!(first_value(&map, &written), Some(value.clone()), "{declaration}: {text} in a record");
            copy.extend([0, 2]);
            Cell::Value(&value).write(&mut copy);
            Cell::Value(text.as_bytes()).write(&mut copy);
            values.push((value, text));
        }
        copy.extend([0xFF, 0xFF]);

        let sql_type = sql_type(value_type);
        let create = format!("DROP TABLE IF EXISTS t; CREATE TABLE t (n serial, v {sql_type}, source text)");
        self.client.batch_execute(&create).await.unwrap();
        let mut sink = pin!(self.client.copy_in("COPY t (v, source) FROM STDIN (FORMAT binary)").await.unwrap());
        sink.send(Bytes::from(copy.clone())).await.unwrap();
        sink.finish().await.unwrap();

        let back = self.client.copy_out("COPY (SELECT v, source FROM t ORDER BY n) TO STDOUT (FORMAT binary)").await;
        assert!(back.unwrap().try_collect::<Vec<_>>().await.unwrap().concat() == copy, "{declaration}: other bytes");

        let query = format!("SELECT v = source::{sql_type}, format('%s', v) FROM t ORDER BY n");
        let rows = self.client.query(&query, &[]).await.unwrap();
        assert_eq!(rows.len(), SAMPLES);
        for (row, (value, text)) in rows.iter().zip(values) {
            let (printed, mut parsed): (&str, _) = (row.get(1), Vec::new());
            assert!(row.get::<_, bool>(0), "{declaration}: {text} became {printed}");
            value_type.parse(printed, &mut parsed).unwrap();
            assert_eq!(parsed, value, "{declaration}: {printed}");
            // A float can have two shortest spellings, and PostgreSQL need not choose Rust's.
            if matches!(value_type, ValueType::Real | ValueType::Double) {
                assert_eq!(value_type.render(&value).contains('e'), printed.contains('e'), "{printed}");
            } else {
                assert_eq!(value_type.render(&value), printed, "{declaration}");
            }
        }
    }
}

fn sql_type(value_type: ValueType) -> String {
    match value_type {
        ValueType::Numeric(Some((digits, scale))) => format!("numeric({digits},{scale})"),
        ValueType::Numeric(None) => "numeric".to_owned(),
        ValueType::Double => "float8".to_owned(),
        other => format!("{other:?}"),
    }
}

/// Often 0, so that whole groups of digits are.
fn digits(random: &mut Rng, count: usize) -> String {
    let zeros = random.choice([0.0, 0.5, 0.95]).unwrap();
    (0..count).map(|_| if random.f32() < zeros { '0' } else { random.digit(10) }).collect()
}

fn signed(random: &mut Rng, precision: usize, scale: usize) -> (String, char, String) {
    let (digits, sign) = (digits(random, precision), random.choice("ABCDEF".chars().collect::<Vec<_>>()).unwrap());
    let (whole, fraction) = digits.split_at(precision - scale);
    let minus = if "BD".contains(sign) { "-" } else { "" };
    let text = format!("{minus}{whole}{}{fraction}", if scale > 0 { "." } else { "" });
    (digits, sign, text)
}

#[tokio::test]
async fn packed_and_zoned_numbers_come_back_exact() {
    let mut postgres = Postgres::new().await;
    let mut shapes = vec![(1, 0), (4, 0), (5, 0), (9, 0), (10, 0), (18, 0), (19, 0), (63, 0), (63, 63), (6, 6)];
    shapes.extend((1..=4).map(|scale| (postgres.random.usize(4..=63), scale)));
    for (precision, scale) in shapes {
        let packed = |random: &mut Rng| {
            let (digits, sign, text) = signed(random, precision, scale);
            (bytes(&format!("{digits:0>width$}{sign}", width = precision | 1)), text)
        };
        postgres.check(&format!("packed({precision},{scale})"), packed).await;
        let zoned = |random: &mut Rng| {
            let (digits, sign, text) = signed(random, precision, scale);
            let zone = |place| if place == precision - 1 { sign } else { 'F' };
            (bytes(&digits.char_indices().flat_map(|(place, digit)| [zone(place), digit]).collect::<String>()), text)
        };
        postgres.check(&format!("zoned({precision},{scale})"), zoned).await;
    }
}

#[tokio::test]
async fn integers_floats_and_booleans_come_back_exact() {
    let mut postgres = Postgres::new().await;
    for (kind, width) in [("smallint", 2), ("integer", 4), ("bigint", 8)] {
        for scale in [0, 1, 5] {
            let sample = |random: &mut Rng| {
                let number = random.i64(..) >> random.usize(64 - 8 * width..64);
                let text = if scale == 0 { number.to_string() } else { format!("{number}E-{scale}") };
                (number.to_be_bytes()[8 - width..].to_vec(), text)
            };
            postgres.check(&format!("{kind}; scale = {scale}"), sample).await;
        }
    }
    let real = |bits: u32| (bits.to_be_bytes().to_vec(), format!("{:e}", f32::from_bits(bits)));
    postgres.check("real", |random| real(random.u32(..))).await;
    let double = |bits: u64| (bits.to_be_bytes().to_vec(), format!("{:e}", f64::from_bits(bits)));
    postgres.check("double", |random| double(random.u64(..))).await;
    postgres.check("double", |random| double((random.f64() * 10_f64.powi(random.i32(-6..18))).to_bits())).await;
    postgres
        .check("boolean", |random| random.choice([(vec![0xF0], "0".into()), (vec![0xF1], "1".into())]).unwrap())
        .await;
}

/// Densely packed decimal, by the encoding table of IEEE 754, whose names for the bits these are.
fn declet(digits: &[u8]) -> u128 {
    let [[a, b, c, d], [e, f, g, h], [i, j, k, m]] = [0, 1, 2].map(|n| [3, 2, 1, 0].map(|bit| digits[n] >> bit & 1));
    let bits = match (a, e, i) {
        (0, 0, 0) => [b, c, d, f, g, h, 0, j, k, m],
        (0, 0, _) => [b, c, d, f, g, h, 1, 0, 0, m],
        (0, _, 0) => [b, c, d, j, k, h, 1, 0, 1, m],
        (_, 0, 0) => [j, k, d, f, g, h, 1, 1, 0, m],
        (_, _, 0) => [j, k, d, 0, 0, h, 1, 1, 1, m],
        (_, 0, _) => [f, g, d, 0, 1, h, 1, 1, 1, m],
        (0, _, _) => [b, c, d, 1, 0, h, 1, 1, 1, m],
        _ => [0, 0, d, 1, 1, h, 1, 1, 1, m],
    };
    bits.iter().fold(0, |sum, &bit| sum << 1 | u128::from(bit))
}

#[tokio::test]
async fn decfloats_come_back_exact() {
    let mut postgres = Postgres::new().await;
    // PostgreSQL 13 has no infinite numeric.
    let has_infinity = postgres.client.batch_execute("SELECT 'Infinity'::numeric").await.is_ok();
    let specials = &[(0x7C, "NaN"), (0x78, "Infinity"), (0xF8, "-Infinity")][..if has_infinity { 3 } else { 1 }];
    for (precision, width, exponent_bits, bias) in [(16, 8, 8, 398), (34, 16, 12, 6176)] {
        let sample = |random: &mut Rng| {
            if let Some((first, text)) = specials.get(random.usize(..50)) {
                return ([vec![*first], vec![0; width - 1]].concat(), text.to_string());
            }
            let (negative, digits) = (random.bool(), digits(random, precision));
            let biased =
                if random.bool() { random.u128(..3 << exponent_bits) } else { random.u128(bias - 40..bias + 9) };
            let (first, top) = (u128::from(digits.as_bytes()[0] - b'0'), biased >> exponent_bits);
            let combination = if first < 8 { top << 3 | first } else { 0b11000 | top << 1 | first & 1 };
            let top_bits =
                (u128::from(negative) << 5 | combination) << exponent_bits | biased & ((1 << exponent_bits) - 1);
            let bits = digits.as_bytes()[1..].chunks(3).fold(top_bits, |sum, three| sum << 10 | declet(three));
            let text = format!("{}{digits}E{}", if negative { "-" } else { "" }, biased as i32 - bias as i32);
            (bits.to_be_bytes()[16 - width..].to_vec(), text)
        };
        postgres.check(&format!("decfloat({precision})"), sample).await;
    }
}

fn moment(random: &mut Rng, years: std::ops::RangeInclusive<i16>) -> jiff::civil::DateTime {
    let first = jiff::civil::date(random.i16(years), 1, 1);
    let day = first.with().day_of_year(random.i16(1..=first.days_in_year())).build().unwrap();
    day.at(random.i8(0..24), random.i8(0..60), random.i8(0..60), random.i32(0..1_000_000) * 1000)
}

#[tokio::test]
async fn dates_and_times_come_back_exact_in_every_format() {
    let mut postgres = Postgres::new().await;
    for (declaration, stored, shown) in [
        ("date; format = 'iso'", "%Y-%m-%d", "%F"),
        ("date; format = 'jis'", "%Y-%m-%d", "%F"),
        ("date; format = 'usa'", "%m/%d/%Y", "%F"),
        ("date; format = 'eur'", "%d.%m.%Y", "%F"),
        ("date; format = 'mdy'", "%m/%d/%y", "%F"),
        ("date; format = 'dmy'", "%d-%m-%y", "%F"),
        ("date; format = 'ymd'", "%y,%m,%d", "%F"),
        ("date; format = 'jul'", "%y/%j", "%F"),
        ("time; format = 'iso'", "%H.%M.%S", "%T"),
        ("time; format = 'hms'", "%H:%M:%S", "%T"),
        ("time; format = 'usa'", "%I:17 %p", "%H:17:00"),
        ("timestamp(0)", "%F-%H.%M.%S", "%F %T"),
        ("timestamp(3)", "%F-%H.%M.%S%.3f", "%F %T%.3f"),
        ("timestamp", "%F-%H.%M.%S%.6f", "%F %T%.6f"),
        ("timestamp(12)", "%F-%H.%M.%S%.6f999999", "%F %T%.6f"),
    ] {
        let sample = |random: &mut Rng| {
            let moment = moment(random, if stored.contains("%y") { 1940..=2039 } else { 1..=9999 });
            let stored = stored.replace("%y", &format!("{:02}", moment.year() % 100));
            (ebcdic(&moment.strftime(&stored).to_string()), moment.strftime(shown).to_string())
        };
        postgres.check(declaration, sample).await;
    }
}

/// A varying string of `room` bytes, with rubbish in those not used.
fn varying(units: usize, used: &[u8], room: usize) -> Vec<u8> {
    [&(units as u16).to_be_bytes(), used, &vec![0x0E; room - used.len()]].concat()
}

#[tokio::test]
async fn strings_come_back_exact() {
    let mut postgres = Postgres::new().await;
    let text = |random: &mut Rng, last| (0..random.usize(..=5)).map(|_| random.char('\x01'..=last)).collect::<String>();
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>();
    for ccsid in [37, 273, 500] {
        let sample = |random: &mut Rng| {
            let text = text(random, '\u{FF}').trim_end_matches(' ').to_owned();
            (CodePage::get(ccsid).unwrap().encode(&format!("{text:9}")).unwrap(), text)
        };
        postgres.check(&format!("char(9); ccsid = {ccsid}"), sample).await;
    }
    let utf8 = |text: String| (varying(text.len(), text.as_bytes(), 20), text);
    postgres.check("varchar(20); ccsid = 1208", |random| utf8(text(random, char::MAX))).await;
    let vargraphic = |text: String| (varying(text.encode_utf16().count(), &utf16(&text), 20), text);
    postgres.check("vargraphic(10); ccsid = 1200", |random| vargraphic(text(random, char::MAX))).await;
    let graphic = |text: String| (utf16(&format!("{text:5}")), text.trim_end_matches(' ').to_owned());
    postgres.check("graphic(5); ccsid = 13488", |random| graphic(text(random, '\u{D7FF}'))).await;
    let mixed = |random: &mut Rng| {
        let pieces = [("C1", "A"), ("0E45620F", "日"), ("0E456245660F", "日本"), ("0E0F", ""), ("40", " ")];
        let (hex, text): (String, String) = (0..3).map(|_| random.choice(pieces).unwrap()).unzip();
        (varying(hex.len() / 2, &bytes(&hex), 18), text)
    };
    postgres.check("varchar(18); ccsid = 939", mixed).await;
    let binary = |bytes: &[u8]| format!("\\x{}", hex::encode(bytes));
    let fixed = |data: [u8; 8]| (data.to_vec(), binary(&data));
    postgres.check("binary(8)", |random| fixed(random.u64(..).to_be_bytes())).await;
    let short = |used: &[u8]| (varying(used.len(), used, 8), binary(used));
    postgres.check("varbinary(8)", |random| short(&random.u64(..).to_be_bytes()[random.usize(..=8)..])).await;
}
