//! A data area as a table of one row, whose columns lie over the area's bytes.
//!
//! The row keeps those bytes too. A change can cut through a column, and its value alone does not give them back.

use super::column::Column;
use super::encoding::Encoding;
use super::image::{Image, InvalidValue};
use super::row::{self, Cell};
use super::table_map::TableMap;
use super::value;
use crate::name::Name;

/// An area's row of `QSYS2.DATA_AREA_INFO`, of which an export may leave columns out.
pub struct AreaInfo<'a> {
    pub area_type: Option<&'a str>,
    pub length: Option<&'a str>,
    pub decimals: Option<&'a str>,
    pub value: Option<&'a str>,
    pub hex: Option<&'a str>,
}

pub struct AreaScalar {
    /// A number, which is 0 or 1 if it `is_logical`.
    pub text: String,
    pub is_logical: bool,
}

impl AreaInfo<'_> {
    /// In the order of the fields.
    pub const COLUMNS: [&'static str; 5] =
        ["DATA_AREA_TYPE", "LENGTH", "DECIMAL_POSITIONS", "DATA_AREA_VALUE", "DATA_AREA_BINARY_VALUE"];
}

impl TableMap {
    pub const AREA_BYTES: &str = "_bytes";
    /// The `_rrn` of the one row.
    pub const AREA_RRN: u64 = 1;

    /// Zeroes the skipped columns, which must not reach the replica as bytes either.
    pub fn hide_skipped(&self, area: &mut [u8]) {
        for column in self.columns.iter().filter(|column| column.skip) {
            area.get_mut(column.place.clone()).unwrap_or_default().fill(0);
        }
    }

    /// Whether the bytes that were kept under the older map are all that this one reads.
    pub fn reads_area_of(&self, older: &Self) -> bool {
        let is_apart =
            |new: &Column, old: &Column| new.place.end <= old.place.start || old.place.end <= new.place.start;
        let was_kept = |new: &Column| older.columns.iter().all(|old| !old.skip || is_apart(new, old));
        self.width() == older.width() && self.columns.iter().all(|column| column.skip || was_kept(column))
    }

    /// Whether it is the map of a `*DEC` area of so many bytes and decimal positions.
    pub fn is_decimal_area(&self, width: usize, decimals: usize) -> bool {
        let is_packed =
            |column: &Column| matches!(column.encoding, Encoding::Packed(size) if usize::from(size.scale) == decimals);
        self.width() == width && matches!(&self.columns[..], [only] if is_packed(only))
    }

    /// As [`Self::decode_row`], for a copy of a data area.
    pub fn decode_area(
        &self,
        mut area: Vec<u8>,
        out: &mut Vec<u8>,
        invalid_values: &mut Vec<InvalidValue>,
    ) -> Result<(), String> {
        self.hide_skipped(&mut area);
        let image = Image { data: &area, nulls: &[], member: Name::BLANK, rrn: Self::AREA_RRN };
        self.decode_row(&image, out, invalid_values)
            .map_err(|invalid| format!("{invalid}. Correct the column's type, or set its `invalid`, in {}", self.file))
    }

    /// The bytes of a data area's row. After a promotion its columns may have moved on from its `_bytes`, which still
    /// serve where they say the same. An error has the place of each field that does not fit, and the cause.
    pub fn area_of_row(&self, row: &[u8]) -> Result<Vec<u8>, Vec<(usize, String)>> {
        let kept = match row::cells(row).nth(self.fields.len() - 1) {
            Some(Cell::Value(bytes)) if bytes.len() == self.width() => Some(bytes),
            _ => None,
        };
        let mut area = kept.map_or_else(|| vec![0; self.width()], <[u8]>::to_vec);
        let mut misfits = Vec::new();
        for (place, (field, cell)) in self.fields.iter().zip(row::cells(row)).enumerate() {
            let Some(column) = self.column_of(field) else { continue };
            let mut bytes = Vec::new();
            let is_kept =
                kept.is_some_and(|kept| match column.encoding.decode(&kept[column.place.clone()], &mut bytes) {
                    Ok(()) => cell == Cell::Value(&bytes),
                    Err(_) => column.may_stand_in(cell),
                });
            bytes.clear();
            match cell {
                _ if is_kept => {}
                Cell::Value(value) => match column.write_bytes(value, &mut bytes) {
                    Ok(()) => area[column.place.clone()].copy_from_slice(&bytes),
                    Err(cause) => misfits.push((place, cause)),
                },
                Cell::Null | Cell::Absent => {
                    misfits.push((place, "it has no value, which a data area needs".to_owned()))
                }
            }
        }
        if misfits.is_empty() { Ok(area) } else { Err(misfits) }
    }

