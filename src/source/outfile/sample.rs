//! Where JONVI ends and JOESD starts in `*TYPE3` to `*TYPE5`, and which of them has a length prefix.
//!
//! Assuming a prefix by mistake nearly always gives images of the wrong length, which no map accepts. Missing a prefix,
//! or a row's leading blanks, gives wrong rows. So a layout without a prefix needs the better evidence.

use super::ebcdic::BLANK;
use super::evidence::{MAX_INDICATORS, Prefixed, Record};
use super::header::Header;
use super::slots::{PREFIX, Slots, prefix_length};
use crate::error::{Error, Result};
use crate::journal::EntryType;
use crate::source::ReadOptions;

pub fn find_slots(header: &Header, records: &[&[u8]], options: &ReadOptions) -> Result<Slots> {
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

/// Whether the record's byte at `offset` lies in its entry data, going by a length prefix that JOENTL confirms.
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
    kind.code() == b'R'
        || kind.has_area_value()
        || [EntryType::SQ, EntryType::SU, EntryType::PR, EntryType::CG].contains(&kind)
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
        let (clean, after_garbage): (Vec<_>, Vec<_>) = readings.partition(|reading| reading.clean_gap);
        let convincing = |reading: &&Prefixed| reading.is_convincing() || data_prefix == Some(true);
        // Of readings that differ only in how much padding they take for data, the one that takes least is right.
        let best = clean.iter().filter(convincing).max_by_key(|reading| (reading.rank(), usize::MAX - reading.total));
        if let Some(reading) = best {
            return Some(slots(reading.field, true));
        }
        if !self.records.iter().any(|record| needs_data(record.kind)) {
            return Some(slots(self.gap_end().max(*self.fields.start()), false));
        }
        let unprefixed = data_prefix != Some(true) && !clean.iter().any(Prefixed::is_possible);
        // Known data that begins two bytes further on shows a prefix, whatever ruled it out.
        let unprefixed =
            |&field: &usize| unprefixed && (self.has_known_data_at(field) || !self.has_known_data_at(field + PREFIX));
        if let Some(field) = self.field_after_padding().filter(unprefixed) {
            return Some(slots(field, false));
        }
        // After prefixed indicators the rest of their slot can hold any bytes, so readings without clean padding count
        // too.
        let is_plausible = |reading: &&Prefixed| {
            self.indicator_prefix && (reading.has_known_data || self.is_usual(reading.field) || self.records.len() > 3)
        };
        let after_garbage: Vec<_> = after_garbage.iter().filter(convincing).filter(is_plausible).collect();
        if let Some(rank) = after_garbage.iter().map(|reading| reading.rank()).max() {
            return only(after_garbage.iter().filter(|reading| reading.rank() == rank))
                .map(|best| slots(best.field, true));
        }
        let full_slot = Some(*self.fields.start()).filter(|&field| self.indicator_prefix && self.is_filled_to(field));
        let field = only_field.or_else(|| only(self.fields.clone().filter(|&field| self.has_known_data_at(field))));
        field.or(full_slot).filter(unprefixed).map(|field| slots(field, false))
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

    fn has_known_data_at(&self, start: usize) -> bool {
        self.records.iter().any(|record| record.has_known_data_at(start))
    }

    /// Whether the longest indicators end at `field` and data follows at once, as with NULLINDLEN(*CALC).
    fn is_filled_to(&self, field: usize) -> bool {
        self.blank_end() == field && self.records.iter().any(|record| record.blank_end > PREFIX + record.indicators)
    }

    fn prefixed_readings(&self) -> impl Iterator<Item = Prefixed> {
        let gap_end = self.gap_end();
        self.fields.clone().filter_map(move |field| Prefixed::at(&self.records, field, field <= gap_end))
    }

    /// Where data without a prefix starts. Rows can begin with blanks or digits, so the end of the padding is only the
    /// latest possible offset, and other evidence must confirm it.
    fn field_after_padding(&self) -> Option<usize> {
        let latest = self.gap_end().min(*self.fields.end());
        let fields = *self.fields.start()..=latest;
        if let Some(field) = only(fields.clone().filter(|&field| self.has_known_data_at(field))) {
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
