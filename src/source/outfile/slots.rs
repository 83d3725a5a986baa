//! The variable part of a record: JONVI and JOESD, each with or without a length prefix.

pub const PREFIX: usize = 2;

/// JOESD takes what JONVI leaves.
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