    /// The value of a `*DEC` or `*LGL` area, which is what a map of one packed number or one boolean stands for.
    pub fn area_scalar(&self, area: &[u8]) -> Option<AreaScalar> {
        let [Column { encoding: encoding @ (Encoding::Packed(_) | Encoding::Boolean), .. }] = &self.columns[..] else {
            return None;
        };
        let (mut value, is_logical) = (Vec::new(), *encoding == Encoding::Boolean);
        encoding.decode(area, &mut value).ok()?;
        let text = if is_logical { value[0].to_string() } else { encoding.value_type().render(&value) };
        Some(AreaScalar { text, is_logical })
    }

    /// The area's bytes, unless the map does not fit it.
    pub fn area_from_info(&self, info: &AreaInfo) -> Result<Vec<u8>, String> {
        let number = |text: Option<&str>| text.and_then(|text| text.trim().parse::<usize>().ok());
        let (area_type, length, decimals) = (info.area_type.map(str::trim), number(info.length), number(info.decimals));
        let is_packed = matches!(self.columns[..], [Column { encoding: Encoding::Packed(_), .. }]);
        let is_decimal = area_type.map_or(is_packed, |area_type| area_type == "*DEC");
        let misfit =
            |needs: String| Err(format!("{} does not fit the data area, which {needs}. Correct the map", self.file));
        match (length, decimals.unwrap_or(0)) {
            (Some(digits), scale) if area_type == Some("*DEC") && !self.is_decimal_area(digits / 2 + 1, scale) => {
                return misfit(format!("needs one column, of type packed({digits},{scale})"));
            }
            (Some(length), _) if !is_decimal && length != self.width() => {
                return misfit(format!("has {length} bytes, and not {}", self.width()));
            }
            _ => {}
        }
        // IBM does not say what the binary value of a number is.
        let prefers_text = (is_decimal || area_type == Some("*LGL")) && info.value.is_some();
        if let Some(hex) = info.hex.map(str::trim).filter(|hex| !hex.is_empty() && !prefers_text) {
            let bytes =
                hex::decode(hex).map_err(|_| value::quoted(hex, "is not hex: export the binary value with HEX()"))?;
            return match bytes.len() == self.width() {
                true => Ok(bytes),
                false => misfit(format!("has {} bytes, and not {}", bytes.len(), self.width())),
            };
        }
        // The text of a `*CHAR` area is its characters, in which a zoned number has no point.
        let is_spelled = |column: &Column| match column.encoding {
            Encoding::Zoned(size) => size.scale == 0,
            other => is_decimal || matches!(other, Encoding::Text(..) | Encoding::Boolean),
        };
        match (&self.columns[..], info.value) {
            ([only], Some(value)) if is_spelled(only) => only.encode(value),
            _ => Err(
                "the value as text does not give the bytes of the map's columns. Export HEX(DATA_AREA_BINARY_VALUE) \
                      AS DATA_AREA_BINARY_VALUE too"
                    .to_owned(),
            ),
        }
    }
}

impl Column {
    /// The bytes that a field of a CSV export stands for, with the signs that IBM i prefers.
    pub fn encode(&self, text: &str) -> Result<Vec<u8>, String> {
        let (mut value, mut bytes) = (Vec::new(), Vec::new());
        self.parse(text, &mut value)?;
        // The other types have several spellings of one value.
        let is_told = match self.encoding {
            Encoding::Text(slot, page) => !slot.varying && page.is_ebcdic(),
            Encoding::Bytes(slot) => !slot.varying,
            Encoding::Integer { .. } | Encoding::Packed(_) | Encoding::Zoned(_) | Encoding::Boolean => true,
            other => matches!(other, Encoding::Real | Encoding::Double),
        };
        (is_told && self.write_bytes(&value, &mut bytes).is_ok()).then_some(bytes).ok_or_else(|| {
            value::quoted(
                text,
                "does not tell the data area's bytes. Export DATA_AREA_BINARY_VALUE of QSYS2.DATA_AREA_INFO",
            )
        })
    }
}
