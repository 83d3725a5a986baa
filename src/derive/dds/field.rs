//! A DDS field: its own columns and keywords, laid over those of the field that it refers to.

use super::specification::{Keyword, Specification, Value, fault};
use crate::derive::table::{Field, Literal, Storage, label};
use crate::error::{Error, Result};
use crate::name::Name;

/// Keywords that concern screens, reports and checks on entry, and not what is stored.
pub const PRESENTATION: [&str; 11] =
    ["CHECK", "CHKMSGID", "CMP", "COMP", "DATSEP", "EDTCDE", "EDTWRD", "RANGE", "REFSHIFT", "TIMSEP", "VALUES"];

#[derive(Clone, Debug, Default)]
pub struct Attributes {
    data_type: String,
    length: Option<u32>,
    decimals: Option<u32>,
    varying: bool,
    /// VARLEN gives an allocated length.
    allocated: bool,
    double: bool,
    date_format: Option<String>,
    time_format: Option<String>,
    ccsid: Option<u32>,
    file_ccsid: Option<u32>,
    nullable: bool,
    /// The field is nullable only because the one that it refers to is.
    pub null_by_reference: bool,
    /// It has DFT, or the field that it refers to has.
    has_default: bool,
    default: Option<Literal>,
    alias: Option<String>,
    text: Option<String>,
    heading: Option<String>,
}

impl Attributes {
    pub fn read(spec: &Specification, referenced: Option<Self>) -> Result<Self> {
        let mut this = referenced.unwrap_or_default();
        (this.default, this.null_by_reference) = (None, this.nullable);
        if !spec.data_type.is_empty() && spec.data_type != this.data_type {
            this.data_type.clone_from(&spec.data_type);
            (this.ccsid, this.file_ccsid) = (None, None);
            if this.is_numeric() {
                this.varying = false;
            } else {
                this.decimals = None;
            }
        }
        this.length = adjusted(this.length, &spec.length)
            .map_err(|()| fault(spec.line, format!("{:?} in columns 30 to 34 is not a length", spec.length)))?;
        this.decimals = adjusted(this.decimals, &spec.decimals).map_err(|()| {
            fault(spec.line, format!("{:?} in columns 36 and 37 is not a number of decimals", spec.decimals))
        })?;
        if this.data_type.is_empty() {
            this.data_type = if this.decimals.is_some() { "P" } else { "A" }.to_owned();
        }
        spec.keywords.iter().try_for_each(|keyword| this.apply(keyword))?;
        Ok(this)
    }

    fn is_numeric(&self) -> bool {
        matches!(self.data_type.as_str(), "P" | "S" | "B" | "F")
    }

    fn apply(&mut self, keyword: &Keyword) -> Result<()> {
        match keyword.name.as_str() {
            "ALIAS" => self.alias = Some(first_value(keyword)?.to_owned()),
            "ALWNULL" => (self.nullable, self.null_by_reference) = (true, false),
            "CCSID" => self.ccsid = Some(ccsid(keyword)?),
            "COLHDG" => self.heading = words(keyword),
            "TEXT" => self.text = words(keyword),
            "VARLEN" => (self.varying, self.allocated) = (true, !keyword.values.is_empty()),
            "DATFMT" if self.data_type == "L" => self.date_format = Some(first_value(keyword)?.to_owned()),
            "TIMFMT" if self.data_type == "T" => self.time_format = Some(first_value(keyword)?.to_owned()),
            "FLTPCN" => match first_value(keyword)? {
                precision @ ("*SINGLE" | "*DOUBLE") => self.double = precision == "*DOUBLE",
                other => return Err(fault(keyword.line, format!("FLTPCN({other}) is neither *SINGLE nor *DOUBLE"))),
            },
            "DFT" => {
                self.has_default = true;
                let constant = match keyword.values.as_slice() {
                    [Value::Word(word)] if word == "*NULL" => Some(Literal::Null),
                    [Value::Quoted(text)] => Some(Literal::Text(text.clone())),
                    [Value::Hex(digits)] => Some(Literal::Hex(digits.clone())),
                    [Value::Word(number)] => Literal::number(number),
                    _ => None,
                };
                self.default = constant.or_else(|| Some(Literal::Other("no constant that `map` knows".to_owned())));
            }
            "REFFLD" => {}
            name if PRESENTATION.contains(&name) => {}
            _ => return Err(unknown(keyword, &format!("a field of type {}", self.data_type))),
        }
        Ok(())
    }

