//! Entries as the records of a DSPJRN outfile.

use std::io;

use super::ebcdic::{BLANK, put_digits, put_text};
use super::entry::{Entry, RECEIVER_LIBRARY, receiver_name};

const HEADER_LENGTHS: [usize; 5] = [125, 155, 169, 169, 555];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outfile {
    /// 1 to 5, for `*TYPE1` to `*TYPE5`.
    pub number: u8,
    /// `NULLINDLEN`, which `*TYPE1` and `*TYPE2` lack.
    pub nulls: Slot,
    /// `ENTDTALEN`.
    pub data: Slot,
    /// The job's date format, for `*TYPE1` and `*TYPE2`, as `strftime` spells it.
    pub date_format: &'static str,
}

/// The room that each record has for a field. What does not fit a stated size is cut, as DSPJRN cuts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// `*VARLEN`: a length prefix, then this many bytes.
    Varying(usize),
    /// This many bytes, with no prefix.
    Fixed(usize),
    /// `*CALC`: as long as the longest in the extract.
    Calculated { prefixed: bool },
}

impl Outfile {
    /// Room for the longest entry, with length prefixes from `*TYPE3` on.
    pub fn new(number: u8) -> Self {
        assert!((1..=5).contains(&number), "there is no *TYPE{number}");
        let slot = Slot::Calculated { prefixed: number >= 3 };
        Self { number, nulls: slot, data: slot, date_format: "%m%d%y" }
    }

    pub fn nulls(self, nulls: Slot) -> Self {
        Self { nulls, ..self }
    }

    pub fn data(self, data: Slot) -> Self {
        Self { data, ..self }
    }
}

/// An outfile's layout once its slots have a size.
pub(super) struct Records {
    outfile: Outfile,
    nulls_size: usize,
    data_size: usize,
    receiver: (u32, String),
}

impl Records {
    pub fn sized_for(outfile: Outfile, entries: &[Entry]) -> Self {
        Self {
            outfile,
            nulls_size: outfile.nulls.size(entries.iter().map(|entry| entry.nulls.len()).fold(10, usize::max)),
            data_size: outfile.data.size(entries.iter().map(|entry| entry.data.len()).fold(130, usize::max)),
            receiver: (0, receiver_name(0)),
        }
    }

    pub fn put(&mut self, out: &mut Vec<u8>, entry: &Entry) -> io::Result<()> {
        if self.receiver.0 != entry.receiver {
            self.receiver = (entry.receiver, receiver_name(entry.receiver));
        }
        self.put_header(out, entry);
        if self.outfile.number >= 3 {
            self.outfile.nulls.put_prefix(out, entry.nulls.len(), self.nulls_size)?;
            put_text(out, &entry.nulls, self.nulls_size);
        }
        self.outfile.data.put_prefix(out, entry.data.len(), self.data_size)?;
        let start = out.len();
        out.extend(&entry.data);
        if let Some(table) = entry.table.as_ref().filter(|_| entry.kind.starts_with('R')) {
            table.hide_lobs(&mut out[start..]);
        }
        out.resize(start + self.data_size, BLANK);
        Ok(())
    }

    fn put_header(&self, out: &mut Vec<u8>, entry: &Entry) {
        let number = self.outfile.number;
        let length = HEADER_LENGTHS[usize::from(number) - 1];
        let end = out.len() + length;
        let (job, (code, kind)) = (entry.cycle.job, entry.code_and_type());
        put_digits(out, (length + entry.data.len()) as u64, 5);
        self.put_number(out, entry.sequence);
        put_text(out, code, 1);
        put_text(out, kind, 2);
        self.put_time(out, entry);
        put_text(out, job.name, 10);
        put_text(out, job.user, 10);
        put_digits(out, job.number.into(), 6);
        put_text(out, job.program, 10);
        if number == 5 {
            put_text(out, "*OMITTED  *OMITTED  00000", 25);
        }
        entry.object().iter().for_each(|name| put_text(out, name, 10));
        self.put_number(out, entry.rrn);
        put_digits(out, entry.flag.into(), 1);
        self.put_number(out, entry.cycle.id);
        if number >= 2 {
            put_text(out, job.user, 10);
            put_text(out, "SYSTEM1", 8);
        }
        if number >= 4 {
            // The journal identifier, then JORCST, JOTGR and JOINCDAT.
            out.extend([0; 10]);
            put_digits(out, 0, 3);
            put_digits(out, entry.ignore_on_apply.into(), 1);
        } else {
            put_digits(out, 0, 1);
        }
        put_digits(out, entry.minimized.into(), 1);
        if number == 5 {
            self.put_type5_tail(out, entry);
        }
        out.resize(end, 0);
    }

    /// From JOOBJIND to JOCMTLVL.
    fn put_type5_tail(&self, out: &mut Vec<u8>, entry: &Entry) {
        put_digits(out, entry.table.is_some().into(), 1);
        put_digits(out, 0, 20);
        put_text(out, &self.receiver.1, 10);
        put_text(out, RECEIVER_LIBRARY, 10);
        put_text(out, "*SYSBAS   0000100001", 20);
        out.extend([0; 8]);
        put_digits(out, 0, 16 + 1 + 5);
        put_text(out, "", 46 + 39);
        out.extend([0; 140]);
        let object_type = match entry.code_and_type().0 {
            "R" | "F" => "*QDDS  P",
            "D" => "*FILE  P",
            "E" => "*DTAARA",
            _ => "",
        };
        put_text(out, object_type, 8);
        put_digits(out, 0, 7);
    }

    fn put_number(&self, out: &mut Vec<u8>, number: u64) {
        match self.outfile.number {
            5 => put_digits(out, number, 20),
            // A number too large for ten digits is written as -1.
            _ if number > 9_999_999_999 => put_text(out, "000000000J", 10),
            _ => put_digits(out, number, 10),
        }
    }

    fn put_time(&self, out: &mut Vec<u8>, Entry { time, .. }: &Entry) {
        if self.outfile.number <= 2 {
            put_text(out, &time.strftime(self.outfile.date_format).to_string(), 6);
            return put_text(out, &time.strftime("%H%M%S").to_string(), 6);
        }
        put_digits(out, time.year() as u64, 4);
        for (separator, part) in
            [("-", time.month()), ("-", time.day()), ("-", time.hour()), (".", time.minute()), (".", time.second())]
        {
            put_text(out, separator, 1);
            put_digits(out, part as u64, 2);
        }
        put_text(out, ".", 1);
        put_digits(out, time.subsec_nanosecond() as u64 / 1000, 6);
    }
}

impl Slot {
    fn size(self, longest: usize) -> usize {
        match self {
            Self::Varying(size) | Self::Fixed(size) => size,
            Self::Calculated { .. } => longest,
        }
    }

    fn put_prefix(self, out: &mut Vec<u8>, length: usize, size: usize) -> io::Result<()> {
        if length > size && matches!(self, Self::Calculated { .. }) {
            return Err(io::Error::other("an entry outgrew the slot that the first ones set: state the slot's size"));
        }
        if matches!(self, Self::Varying(_) | Self::Calculated { prefixed: true }) {
            out.extend((length.min(size) as u16).to_be_bytes());
        }
        Ok(())
    }
}
