//! A column's `type`, with the keys that refine it, as an encoding.

use std::ops::RangeInclusive;

use super::section::{MapError, Parsed, Section, Setting};
use crate::schema::code_page::CodePage;
use crate::schema::datetime::{COLON, DateFormat, POINT, TimeFormat};
use crate::schema::decimal::{MAX_DIGITS, Precision};
use crate::schema::encoding::{Encoding, Slot, integer_digits};
use crate::schema::lob::{self, DESCRIPTOR_BYTES, LobKind};

/// The CCSID of bytes that are not text.
const BINARY: u32 = 65_535;
/// What the two bytes before a varying string can count: twice IBM i's longest column.
const MAX_LENGTH: u32 = 65_535;
const UTF_8: u32 = 1208;
const ROWID_WIDTH: usize = 42;

const TYPES: &str = "char(n), varchar(n), graphic(n), vargraphic(n), binary(n), varbinary(n), packed(p,s), \
    zoned(p,s), decfloat(16), decfloat(34), smallint, integer, bigint, real, double, boolean, date, time, \
    timestamp, timestamp(n), blob, clob, dbclob, xml, and with skip = true datalink, rowid";

const DATE_FORMATS: [(&str, DateFormat); 8] = [
    ("iso", DateFormat::Iso),
    ("usa", DateFormat::Usa),
    ("eur", DateFormat::Eur),
    ("jis", DateFormat::Iso),
    ("mdy", DateFormat::Mdy),
    ("dmy", DateFormat::Dmy),
    ("ymd", DateFormat::Ymd),
    ("jul", DateFormat::Jul),
];

const TIME_FORMATS: [(&str, TimeFormat); 5] = [
    ("iso", TimeFormat::Hms),
    ("usa", TimeFormat::Usa),
    ("eur", TimeFormat::Hms),
    ("jis", TimeFormat::Hms),
    ("hms", TimeFormat::Hms),
];

/// A `type` as written: `packed(9, 2)` has the name `packed` and two arguments.
struct Declaration<'a> {
    setting: Setting<'a>,
    written: &'a str,
    name: String,
    arguments: Vec<&'a str>,
}

