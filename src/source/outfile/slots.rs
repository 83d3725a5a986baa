//! Where JONVI ends and JOESD starts in `*TYPE3` to `*TYPE5`, and which of them has a length prefix.
//!
//! A reading that takes a prefix by mistake gives images of the wrong length, which no map accepts. One that misses a
//! prefix, or a row's leading blanks, gives wrong rows. So the second kind needs the better evidence.

use std::collections::HashMap;

use super::ebcdic::{BLANK, is_digit, unpadded_length};
use super::header::{Header, OBJECT_LENGTH, claimed_length};
use crate::error::{Error, Result};
use crate::journal::EntryType;
use crate::source::ReadOptions;

pub const PREFIX: usize = 2;
/// Db2 for i allows 8,000 columns.
const MAX_INDICATORS: usize = 8192;
/// A commit identification, the longest data of these entries, has up to 4,000 bytes.
const MAX_CONTROL_DATA: usize = 8192;

/// The variable part of a record. JOESD takes what JONVI leaves.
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

    pub fn work_out(header: &Header, records: &[&[u8]], options: &ReadOptions) -> Result<Self> {
        let sample = Sample::new(header, records, options);
        let found = sample.work_out(options.data_prefix).ok_or_else(|| {
            Error::refused(
                "the bytes do not show for certain where the null indicators end and the entry data starts. Give the \
                 NULLINDLEN of the DSPJRN command as --indicator-length, and --data-prefix yes or no; or extract \
                 again with *VARLEN in both NULLINDLEN and ENTDTALEN",
            )
        })?;
        if found.data_start() > sample.width {
            return Err(Error::refused("the records are too short for their indicators; check --indicator-length"));
        }
        Ok(found)
    }
}

/// Whether a length prefix, which JOENTL bears out, puts the record's byte at `offset` in its entry data.
pub fn counted_data_covers(header: &Header, record: &[u8], offset: usize) -> bool {
    let Some(offset) = offset.checked_sub(header.length).filter(|_| !header.is_early()) else { return false };
    let sample = Sample::new(header, &[record], &ReadOptions::default());
    sample.prefixed_readings().any(|reading| {
        let start = reading.field + PREFIX;
        reading.clean_gap && reading.counted && (start..start + reading.total).contains(&offset)
    })
}

/// Whether the entry is no use without its data.
pub fn needs_data(kind: EntryType) -> bool {
    kind.code() == b'R' || [EntryType::SQ, EntryType::SU, EntryType::PR, EntryType::CG].contains(&kind)
}

pub fn prefix_at(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u16::from_be_bytes(*bytes.get(offset..)?.first_chunk()?).into())
}

pub fn is_indicator(byte: u8) -> bool {
    matches!(byte, 0xF0 | 0xF1 | 0xF9)
}

fn prefix_length(present: bool) -> usize {
    if present { PREFIX } else { 0 }
}

/// A record's variable part, and what every reading asks of it. Offsets count from the end of the header.
struct Record<'a> {
    kind: EntryType,
    /// File and library, as in the header.
    table: &'a [u8],
    bytes: &'a [u8],
    /// JOENTL less the header.
    claimed: isize,
    indicators: usize,
    /// Where the blanks after the indicators end.
    blank_end: usize,
    /// The same, or where the zeros after a prefixed value end.
    gap_end: usize,
    /// Where the padding at the end of the record starts.
    used: usize,
}

impl<'a> Record<'a> {
    fn new(header: &Header, record: &'a [u8], indicator_prefix: bool) -> Self {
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
            table: &record[header.object..header.object + OBJECT_LENGTH - 10],
            bytes,
            claimed: claimed_length(record) as isize - header.length as isize,
            indicators,
            blank_end,
            gap_end: if indicator_prefix { blank_end.max(run_of(0)) } else { blank_end },
            used: unpadded_length(bytes),
        }
    }

    fn always_has_image(&self) -> bool {
        matches!(self.kind, EntryType::PT | EntryType::PX | EntryType::UP | EntryType::UR)
    }

    /// Whether the entry is of a type whose data has a known beginning, and has that at `start`.
    fn anchors(&self, start: usize) -> bool {
        let (before, data) = self.bytes.split_at(start.min(self.bytes.len()));
        match self.kind {
            EntryType::SQ | EntryType::SU => {
                !before.last().copied().is_some_and(is_digit)
                    && data.get(..20).is_some_and(|digits| digits.iter().copied().all(is_digit))
            }
            EntryType::PR | EntryType::NR => start == self.gap_end && data.first().is_some_and(|&byte| byte > BLANK),
            kind => matches!(kind.code(), b'D' | b'F') && self.table[0] > BLANK && data.starts_with(self.table),
        }
    }

    fn blank_before(&self, offset: usize) -> bool {
        offset == self.gap_end && offset.checked_sub(1).and_then(|last| self.bytes.get(last)) == Some(&BLANK)
    }
}

