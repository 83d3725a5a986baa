//! One value of Db2's.

use std::borrow::Cow;
use std::sync::Arc;

use jiff::civil::DateTime;

use super::writer::ebcdic;

#[derive(Clone, Debug)]
pub enum Datum {
    Null,
    /// A data mapping error: the indicator -2 from a host server, and NULL from Mapepire.
    Unmappable,
    Text(String),
    Bytes(Vec<u8>),
    /// Bytes that `LENGTH` and `SUBSTR` count in pairs.
    Graphic(Vec<u8>),
    /// Only `CAST` and `VARBINARY` take it.
    RowId(Vec<u8>),
    Blob(Arc<[u8]>),
    /// A CLOB or a DBCLOB, whose bytes only `BLOB` shows. Selected as it is, it counts as CCSID 37.
    Clob(Arc<[u8]>),
    /// Only `XMLSERIALIZE` takes it.
    Xml(Arc<[u8]>),
    Integer(i32),
    Decimal {
        unscaled: i128,
        precision: usize,
        scale: usize,
    },
    Timestamp(DateTime),
}

impl Datum {
    pub fn text(value: impl ToString) -> Self {
        Self::Text(value.to_string())
    }

    pub fn clob(text: &str) -> Self {
        Self::Clob(ebcdic(text).into())
    }

    /// The scale is the number of digits after the point.
    pub fn decimal(text: &str, precision: usize) -> Self {
        let scale = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        Self::Decimal { unscaled: text.replace('.', "").parse().unwrap(), precision, scale }
    }

    pub(super) fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Bytes(bytes) | Self::Graphic(bytes) | Self::RowId(bytes) => Some(bytes),
            Self::Blob(bytes) | Self::Clob(bytes) | Self::Xml(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// As a condition compares it: without trailing blanks, and bytes in hex.
    pub(super) fn shown(&self) -> Option<Cow<'_, str>> {
        Some(match self {
            Self::Text(text) => text.trim_end().into(),
            Self::Integer(number) => number.to_string().into(),
            &Self::Decimal { unscaled, scale, .. } => {
                let digits = format!("{:01$}", unscaled.unsigned_abs(), scale + 1);
                let (whole, fraction) = digits.split_at(digits.len() - scale);
                let (sign, point) = (if unscaled < 0 { "-" } else { "" }, if scale > 0 { "." } else { "" });
                format!("{sign}{whole}{point}{fraction}").into()
            }
            Self::Timestamp(time) => timestamp(*time).into(),
            other => hex::encode_upper(other.bytes()?).into(),
        })
    }
}

pub fn timestamp(time: DateTime) -> String {
    time.strftime("%Y-%m-%d-%H.%M.%S%.6f").to_string()
}
