//! Routes committed entries to their tables, and gathers what comes of them into batches.

use std::cmp::Ordering;

use hashbrown::HashMap;

use super::batch::{Batch, Fault, FaultKind};
use super::before_images::Collector;
use super::ddl::DdlWatch;
use super::feed::{FeedChange, FeedSettings, Recorder};
use super::high_water::HighWater;
use super::rows::{Replayable, Rows};
use super::table::{Output, Table, TableSetup};
use super::unmapped::Unmapped;
use crate::error::Error;
use crate::journal::{Effect, Entry, JournalTime, Position};
use crate::name::ObjectName;
use crate::reader::{CycleUpdate, LastEntry, OpenCycle};
use crate::schema::Selection;
use crate::verdict::{DdlEvent, Doubt, Event, Stale, TableState};

pub struct Transformer {
    tables: HashMap<ObjectName, Table>,
    /// The sequence numbers of ALTERs that need no new map.
    accepted: Vec<u64>,
    /// Whether any table waits for the end of its copy.
    awaits_copy_end: bool,
    /// The entry at which the journal's standby began, while it lasts.
    standby: Option<u64>,
    unmapped: Unmapped,
    ddl: DdlWatch,
    high_water: HighWater,
    rows: Rows,
    output: Output,
    feed: Option<Recorder>,
}

/// A table cannot take an entry. Its batch now holds part of a transaction, and must be dropped.
#[derive(Clone, Debug)]
pub struct TableError {
    pub table: ObjectName,
    /// Where the entry's transaction commits.
    pub commit: Position,
    /// What the table becomes, if the others are to go on without it.
    pub stale: Stale,
}

impl TableError {
    pub fn error(&self) -> Error {
        Error::halted(&self.stale.reason).at(self.table)
    }
}

impl Transformer {
    pub fn new(tables: impl IntoIterator<Item = TableSetup>, accepted: &[u64]) -> Self {
        let (mut output, mut high_water) = (Output::default(), HighWater::default());
        let tables = tables.into_iter().inspect(|setup| high_water.add_table(setup));
        let tables: HashMap<_, _> = tables.map(|setup| (setup.map.source, Table::new(setup, &mut output))).collect();
        let awaits_copy_end = tables.values().any(|table| table.state.copy_end().is_some());
        Self {
            tables,
            accepted: accepted.to_vec(),
            awaits_copy_end,
            standby: None,
            unmapped: Unmapped::default(),
            ddl: DdlWatch::default(),
            high_water,
            rows: Rows::default(),
            output,
            feed: None,
        }
    }

    /// Also records each change for the feed. A replay of held entries must not, since the feed has had them.
    pub fn feeding(self, subscription: &str, settings: Option<&FeedSettings>) -> Self {
        Self { feed: settings.map(|settings| Recorder::new(subscription, settings.clone())), ..self }
    }

    /// Also has each row compared with its before-image. A data area is checked against its own in any case.
    pub fn checking_before_images(mut self, checks: bool) -> Self {
        let files = self.tables.values_mut().filter(|table| checks && !table.name().is_data_area());
        files.for_each(|table| table.before_images = Some(Collector::default()));
        self
    }

    /// Also follows the states of the tables that the replica knows and that have no map now.
    pub fn with_unmapped(self, states: impl IntoIterator<Item = (ObjectName, TableState)>) -> Self {
        Self { unmapped: Unmapped::new(states), ..self }
    }

    /// Also notes the DDL of these tables, and holds the changes of those that are marked and have no map yet.
    pub fn following(mut self, selection: Selection) -> Self {
        self.unmapped.hold_marked(&selection);
        Self { ddl: DdlWatch::new(selection), ..self }
    }

    /// Takes the `_bytes` that the replica has of a data area, between two runs.
    pub fn set_area_bytes(&mut self, area: ObjectName, bytes: Option<Vec<u8>>) {
        if let Some(table) = self.tables.get_mut(&area) {
            table.set_area_bytes(bytes);
        }
    }

    /// Whether the batch must leave before this transaction: the feed knows a repaired change only by its sequence number.
    pub fn renumbers_feed(&mut self, commit: Position) -> bool {
        self.feed.as_mut().is_some_and(|feed| feed.enter(commit.numbering))
    }

