//! A column as the host server describes it, and its values as they lie in a row.

use super::super::datum::{Datum, timestamp};
use super::super::result::{Column, Kind};
use super::super::select::unquote;
use super::super::tables;
use super::frame::{put_parameter, put_u16, put_u32};
use super::text::{BLANK, EBCDIC, NO_TEXT, UTF_16, put_ebcdic, utf_16};

const DESCRIPTOR: usize = 48;

#[derive(Clone, Default)]
pub struct Field {
    name: String,
    /// Db2's number for the type, which is one more if the column can be NULL.
    sql_type: usize,
    form: Form,
    /// The bytes that it takes in a row that is not compressed.
    pub slot: usize,
    precision: usize,
    scale: usize,
    pub ccsid: u16,
    /// A LOB's greatest length.
    lob_bytes: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Form {
    #[default]
    Fixed,
    /// After a length of two bytes.
    Varying,
    /// After a length of four bytes. Compression leaves its slot whole.
    InlineLob,
    Locator,
}

impl Field {
    pub fn new(position: usize, column: &Column, lob_threshold: usize) -> Self {
        let mut field = match column.kind {
            Kind::Text { length, wide, lob } => {
                Self::string(if wide { UTF_16 } else { EBCDIC }, length, lob, lob_threshold)
            }
            Kind::Binary { length, lob } => Self::string(NO_TEXT, length, lob, lob_threshold),
            Kind::Integer => Self { sql_type: 496, slot: 4, precision: 9, ..Self::default() },
            Kind::Decimal { precision, scale } => {
                Self { sql_type: 484, slot: precision / 2 + 1, precision, scale, ..Self::default() }
            }
            Kind::Timestamp => {
                Self { sql_type: 392, slot: 26, precision: 6, scale: 26, ccsid: EBCDIC, ..Self::default() }
            }
            Kind::Stored(ref column) => Self::stored(column, lob_threshold),
        };
        field.sql_type += usize::from(!matches!(&column.kind, Kind::Stored(column) if !column.nullable));
        // Db2 numbers the expressions that have no name.
        let is_name = column.name.starts_with('"') || !column.name.contains(['(', '\'', ' ']);
        field.name = if is_name { unquote(&column.name) } else { format!("{position:05}") };
        field
    }

    fn string(ccsid: u16, length: usize, lob: bool, lob_threshold: usize) -> Self {
        let (bytes, [varying, inline, locator]) = match ccsid {
            NO_TEXT => (length, [908, 404, 960]),
            UTF_16 => (2 * length, [464, 412, 968]),
            _ => (length, [448, 408, 964]),
        };
        let field = Self { ccsid, ..Self::default() };
        match lob {
            // The place of a number's scale holds a string's length.
            false => Self { sql_type: varying, form: Form::Varying, slot: 2 + bytes, scale: length, ..field },
            true if bytes <= lob_threshold => {
                Self { sql_type: inline, form: Form::InlineLob, slot: 4 + bytes, lob_bytes: bytes, ..field }
            }
            true => Self { sql_type: locator, form: Form::Locator, slot: 4, lob_bytes: bytes, ..field },
        }
    }

    fn stored(column: &tables::Column, lob_threshold: usize) -> Self {
        let size = |index: usize| column.sizes.get(index).copied();
        let lob = |ccsid| Self::string(ccsid, size(0).unwrap_or(1 << 20), true, lob_threshold);
        let (sql_type, ccsid) = match column.data_type {
            "BLOB" | "XML" => return lob(NO_TEXT),
            "CLOB" => return lob(EBCDIC),
            "DBCLOB" => return lob(UTF_16),
            "CHAR" => (452, NO_TEXT),
            "BINARY" => (912, NO_TEXT),
            "VARBIN" => (908, NO_TEXT),
            "ROWID" => (904, NO_TEXT),
            "VARCHAR" => (448, EBCDIC),
            "GRAPHIC" => (468, UTF_16),
            "VARG" => (464, UTF_16),
            "DATE" => (384, EBCDIC),
            "TIME" => (388, EBCDIC),
            "TIMESTMP" => (392, EBCDIC),
            "FLOAT" => (480, 0),
            "DECIMAL" => (484, 0),
            "NUMERIC" => (488, 0),
            "BIGINT" => (492, 0),
            "INTEGER" => (496, 0),
            "SMALLINT" => (500, 0),
            "DECFLOAT" => (996, 0),
            "BOOLEAN" => (2436, 0),
            other => panic!("the stand-in cannot describe {other}"),
        };
        let (precision, scale) = match (column.data_type, ccsid) {
            ("TIMESTMP", _) => (size(0).unwrap_or(6), column.width),
            (_, 0) => (size(0).unwrap_or(0), size(1).unwrap_or(0)),
            _ => (0, size(0).unwrap_or(column.width)),
        };
        Self { sql_type, ccsid, slot: column.width, precision, scale, ..Self::default() }
    }

