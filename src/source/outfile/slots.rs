//! The two slots after a record's header: JONVI for the null indicators and JOESD for the entry data. Each has a fixed
//! size, and may start with a 2-byte length prefix.

pub const PREFIX: usize = 2;

/// JOESD has the rest of the record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slots {
    pub indicator_prefix: bool,
    pub indicators: usize,
    pub data_prefix: bool,
}

impl Slots {
    /// Where JOESD, with its prefix, starts after the header.
    pub fn data_field(&self) -> usize {
        prefix_length(self.indicator_prefix) + self.indicators
    }

    pub fn data_start(&self) -> usize {
        self.data_field() + prefix_length(self.data_prefix)
    }
}

pub fn prefix_at(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u16::from_be_bytes(*bytes.get(offset..)?.first_chunk()?).into())
}

pub fn is_indicator(byte: u8) -> bool {
    matches!(byte, 0xF0 | 0xF1 | 0xF9)
}

pub fn prefix_length(present: bool) -> usize {
    if present { PREFIX } else { 0 }
}