/// The encoding of a column that starts at `offset`. A width that cannot be known is given as 0.
pub(super) fn encoding(column: &Section, table_ccsid: Option<Setting>, offset: usize) -> Parsed<Encoding> {
    let declared = Declaration::new(column.require("type", "\"char(10)\"")?)?;
    let string = |unit, varying| declared.string(column, column.get("ccsid").or(table_ccsid), unit, varying);
    let integer = |width| {
        let scale = column.get("scale").map_or(Ok(0), |scale| scale.number(integer_digits(width).into()))?;
        declared.plain(Encoding::Integer { width, scale: scale as u8 })
    };
    let format = column.get("format");
    // Catalogs give dates and BLOBs a CCSID too. It changes nothing, and may stay.
    let (encoding, refinements): (_, &[&str]) = match declared.name.as_str() {
        "char" => (string(1, false)?, &["ccsid"]),
        "varchar" => (string(1, true)?, &["ccsid"]),
        "graphic" => (string(2, false)?, &["ccsid"]),
        "vargraphic" => (string(2, true)?, &["ccsid"]),
        "binary" | "varbinary" => {
            if let Some(ccsid) = column.get("ccsid").filter(|ccsid| ccsid.number(BINARY).ok() != Some(BINARY)) {
                return Err(ccsid.mistake("a binary column has no `ccsid`: to read it as text, use char or varchar"));
            }
            (Encoding::Bytes(declared.slot(1, declared.name == "varbinary")?), &["ccsid"])
        }
        "packed" => (Encoding::Packed(declared.precision()?), &[]),
        "zoned" => (Encoding::Zoned(declared.precision()?), &[]),
        "decfloat" => match declared.arguments[..] {
            ["16"] => (Encoding::DecFloat { digits: 16 }, &[]),
            ["34"] => (Encoding::DecFloat { digits: 34 }, &[]),
            _ => return Err(declared.expected("(16) or decfloat(34)")),
        },
        "smallint" => (integer(2)?, &["scale"]),
        "integer" => (integer(4)?, &["scale"]),
        "bigint" => (integer(8)?, &["scale"]),
        "real" => (declared.plain(Encoding::Real)?, &[]),
        "double" => (declared.plain(Encoding::Double)?, &[]),
        "boolean" => (declared.plain(Encoding::Boolean)?, &[]),
        "date" => {
            let format = format.map_or(Ok(DateFormat::Iso), |format| format.choice(&DATE_FORMATS))?;
            (declared.plain(Encoding::Date(format))?, &["format", "ccsid"])
        }
        "time" => {
            let format = format.map_or(Ok(TimeFormat::Hms), |format| format.choice(&TIME_FORMATS))?;
            (declared.plain(Encoding::Time(format))?, &["format", "ccsid"])
        }
        "timestamp" => {
            format.map(|format| format.choice(&[("iso", ())])).transpose()?;
            (declared.timestamp()?, &["format", "ccsid"])
        }
        name if let Some(kind) = LobKind::named(name) => {
            (declared.lob(column, table_ccsid, kind, lob::width_at(offset))?, &["length", "ccsid"])
        }
        "rowid" => (declared.opaque(column, ROWID_WIDTH)?, &["length", "ccsid"]),
        "datalink" => (declared.opaque(column, 0)?, &["length", "ccsid"]),
        _ => return Err(declared.setting.mistake(format!("unknown type {:?}: use {TYPES}", declared.written))),
    };
    for key in ["ccsid", "scale", "format", "length"] {
        if let Some(stray) = column.get(key).filter(|_| !refinements.contains(&key)) {
            return Err(stray.mistake(format!("`{key}` does not go with the type {}: remove it", declared.name)));
        }
    }
    Ok(encoding)
}

/// In EBCDIC, between the parts of a time.
pub(super) fn time_separator(column: &Section) -> u8 {
    let has_points = |format: Setting| format.choice(&[("iso", ()), ("eur", ())]).is_ok();
    if column.get("format").is_none_or(has_points) { POINT } else { COLON }
}

/// `None` for bytes that are not text.
pub(super) fn code_page(ccsid: Setting) -> Parsed<Option<CodePage>> {
    match ccsid.number(BINARY)? {
        BINARY => Ok(None),
        number => CodePage::get(number).map(Some).ok_or_else(|| {
            ccsid.mistake(format!(
                "unknown CCSID {number}: use the EBCDIC one that DSPFFD shows, 1200, 1208, 13488, or 65535 for bytes"
            ))
        }),
    }
}

impl<'a> Declaration<'a> {
    fn new(setting: Setting<'a>) -> Parsed<Self> {
        let written = setting.text()?;
        let (name, arguments) = match written.trim_end().strip_suffix(')').and_then(|rest| rest.split_once('(')) {
            Some((name, arguments)) => (name, arguments.split(',').map(str::trim).collect()),
            None => (written, Vec::new()),
        };
        Ok(Self { setting, written, name: name.trim().to_ascii_lowercase(), arguments })
    }

    fn expected(&self, form: &str) -> MapError {
        self.setting.mistake(format!("the type {:?} must be written {}{form}", self.written, self.name))
    }

    fn plain(&self, encoding: Encoding) -> Parsed<Encoding> {
        if self.arguments.is_empty() { Ok(encoding) } else { Err(self.expected(", with no brackets")) }
    }

    fn only_argument(&self, range: RangeInclusive<u32>) -> Parsed<u32> {
        let number = if let [only] = self.arguments[..] { only.parse().ok() } else { None };
        let expected = || self.expected(&format!("(n), with n from {} to {}", range.start(), range.end()));
        number.filter(|number| range.contains(number)).ok_or_else(expected)
    }

