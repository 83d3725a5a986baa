//! No bytes and no text make a decoder or the map reader panic, and what they accept holds together.

use std::collections::HashSet;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::{image, map_text, one_column};
use crate::schema::{Cell, TableMap, ValueType, row};

static MAPS: LazyLock<Vec<TableMap>> = LazyLock::new(|| {
    let declarations = "char(3)|char(3); ccsid = 290|varchar(6); ccsid = 1399|char(4); ccsid = 1208|\
        graphic(2); ccsid = 1200|vargraphic(2); ccsid = 834|varbinary(2)|packed(2,1)|packed(63,7)|zoned(2,0)|\
        smallint|bigint; scale = 3|real|double|decfloat(16)|decfloat(34)|boolean|date|date; format = 'mdy'|\
        date; format = 'jul'|time|time; format = 'usa'|timestamp(0)|timestamp(12)";
    declarations.split('|').map(one_column).collect()
});

/// Mostly the bytes that take a decoder past its first check.
fn data() -> impl Strategy<Value = Vec<u8>> {
    let likely = select(&[0x00, 0x01, 0x0E, 0x0F, 0x40, 0x45, 0x4B, 0x60, 0x61, 0xF0, 0xF1, 0xF2, 0xF9][..]);
    prop::collection::vec(prop_oneof![3 => likely, 1 => any::<u8>()], 0..40)
}

fn text_of(pieces: &'static str, most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(select(pieces.split('|').collect::<Vec<_>>()), 0..most).prop_map(|pieces| pieces.concat())
}

/// What the other stages rely on, whatever the map's text was.
fn assert_is_usable(map: &TableMap) {
    let mut end = 0;
    for column in &map.columns {
        assert_eq!(column.place.start, end, "{} does not follow the column before it", column.name);
        end = column.place.end;
    }
    let names: HashSet<_> = map.fields.iter().map(|field| &field.name).collect();
    assert_eq!(names.len(), map.fields.len());
    for name in names.into_iter().chain([&map.target.schema, &map.target.table]) {
        assert!((1..=63).contains(&name.len()) && !name.contains('\0'), "PostgreSQL cannot take the name {name:?}");
    }
    assert!(
        !map.key.is_empty()
            && map
                .key
                .iter()
                .chain(map.indexes.iter().flat_map(|index| &index.fields))
                .all(|&at| at < map.fields.len())
    );
    assert!(map.key_fields().filter_map(|field| field.column).all(|column| !map.columns[column].nullable));

    // The key is the first column, a packed number. Zeros are a value of each of the others.
    let (mut record, mut out) = (vec![0; map.width()], Vec::new());
    record[map.columns[0].place.end - 1] = 0x0F;
    assert_eq!(map.decode_row(&image(&record, ""), &mut out, &mut Vec::new()), Ok(()));
    assert_eq!(row::cells(&out).count(), map.fields.len());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        failure_persistence: None,
        rng_seed: RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_bytes_give_a_whole_row_or_an_error(data in data()) {
        for map in MAPS.iter() {
            let (mut out, value_type) = (Vec::new(), map.fields[0].value_type);
            let decoded = map.decode_row(&image(&data, ""), &mut out, &mut Vec::new());
            prop_assert_eq!(decoded.is_ok(), data.len() >= map.width());
            prop_assert_eq!(row::cells(&out).count(), if decoded.is_ok() { 2 } else { 0 });
            if let Some(Cell::Value(value)) = row::cells(&out).next() {
                let mut again = Vec::new();
                prop_assert_eq!(value_type.parse(&value_type.render(value), &mut again), Ok(()));
                prop_assert_eq!(again, value);
            }
            let width = match value_type {
                ValueType::SmallInt => Some(2),
                ValueType::Integer | ValueType::Real | ValueType::Date => Some(4),
                ValueType::BigInt | ValueType::Double | ValueType::Time | ValueType::Timestamp => Some(8),
                _ => None,
            };
            let is_hex = value_type.render(&data) == format!("\\x{}", hex::encode(&data));
            prop_assert!(width.is_none_or(|width| is_hex == (data.len() != width)), "{value_type:?}");
            prop_assert!(!map.describe_key(&data).contains('\n'));
        }
    }

    #[test]
    fn any_text_gives_a_value_or_nothing(
        text in text_of("0|1|12|24|2024|99999999|-|+|.|,|/|:| |e|E-32768|e32767|T|AM|PM|é|\0|NaN|X'|'|2024-02-29|10:00:00", 9),
    ) {
        for map in MAPS.iter() {
            let (mut value, mut again, value_type) = (Vec::new(), Vec::new(), map.fields[0].value_type);
            if map.columns[0].parse(&text, &mut value).is_ok() {
                prop_assert_eq!(value_type.parse(&value_type.render(&value), &mut again), Ok(()));
            }
            prop_assert_eq!(again, value);
        }
    }

    #[test]
    fn any_damage_to_a_map_gives_a_map_or_names_the_file(
        at in any::<Index>(),
        cut in 0..6_usize,
        piece in text_of("'|\"|(|)|,|.|/|[|]|{|}|=|\n|0|-1|99999999999999999999|é|\\u0000|\u{feff}|ID|skip = true,", 3),
    ) {
        let mut text = map_text(
            "target = 'a.b'\nkey = ['ID']\nmembers = 'all'\nindexes = [['V']]",
            &[
                "name = 'ID', type = 'packed(9,2)', default = 1.5",
                "name = 'L', type = 'blob', length = 40, skip = true",
                "name = 'V', type = 'vargraphic(4)', ccsid = 1200, target = 'w'",
                "name = 'N', type = 'integer', scale = 2, invalid = 'zero'",
            ],
        );
        let start = at.index(text.len());
        text.replace_range(start..(start + cut).min(text.len()), &piece);
        match TableMap::parse(&text, "t.toml") {
            Ok(map) => assert_is_usable(&map),
            Err(error) => prop_assert!(error.to_string().starts_with("t.toml")),
        }
    }
}