    /// Takes the next entry of the transaction that commits at `commit`.
    pub fn apply(&mut self, commit: Position, entry: &Entry) -> Result<Replayable, Box<TableError>> {
        let effect = entry.effect();
        if self.ddl.is_on() {
            self.ddl.observe(commit, entry, effect, |table| Some(self.tables.get(table)?.map().by_rrn()));
        }
        if effect == Effect::Harmless {
            return Ok(Replayable::Yes);
        }
        // A rename can also put another file in a mapped table's place.
        if let Some(renamed) = entry.related.known().filter(|&name| name != entry.table) {
            match self.tables.get_mut(&renamed) {
                Some(table) => {
                    _ = table.take(commit, entry, effect, &self.accepted, &mut self.rows, &mut self.output)?
                }
                None => self.unmapped.skip(renamed, commit, entry, effect, &mut self.output),
            }
        }
        let replayable = match self.tables.get_mut(&entry.table) {
            Some(table) if let Some(feed) = &mut self.feed => {
                feed.expect(table, effect, &mut self.output);
                let replayable = table.take(commit, entry, effect, &self.accepted, &mut self.rows, &mut self.output)?;
                feed.record(table, commit, entry, effect, &mut self.output);
                replayable
            }
            Some(table) => table.take(commit, entry, effect, &self.accepted, &mut self.rows, &mut self.output)?,
            None => {
                self.unmapped.skip(entry.table, commit, entry, effect, &mut self.output);
                Replayable::Yes
            }
        };
        self.high_water.observe(entry, &self.tables, true);
        // A clear still reaches a journal in standby, but the rows that follow it do not.
        if let Some(since) = self.standby {
            self.doubt(entry.table, Doubt::Standby(since));
        }
        Ok(replayable)
    }

    /// Looks at an entry that waits for a commit. It has used up its numbers even if that never comes.
    pub fn note_numbers(&mut self, entry: &Entry) {
        self.high_water.observe(entry, &self.tables, false);
    }

    /// Follows the state of the journal itself, which the reader is about to take an entry of. Returns the doubt that
    /// this casts on every table.
    pub fn follow_journal(&mut self, last_entry: Option<LastEntry>, entry: &Entry) -> Option<Doubt> {
        let before = last_entry.and_then(|last_entry| last_entry.standby);
        self.standby = entry.standby_after(before);
        let doubt = match entry.effect() {
            Effect::MayHideChanges => Doubt::MayHideChanges { entry: entry.sequence, kind: entry.kind.to_string() },
            effect if effect.doubts_all() || self.standby != before => Doubt::Standby(before.unwrap_or(entry.sequence)),
            _ => return None,
        };
        self.doubt_all(&doubt);
        Some(doubt)
    }

    pub fn committed(&mut self) {
        self.rows.committed();
        if let Some(feed) = &mut self.feed {
            feed.committed();
        }
        self.output.batch.counters.committed += 1;
    }

    pub fn rolled_back(&mut self) {
        self.output.batch.counters.rolled_back += 1;
    }

    /// Takes note of a subscription's first entry. A copy that was loaded before it must reach up to it.
    pub fn begin_at(&mut self, first: Position) {
        self.tables.values_mut().for_each(|table| table.report(Event::FirstEntry(first), &mut self.output));
    }

    /// Counts an entry that the reader is about to take.
    pub fn approach(&mut self, position: Position, time: JournalTime) {
        self.output.batch.counters.entries += 1;
        self.pass_copy_ends(position, time, Ordering::Greater);
    }

    /// Ends the wait of tables whose copy ended at or before an entry that the reader has taken.
    pub fn reach(&mut self, position: Position, time: JournalTime) {
        self.pass_copy_ends(position, time, Ordering::Equal);
    }

    fn pass_copy_ends(&mut self, position: Position, time: JournalTime, at_least: Ordering) {
        if self.awaits_copy_end {
            for table in self.tables.values_mut() {
                if table.state.copy_end().is_some_and(|end| end.compare(position, time) >= at_least) {
                    table.report(Event::CopyEndReached, &mut self.output);
                }
            }
            self.awaits_copy_end = self.tables.values().any(|table| table.state.copy_end().is_some());
        }
    }

    pub fn doubt(&mut self, table: ObjectName, doubt: Doubt) {
        match self.tables.get_mut(&table) {
            Some(table) => table.doubt(doubt, &mut self.output),
            None => self.unmapped.doubt(Some(table), &doubt),
        }
    }

    /// Entries may be missing, and any table may have had some.
    pub fn doubt_all(&mut self, doubt: &Doubt) {
        self.tables.values_mut().for_each(|table| table.doubt(doubt.clone(), &mut self.output));
        self.unmapped.doubt(None, doubt);
    }

