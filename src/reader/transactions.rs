//! Groups entries by commit cycle, and gives each transaction out when it commits.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::cycle::{Cycle, OpenCycle, Start};
use super::fast_clear::Swaps;
use super::spill::Spill;
use crate::error::{Error, Result};
use crate::journal::{Entry, EntryType, Packed, Position};
use crate::name::{Name, ObjectName};

const MAX_OPEN_CYCLES: usize = 100_000;
/// A job has at most one `UB` without its `UP`, so only an extract that was filtered by entry type comes near this.
const MAX_WAITING_BYTES: usize = 16 << 20;
/// Longer than any record. What follows is the contents of LOBs, which a before-image can do without: it gives its key.
const RECORD_ROOM: usize = 40_000;
const MAX_WAITING_LOB_BYTES: usize = 24 << 20;

pub struct Reader {
    cycles: HashMap<u64, Cycle>,
    /// Stored cycles that have ended since the last checkpoint.
    ended: Vec<u64>,
    /// The cycle that holds an uncommitted clear of each table.
    clearing: HashMap<ObjectName, u64>,
    /// Before-images outside commitment control, until their after-image comes.
    waiting: HashMap<(ObjectName, Name, u64), Entry>,
    waiting_bytes: usize,
    swaps: Swaps,
    last_gap: Option<Position>,
    spill: Spill,
    scratch: Entry,
}

/// What reading one entry led to.
#[expect(clippy::large_enum_variant, reason = "it is never stored, and a box would cost every transaction")]
pub enum Outcome<'a> {
    Nothing,
    Committed(Transaction<'a>),
    RolledBack,
    /// A cycle whose end will never be seen.
    Lost(OpenCycle),
}

/// Committed work, in journal order.
pub struct Transaction<'a>(Work<'a>);

enum Work<'a> {
    Single { before: Option<Entry>, entry: &'a Entry },
    Cycle { cycle: Cycle, spans_gap: bool, spill: &'a mut Spill, scratch: &'a mut Entry },
}

/// What the replica must store to hold the open cycles as they are now.
pub enum CycleUpdate {
    Ended(u64),
    Opened(OpenCycle),
    Entries { cycle: u64, chunk: usize, packed: Vec<u8> },
}

/// The reader's state outside cycles. It is small, so each checkpoint stores it whole.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReaderState {
    /// Packed before-images.
    waiting: Vec<u8>,
    swaps: Swaps,
    last_gap: Option<Position>,
}

impl Reader {
    pub fn resume(reader_state: ReaderState, open: Vec<OpenCycle>, spill: Spill) -> Result<Self> {
        let mut reader = Self {
            cycles: open.into_iter().map(|cycle| (cycle.id, Cycle::new(Start::Stored(cycle)))).collect(),
            ended: Vec::new(),
            clearing: HashMap::new(),
            waiting: HashMap::new(),
            waiting_bytes: 0,
            swaps: reader_state.swaps,
            last_gap: reader_state.last_gap,
            spill,
            scratch: Entry::default(),
        };
        let (mut packed, mut before) = (Packed(&reader_state.waiting), Entry::default());
        while packed.read(&mut before)? {
            reader.outside_cycle(&before)?;
        }
        Ok(reader)
    }

    /// Reloads the next chunk of an open cycle that the replica had stored.
    pub fn restore(&mut self, id: u64, chunk: Vec<u8>) -> Result<()> {
        let Some(cycle) = self.cycles.get_mut(&id) else { return Ok(()) };
        let mut packed = Packed(&chunk);
        while packed.read(&mut self.scratch)? {
            cycle.record(&self.scratch);
        }
        cycle.log.restore(chunk, &mut self.spill);
        cycle.stored_chunks = Some(cycle.log.sealed_chunks());
        self.track_clears(id);
        self.keep_to_budget()
    }

    /// Takes the journal's next entry.
    pub fn read<'a>(&'a mut self, position: Position, entry: &'a Entry) -> Result<Outcome<'a>> {
        if self.swaps.is_part_of_swap(entry) {
            return Ok(Outcome::Nothing);
        }
        let id = entry.cycle;
        match entry.kind {
            // A data area takes no part in transactions: every job sees a change at once.
            kind if kind.concerns_data_area() => {
                if self.is_open(id) {
                    self.buffer(id, position, entry)?;
                }
                self.outside_cycle(entry)
            }
            kind if id == 0 && kind.concerns_table() => match self.clearing.get(&entry.table) {
                Some(&id) => self.buffer(id, position, entry),
                None => self.outside_cycle(entry),
            },
            _ if id == 0 => Ok(Outcome::Nothing),
            EntryType::SC => {
                let lost = self.abandon(id);
                self.open(id, position, entry)?;
                Ok(lost.map_or(Outcome::Nothing, Outcome::Lost))
            }
            _ if entry.commits() => Ok(self.commit(id).map_or(Outcome::Nothing, Outcome::Committed)),
            EntryType::RB => {
                if let Some(cycle) = self.end(id) {
                    self.swaps.undoing(cycle.cleared().chain(cycle.altered()));
                    self.spill.release(&cycle.log);
                }
                Ok(Outcome::RolledBack)
            }
            EntryType::SB | EntryType::SQ | EntryType::SU => self.buffer(id, position, entry),
            kind if kind.concerns_table() => self.buffer(id, position, entry),
            _ => Ok(Outcome::Nothing),
        }
    }