    /// The file's CCSID goes to the fields that can hold it: UTF-16 to graphic ones, any other to character ones.
    pub fn inherit_ccsid(&mut self, of_file: Option<u32>) {
        let fits = |ccsid: &u32| matches!(ccsid, 1200 | 13488) == (self.data_type == "G");
        self.file_ccsid = of_file.filter(fits).or(self.file_ccsid);
    }

    pub fn field(&self, name: Name) -> Result<Field, String> {
        let storage = self.storage()?;
        Ok(Field {
            long_name: self.alias.clone(),
            ccsid: self.ccsid.or(self.file_ccsid).filter(|_| storage.is_text()),
            nullable: self.nullable,
            default: self.default(&storage),
            new_rows_only: !self.tells_older_rows(&storage),
            text: self.text.clone(),
            heading: self.heading.clone(),
            ..Field::new(name, storage)
        })
    }

    fn default(&self, storage: &Storage) -> Option<Literal> {
        match self.data_type.as_str() {
            _ if self.default.is_some() => self.default.clone(),
            _ if self.has_default => Some(Literal::Other("perhaps the DFT of the field that it refers to".to_owned())),
            _ if self.nullable => Some(Literal::Null),
            "H" => Some(Literal::Blanks),
            _ => storage.own_default(),
        }
    }

    fn tells_older_rows(&self, storage: &Storage) -> bool {
        // Without DFT, a date, time or timestamp can get the current one, and a field by reference may lack ALWNULL.
        if self.has_default || self.null_by_reference || storage.is_datetime() {
            return self.default.is_some();
        }
        // IBM does not say whether blanks fill an allocated length, or have shift characters around them.
        self.nullable || !((self.varying && self.allocated) || matches!(self.data_type.as_str(), "J" | "E" | "5"))
    }

    fn storage(&self) -> Result<Storage, String> {
        let length = || self.length.filter(|&length| length > 0).ok_or("it has no length in columns 30 to 34");
        let (varying, scale) = (self.varying, self.decimals.unwrap_or(0));
        if scale > 0 && !self.is_numeric() {
            return Err(format!("type {} cannot have decimals", self.data_type));
        }
        if varying && self.is_numeric() {
            return Err(format!("type {} cannot have VARLEN", self.data_type));
        }
        Ok(match self.data_type.as_str() {
            "A" => Storage::Char { length: length()?, varying },
            "J" | "E" | "O" => Storage::Mixed { length: length()?, varying },
            "G" => Storage::Graphic { length: length()?, varying },
            "H" | "5" => Storage::Binary { length: length()?, varying },
            "P" => Storage::Packed { digits: length()?, scale },
            "S" => Storage::Zoned { digits: length()?, scale },
            "B" => match length()? {
                1..=4 => Storage::Integer { bytes: 2, scale },
                5..=9 => Storage::Integer { bytes: 4, scale },
                10..=18 => Storage::Integer { bytes: 8, scale },
                digits => return Err(format!("type B has at most 18 digits, not {digits}")),
            },
            "F" if self.double => Storage::Double,
            "F" if length()? > 9 => return Err("type F with more than 9 digits needs FLTPCN(*DOUBLE)".to_owned()),
            "F" => Storage::Real,
            "L" => Storage::date(self.date_format.as_deref())?,
            "T" => Storage::time(self.time_format.as_deref())?,
            "Z" => Storage::Timestamp { digits: 6 },
            other => return Err(format!("{other:?} in column 35 is not a data type of a physical file")),
        })
    }
}

/// A number, a change such as `+2` to the referenced field's, or nothing.
fn adjusted(referenced: Option<u32>, columns: &str) -> Result<Option<u32>, ()> {
    if columns.is_empty() {
        return Ok(referenced);
    }
    let number = match columns.split_at_checked(1) {
        Some((sign @ ("+" | "-"), digits)) => {
            let change = format!("{sign}{}", digits.trim()).parse().ok();
            referenced.zip(change).and_then(|(number, change)| number.checked_add_signed(change))
        }
        _ => columns.parse().ok(),
    };
    number.map(Some).ok_or(())
}

pub fn first_value(keyword: &Keyword) -> Result<&str> {
    keyword.values.first().map(Value::text).ok_or_else(|| fault(keyword.line, format!("{} has no value", keyword.name)))
}

pub fn ccsid(keyword: &Keyword) -> Result<u32> {
    let value = first_value(keyword)?;
    value.parse().map_err(|_| fault(keyword.line, format!("CCSID({value}) is not a number")))
}

pub fn words(keyword: &Keyword) -> Option<String> {
    label(&keyword.values.iter().map(Value::text).collect::<Vec<_>>().join(" "))
}

pub fn unknown(keyword: &Keyword, level: &str) -> Error {
    fault(keyword.line, format!("the keyword {} is not understood on {level}", keyword.name))
}