/// What speaks for a data prefix at one offset.
struct Prefixed {
    field: usize,
    /// Only padding lies between the indicators and the prefix.
    clean_gap: bool,
    /// Only padding follows the data.
    clean_tail: bool,
    /// The prefix starts with a blank, as any would that is really padding.
    blank: bool,
    anchored: bool,
    /// JOENTL is the data's length and the lengths of other parts of the record.
    counted: bool,
    /// JOENTL is no such sum, and not the record length either.
    contradicted: bool,
    /// Some control entry has no data.
    empty_control: bool,
    /// Some image ends just where the padding starts.
    snug: bool,
    /// The images of a table have one length.
    steady: bool,
    total: usize,
}

impl Prefixed {
    fn is_convincing(&self) -> bool {
        let by_padding = self.clean_tail && (self.snug || self.steady && !self.contradicted);
        self.anchored || self.counted || self.empty_control && self.steady || self.clean_gap && by_padding
    }

    fn is_possible(&self) -> bool {
        self.steady && !self.blank && (self.clean_tail || !self.contradicted)
    }

    fn rank(&self) -> impl Ord + use<> {
        (self.anchored, self.counted, self.empty_control, self.clean_tail, self.steady)
    }
}

struct Sample<'a> {
    records: Vec<Record<'a>>,
    width: usize,
    indicator_prefix: bool,
    /// The offsets that JOESD could have.
    fields: std::ops::RangeInclusive<usize>,
}