    fn slot(&self, unit: usize, varying: bool) -> Parsed<Slot> {
        Ok(Slot { units: self.only_argument(1..=MAX_LENGTH)? as usize, unit, varying })
    }

    fn string(&self, column: &Section, ccsid: Option<Setting>, unit: usize, varying: bool) -> Parsed<Encoding> {
        let slot = self.slot(unit, varying)?;
        if column.flag("skip")? {
            return Ok(Encoding::Bytes(slot));
        }
        self.text(column, ccsid, slot)
    }

    fn text(&self, column: &Section, ccsid: Option<Setting>, slot: Slot) -> Parsed<Encoding> {
        let ccsid = ccsid.ok_or_else(|| {
            column.mistake("its CCSID is not given: add it to the table or the column, as in ccsid = 37")
        })?;
        let Some(page) = code_page(ccsid)? else { return Ok(Encoding::Bytes(slot)) };
        let (page, cause) = match slot.unit {
            2 => (page.graphic(), "has no double bytes: give the column its own `ccsid`, such as 1200 or 300"),
            _ => (
                Some(page).filter(|page| !page.is_double_byte() || slot.units.is_multiple_of(2)),
                "has two bytes a character, and the length is odd: use graphic or vargraphic",
            ),
        };
        let mistake = || Ok(self.setting.mistake(format!("CCSID {} {cause}", ccsid.number(BINARY)?)));
        page.map_or_else(|| Err(mistake()?), |page| Ok(Encoding::Text(slot, page)))
    }

    fn precision(&self) -> Parsed<Precision> {
        let numbers = match self.arguments[..] {
            [digits] => digits.parse().ok().zip(Some(0)),
            [digits, scale] => digits.parse().ok().zip(scale.parse().ok()),
            _ => None,
        };
        (numbers.filter(|&(digits, scale)| (1..=MAX_DIGITS).contains(&digits) && scale <= digits))
            .map(|(digits, scale)| Precision { digits, scale })
            .ok_or_else(|| self.expected(&format!("(p,s), with p from 1 to {MAX_DIGITS} and s from 0 to p")))
    }

    fn timestamp(&self) -> Parsed<Encoding> {
        let precision = if self.arguments.is_empty() { 6 } else { self.only_argument(0..=12)? };
        Ok(Encoding::Timestamp { precision: precision as u8 })
    }

    fn lob(
        &self,
        column: &Section,
        table_ccsid: Option<Setting>,
        kind: LobKind,
        usual_width: usize,
    ) -> Parsed<Encoding> {
        let length = column.get("length").map(|length| length.number(MAX_LENGTH)).transpose()?;
        let width = length.map_or(usual_width, |length| length as usize);
        if column.flag("skip")? {
            return Ok(Encoding::Opaque { width, lob_unit: Some(kind.unit()) });
        } else if width < DESCRIPTOR_BYTES {
            return Err(column.mistake(format!(
                "`length` is what a LOB takes in the record, which is {DESCRIPTOR_BYTES} bytes or more: remove it"
            )));
        }
        let page = match (kind, column.get("ccsid")) {
            (LobKind::Blob, _) => None,
            (LobKind::Xml, None) => CodePage::get(UTF_8),
            (_, own) => {
                // The text of a LOB is like that of a varying column with the same unit.
                let slot = Slot { units: 0, unit: kind.unit().into(), varying: true };
                if let Encoding::Text(_, page) = self.text(column, own.or(table_ccsid), slot)? {
                    Some(page)
                } else {
                    None
                }
            }
        };
        Ok(Encoding::Lob { width, kind, page })
    }

    fn opaque(&self, column: &Section, usual_width: usize) -> Parsed<Encoding> {
        if !column.flag("skip")? {
            let name = &self.name;
            return Err(self.setting.mistake(format!("a column of type {name} cannot be replicated: add skip = true")));
        }
        let length = column.get("length").map(|length| length.number(MAX_LENGTH)).transpose()?;
        Ok(Encoding::Opaque { width: length.map_or(usual_width, |length| length as usize), lob_unit: None })
    }
}