    /// The entries that are missing before this position may have held any DDL.
    pub fn pass_gap(&mut self, before: Position) {
        self.doubt_all(&Doubt::Gap { before: before.sequence });
        self.ddl.note(self.tables.keys().copied().chain(self.unmapped.tables()), DdlEvent::Changed(before));
    }

    pub fn lost(&mut self, cycle: &OpenCycle, why: &str) {
        let doubt = Doubt::LostCycle { id: cycle.id, job: cycle.job.clone() };
        self.doubt_all(&doubt);
        let (sequence, detail) = (cycle.position.sequence, format!("{doubt}: {why}"));
        self.output.fault(Fault { table: None, sequence, kind: FaultKind::LostCycle, detail });
    }

    /// Whether an entry that was never applied does not matter, since a later proof accounts for it. A commit entry
    /// can concern any table.
    pub fn covers(&self, position: Position, entry: &Entry) -> bool {
        let covers = |table: &Table| table.state.covers(position, entry.cycle);
        self.tables.get(&entry.table).map_or_else(|| self.tables.values().all(covers), covers)
    }

    pub fn staleness(&self, table: ObjectName) -> Option<&Stale> {
        self.tables.get(&table)?.state.stale()
    }

    pub fn store(&mut self, update: CycleUpdate) {
        self.output.bytes += match &update {
            // These count double, since the open cycles hold their own share of memory at the same time.
            CycleUpdate::Entries { packed, .. } => 2 * packed.len(),
            CycleUpdate::Ended(_) | CycleUpdate::Opened(_) => size_of::<CycleUpdate>(),
        };
        self.output.batch.cycles.push(update);
    }

    /// Roughly the memory that the batch holds, apart from the feed's changes.
    pub fn bytes(&self) -> usize {
        self.output.bytes
    }

    pub fn feed_bytes(&self) -> usize {
        self.output.feed_bytes
    }

    /// Gives out the feed's changes ahead of their batch.
    pub fn take_feed(&mut self) -> Vec<FeedChange> {
        self.output.feed_bytes = 0;
        std::mem::take(&mut self.output.batch.feed)
    }

    /// Between two transactions, gives out the rows that gain little from waiting, if that frees `least` bytes. The others
    /// go on folding. The feed's changes leave too, since they must be there when their rows turn out to be repairs.
    pub fn take_ahead(&mut self, least: usize) -> Option<Batch> {
        let of_images = |table: &Table| table.before_images.as_ref().map_or(0, Collector::bytes_to_spare);
        let freed = self.tables.values().map(|table| table.fold.bytes_to_spare() + of_images(table)).sum();
        if freed < least {
            return None;
        }
        for table in self.tables.values_mut().filter(|table| table.fold.bytes_to_spare() > 0) {
            table.enter(None, &mut self.output);
            table.seal(&mut self.output);
        }
        for Table { before_images, fold, .. } in self.tables.values_mut() {
            match before_images {
                Some(images) if fold.is_empty() => images.start_again(&mut self.output),
                Some(images) => images.seal(&mut self.output),
                None => {}
            }
        }
        self.output.bytes = self.output.bytes.saturating_sub(freed);
        Some(Batch { steps: std::mem::take(&mut self.output.batch.steps), feed: self.take_feed(), ..Batch::default() })
    }

    pub fn has_commits(&self) -> bool {
        self.output.batch.counters.committed > 0
    }

    /// The changes in the batch, before folding.
    pub fn changes(&self) -> usize {
        self.output.changes
    }

    /// The tables that those changes are to.
    pub fn tables_changed(&self) -> usize {
        self.output.tables
    }

    /// Gives out the batch, with no checkpoint yet, and starts the next.
    pub fn take_batch(&mut self) -> Batch {
        self.rows.transaction = None;
        self.take_part()
    }

    /// Gives out a batch that may end within a transaction. The replica must not commit before [`Self::take_batch`].
    pub fn take_part(&mut self) -> Batch {
        self.tables.values_mut().for_each(|table| table.end_batch(self.rows.transaction, &mut self.output));
        self.unmapped.end_batch(&mut self.output.batch);
        self.output.batch.unmapped_events.append(&mut self.ddl.events);
        self.output.batch.high_water = self.high_water.take_marks();
        std::mem::take(&mut self.output).batch
    }
}
