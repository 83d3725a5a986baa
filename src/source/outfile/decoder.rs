//! Records to entries. Every extract is read twice, so this allocates nothing and decodes only what changed.

use jiff::civil::Time;

use super::Framing;
use super::dates::{iso_date, job_date};
use super::ebcdic::{BLANK, ZERO, ascii, is_minus_one, is_omitted, number};
use super::header::{JOB_LENGTH, OBJECT_LENGTH, claimed_length};
use super::records::Records;
use super::slots::{PREFIX, is_indicator, prefix_at};
use crate::error::{Error, Result};
use crate::journal::{Entries, Entry, Job, JournalTime, Minimized};
use crate::name::{Name, ObjectName};
use crate::source::pinned::Content;
use crate::source::read_data_names;

/// How much of an unprefixed slot is kept for an entry that concerns no table.
const SHORT_DATA: usize = 64;

pub struct OutfileEntries {
    records: Records,
    decoder: Decoder,
}

impl OutfileEntries {
    pub(super) fn new(content: Content, framing: Framing) -> Self {
        let decoder = Decoder {
            framing,
            day: Cached::none(),
            object: Cached::none(),
            job: Cached::none(),
            receiver: Cached::none(),
        };
        Self { records: Records::new(content, framing.record_length), decoder }
    }
}

impl Entries for OutfileEntries {
    fn read(&mut self, entry: &mut Entry) -> Result<bool> {
        let Some((count, record)) = self.records.read()? else { return Ok(false) };
        match self.decoder.decode(record, entry) {
            Ok(()) => Ok(true),
            Err(damage) => Err(damage.explain(&self.decoder.framing).at(format_args!("record {count}"))),
        }
    }
}

