//! What a record holds of a LOB: after padding, a byte that is 1 for double-byte text, the length, 8 zeros and a pointer.

pub const DESCRIPTOR_BYTES: usize = 13 + POINTER_BYTES;
const POINTER_BYTES: usize = 16;
/// `*POINTER` in EBCDIC, which DSPJRN writes in a pointer's place.
const NO_POINTER: [u8; 8] = [0x5C, 0xD7, 0xD6, 0xC9, 0xD5, 0xE3, 0xC5, 0xD9];

/// The width of a LOB that starts at `offset`, with the padding that aligns its pointer.
pub fn width_at(offset: usize) -> usize {
    (offset + DESCRIPTOR_BYTES).next_multiple_of(POINTER_BYTES) - offset
}

pub struct Descriptor {
    /// Of the contents.
    pub bytes: u64,
    pub is_double_byte: bool,
    pub is_of_outfile: bool,
}

impl Descriptor {
    /// `unit` is what the column's type counts a length in.
    pub fn read(field: &[u8], unit: u8) -> Option<Self> {
        let &[double, a, b, c, d, ref rest @ ..] = field.last_chunk::<DESCRIPTOR_BYTES>()?;
        let is_double_byte = double == 1;
        Some(Self {
            bytes: u64::from(u32::from_be_bytes([a, b, c, d])) * u64::from(if is_double_byte { 2 } else { unit }),
            is_double_byte,
            is_of_outfile: rest.windows(NO_POINTER.len()).any(|bytes| bytes == NO_POINTER),
        })
    }
}