    /// Takes the next entry as if there were no commitment control.
    pub fn read_uncommitted<'a>(&mut self, entry: &'a Entry) -> Result<Outcome<'a>> {
        if self.swaps.is_part_of_swap(entry) || !entry.kind.concerns_table() {
            Ok(Outcome::Nothing)
        } else {
            self.outside_cycle(entry)
        }
    }

    /// Records that entries may be missing before this position, so that every cycle now open may be incomplete.
    pub fn pass_gap(&mut self, before: Position) {
        self.last_gap = Some(before);
    }

    /// Ends a cycle as committed.
    pub fn commit(&mut self, id: u64) -> Option<Transaction<'_>> {
        let cycle = self.end(id)?;
        // Its id is the number of its `C SC`, which may itself lie in the gap.
        let first_seen = cycle.first_seen();
        let start = first_seen.min(Position { sequence: id, ..first_seen });
        let spans_gap = self.last_gap.is_some_and(|gap| start < gap);
        Some(Transaction(Work::Cycle { cycle, spans_gap, spill: &mut self.spill, scratch: &mut self.scratch }))
    }

    /// Forgets a cycle without knowing how it ended.
    pub fn abandon(&mut self, id: u64) -> Option<OpenCycle> {
        let cycle = self.end(id)?;
        self.spill.release(&cycle.log);
        Some(cycle.describe(id))
    }

    pub fn is_open(&self, id: u64) -> bool {
        self.cycles.contains_key(&id)
    }

    /// The open cycles, oldest first.
    pub fn open_cycles(&self) -> Vec<OpenCycle> {
        let mut open: Vec<_> = self.cycles.iter().map(|(&id, cycle)| cycle.describe(id)).collect();
        open.sort_by_key(|cycle| cycle.position);
        open
    }

    /// The tables that an open cycle has altered.
    pub fn altered_tables(&self) -> impl Iterator<Item = ObjectName> {
        self.cycles.values().flat_map(Cycle::altered)
    }

    /// The tables that the entry makes an ALTER of final.
    pub fn altered_by(&self, entry: &Entry) -> impl Iterator<Item = ObjectName> {
        let committed = entry.commits().then(|| self.cycles.get(&entry.cycle)).flatten();
        committed
            .into_iter()
            .flat_map(Cycle::altered)
            .chain((entry.cycle == 0 && entry.is_alter()).then_some(entry.table))
    }

    /// Whether the entry is a cycle's own, or is kept behind a cycle's fast clear of its table.
    pub fn waits_for_commit(&self, entry: &Entry) -> bool {
        entry.cycle != 0 || self.clearing.contains_key(&entry.table)
    }

    /// The data areas that were changed in a cycle which the entry rolls back, wholly or in part.
    pub fn areas_rolled_back_by(&self, entry: &Entry) -> impl Iterator<Item = ObjectName> {
        let cycle = matches!(entry.kind, EntryType::RB | EntryType::SU).then(|| self.cycles.get(&entry.cycle));
        cycle.flatten().into_iter().flat_map(|cycle| cycle.data_areas.iter().copied())
    }

    /// The ids of the open cycles, in rising order.
    pub fn open_ids(&self) -> Vec<u64> {
        let mut ids: Vec<_> = self.cycles.keys().copied().collect();
        ids.sort_unstable();
        ids
    }

    /// Passes to `store` what has changed since the last checkpoint. Ended cycles come first, since a new cycle can
    /// reuse an id.
    pub fn checkpoint<E: From<Error>>(
        &mut self,
        mut store: impl FnMut(CycleUpdate) -> Result<(), E>,
    ) -> Result<ReaderState, E> {
        self.ended.drain(..).try_for_each(|id| store(CycleUpdate::Ended(id)))?;
        let mut buffer = Vec::new();
        for (&id, cycle) in &mut self.cycles {
            if cycle.stored_chunks.is_none() {
                store(CycleUpdate::Opened(cycle.describe(id)))?;
            }
            cycle.log.seal(&mut self.spill);
            for chunk in cycle.stored_chunks.unwrap_or(0)..cycle.log.sealed_chunks() {
                let packed = cycle.log.chunk(chunk, &mut self.spill, &mut buffer)?.to_vec();
                store(CycleUpdate::Entries { cycle: id, chunk, packed })?;
            }
            cycle.stored_chunks = Some(cycle.log.sealed_chunks());
        }
        let mut waiting = Vec::new();
        self.waiting.values().for_each(|before| without_lobs(before).pack(&mut waiting));
        Ok(ReaderState { waiting, swaps: self.swaps.clone(), last_gap: self.last_gap })
    }

    fn outside_cycle<'a>(&mut self, entry: &'a Entry) -> Result<Outcome<'a>> {
        let weight = |before: &Entry| size_of::<Entry>() + before.data.len().min(RECORD_ROOM) + before.nulls.len();
        let record = (entry.table, entry.member, entry.rrn);
        let before =
            if entry.kind.code() == b'R' && !self.waiting.is_empty() { self.waiting.remove(&record) } else { None };
        self.waiting_bytes -= before.as_ref().map_or(0, weight);
        if !matches!(entry.kind, EntryType::UB | EntryType::BR) {
            return Ok(Outcome::Committed(Transaction(Work::Single { before, entry })));
        }
        self.waiting_bytes += weight(entry);
        let all_data = || self.waiting.values().chain([entry]).map(|before| before.data.len()).sum::<usize>();
        let has_room = entry.data.len() <= RECORD_ROOM || all_data() <= MAX_WAITING_LOB_BYTES;
        self.waiting.insert(record, if has_room { entry.clone() } else { without_lobs(entry) });
        if self.waiting_bytes > MAX_WAITING_BYTES {
            return Err(Error::halted(format!(
                "{} before-images have no after-image. Extract again without ENTTYP, so that UP entries are included",
                self.waiting.len()
            )));
        }
        Ok(Outcome::Nothing)
    }

    fn open(&mut self, id: u64, position: Position, entry: &Entry) -> Result<()> {
        if self.cycles.len() >= MAX_OPEN_CYCLES {
            return Err(Error::halted(format!(
                "more than {MAX_OPEN_CYCLES} commit cycles are open at once. Extract again without ENTTYP or JOB, so \
                 that every CM and RB entry is included"
            )));
        }
        let start = Start::Seen { position, time: entry.time, receiver: entry.receiver.known(), job: entry.job };
        self.cycles.insert(id, Cycle::new(start));
        Ok(())
    }

    fn buffer(&mut self, id: u64, position: Position, entry: &Entry) -> Result<Outcome<'static>> {
        let Some(cycle) = self.cycles.get_mut(&id) else {
            self.open(id, position, entry)?;
            return self.buffer(id, position, entry);
        };
        cycle.log.push(entry, &mut self.spill);
        let restored = cycle.record(entry);
        if entry.kind == EntryType::CG || !restored.is_empty() {
            self.swaps.undoing(restored);
            self.track_clears(id);
        }
        self.keep_to_budget()?;
        Ok(Outcome::Nothing)
    }

    fn end(&mut self, id: u64) -> Option<Cycle> {
        let cycle = self.cycles.remove(&id)?;
        if cycle.stored_chunks.is_some() {
            self.ended.push(id);
        }
        if !self.clearing.is_empty() {
            self.track_clears(id);
        }
        Some(cycle)
    }

    fn track_clears(&mut self, id: u64) {
        self.clearing.retain(|_, holder| *holder != id);
        self.clearing.extend(self.cycles.get(&id).into_iter().flat_map(Cycle::cleared).map(|table| (table, id)));
    }

    fn keep_to_budget(&mut self) -> Result<()> {
        if self.spill.over_budget() {
            self.cycles.values_mut().try_for_each(|cycle| cycle.log.move_to_file(&mut self.spill))?;
        }
        Ok(())
    }
}

