//! Tests through maps, as the other stages use them.

mod any_input;
mod encoding;
mod exports;
mod lobs;
mod maps;
mod objects;
mod records;
mod round_trip;
mod text;
mod values;

use super::{Cell, CodePage, Image, InvalidValue, TableMap, row};

/// A map of `LIB/T` in CCSID 37, with further keys and these columns.
fn map_text(keys: &str, columns: &[&str]) -> String {
    let columns: String = columns.iter().map(|column| format!("  {{ {column} }},\n")).collect();
    format!("source = 'LIB/T'\nccsid = 37\n{keys}\ncolumns = [\n{columns}]\n")
}

fn map(keys: &str, columns: &[&str]) -> TableMap {
    TableMap::parse(&map_text(keys, columns), "t.toml").unwrap()
}

/// A map with the one column `V`. `declaration` is its type, and after a semicolon its other keys.
fn one_column(declaration: &str) -> TableMap {
    match declaration.split_once(';') {
        Some((kind, keys)) => map("", &[&format!("name = 'V', type = '{kind}', {keys}")]),
        None => map("", &[&format!("name = 'V', type = '{declaration}'")]),
    }
}

fn bytes(hex: &str) -> Vec<u8> {
    hex::decode(hex.replace(' ', "")).unwrap()
}

fn ebcdic(text: &str) -> Vec<u8> {
    CodePage::get(37).unwrap().encode(text).unwrap()
}

fn image<'a>(data: &'a [u8], nulls: &'a str) -> Image<'a> {
    Image { data, nulls: nulls.as_bytes(), member: "JAN".parse().unwrap(), rrn: 7 }
}

/// The row's values as PostgreSQL prints them, and its invalid values.
fn decode(map: &TableMap, image: Image) -> Result<(Vec<String>, Vec<String>), String> {
    let (mut out, mut invalid_values) = (Vec::new(), Vec::new());
    map.decode_row(&image, &mut out, &mut invalid_values).map_err(|invalid| invalid.to_string())?;
    let values = row::cells(&out).zip(&map.fields).map(|(cell, field)| match cell {
        Cell::Value(value) => field.value_type.render(value),
        other => format!("{other:?}"),
    });
    Ok((values.collect(), invalid_values.iter().map(InvalidValue::to_string).collect()))
}

/// The value of a map's first column, or `None` if the bytes are invalid.
fn first_value(map: &TableMap, data: &[u8]) -> Option<Vec<u8>> {
    assert_eq!(data.len(), map.width(), "{}", map.text);
    let (mut out, mut invalid_values) = (Vec::new(), Vec::new());
    map.decode_row(&image(data, ""), &mut out, &mut invalid_values).unwrap();
    let value = match row::cells(&out).next().unwrap() {
        Cell::Value(value) => Some(value.to_vec()),
        _ => None,
    };
    assert_eq!(invalid_values.len(), usize::from(value.is_none()));
    value
}

const INVALID: &str = "(invalid)";

#[track_caller]
fn assert_decodes(declaration: &str, data: &[u8], expected: &str) {
    let map = one_column(declaration);
    let value = first_value(&map, data).map(|value| map.fields[0].value_type.render(&value));
    assert_eq!(value.as_deref().unwrap_or(INVALID), expected, "{declaration}: {}", hex::encode_upper(data));
}
