//! What each type of entry means for a replica: the one table of codes R, C, D, E, F and J, in the order of IBM's list
//! "All journal entries by code and type".

use super::Entry;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// No row changes, and none is hidden.
    Harmless,
    /// It tells where a cycle, a savepoint or a receiver begins or ends, which the reader follows.
    Boundary,
    /// A before-image, an insert, an update or a delete.
    Row,
    /// The member's rows are gone.
    Clear,
    /// The records past the entry's record number are gone.
    NewEnd,
    /// The same rows have other record numbers.
    Renumbered,
    Altered,
    /// An empty file came into being.
    Created,
    JournalingStarted,
    JournalingEnded,
    /// A file or member has another name, which can be that of the one that is replicated.
    Renamed,
    /// Some or all of a data area's bytes: before a change, after it, or as the area was created.
    AreaValue,
    AreaDeleted,
    /// Only a load can help, for this reason.
    Reload(&'static str),
    /// From here on, rows change with no entry.
    StandbyEntered,
    StandbyLeft,
    /// It names no table, and any may have changed unseen.
    MayHideChanges,
}

impl Effect {
    /// Whether it costs every table its proof.
    pub fn doubts_all(self) -> bool {
        matches!(self, Self::StandbyEntered | Self::StandbyLeft | Self::MayHideChanges)
    }
}