    pub fn is_locator(&self) -> bool {
        self.form == Form::Locator
    }

    /// The bytes of what a length counts.
    pub fn unit(&self) -> usize {
        if self.ccsid == UTF_16 { 2 } else { 1 }
    }

    /// What the value takes in a compressed row.
    pub fn compressed_length(&self, datum: &Datum) -> usize {
        match datum {
            _ if self.form != Form::Varying => self.slot,
            Datum::Text(text) if text.is_ascii() => 2 + self.unit() * text.len(),
            Datum::Text(text) => 2 + self.unit() * text.encode_utf16().count(),
            _ => 2 + datum.bytes().map_or(0, <[u8]>::len),
        }
    }

    pub fn put(&self, out: &mut Vec<u8>, datum: &Datum, locator: usize, compressed: bool) {
        let start = out.len();
        match self.form {
            Form::Fixed => self.put_value(out, datum),
            Form::Locator => put_u32(out, locator),
            Form::Varying | Form::InlineLob => {
                let prefix = if self.form == Form::Varying { 2 } else { 4 };
                out.resize(start + prefix, 0);
                self.put_value(out, datum);
                let length = ((out.len() - start - prefix) / self.unit()) as u32;
                out[start..start + prefix].copy_from_slice(&length.to_be_bytes()[4 - prefix..]);
            }
        }
        if !compressed || self.form != Form::Varying {
            out.resize(start + self.slot, if self.ccsid == EBCDIC { BLANK } else { 0 });
        }
    }

    pub fn put_value(&self, out: &mut Vec<u8>, datum: &Datum) {
        match datum {
            Datum::Text(text) if self.ccsid == UTF_16 => out.extend(utf_16(text)),
            Datum::Text(text) => put_ebcdic(out, text),
            Datum::Integer(number) => out.extend(number.to_be_bytes()),
            Datum::Decimal { unscaled, .. } => {
                let (digits, sign) = (2 * self.slot - 1, if *unscaled < 0 { 'D' } else { 'F' });
                out.extend(hex::decode(format!("{:0digits$}{sign}", unscaled.unsigned_abs())).unwrap());
            }
            Datum::Timestamp(time) => put_ebcdic(out, &timestamp(*time)),
            _ => out.extend_from_slice(datum.bytes().unwrap_or_default()),
        }
    }
}

/// The super extended format: a descriptor for each field, and after them the names.
pub fn put_description(out: &mut Vec<u8>, fields: &[Field]) {
    put_u32(out, 0);
    put_u32(out, fields.len());
    // Dates and times are in ISO format.
    out.extend([5, 2, 1, 1]);
    put_u32(out, fields.iter().map(|field| field.slot).sum());
    let mut names = Vec::new();
    for (index, field) in fields.iter().enumerate() {
        let (start, name_start) = (out.len(), names.len());
        put_parameter(&mut names, 0x3840, |out| {
            out.extend(EBCDIC.to_be_bytes());
            put_ebcdic(out, &field.name);
        });
        put_u16(out, DESCRIPTOR);
        put_u16(out, field.sql_type);
        put_u32(out, field.slot);
        put_u16(out, field.scale);
        put_u16(out, field.precision);
        out.extend(field.ccsid.to_be_bytes());
        out.push(0xF0);
        out.resize(start + 26, 0);
        put_u32(out, field.lob_bytes);
        out.resize(start + 32, 0);
        // Counted from this descriptor.
        put_u32(out, (fields.len() - index) * DESCRIPTOR + name_start);
        put_u32(out, names.len() - name_start);
        out.resize(start + DESCRIPTOR, 0);
    }
    out.extend(names);
}
