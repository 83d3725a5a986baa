//! The replica's values as the bytes of a record image. What a column cannot hold exactly is an error.

mod dates;
mod numbers;

pub use dates::{db2_hour_24, db2_timestamp};

use super::code_page::CodePage;
use super::column::Column;
use super::encoding::{Encoding, Slot};
use super::lob::MAX_LOB_BYTES;
use super::value;

impl Column {
    /// Appends the value's bytes in a record, or the contents of a LOB. An error quotes the value and gives the cause,
    /// and `out` may then hold a part.
    pub fn write_bytes(&self, value: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
        self.write(value, out).map_err(|cause| value::quoted(&self.encoding.value_type().render(value), &cause))
    }

    fn write(&self, value: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
        let (value_type, start) = (self.encoding.value_type(), out.len());
        match self.encoding {
            Encoding::Text(slot, page) => fill(slot, page.padding(), out, |out| text(page, value, out))?,
            Encoding::Bytes(slot) if !slot.varying && value.len() < slot.units * slot.unit => {
                return Err(format!("has {} bytes, and the column always has {}", value.len(), self.place.len()));
            }
            Encoding::Bytes(slot) => fill(slot, &[0], out, |out| {
                out.extend_from_slice(value);
                Ok(())
            })?,
            Encoding::Packed(precision) => numbers::packed(value_type, value, precision, out)?,
            Encoding::Zoned(precision) => numbers::zoned(value_type, value, precision, out)?,
            Encoding::Integer { width, scale: scale @ 1.. } => numbers::scaled(value, width, scale, out)?,
            Encoding::DecFloat { digits } => numbers::decfloat(value, digits, out)?,
            Encoding::Boolean => out.push(if value == [0] { 0xF0 } else { 0xF1 }),
            Encoding::Date(format) => dates::date(whole(value), format, out)?,
            Encoding::Time(format) => dates::time(whole(value), format, self.separator, out)?,
            Encoding::Timestamp { precision } => dates::timestamp(whole(value), precision, out)?,
            Encoding::Lob { page: Some(page), .. } => text(page, value, out)?,
            Encoding::Integer { .. }
            | Encoding::Real
            | Encoding::Double
            | Encoding::Lob { .. }
            | Encoding::Opaque { .. } => out.extend_from_slice(value),
        }
        match out.len() - start {
            ..=MAX_LOB_BYTES => Ok(()),
            length => Err(format!("has {length} bytes, and the limit is {} MiB", MAX_LOB_BYTES >> 20)),
        }
    }
}

fn text(page: CodePage, value: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    let text = str::from_utf8(value).map_err(|_| "is not UTF-8")?;
    let lacks = |letter: char| format!("has {letter:?} (U+{:04X}), which CCSID {} lacks", letter as u32, page.ccsid());
    page.write(text, out).map_err(lacks)
}

/// Gives the string that `write` appends its length, if the slot is varying, and its padding.
fn fill(
    slot: Slot,
    padding: &[u8],
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), String>,
) -> Result<(), String> {
    let (start, room) = (out.len() + if slot.varying { 2 } else { 0 }, slot.units * slot.unit);
    out.resize(start, 0);
    write(out)?;
    let length = out.len() - start;
    if length > room {
        return Err(format!("is too long: it takes {length} bytes, and the column has {room}"));
    } else if !length.is_multiple_of(slot.unit) {
        return Err("has an odd number of bytes, and the column counts them in pairs".to_owned());
    } else if slot.varying {
        out[start - 2..start].copy_from_slice(&((length / slot.unit) as u16).to_be_bytes());
    }
    out.extend(padding.iter().cycle().take(room - length));
    Ok(())
}

/// A big-endian integer of up to 8 bytes.
fn whole(value: &[u8]) -> i64 {
    let is_negative = value.first().is_some_and(|&first| first >= 0x80);
    value.iter().fold(-i64::from(is_negative), |sum, &byte| sum << 8 | i64::from(byte))
}