impl Transaction<'_> {
    /// Whether it was open across a gap, and so may lack entries.
    pub fn spans_gap(&self) -> bool {
        matches!(self.0, Work::Cycle { spans_gap: true, .. })
    }

    /// Visits the entries about tables that are in force: those that a savepoint undid are left out.
    pub fn try_for_each<E: From<Error>>(self, mut visit: impl FnMut(&Entry) -> Result<(), E>) -> Result<(), E> {
        match self.0 {
            Work::Single { before, entry } => before.iter().chain([entry]).try_for_each(visit),
            Work::Cycle { cycle, spill, scratch, .. } => {
                let (mut buffer, mut index) = (Vec::new(), 0);
                for chunk in 0..=cycle.log.sealed_chunks() {
                    let mut packed = Packed(cycle.log.chunk(chunk, spill, &mut buffer)?);
                    while packed.read(scratch)? {
                        if scratch.kind.concerns_table() && cycle.is_in_force(index, scratch) {
                            visit(scratch)?;
                        }
                        index += 1;
                    }
                }
                spill.release(&cycle.log);
                Ok(())
            }
        }
    }
}

fn without_lobs(before: &Entry) -> Entry {
    let data = before.data[..before.data.len().min(RECORD_ROOM)].to_vec();
    Entry { padded: before.padded || data.len() < before.data.len(), data, nulls: before.nulls.clone(), ..*before }
}
