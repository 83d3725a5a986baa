//! Db2's rows to values.
//!
//! Result data has the count of rows at 4, of columns at 8, the size of an indicator at 10 and of a row at 16. From 20
//! come all the indicators, and then the rows. Packed rows begin with the offset of a list of their offsets.

use super::block::{BlockBuilder, Value};
use super::failure::{Failure, damaged};
use super::format::{Column, Contents, Layout};
use super::frame::{array, length, short, slice};
use crate::schema::CodePage;

/// The values of one reply, with the LOBs that it points to.
pub const MAX_BLOCK: usize = 64 << 20;
/// With the start of packed rows.
const EMPTY: usize = 28;
const NULL: u16 = 0xFFFF;
const MAPPING_ERROR: u16 = 0xFFFE;

/// A LOB that is still to be fetched.
pub struct Locator {
    pub handle: [u8; 4],
    pub column: usize,
    pub most_units: usize,
    /// Among the block's values.
    pub place: usize,
}

pub fn decode(
    data: &[u8],
    is_packed: bool,
    columns: &[Column],
    out: &mut BlockBuilder,
) -> Result<Vec<Locator>, Failure> {
    let (count, indicator, row_size) = (length(data, 4)?, usize::from(short(data, 10)?), length(data, 16)?);
    let mut locators = Vec::new();
    if count == 0 && data.len() <= EMPTY {
        return Ok(locators);
    }
    let width = columns.iter().map(|column| column.length).sum::<usize>();
    if usize::from(short(data, 8)?) != columns.len() || !matches!(indicator, 0 | 2) || (!is_packed && row_size < width)
    {
        return Err(damaged("its rows do not have the query's columns"));
    }
    let indicators = slice(data, 20, count * columns.len() * indicator)?;
    let rows = &data[20 + indicators.len()..];
    // A count that is too low would lose rows in silence.
    let (list, end) = if is_packed { (length(rows, 0)?, length(rows, 0)? + 4 * count) } else { (0, count * row_size) };
    if end != rows.len() {
        return Err(damaged(format!("it does not hold the {count} rows that it states")));
    }
    for row in 0..count {
        let mut at = if is_packed { length(rows, list + 4 * row)? } else { row * row_size };
        for (place, column) in columns.iter().enumerate() {
            let taken = match column.layout {
                Layout::Varying if is_packed => 2 + usize::from(short(rows, at)?) * column.unit,
                _ => column.length,
            };
            let field = slice(rows, at, taken)?;
            at += taken;
            let state = if indicator == 0 { 0 } else { short(indicators, 2 * (row * columns.len() + place))? };
            match (state, column.layout) {
                (NULL, _) => out.push(Value::Null),
                (MAPPING_ERROR, _) => {
                    return Err(unreadable(column, "Db2 cannot convert a value, whose bytes are probably invalid"));
                }
                (1.., _) => return Err(unreadable(column, "Db2 has cut a value short")),
                (0, Layout::Fixed) => push(column, field, out)?,
                (0, Layout::Varying) => {
                    push(column, slice(field, 2, usize::from(short(field, 0)?) * column.unit)?, out)?
                }
                (0, Layout::Lob) => push(column, slice(field, 4, length(field, 0)? * column.unit)?, out)?,
                (0, Layout::Locator(most_units)) => {
                    locators.push(Locator { handle: array(field, 0)?, column: place, most_units, place: out.count() });
                    out.push(Value::Null);
                }
            }
            check_size(out.size() + size_of_val(&locators[..]))?;
        }
    }
    Ok(locators)
}

#[inline]
pub fn check_size(bytes: usize) -> Result<(), Failure> {
    if bytes > MAX_BLOCK { Err(damaged(format!("its values take more than {} MiB", MAX_BLOCK >> 20))) } else { Ok(()) }
}

#[inline]
pub fn push(column: &Column, bytes: &[u8], out: &mut BlockBuilder) -> Result<(), Failure> {
    let pushed = match (column.contents, bytes) {
        (Contents::Text(page) | Contents::Clock(page), _) => {
            out.write_text(|out| write_text(page, bytes, out));
            Ok(())
        }
        (Contents::Number(form), _) => form.render(bytes).map(|text| out.push(Value::Text(&text))),
        (Contents::Unknown { sql_type, ccsid }, _) => {
            return Err(unreadable(column, &format!("the type {sql_type} with CCSID {ccsid} is not supported")));
        }
        (Contents::Boolean, [digit @ (0xF0 | 0xF1)]) => {
            out.push(Value::Text(if *digit == 0xF1 { "1" } else { "0" }));
            Ok(())
        }
        (Contents::Boolean, _) => Err("a value is neither true nor false"),
        (Contents::BitData, _) => {
            out.push(Value::Text(&hex::encode_upper(bytes)));
            Ok(())
        }
        (Contents::Bytes, _) => {
            out.push(Value::Bytes(bytes));
            Ok(())
        }
    };
    pushed.map_err(|cause| unreadable(column, cause))
}

/// A journal's fields can hold anything, so what is no text is replaced, as JDBC does. Rows of tables come as bytes.
#[inline]
fn write_text(page: CodePage, bytes: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    let text = match page.decode(bytes, out) {
        Ok(()) if bytes.iter().all(|&byte| byte != 0) => return,
        Ok(()) => String::from_utf8_lossy(&out[start..]).replace('\u{2400}', "\0"),
        Err(_) => String::from_utf16_lossy(&bytes.iter().map(|&byte| page.unit(byte)).collect::<Vec<_>>()),
    };
    out.splice(start.., text.into_bytes());
}

#[cold]
pub fn unreadable(column: &Column, cause: &str) -> Failure {
    Failure::Unreadable(format!("column {} of a result: {cause}", column.name))
}
