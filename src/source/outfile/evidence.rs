//! The evidence that records of `*TYPE3` to `*TYPE5` give of their slots. A reading is one candidate layout of the
//! slots.

use std::collections::HashMap;

use super::ebcdic::{BLANK, ascii, is_digit, unpadded_length};
use super::header::{Header, OBJECT_LENGTH, claimed_length};
use super::slots::{PREFIX, is_indicator, prefix_at};
use crate::journal::EntryType;

/// Db2 for i allows 8,000 columns.
pub const MAX_INDICATORS: usize = 8192;
/// A commit identification, the longest data of these entries, has up to 4,000 bytes.
const MAX_CONTROL_DATA: usize = 8192;

/// What follows a record's header, measured once for all readings. Offsets count from the end of the header.
pub struct Record<'a> {
    pub kind: EntryType,
    /// JOFLAG says that a before-image is there.
    flagged: bool,
    /// File and library, as in the header.
    pub table: &'a [u8],
    pub bytes: &'a [u8],
    /// JOENTL less the header.
    pub claimed: isize,
    pub indicators: usize,
    /// Where the blanks after the indicators end.
    pub blank_end: usize,
    /// The same, or where the zeros after a prefixed value end.
    pub gap_end: usize,
    /// Where the padding at the end of the record starts.
    pub used: usize,
}

impl<'a> Record<'a> {
    pub fn new(header: &Header, record: &'a [u8], indicator_prefix: bool) -> Self {
        let bytes = &record[header.length..];
        let (indicators, end) = if indicator_prefix {
            let count = prefix_at(bytes, 0).unwrap_or(0);
            (count, bytes.len().min(PREFIX + count))
        } else {
            let count = bytes.iter().take_while(|&&byte| is_indicator(byte)).count();
            (count, count)
        };
        let run_of = |pad| end + bytes[end..].iter().take(MAX_INDICATORS).take_while(|&&byte| byte == pad).count();
        let blank_end = run_of(BLANK);
        Self {
            kind: header.kind(record),
            flagged: ascii(record[header.flag()]) == b'1',
            table: &record[header.object..header.object + OBJECT_LENGTH - 10],
            bytes,
            claimed: claimed_length(record) as isize - header.length as isize,
            indicators,
            blank_end,
            gap_end: if indicator_prefix { blank_end.max(run_of(0)) } else { blank_end },
            used: unpadded_length(bytes),
        }
    }

    /// Whether it has an image, if its data begins at `start`. JOFLAG is not believed where only padding follows.
    fn has_image(&self, start: usize) -> bool {
        matches!(self.kind, EntryType::PT | EntryType::PX | EntryType::UP | EntryType::UR)
            || self.flagged && self.used > start && matches!(self.kind, EntryType::UB | EntryType::DL | EntryType::DR)
    }

    /// Whether the entry is of a type whose data has a known beginning, and has that at `start`.
    pub fn has_known_data_at(&self, start: usize) -> bool {
        let (before, data) = self.bytes.split_at(start.min(self.bytes.len()));
        match self.kind {
            EntryType::SQ | EntryType::SU => {
                !before.last().copied().is_some_and(is_digit)
                    && data.get(..20).is_some_and(|digits| digits.iter().copied().all(is_digit))
            }
            EntryType::PR | EntryType::NR => start == self.gap_end && data.first().is_some_and(|&byte| byte > BLANK),
            kind if kind.has_area_value() => kind.has_area_type_in(data),
            kind => matches!(kind.code(), b'D' | b'F') && self.table[0] > BLANK && data.starts_with(self.table),
        }
    }

    pub fn blank_before(&self, offset: usize) -> bool {
        offset == self.gap_end && offset.checked_sub(1).and_then(|last| self.bytes.get(last)) == Some(&BLANK)
    }
}

/// The evidence for the reading in which JOESD starts at `field` with a length prefix.
pub struct Prefixed {
    pub field: usize,
    /// Only padding lies between the indicators and the prefix.
    pub clean_gap: bool,
    /// Only padding follows the data.
    clean_tail: bool,
    /// The supposed prefix starts with a blank, so it may be mere padding.
    blank: bool,
    /// Some entry whose data has a known beginning has that right after the prefix.
    pub has_known_data: bool,
    /// JOENTL is the data's length and the lengths of other parts of the record.
    pub counted: bool,
    /// JOENTL is no such sum, and not the record length either.
    contradicted: bool,
    /// Some control entry has no data.
    empty_control: bool,
    /// Some image ends just where the padding starts.
    ends_at_padding: bool,
    /// The images of a table have one length.
    same_lengths: bool,
    pub total: usize,
}

impl Prefixed {
    /// `None` if some record rules a prefix at `field` out.
    pub fn at(records: &[Record<'_>], field: usize, clean_gap: bool) -> Option<Self> {
        let width = records.first()?.bytes.len();
        let start = field + PREFIX;
        let room = width.checked_sub(start)?;
        // What JOENTL may count besides the data, each with up to two prefixes. It is the same in all records.
        let mut sums = [true; 9];
        let (mut clean_tail, mut record_length, mut same_lengths) = (true, true, true);
        let (mut empty_control, mut ends_at_padding, mut total) = (false, false, 0);
        let mut image_lengths = HashMap::new();
        for record in records {
            let length = prefix_at(record.bytes, field).filter(|&length| length <= room)?;
            let control = matches!(record.kind, EntryType::SC | EntryType::CM | EntryType::RB | EntryType::SB);
            let has_data = record.has_image(start) || record.kind.has_area_type_in(&record.bytes[start..]);
            if has_data && length == 0 || control && length > MAX_CONTROL_DATA {
                return None;
            }
            let other = record.claimed - length as isize;
            let parts = [0, record.indicators as isize, field as isize];
            let cut = length == room && other > 0;
            for (sum, holds) in sums.iter_mut().enumerate() {
                *holds &= cut || other == parts[sum / 3] + [0, 2, 4][sum % 3];
            }
            record_length &= record.claimed == width as isize;
            clean_tail &= record.used <= start + length;
            empty_control |= control && length == 0;
            total += length;
            if record.has_image(start) {
                ends_at_padding |= record.used == start + length;
                same_lengths &= *image_lengths.entry(record.table).or_insert(length) == length;
            }
        }
        let counted = sums.contains(&true);
        let contradicted = !counted && !record_length;
        let has_known_data = records.iter().any(|record| record.has_known_data_at(start));
        let blank = records.iter().any(|record| record.bytes[field] == BLANK);
        Some(Self {
            field,
            clean_gap,
            clean_tail,
            blank,
            has_known_data,
            counted,
            contradicted,
            empty_control,
            ends_at_padding,
            same_lengths,
            total,
        })
    }

    pub fn is_convincing(&self) -> bool {
        let by_padding = self.clean_tail && (self.ends_at_padding || self.same_lengths && !self.contradicted);
        self.has_known_data || self.counted || self.empty_control && self.same_lengths || self.clean_gap && by_padding
    }

    pub fn is_possible(&self) -> bool {
        self.same_lengths && !self.blank && (self.clean_tail || !self.contradicted)
    }

    pub fn rank(&self) -> impl Ord + use<> {
        (self.has_known_data, self.counted, self.empty_control, self.clean_tail, self.same_lengths)
    }
}
