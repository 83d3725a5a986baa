//! The journal: its numbers, clock and receivers, and the entries about rows and whole tables.

use std::collections::HashMap;

use jiff::SignedDuration;
use jiff::civil::{DateTime, datetime};

use super::column::Value;
use super::cycles::Undo;
use super::ebcdic::{BLANK, put_text};
use super::entry::{Cycle, Entry, Job, NO_CYCLE, RECEIVER_LIBRARY, receiver_name};
use super::table::{Record, Table};

/// Not a round number, since a time on the second looks like one from a format that has no fractions.
const TICK: SignedDuration = SignedDuration::from_micros(1_016);
const SUBTYPE_OFFSET: usize = 108;

/// It keeps no rows, only what open cycles would undo: memory stays flat as long as [`Journal::take`] is called.
#[derive(Debug)]
pub struct Journal {
    entries: Vec<Entry>,
    next_sequence: u64,
    clock: DateTime,
    receiver: u32,
    /// The highest record number in use, by library, file and member.
    last_rrns: Vec<(Table, u64)>,
    pub(super) undo: HashMap<u64, Vec<Undo>>,
}

impl Default for Journal {
    fn default() -> Self {
        Self::new()
    }
}

impl Journal {
    /// A journal whose first entry is number 1001, just after 2026-03-14 07:00, in `JRNLIB/RCV0001`.
    pub fn new() -> Self {
        Self::starting_at(1001)
    }

    pub fn starting_at(sequence: u64) -> Self {
        Self {
            entries: Vec::new(),
            next_sequence: sequence,
            clock: datetime(2026, 3, 14, 7, 0, 0, 1_000),
            receiver: 1,
            last_rrns: Vec::new(),
            undo: HashMap::new(),
        }
    }

