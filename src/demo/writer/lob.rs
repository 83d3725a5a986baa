//! LOBs: the descriptor in a record, and the contents that `DISPLAY_JOURNAL` puts after it.

use super::column::Value;
use super::ebcdic::{ebcdic, put_text};

/// The end of a descriptor: the length, 8 zeros and a pointer.
const TAIL: usize = 4 + 8 + 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lob {
    Blob,
    /// In CCSID 37.
    Clob,
    /// In UTF-16.
    Dbclob,
    /// In UTF-8.
    Xml,
}

/// The Qs before each LOB's contents, of which reports differ.
#[derive(Clone, Copy, Debug)]
pub struct Separator {
    pub byte: u8,
    pub length: usize,
    pub before_null: bool,
    pub before_empty: bool,
}

impl Default for Separator {
    fn default() -> Self {
        Self { byte: 0xD8, length: 16, before_null: true, before_empty: true }
    }
}

impl Separator {
    pub(super) fn join(self, lobs: &[Option<Vec<u8>>]) -> Vec<u8> {
        let mut joined = Vec::new();
        for lob in lobs {
            if lob.as_ref().map_or(self.before_null, |bytes| self.before_empty || !bytes.is_empty()) {
                joined.resize(joined.len() + self.length, self.byte);
            }
            joined.extend(lob.as_deref().unwrap_or_default());
        }
        joined
    }
}

impl Lob {
    /// A column that starts at `offset` is padded until its pointer starts at a multiple of 16.
    pub(super) fn width_at(offset: usize) -> usize {
        1 + TAIL + (16 - (offset + 13) % 16) % 16
    }

    /// `None` for NULL.
    pub(super) fn contents(self, value: &Value) -> Option<Vec<u8>> {
        assert!(!matches!(value, Value::Integer(_)), "a LOB takes no numbers");
        Some(match (value, self) {
            (Value::Null | Value::Integer(_), _) => return None,
            (Value::Raw(bytes), _) => bytes.clone(),
            (Value::Text(text), Self::Clob) => ebcdic(text),
            (Value::Text(text), Self::Dbclob) => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            (Value::Text(text), Self::Blob | Self::Xml) => text.clone().into_bytes(),
        })
    }

    pub(super) fn put_descriptor(self, value: &Value, width: usize, image: &mut Vec<u8>) {
        let is_double = self == Self::Dbclob;
        let length = self.contents(value).map_or(0, |bytes| bytes.len() >> u8::from(is_double));
        image.resize(image.len() + width - 1 - TAIL, 0);
        image.push(is_double.into());
        image.extend((length as u32).to_be_bytes());
        image.extend([0; 8]);
        image.extend(0x8000_0000_0000_0000_1234_5678_9000_1000_u128.to_be_bytes());
    }

    /// A descriptor as DSPJRN shows it.
    pub(super) fn hidden(width: usize) -> Vec<u8> {
        let mut field = vec![0; width - 16];
        put_text(&mut field, "*POINTER", 16);
        field
    }
}