impl Entry {
    pub fn effect(&self) -> Effect {
        use Effect::*;
        const APPLIED: Effect = Reload("APYJRNCHG or RMVJRNCHG changed its rows");
        const DELETED: Effect = Reload("the file was deleted");
        const PARTIAL: Effect = Reload("it holds part of a transaction, and the journal does not say which part");
        const RESTORED: Effect = Reload("it was restored");
        const UNKNOWN: Effect = Reload("the effect of this entry on its rows is not known");
        let creation = |when_empty| match self.subtype() {
            Some(7) => RESTORED,
            Some(8) => Reload("it was copied into being, with rows that the journal lacks"),
            _ => when_empty,
        };
        let in_use = || match self.flag {
            b'0' => Harmless,
            _ => Reload("the system ended abnormally, and may not have brought it in step with the journal"),
        };
        match &self.kind.0 {
            b"RPT" | b"RPX" | b"RUB" | b"RUP" | b"RDL" | b"RBR" | b"RUR" | b"RDR" => Row,
            b"RIL" => Harmless, // The member's size limit was raised.

            b"CBA" => Harmless,       // A cycle was open at an abnormal end. Its CM or RB follows.
            b"CBC" => Harmless,       // A job started commitment control.
            b"CCM" => Boundary,       // Committed.
            b"CCN" => MayHideChanges, // A rollback was ended early, which leaves some of its work.
            b"CDB" => Harmless,       // Internal.
            b"CEC" => Harmless,       // A job ended commitment control.
            b"CLW" => Harmless,       // A logical unit of work ended, after its CM or RB.
            b"CPC" => Harmless,       // Prepared for a two-phase commit. Its CM or RB follows.
            b"CRB" => Boundary,       // Rolled back.
            b"CR1" => Harmless,       // A rollback started. Its undo entries and its RB follow.
            b"CSB" => Boundary,       // A savepoint was set.
            b"CSC" => Boundary,       // A cycle started.
            b"CSQ" => Boundary,       // A savepoint was released.
            b"CSU" => Boundary,       // Rolled back to a savepoint.

            b"DAC" => Harmless, // A constraint was added.
            b"DCG" if self.is_fast_clear() => Clear,
            b"DCG" if self.is_alter() => Altered,
            b"DCG" if self.subtype() == Some(2) => Harmless, // LABEL ON, COMMENT ON and the like. The layout stays.
            b"DCT" => creation(Created),                     // The file was created.
            b"DDC" => Harmless,                              // A constraint was removed.
            b"DDD" => APPLIED,                               // The end of an apply or a remove.
            b"DDF" => DELETED,                               // The deletion is done.
            b"DDG" => APPLIED,                               // The start of an apply or a remove.
            b"DDH" => Harmless,                              // Saved.
            b"DDJ" => Harmless,                              // CHGJRNOBJ. Each later entry shows which images it has.
            b"DDT" => DELETED,                               // The request to delete it.
            b"DDW" => Harmless,                              // A save-while-active started.
            b"DDZ" => RESTORED,                              // The rows are those of a save.
            b"DEF" => JournalingEnded,                       // ENDJRNPF.
            b"DFM" | b"DFN" => Renamed,                      // Moved to another library, or renamed.
            b"DGC" => Harmless,                              // A constraint was changed.
            b"DGO" | b"DGT" => Harmless,                     // A new owner, or a grant.
            b"DID" => in_use(), // In use at an abnormal end. The flag says whether it was recovered.
            b"DJF" => JournalingStarted, // STRJRNPF.
            b"DLF" => Harmless, // A logical file was built on it.
            b"DMA" => Harmless, // A member was added. Its F MC tells whether it has rows.
            b"DM1" | b"DM2" | b"DM3" => Harmless, // A column mask changes what is shown, and not what is stored.
            b"DP1" | b"DP2" | b"DP3" => Harmless, // So does a row permission.
            b"DRV" => Harmless, // Authority was revoked.
            b"DTC" | b"DTD" | b"DTG" => Harmless, // A trigger was added, removed or changed. Its writes have entries.
            b"DTQ" => Harmless, // REFRESH TABLE, whose deletes and inserts are taken to have entries.
            b"DZB" => Harmless, // An attribute of the object, such as its text.

            b"EEA" | b"EEB" | b"EEE" => AreaValue,
            b"EED" => AreaDeleted,
            b"EEG" => JournalingStarted, // STRJRNOBJ.
            b"EEH" => JournalingEnded,   // ENDJRNOBJ.
            b"EEI" => in_use(),          // As D ID.
            b"EEK" => Harmless,          // CHGJRNOBJ.
            b"EEL" => RESTORED,          // The value is that of a save.
            b"EEM" | b"EEN" => Reload("a data area was renamed or moved"),
            b"EEQ" | b"EEX" => APPLIED,  // The end of an APYJRNCHG, or of a RMVJRNCHG.
            b"EES" | b"EEW" => Harmless, // Saved, or a save-while-active started.
            b"EEU" | b"EEY" => APPLIED,  // The start of a RMVJRNCHG, or of an APYJRNCHG.
            b"EZA" | b"EZB" | b"EZO" | b"EZP" | b"EZT" => Harmless, // Its authority, attributes, owner or auditing.

            b"FAY" => APPLIED,         // The end of an APYJRNCHG.
            b"FCB" => Harmless,        // An attribute of the member, or its statistics.
            b"FCE" => NewEnd,          // RGZPFM gave back the space at the end.
            b"FCH" => Harmless,        // A change was attempted. If it succeeds, a D CG follows.
            b"FCL" => Harmless,        // Closed.
            b"FCR" => Clear,           // CLRPFM.
            b"FC1" => PARTIAL,         // A rollback was ended early.
            b"FDE" => Harmless,        // The count of deleted records.
            b"FDM" => Harmless,        // The request to remove a member. If it succeeds, an F MD follows.
            b"FEJ" => JournalingEnded, // ENDJRNPF.
            b"FEP" => Harmless,        // ENDJRNAP. The rows are still journaled.
            b"FFD" => Harmless,        // Forced to disk.
            b"FFI" => Harmless,        // The system notes the format of its own entries.
            b"FIT" => Harmless,        // The next identity value.
            b"FIU" => in_use(),        // As D ID.
            b"FIZ" => Reload("INZPFM added rows that the journal lacks"),
            b"FJC" => Harmless,           // As D DJ.
            b"FJM" => JournalingStarted,  // STRJRNPF.
            b"FJP" => Harmless,           // STRJRNAP.
            b"FMC" => creation(Harmless), // A member was created.
            b"FMD" => Clear,              // The member was removed.
            b"FMF" => Reload("its storage was freed"),
            b"FMM" | b"FMN" => Renamed,           // Its file was moved, or it was renamed.
            b"FMO" => PARTIAL,                    // CHGJRNOBJ PTLTNS(*ALWUSE).
            b"FMR" => RESTORED,                   // The rows are those of a save.
            b"FMS" => Harmless,                   // Saved.
            b"FOP" => Harmless,                   // Opened.
            b"FPD" | b"FPM" | b"FPN" => Harmless, // An access path was deleted, or its owner moved or renamed.
            b"FRC" => APPLIED,                    // The end of a RMVJRNCHG.
            b"FRG" | b"FRM" => Renumbered,        // RGZPFM.
            b"FSA" | b"FSR" => APPLIED,           // The start of an APYJRNCHG, or of a RMVJRNCHG.
            b"FSS" => Harmless,                   // A save-while-active started.

            b"JCI" | b"JCX" => Harmless, // Caching started or stopped. It delays entries, and drops none.
            b"JEZ" | b"JJR" => Harmless, // A receiver's own journaling ended or started.
            b"JIA" | b"JIN" => Harmless, // The system started. Open cycles get their CM or RB.
            b"JJI" => Harmless,          // A receiver was in use at an abnormal end. Each file has its F IU.
            b"JKR" | b"JNK" => Harmless, // Receivers are kept for a recovery, or no longer.
            b"JLA" => StandbyLeft,       // The journal was activated.
            b"JLI" => StandbyEntered,    // The journal was made inactive, and takes no entries.
            b"JMJ" => Harmless,          // A receiver was moved.
            b"JNR" | b"JPR" => Boundary, // The last and the first entry of a receiver.
            b"JRD" | b"JRF" => Harmless, // A receiver was deleted or freed. One that is missed shows in the chain.
            b"JRR" | b"JRS" => Harmless, // A receiver was restored or saved.
            b"JSI" => StandbyEntered,    // CHGJRN JRNSTATE(*STANDBY).
            b"JSL" => MayHideChanges,    // A link was severed, and what that costs is not known.
            b"JSX" => StandbyLeft,       // CHGJRN JRNSTATE(*ACTIVE).
            b"JUA" | b"JUN" => Harmless, // An independent disk pool was varied on: as J IA and J IN.
            b"JXP" => Harmless,          // Internal.
            b"JZA" | b"JZB" => Harmless, // A receiver's authority or attributes.

            [b'R' | b'D' | b'E' | b'F', ..] => UNKNOWN,
            [b'C' | b'J', ..] => MayHideChanges,
            // The other codes are about objects that are no tables.
            _ => Harmless,
        }
    }

    /// The number of the entry at which the journal's standby began, if it is in one after this entry.
    pub fn standby_after(&self, before: Option<u64>) -> Option<u64> {
        match self.effect() {
            Effect::StandbyEntered => before.or(Some(self.sequence)),
            // Only an active journal takes rows, so the entry that said so was lost.
            Effect::StandbyLeft | Effect::Row => None,
            _ => before,
        }
    }
}
