//! The look-up tables that `scripts/code_pages.py` takes from ICU. Each is unpacked when it is first used.

use std::io::read_to_string;
use std::sync::{LazyLock, OnceLock};

use flate2::read::GzDecoder;
use hashbrown::HashMap;

pub(super) const UNMAPPED: u16 = 0xFFFF;
const FIRST_PAIR: u16 = 0x4040;

/// The UTF-8 of one code, and its length in the last byte: 0 if the code is unmapped.
#[derive(Clone, Copy)]
pub(super) struct Glyph([u8; 8]);

impl Glyph {
    fn new(text: &str) -> Self {
        let mut glyph = [0; 8];
        if text.len() < glyph.len() {
            glyph[..text.len()].copy_from_slice(text.as_bytes());
            glyph[7] = text.len() as u8;
        }
        Self(glyph)
    }

    fn text(&self) -> &str {
        str::from_utf8(&self.0[..usize::from(self.0[7])]).unwrap_or_default()
    }

    /// `None` if the code is unmapped.
    #[inline]
    pub(super) fn write(self, out: &mut Vec<u8>) -> Option<()> {
        // Copying all eight bytes and then truncating is quicker than a copy of variable length.
        let end = out.len() + usize::from(self.0[7]);
        out.extend_from_slice(&self.0);
        out.truncate(end);
        (self.0[7] != 0).then_some(())
    }
}

pub(super) struct SingleByte {
    pub(super) units: [u16; 256],
    pub(super) glyphs: [Glyph; 256],
    /// The ASCII for each byte. The top bit is set where the character is not ASCII.
    pub(super) ascii: [u8; 256],
    bytes: HashMap<char, u8>,
}

impl SingleByte {
    pub(super) fn get(ccsid: u32) -> Option<&'static Self> {
        type Line = (u32, &'static str, OnceLock<Box<SingleByte>>);
        static LINES: LazyLock<Vec<Line>> = LazyLock::new(|| {
            let lines = include_str!("data/single-byte.txt").lines().filter_map(|line| line.split_once(' '));
            lines.filter_map(|(ccsid, units)| Some((ccsid.parse().ok()?, units, OnceLock::new()))).collect()
        });
        let (_, units, table) = LINES.iter().find(|line| line.0 == ccsid)?;
        Some(table.get_or_init(|| Box::new(Self::unpack(units))))
    }

    fn unpack(line: &str) -> Self {
        let mut words = line.split(' ').filter_map(|unit| u16::from_str_radix(unit, 16).ok());
        let units = std::array::from_fn(|_| words.next().unwrap_or(UNMAPPED));
        let glyphs = units.map(|unit| match char::from_u32(unit.into()) {
            Some(letter) if unit != UNMAPPED => Glyph::new(super::storable(letter).encode_utf8(&mut [0; 4])),
            _ => Glyph::new(""),
        });
        // Thai has two codes for each tone mark. The usual ones are ED to FB, so those come last and stay.
        let codes = (0..0xED).chain((0xED..=u8::MAX).rev()).filter(|&byte| units[usize::from(byte)] != UNMAPPED);
        let bytes = codes.filter_map(|byte| Some((char::from_u32(units[usize::from(byte)].into())?, byte))).collect();
        Self { units, glyphs, ascii: glyphs.map(|Glyph(glyph)| if glyph[7] == 1 { glyph[0] } else { 0x80 }), bytes }
    }

    #[inline]
    pub(super) fn byte(&self, letter: char) -> Option<u8> {
        self.bytes.get(&letter).copied()
    }
}

pub(super) struct DoubleByte {
    glyphs: Vec<Glyph>,
    codes: OnceLock<HashMap<&'static str, u16>>,
}

macro_rules! double_byte_sets {
    ($($ccsid:literal),*) => {
        [$(($ccsid, include_bytes!(concat!("data/double-", $ccsid, ".gz")), OnceLock::new())),*]
    };
}

impl DoubleByte {
    pub(super) fn get(ccsid: u32) -> Option<&'static Self> {
        type Set = (u32, &'static [u8], OnceLock<Option<DoubleByte>>);
        static SETS: [Set; 8] = double_byte_sets![834, 835, 837, 4396, 4930, 4933, 9027, 16684];
        let (_, packed, table) = SETS.iter().find(|set| set.0 == ccsid)?;
        let unpack = || {
            let glyphs = read_to_string(GzDecoder::new(*packed)).ok()?.split('\n').map(Glyph::new).collect();
            Some(Self { glyphs, codes: OnceLock::new() })
        };
        table.get_or_init(unpack).as_ref()
    }

    #[inline]
    pub(super) fn write(&self, pair: [u8; 2], out: &mut Vec<u8>) -> Option<()> {
        self.glyphs.get(usize::from(u16::from_be_bytes(pair).checked_sub(FIRST_PAIR)?))?.write(out)
    }

    /// Takes one code's worth off the start of the text. A few codes stand for a letter with its accent.
    pub(super) fn take(&'static self, text: &mut &str) -> Option<[u8; 2]> {
        let codes = self.codes.get_or_init(|| {
            let all = self.glyphs.iter().map(Glyph::text).zip(FIRST_PAIR..=u16::MAX);
            all.rev().filter(|(text, _)| !text.is_empty()).collect()
        });
        let ends = text.char_indices().take(2).map(|(start, letter)| start + letter.len_utf8());
        let (end, code) = ends.filter_map(|end| Some((end, codes.get(&text[..end])?))).last()?;
        *text = &text[end..];
        Some(code.to_be_bytes())
    }
}
