//! Entries as bytes, for open cycles and held changes. The replica stores this form, so it is part of its format.
//!
//! Numbers are little-endian. An entry is: sequence, time, cycle and record number (8 bytes each); job number,
//! indicator count and data length (4 each); type (3); flag (1); switches (1); the names of library, file, member,
//! user, job and program, then of the related object's library and name if there is one; indicators; data.
//! A name is a 0 and its ten characters in Latin-1, or else a count and its UTF-16 units. The receiver is left out.

use super::{Entry, EntryType, Job, JournalTime, Minimized};
use crate::error::{Error, Result};
use crate::name::{Name, ObjectName};

const IGNORE_KNOWN: u8 = 1;
const IGNORE: u8 = 2;
const MINIMIZED_FILE: u8 = 4;
const MINIMIZED_FIELDS: u8 = 8;
const PADDED: u8 = 16;
const RELATED: u8 = 32;
const LATIN1_NAME: u8 = 0;

impl Entry {
    /// Appends the entry to `out`, for [`Packed`] to read back.
    pub fn pack(&self, out: &mut Vec<u8>) {
        let related = self.related.known();
        let switches = [
            (self.ignore_on_apply.is_some(), IGNORE_KNOWN),
            (self.ignore_on_apply == Some(true), IGNORE),
            (self.minimized == Minimized::File, MINIMIZED_FILE),
            (self.minimized == Minimized::Fields, MINIMIZED_FIELDS),
            (self.padded, PADDED),
            (related.is_some(), RELATED),
        ];
        for number in [self.sequence, self.time.0.cast_unsigned(), self.cycle, self.rrn] {
            out.extend_from_slice(&number.to_le_bytes());
        }
        for number in [self.job.number, self.nulls.len() as u32, self.data.len() as u32] {
            out.extend_from_slice(&number.to_le_bytes());
        }
        out.extend_from_slice(&self.kind.0);
        out.extend_from_slice(&[self.flag, switches.iter().map(|&(on, bit)| u8::from(on) * bit).sum()]);
        let Job { user, name, program, .. } = &self.job;
        for name in [&self.table.library, &self.table.name, &self.member, user, name, program] {
            pack_name(name, out);
        }
        if let Some(related) = related {
            pack_name(&related.library, out);
            pack_name(&related.name, out);
        }
        out.extend_from_slice(&self.nulls);
        out.extend_from_slice(&self.data);
    }
}

#[inline(always)]
fn pack_name(name: &Name, out: &mut Vec<u8>) {
    if let Some(bytes) = name.to_latin1() {
        out.push(LATIN1_NAME);
        out.extend_from_slice(&bytes);
    } else {
        out.push(name.units().len() as u8);
        out.extend(name.units().iter().flat_map(|unit| unit.to_le_bytes()));
    }
}

/// Reads back what [`Entry::pack`] wrote.
pub struct Packed<'a>(pub &'a [u8]);

impl<'a> Packed<'a> {
    /// Fills `entry` with the next entry, or returns false at the end.
    pub fn read(&mut self, entry: &mut Entry) -> Result<bool> {
        if self.0.is_empty() {
            return Ok(false);
        }
        // A copy stays in registers, where `self` would be stored after each field.
        let mut rest = Self(self.0);
        rest.unpack(entry).ok_or_else(|| {
            Error::halted("journal entries that jrnsync had stored are damaged; restore the replica, or start it anew")
        })?;
        *self = rest;
        Ok(true)
    }

    #[inline(always)]
    fn unpack(&mut self, entry: &mut Entry) -> Option<()> {
        entry.sequence = u64::from_le_bytes(self.array()?);
        entry.time = JournalTime(i64::from_le_bytes(self.array()?));
        entry.cycle = u64::from_le_bytes(self.array()?);
        entry.rrn = u64::from_le_bytes(self.array()?);
        let number = u32::from_le_bytes(self.array()?);
        let nulls = u32::from_le_bytes(self.array()?) as usize;
        let data = u32::from_le_bytes(self.array()?) as usize;
        entry.kind = EntryType(self.array()?);
        let [flag, switches] = self.array()?;
        let on = |bit: u8| switches & bit != 0;
        entry.flag = flag;
        entry.ignore_on_apply = on(IGNORE_KNOWN).then(|| on(IGNORE));
        entry.minimized = match (on(MINIMIZED_FILE), on(MINIMIZED_FIELDS)) {
            (true, _) => Minimized::File,
            (_, true) => Minimized::Fields,
            _ => Minimized::No,
        };
        entry.padded = on(PADDED);
        entry.job.number = number;
        for name in [&mut entry.table, &mut entry.related, &mut entry.receiver] {
            *name = const { ObjectName::new(Name::BLANK, Name::BLANK) };
        }
        let Entry { table, member, job: Job { user, name, program, .. }, related, .. } = entry;
        for name in [&mut table.library, &mut table.name, member, user, name, program] {
            self.name(name)?;
        }
        if on(RELATED) {
            self.name(&mut related.library)?;
            self.name(&mut related.name)?;
        }
        entry.type_names();
        self.bytes(nulls)?.clone_into(&mut entry.nulls);
        self.bytes(data)?.clone_into(&mut entry.data);
        Some(())
    }

    #[inline(always)]
    fn name(&mut self, name: &mut Name) -> Option<()> {
        match self.array()? {
            [LATIN1_NAME] => *name = Name::from_latin1(self.array()?),
            [count] => {
                let (pairs, _) = self.bytes(2 * usize::from(count))?.as_chunks();
                *name = Name::from_units(pairs.iter().map(|&pair| u16::from_le_bytes(pair)));
            }
        }
        Some(())
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N)?.try_into().ok()
    }

    fn bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Entry {
        Entry {
            sequence: u64::MAX - 1,
            time: "2026-03-14 07:00:41.660736".parse().unwrap(),
            kind: EntryType::UP,
            cycle: 7,
            table: "PRODLIB/SİPARİŞ".parse().unwrap(),
            member: "M§1".parse().unwrap(),
            rrn: 9,
            flag: b'1',
            ignore_on_apply: Some(false),
            minimized: Minimized::Fields,
            related: "LIB/NEW".parse().unwrap(),
            job: Job { number: 61018, user: "ANN".parse().unwrap(), ..Job::default() },
            nulls: b"019".to_vec(),
            data: vec![1, 2, 3],
            padded: true,
            ..Entry::default()
        }
    }

    #[test]
    fn entries_come_back_as_they_were_packed() {
        let (mut bytes, mut read) = (Vec::new(), Entry::default());
        let entries = [sample(), Entry::default()];
        entries.iter().for_each(|entry| entry.pack(&mut bytes));
        let mut packed = Packed(&bytes);
        for entry in entries {
            assert!(packed.read(&mut read).unwrap());
            assert_eq!(read, entry);
        }
        assert!(!packed.read(&mut read).unwrap());
    }

    #[test]
    fn an_entry_cut_anywhere_is_an_error() {
        let mut bytes = Vec::new();
        sample().pack(&mut bytes);
        for length in 1..bytes.len() {
            assert!(Packed(&bytes[..length]).read(&mut Entry::default()).is_err());
        }
    }
}