enum Damage {
    /// The field does not hold what it must.
    Field(&'static str),
    /// The field holds -1.
    Overflow(&'static str),
    Date,
    /// The field does not fit the slots that were worked out.
    Slot(&'static str),
}

impl Damage {
    #[cold]
    fn explain(self, framing: &Framing) -> Error {
        const AGAIN: &str =
            "the file is damaged, or joins extracts of different layouts; transfer it again, in binary mode";
        Error::refused(match (self, framing.date_format) {
            (Self::Field(field), _) => format!("{field} is not valid: {AGAIN}"),
            (Self::Overflow(field), _) => {
                format!("{field} is -1, since its value has more than 10 digits; extract again with OUTFILFMT(*TYPE5)")
            }
            (Self::Date, Some(format)) => {
                format!("JODATE is not a date in the format {format}; give the DSPJRN job's format as --date-format")
            }
            (Self::Date, None) => format!("JOTSTP is not valid: {AGAIN}"),
            (Self::Slot(field), _) => format!(
                "{field} does not fit the layout ({framing}). If that is wrong, correct it with --indicator-length, \
                 --indicator-prefix and --data-prefix; otherwise {AGAIN}"
            ),
        })
    }
}

/// A field's bytes in the previous record and their decoded value, since most fields seldom change.
struct Cached<const N: usize, T>(Option<[u8; N]>, T);

impl<const N: usize, T: Default> Cached<N, T> {
    fn none() -> Self {
        Self(None, T::default())
    }

    /// Returns a reference, not a copy: copying a value that was only just written is measurably slower.
    #[inline]
    fn decode(&mut self, record: &[u8], offset: usize, decode: impl FnOnce(&[u8]) -> T) -> &T {
        let bytes = &record[offset..offset + N];
        if self.0.as_ref().is_none_or(|last| last != bytes) {
            *self = Self(bytes.try_into().ok(), decode(bytes));
        }
        &self.1
    }
}

struct Decoder {
    framing: Framing,
    day: Cached<10, Option<JournalTime>>,
    object: Cached<OBJECT_LENGTH, (ObjectName, Name)>,
    job: Cached<JOB_LENGTH, Job>,
    receiver: Cached<20, ObjectName>,
}

impl Decoder {
    #[inline]
    fn decode(&mut self, record: &[u8], entry: &mut Entry) -> Result<(), Damage> {
        self.decode_header(record, entry)?;
        self.decode_names(record, entry);
        self.decode_indicators(record, entry)?;
        self.decode_data(record, entry)?;
        read_data_names(entry, self.framing.code_page);
        Ok(())
    }

    fn decode_header(&mut self, record: &[u8], entry: &mut Entry) -> Result<(), Damage> {
        let Framing { header, date_format, .. } = &self.framing;
        let damage = |field, name| if is_minus_one(field) { Damage::Overflow(name) } else { Damage::Field(name) };
        let sequence = &record[header.sequence()];
        entry.sequence = number(sequence).ok_or_else(|| damage(sequence, "JOSEQN"))?;
        entry.kind = header.kind(record);
        let code = entry.kind.code();
        let applied = matches!(code, b'R' | b'C' | b'F' | b'D' | b'J');
        if !code.is_ascii_uppercase() || applied && !entry.kind.0.iter().all(u8::is_ascii_alphanumeric) {
            return Err(Damage::Field("JOCODE or JOENTT"));
        }
        let optional = |field, name, needed: bool| match number(field) {
            None if needed && !is_omitted(field) => Err(damage(field, name)),
            value => Ok(value.unwrap_or(0)),
        };
        entry.rrn = optional(&record[header.count()], "JOCTRR", code == b'R')?;
        entry.cycle = optional(&record[header.cycle()], "JOCCID", applied)?;

        // The cache key is as long as JOTSTP's date. After the shorter JODATE it takes in hour and minute too, which
        // only means that the date is decoded once a minute.
        let midnight = *self.day.decode(record, header.date().start, |date| {
            let date = date_format.map_or_else(|| iso_date(date), |format| job_date(&date[..6], format));
            date.map(|date| JournalTime::from_civil(date.to_datetime(Time::midnight())))
        });
        let time = header.time_of_day(record).ok_or(Damage::Field("the time"))?;
        entry.time = JournalTime(midnight.ok_or(Damage::Date)?.0 + time);

        entry.flag = ascii(record[header.flag()]);
        entry.ignore_on_apply = header.ignore_on_apply.map(|offset| record[offset] == ZERO + 1);
        entry.minimized = match ascii(record[header.minimized]) {
            b'1' => Minimized::File,
            b'2' => Minimized::Fields,
            b'0' | b' ' => Minimized::No,
            _ if code == b'R' => return Err(Damage::Field("JOMINESD")),
            _ => Minimized::No,
        };
        Ok(())
    }

    fn decode_names(&mut self, record: &[u8], entry: &mut Entry) {
        let Framing { header, code_page, .. } = &self.framing;
        let name = |bytes: &[u8], offset: usize| code_page.name(&bytes[offset..offset + 10]);
        let object = |bytes: &[u8]| ObjectName::new(name(bytes, 10), name(bytes, 0));
        let (table, member) = self.object.decode(record, header.object, |bytes| (object(bytes), name(bytes, 20)));
        entry.table = *table;
        entry.member = *member;
        entry.job = *self.job.decode(record, header.job, |bytes| Job {
            name: name(bytes, 0),
            user: name(bytes, 10),
            number: number(&bytes[20..26]).unwrap_or(0) as u32,
            program: name(bytes, 26),
        });
        let receiver = |bytes: &[u8]| if is_omitted(&bytes[..10]) { ObjectName::default() } else { object(bytes) };
        match header.receiver {
            Some(offset) => entry.receiver = *self.receiver.decode(record, offset, receiver),
            None => entry.receiver = ObjectName::default(),
        }
    }

    fn decode_indicators(&self, record: &[u8], entry: &mut Entry) -> Result<(), Damage> {
        let Framing { header, slots, .. } = &self.framing;
        entry.nulls.clear();
        if entry.kind.code() != b'R' {
            return Ok(());
        }
        let field = &record[header.length..header.length + slots.data_field()];
        let value = if slots.indicator_prefix { prefixed(field).ok_or(Damage::Slot("JONVI"))? } else { field };
        let (indicators, padding) = value.split_at(value.iter().take_while(|&&byte| is_indicator(byte)).count());
        if padding.iter().fold(0, |other, &byte| other | (byte & !BLANK)) != 0 {
            return Err(Damage::Slot("JONVI"));
        }
        entry.nulls.extend(indicators.iter().map(|&byte| byte - ZERO + b'0'));
        Ok(())
    }

    fn decode_data(&self, record: &[u8], entry: &mut Entry) -> Result<(), Damage> {
        let Framing { header, slots, .. } = &self.framing;
        let field = &record[header.length + slots.data_field()..];
        let at_most = |length: usize| &field[..length.min(field.len())];
        entry.padded = !header.is_early() && !slots.data_prefix;
        let data = if header.is_early() {
            at_most(claimed_length(record).checked_sub(header.length).ok_or(Damage::Field("JOENTL"))?)
        } else if slots.data_prefix {
            prefixed(field).ok_or(Damage::Slot("JOESD"))?
        } else if entry.kind.concerns_table() {
            field
        } else {
            at_most(SHORT_DATA)
        };
        data.clone_into(&mut entry.data);
        Ok(())
    }
}

fn prefixed(field: &[u8]) -> Option<&[u8]> {
    field.get(PREFIX..PREFIX + prefix_at(field, 0)?)
}
