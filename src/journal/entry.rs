use super::{EntryType, JournalTime};
use crate::error::Result;
use crate::name::{Name, ObjectName};

/// One journal entry, the same whichever source it came from. Fields that a source lacks are blank or zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    pub sequence: u64,
    pub time: JournalTime,
    pub kind: EntryType,
    /// JOCCID; 0 outside commitment control.
    pub cycle: u64,
    pub table: ObjectName,
    /// Blank on D entries.
    pub member: Name,
    /// JOCTRR: the relative record number on R entries, otherwise a count.
    pub rrn: u64,
    /// JOFLAG, as an ASCII character.
    pub flag: u8,
    /// JOIGNAPY, which `*TYPE1` to `*TYPE3` lack.
    pub ignore_on_apply: Option<bool>,
    pub minimized: Minimized,
    pub receiver: ObjectName,
    /// The object that the entry's data names: the previous receiver of a `J PR`, the next of a `J NR`, and the
    /// file's new name, or a data area's other one, after a rename or move.
    /// Sources decode it, since only they know the system's CCSID.
    pub related: ObjectName,
    pub job: Job,
    /// JONVI in ASCII, a character a column: `0` value, `1` null, `9` not recorded. Trailing blanks are cut.
    pub nulls: Vec<u8>,
    /// JOESD, raw.
    pub data: Vec<u8>,
    /// The outfile has no length prefix for the data, so it may end in padding.
    pub padded: bool,
}

/// Who wrote an entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Job {
    pub number: u32,
    pub user: Name,
    pub name: Name,
    pub program: Name,
}

/// JOMINESD.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Minimized {
    #[default]
    No,
    /// `MINENTDTA(*FILE)`, which cannot be decoded.
    File,
    /// `MINENTDTA(*FLDBDY)`: the usual layout, less the fields whose indicator is `9`.
    Fields,
}

/// A stream of entries. The caller's entry is filled in place, so reading allocates nothing.
pub trait Entries: Send {
    /// Overwrites every field of `entry` with the next entry, or returns false at the end.
    fn read(&mut self, entry: &mut Entry) -> Result<bool>;
}

impl Entry {
    /// Where a `D CG`, `D CT` or `F MC` has its subtype.
    pub const SUBTYPE_OFFSET: usize = 108;
    pub const PHYSICAL: &[u8] = &[0xD7, 0xC6];
    pub const LOGICAL: &[u8] = &[0xD3, 0xC6];

    /// Whether the data is a record image. JOFLAG tells only for before-images: after-images have `0` there.
    pub fn has_image(&self) -> bool {
        match self.kind {
            EntryType::PT | EntryType::PX | EntryType::UP | EntryType::UR => true,
            EntryType::UB | EntryType::BR => !self.data.is_empty(),
            EntryType::DL | EntryType::DR => !self.data.is_empty() && (self.flag == b'1' || !self.padded),
            _ => false,
        }
    }

    /// Makes its names those of data areas, if its journal code says that they are.
    pub fn type_names(&mut self) {
        if self.kind.concerns_data_area() {
            (self.table, self.member) = (self.table.data_area(), Name::BLANK);
            self.related = self.related.known().map(ObjectName::data_area).unwrap_or_default();
        }
    }

    /// The digit that says what kind of change or creation a DDL entry records.
    pub fn subtype(&self) -> Option<u8> {
        self.data.get(Self::SUBTYPE_OFFSET).copied().and_then(ebcdic_digit)
    }

    /// `PF` or `LF` in EBCDIC, if this is a DDL entry that says what its file is.
    pub fn file_attribute(&self) -> Option<&[u8]> {
        self.data.get(124..126).filter(|_| self.kind.code() == b'D')
    }

    /// Whether it makes its cycle's changes final. An incomplete rollback does so for those that have no undo entry.
    pub fn commits(&self) -> bool {
        self.kind == EntryType::CM || (self.kind == EntryType::RB && matches!(self.flag, b'1' | b'3'))
    }

    /// TRUNCATE, or DELETE without WHERE, under commitment control.
    pub fn is_fast_clear(&self) -> bool {
        self.kind == EntryType::CG && matches!(self.subtype(), Some(3 | 8))
    }

    /// ALTER TABLE or CHGPF, either of which can change the record layout.
    pub fn is_alter(&self) -> bool {
        self.kind == EntryType::CG && matches!(self.subtype(), Some(0 | 1))
    }

    /// The sequence number of the `C SB` that a `C SQ` or `C SU` refers to.
    pub fn savepoint(&self) -> Option<u64> {
        let digits = self.data.get(..20)?;
        digits.iter().try_fold(0u64, |sum, &byte| sum.checked_mul(10)?.checked_add(ebcdic_digit(byte)?.into()))
    }
}

fn ebcdic_digit(byte: u8) -> Option<u8> {
    byte.checked_sub(0xF0).filter(|&digit| digit <= 9)
}

impl std::fmt::Display for Job {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:06}/{}/{}", self.number, self.user, self.name)
    }
}