    /// The entries written since the last [`Journal::take`].
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Hands over the entries written since the last call: the next extract.
    pub fn take(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.entries)
    }

    /// The number of the entry just written.
    pub fn sequence(&self) -> u64 {
        self.next_sequence.wrapping_sub(1)
    }

    /// The time of the entry just written.
    pub fn time(&self) -> DateTime {
        self.clock
    }

    pub fn set_clock(&mut self, time: DateTime) {
        self.clock = time;
    }

    /// Lets time pass, or with a negative number sets the clock back.
    pub fn step_clock(&mut self, seconds: i64) {
        self.clock = self.clock.saturating_add(SignedDuration::from_secs(seconds));
    }

    /// Leaves a hole in the numbers, as hidden internal entries do.
    pub fn skip_numbers(&mut self, count: u64) {
        self.next_sequence += count;
    }

    /// `CHGJRN JRNRCV(*GEN)`.
    pub fn switch_receiver(&mut self) {
        self.attach_receiver(self.next_sequence + 1);
    }

    /// `CHGJRN JRNRCV(*GEN) SEQOPT(*RESET)`.
    pub fn restart_numbers(&mut self) {
        assert!(self.undo.is_empty(), "the system refuses a reset while cycles are open");
        self.attach_receiver(1);
    }

    fn attach_receiver(&mut self, first_sequence: u64) {
        self.link_receiver("J NR", self.receiver + 1);
        self.receiver += 1;
        self.next_sequence = first_sequence;
        self.link_receiver("J PR", self.receiver - 1);
    }

    fn link_receiver(&mut self, kind: &'static str, other: u32) {
        let entry = self.entry(NO_CYCLE, kind);
        entry.rrn = 1;
        entry.data = names(&[&receiver_name(other), RECEIVER_LIBRARY, "", ""]);
    }

    /// Any entry that names no object, such as `J IN`. The caller can fill in the rest.
    pub fn entry(&mut self, cycle: Cycle, kind: &'static str) -> &mut Entry {
        self.clock = self.clock.saturating_add(TICK);
        let sequence = self.next_sequence;
        self.next_sequence = sequence.wrapping_add(1);
        self.entries.push_mut(Entry {
            sequence,
            time: self.clock,
            kind,
            cycle,
            table: None,
            rrn: 0,
            flag: 0,
            ignore_on_apply: false,
            minimized: 0,
            receiver: self.receiver,
            nulls: String::new(),
            data: Vec::new(),
            contents: Vec::new(),
        })
    }

    /// Any entry about a member or a file, such as `F RG` or `D DZ`. The caller can fill in the rest.
    pub fn table_entry(&mut self, cycle: Cycle, kind: &'static str, table: &Table) -> &mut Entry {
        let entry = self.entry(cycle, kind);
        entry.table = Some(table.clone());
        entry
    }

    /// Any entry with a record image. Unlike the changes below, a rollback does not undo it.
    pub fn row_entry(&mut self, cycle: Cycle, kind: &'static str, record: &Record) -> &mut Entry {
        let entry = self.table_entry(cycle, kind, &record.table);
        entry.rrn = record.rrn;
        entry.flag = matches!(kind, "R UB" | "R DL" | "R BR" | "R DR").into();
        entry.minimized = if record.nulls.contains('9') { 2 } else { 0 };
        entry.nulls.clone_from(&record.nulls);
        entry.data.clone_from(&record.image);
        entry.contents = record.contents();
        entry
    }

    /// Adds a row at the end of its member: `R PT`.
    pub fn insert(&mut self, cycle: Cycle, table: &Table, row: &[Value]) -> Record {
        let rrn = *self.last_rrn(table) + 1;
        self.add(cycle, "R PT", table.record(rrn, row))
    }

    /// Adds a row at a given record number, as when a deleted one is reused: `R PX`.
    pub fn insert_at(&mut self, cycle: Cycle, table: &Table, rrn: u64, row: &[Value]) -> Record {
        self.add(cycle, "R PX", table.record(rrn, row))
    }

    fn add(&mut self, cycle: Cycle, kind: &'static str, record: Record) -> Record {
        let last = self.last_rrn(&record.table);
        *last = record.rrn.max(*last);
        self.row_entry(cycle, kind, &record);
        self.remember(cycle, || Undo::Insert(record.clone()));
        record
    }

    /// `R UB` and `R UP`. Returns the row's new version.
    pub fn update(&mut self, cycle: Cycle, before: &Record, row: &[Value]) -> Record {
        let after = before.table.record(before.rrn, row);
        self.replace(cycle, before, &after);
        after
    }

    /// An update under `MINENTDTA(*FLDBDY)`, whose entries carry only the fields named.
    pub fn update_minimized(&mut self, cycle: Cycle, before: &Record, row: &[Value], fields: &[&str]) -> Record {
        let after = before.table.record(before.rrn, row);
        self.replace(cycle, &before.minimized_to(fields), &after.minimized_to(fields));
        after
    }

    fn replace(&mut self, cycle: Cycle, before: &Record, after: &Record) {
        if has_before_images(cycle, before) {
            self.row_entry(cycle, "R UB", before);
        }
        self.row_entry(cycle, "R UP", after);
        self.remember(cycle, || Undo::Update { before: before.clone(), after: after.clone() });
    }

    /// `R DL`.
    pub fn delete(&mut self, cycle: Cycle, record: &Record) {
        if has_before_images(cycle, record) {
            self.row_entry(cycle, "R DL", record);
        } else {
            self.table_entry(cycle, "R DL", &record.table).rrn = record.rrn;
        }
        self.remember(cycle, || Undo::Delete(record.clone()));
    }

    /// `CLRPFM`, which no rollback undoes.
    pub fn clear_member(&mut self, table: &Table) {
        *self.last_rrn(table) = 0;
        self.table_entry(NO_CYCLE, "F CR", table);
    }

    /// `ALTER TABLE`. Returns the number of its `D CG`.
    pub fn alter(&mut self, cycle: Cycle, table: &Table) -> u64 {
        self.attempt(cycle.job, table, 0);
        self.change_file(cycle, table, 0).data[SUBTYPE_OFFSET + 1] = 0xF3;
        self.sequence()
    }

    /// `F CH`, which announces a clear or an ALTER that may yet fail.
    pub(super) fn attempt(&mut self, job: Job, table: &Table, subtype: u8) {
        self.table_entry(job.no_cycle(), "F CH", table).data = vec![0xF0 | subtype];
    }

    /// `D CG` with any subtype: 0 ALTER TABLE, 1 CHGPF, 2 miscellaneous, 3 and 8 the fast clears.
    pub fn change_file(&mut self, cycle: Cycle, table: &Table, subtype: u8) -> &mut Entry {
        let entry = self.table_entry(cycle, "D CG", table);
        entry.data = names(&[&table.0.file, &table.0.library]);
        entry.data.resize(SUBTYPE_OFFSET + 4, BLANK);
        entry.data[SUBTYPE_OFFSET] = 0xF0 | subtype;
        entry
    }

    /// `ENDJRNPF` and then `STRJRNPF`, between which changes go unseen.
    pub fn interrupt_journaling(&mut self, table: &Table) {
        self.journaling_entries(NO_CYCLE.job, table, &["F EJ", "D EF", "D JF", "F JM"], false);
    }

    pub(super) fn journaling_entries(
        &mut self,
        job: Job,
        table: &Table,
        kinds: &[&'static str],
        ignore_on_apply: bool,
    ) {
        for &kind in kinds {
            let entry = self.table_entry(job.no_cycle(), kind, table);
            entry.ignore_on_apply = ignore_on_apply;
            entry.flag = (matches!(kind, "D JF" | "F JM") && table.0.before_images).into();
        }
    }

    pub(super) fn last_rrn(&mut self, Table(table): &Table) -> &mut u64 {
        let known = self.last_rrns.iter().position(|(Table(other), _)| {
            (&other.member, &other.file, &other.library) == (&table.member, &table.file, &table.library)
        });
        match known {
            Some(index) => &mut self.last_rrns[index].1,
            None => &mut self.last_rrns.push_mut((Table(table.clone()), 0)).1,
        }
    }
}

fn has_before_images(cycle: Cycle, record: &Record) -> bool {
    cycle.id != 0 || record.table.0.before_images
}

fn names(names: &[&str]) -> Vec<u8> {
    let mut data = Vec::new();
    names.iter().for_each(|name| put_text(&mut data, name, 10));
    data
}