impl<'a> Sample<'a> {
    fn new(header: &Header, records: &[&'a [u8]], options: &ReadOptions) -> Self {
        // A prefix is below 8,192, so it never starts like a blank or a digit.
        let starts_low = |record: &&[u8]| record.get(header.length).is_some_and(|&byte| byte < BLANK);
        let indicator_prefix = options.indicator_prefix.unwrap_or_else(|| records.first().is_some_and(starts_low));
        let records: Vec<_> = records.iter().map(|record| Record::new(header, record, indicator_prefix)).collect();
        let width = records.first().map_or(0, |record| record.bytes.len());
        let base = prefix_length(indicator_prefix);
        let longest = records.iter().filter(|_| indicator_prefix).map(|record| record.indicators).max().unwrap_or(0);
        let fields = match options.indicator_length {
            Some(length) => base + length..=base + length,
            None => base + longest.max(1)..=width.min(base + MAX_INDICATORS),
        };
        Self { records, width, indicator_prefix, fields }
    }

    fn work_out(&self, data_prefix: Option<bool>) -> Option<Slots> {
        let slots = |field: usize, data_prefix| Slots {
            indicator_prefix: self.indicator_prefix,
            indicators: field - prefix_length(self.indicator_prefix),
            data_prefix,
        };
        let only_field = (self.fields.start() == self.fields.end()).then_some(*self.fields.start());
        if let (Some(field), Some(data_prefix)) = (only_field, data_prefix) {
            return Some(slots(field, data_prefix));
        }
        let readings = self.prefixed_readings().filter(|_| data_prefix != Some(false));
        let (clean, littered): (Vec<_>, Vec<_>) = readings.partition(|reading| reading.clean_gap);
        let convincing = |reading: &&Prefixed| reading.is_convincing() || data_prefix == Some(true);
        // Of readings that differ only in how much padding they take for data, the one that takes least is right.
        let best = clean.iter().filter(convincing).max_by_key(|reading| (reading.rank(), usize::MAX - reading.total));
        if let Some(reading) = best {
            return Some(slots(reading.field, true));
        }
        if !self.records.iter().any(|record| needs_data(record.kind)) {
            return Some(slots(self.gap_end().max(*self.fields.start()), false));
        }
        let bare = data_prefix != Some(true) && !clean.iter().any(Prefixed::is_possible);
        if let Some(field) = self.field_after_padding().filter(|_| bare) {
            return Some(slots(field, false));
        }
        // What follows a prefixed value in its slot can be anything.
        let no_accident = |reading: &&Prefixed| {
            self.indicator_prefix && (reading.anchored || self.is_usual(reading.field) || self.records.len() > 3)
        };
        let littered: Vec<_> = littered.iter().filter(convincing).filter(no_accident).collect();
        if let Some(rank) = littered.iter().map(|reading| reading.rank()).max() {
            return only(littered.iter().filter(|reading| reading.rank() == rank)).map(|best| slots(best.field, true));
        }
        let full_slot = Some(*self.fields.start()).filter(|&field| self.indicator_prefix && self.is_filled_to(field));
        let field = only_field.or_else(|| only(self.fields.clone().filter(|&field| self.is_anchored(field))));
        field.or(full_slot).filter(|_| bare).map(|field| slots(field, false))
    }

    fn gap_end(&self) -> usize {
        self.records.iter().map(|record| record.gap_end).min().unwrap_or(0)
    }

    fn blank_end(&self) -> usize {
        self.records.iter().map(|record| record.blank_end).min().unwrap_or(0)
    }

    /// The default slot, a multiple of it, or the least that `*CALC` gives.
    fn is_usual(&self, field: usize) -> bool {
        let slot = field.saturating_sub(prefix_length(self.indicator_prefix));
        slot == 10 || slot > 0 && slot.is_multiple_of(50)
    }

    fn is_anchored(&self, start: usize) -> bool {
        self.records.iter().any(|record| record.anchors(start))
    }

    /// Whether the longest indicators end at `field` and data follows at once, as with NULLINDLEN(*CALC).
    fn is_filled_to(&self, field: usize) -> bool {
        self.blank_end() == field && self.records.iter().any(|record| record.blank_end > PREFIX + record.indicators)
    }

    fn prefixed_readings(&self) -> impl Iterator<Item = Prefixed> {
        let gap_end = self.gap_end();
        self.fields.clone().filter_map(move |field| self.prefixed_at(field, field <= gap_end))
    }

    fn prefixed_at(&self, field: usize, clean_gap: bool) -> Option<Prefixed> {
        let start = field + PREFIX;
        let room = self.width.checked_sub(start)?;
        let (mut clean_tail, mut counted, mut steady) = (true, true, true);
        let (mut contradicted, mut empty_control, mut snug, mut total) = (false, false, false, 0);
        let mut image_lengths = HashMap::new();
        for record in &self.records {
            let length = prefix_at(record.bytes, field).filter(|&length| length <= room)?;
            let control = matches!(record.kind, EntryType::SC | EntryType::CM | EntryType::RB | EntryType::SB);
            if record.always_has_image() && length == 0 || control && length > MAX_CONTROL_DATA {
                return None;
            }
            let other = record.claimed - length as isize;
            let parts = [0, record.indicators as isize, field as isize];
            let sums = parts.iter().any(|part| [0, 2, 4].contains(&(other - part))) || length == room && other > 0;
            counted &= sums;
            contradicted |= !sums && record.claimed != self.width as isize;
            clean_tail &= record.used <= start + length;
            empty_control |= control && length == 0;
            total += length;
            if record.always_has_image() {
                snug |= record.used == start + length;
                steady &= *image_lengths.entry(record.table).or_insert(length) == length;
            }
        }
        let anchored = self.is_anchored(start);
        let blank = self.records.iter().any(|record| record.bytes[field] == BLANK);
        Some(Prefixed {
            field,
            clean_gap,
            clean_tail,
            blank,
            anchored,
            counted,
            contradicted,
            empty_control,
            snug,
            steady,
            total,
        })
    }

    /// Where data without a prefix starts. Rows can begin with blanks or digits, so the end of the padding is only the
    /// latest place: something else must bear it out.
    fn field_after_padding(&self) -> Option<usize> {
        let latest = self.gap_end().min(*self.fields.end());
        let fields = *self.fields.start()..=latest;
        if let Some(field) = only(fields.clone().filter(|&field| self.is_anchored(field))) {
            return Some(field);
        }
        let base = prefix_length(self.indicator_prefix);
        let usual = |field| self.is_usual(field);
        // JOENTL of an entry without data may be the length of all else, with or without a prefix for the data.
        let dataless = self.records.iter().find(|record| record.kind.code() == b'C' && record.used <= base);
        let claimed = dataless.and_then(|record| usize::try_from(record.claimed).ok()).unwrap_or(0);
        let told = |field: &usize| fields.contains(field) && (claimed > 2 * PREFIX || *field == latest);
        match [claimed.saturating_sub(PREFIX), claimed].map(|field| Some(field).filter(told)) {
            [Some(field), None] | [None, Some(field)] => return Some(field),
            [Some(_), Some(field)] if usual(field) || field == latest && field != base + 52 => return Some(field),
            [Some(field), Some(later)] => return (usual(field) && later != latest).then_some(field),
            [None, None] => {}
        }
        // Or it may count only the header and the data, which then cannot start earlier than this.
        let earliest = self.records.iter().map(|record| record.used as isize - record.claimed).max()?;
        let earliest = usize::try_from(earliest).ok().filter(|field| fields.contains(field) && *field > 2 * PREFIX);
        if let Some(field) = earliest.filter(|&field| field == self.blank_end() || usual(field) && !usual(latest)) {
            return Some(field);
        }
        let starting = || self.records.iter().filter(|record| record.blank_before(latest));
        let first_table = starting().next()?.table;
        let tables_agree = starting().any(|record| record.table != first_table);
        let certain = usual(latest) || tables_agree && !(latest.saturating_sub(4)..latest).any(usual);
        Some(latest).filter(|field| certain && fields.contains(field))
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
