use std::fmt;

/// The journal code and the entry type, in ASCII: `R PT` is `RPT`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EntryType(pub [u8; 3]);

impl EntryType {
    /// Row added.
    pub const PT: Self = Self(*b"RPT");
    /// Row added at a given record number.
    pub const PX: Self = Self(*b"RPX");
    /// Image before an update.
    pub const UB: Self = Self(*b"RUB");
    /// Image after an update.
    pub const UP: Self = Self(*b"RUP");
    /// Row deleted.
    pub const DL: Self = Self(*b"RDL");
    /// Undo: the image being replaced.
    pub const BR: Self = Self(*b"RBR");
    /// Undo: the image restored. With no BR before it, it undoes a delete.
    pub const UR: Self = Self(*b"RUR");
    /// Undo of an insert.
    pub const DR: Self = Self(*b"RDR");

    /// Cycle started; the entry's sequence number is the cycle's id.
    pub const SC: Self = Self(*b"CSC");
    /// Cycle committed.
    pub const CM: Self = Self(*b"CCM");
    /// Cycle rolled back.
    pub const RB: Self = Self(*b"CRB");
    /// Savepoint set.
    pub const SB: Self = Self(*b"CSB");
    /// Savepoint released.
    pub const SQ: Self = Self(*b"CSQ");
    /// Rolled back to a savepoint.
    pub const SU: Self = Self(*b"CSU");

    /// Member cleared.
    pub const CR: Self = Self(*b"FCR");
    /// A clear or an ALTER was attempted.
    pub const CH: Self = Self(*b"FCH");
    /// Member removed.
    pub const MD: Self = Self(*b"FMD");
    /// Journaling of a member started.
    pub const JM: Self = Self(*b"FJM");
    /// Journaling of a member ended.
    pub const EJ: Self = Self(*b"FEJ");
    /// Journaling of a file started.
    pub const JF: Self = Self(*b"DJF");
    /// Journaling of a file ended.
    pub const EF: Self = Self(*b"DEF");
    /// File changed: cleared or altered, by its subtype.
    pub const CG: Self = Self(*b"DCG");

    /// Data area changed: the after-image of some or all of its bytes.
    pub const EA: Self = Self(*b"EEA");
    /// The before-image of those bytes.
    pub const EB: Self = Self(*b"EEB");
    /// Data area created, with its first value.
    pub const EE: Self = Self(*b"EEE");
    /// Data area moved.
    pub const EM: Self = Self(*b"EEM");
    /// Data area renamed.
    pub const EN: Self = Self(*b"EEN");

    /// Last entry of a receiver.
    pub const NR: Self = Self(*b"JNR");
    /// First entry of a receiver.
    pub const PR: Self = Self(*b"JPR");

    /// The journal code: `R` rows, `C` commitment control, `F` members, `D` files, `E` data areas, `J` the journal.
    pub fn code(self) -> u8 {
        self.0[0]
    }

    /// Whether the entry is about one table: its rows, a member or the file. A data area is a table of one row.
    pub fn concerns_table(self) -> bool {
        matches!(self.code(), b'R' | b'F' | b'D' | b'E')
    }

    pub fn concerns_data_area(self) -> bool {
        self.code() == b'E'
    }

    pub fn has_area_value(self) -> bool {
        matches!(self, Self::EA | Self::EB | Self::EE)
    }
}

impl fmt::Display for EntryType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [code, kind @ ..] = self.0;
        f.pad(&format!("{} {}", code.escape_ascii(), kind.escape_ascii()))
    }
}

impl fmt::Debug for EntryType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
